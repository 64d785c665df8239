// Draws placed nodes and edges as SVG. Pointing at a node lights up its neighbours.

import { svg } from "../../dom.js";
import { showRelation } from "../../memory/evidence.js";
import { relationTitle } from "../../memory/wording.js";
import { href } from "../../router.js";
import { hueOf, initials } from "../../ui/parts.js";
import { viewport } from "./viewport.js";

const RADIUS = 19;
const ALWAYS_NAMED = 12; // the best connected keep their names when the view is far out
const LONGEST_NAME = 24;

const classes = (flags) =>
  Object.keys(flags)
    .filter((name) => flags[name])
    .join(" ");
const shortened = (name) =>
  [...name].length > LONGEST_NAME ? `${[...name].slice(0, LONGEST_NAME - 1).join("")}…` : name;

const opener = (relation, label) => ({
  role: "button",
  "aria-label": `${relationTitle(relation)}${label ? ` (${label})` : ""}`,
  onclick: () => showRelation(relation),
  onkeydown: ({ key }) => (key === "Enter" || key === " ") && showRelation(relation),
});

function edgeShape({ source, target, relation, circle, label, directed, past, parallel }, tabbable) {
  const [dx, dy] = [target.x - source.x, target.y - source.y];
  // Two relations between one pair bend to opposite sides, whichever way each points.
  const bend =
    (Math.ceil(parallel / 2) * (parallel % 2 ? 1 : -1) * (source.id < target.id ? 64 : -64)) / Math.hypot(dx, dy);
  const [x, y] = [source.x + dx / 2, source.y + dy / 2];
  const control = { x: x - dy * bend, y: y + dx * bend };
  const d = `M${source.x} ${source.y}Q${control.x} ${control.y} ${target.x} ${target.y}`;
  const angle = (Math.atan2(target.y - control.y, target.x - control.x) * 180) / Math.PI;
  const arrow = { d: `M${-RADIUS - 2} 0l-9 -4.5v9z`, transform: `translate(${target.x} ${target.y}) rotate(${angle})` };
  const own = source.relation
    ? { onclick: () => showRelation(relation) }
    : { ...opener(relation, label), tabindex: tabbable && 0 };
  return svg(
    "g.edge",
    { class: classes({ [circle]: true, past }), ...own },
    svg("path.reach", { d }),
    svg("path.line", { d }),
    directed && svg("path.arrow", arrow),
    svg("text", { x: (x + control.x) / 2, y: (y + control.y) / 2 }, label.replaceAll("_", " ")),
  );
}

/** On the side that has fewer edges. */
function nameShape({ name, y, edges }, distance) {
  const above = edges.reduce((sum, { source, target }) => sum + source.y + target.y - 2 * y, 0) > 0;
  return svg("text.name", { class: above && "above", y: above ? -distance : distance }, shortened(name));
}

function nodeShape(node, major) {
  const { id, name, x, y, relation, circle, isThing, isFocus } = node;
  const transform = `translate(${x} ${y})`;
  if (relation) {
    const diamond = svg("path", { d: "M0 -13L13 0L0 13L-13 0z" });
    return svg(
      "g.node.hub",
      { class: circle, transform, tabindex: 0, ...opener(relation) },
      diamond,
      nameShape(node, 17),
    );
  }
  const link = { href: href(isFocus ? "people" : "graph", id), "aria-label": name, style: { "--hue": hueOf(name) } };
  return svg(
    "a.node",
    { class: classes({ focus: isFocus, major: major || isFocus }), transform, ...link },
    svg("title", name),
    svg("rect", { x: -RADIUS, y: -RADIUS, width: 2 * RADIUS, height: 2 * RADIUS, rx: isThing ? 8 : RADIUS }),
    svg("text.initials", initials(name)),
    nameShape(node, RADIUS + 5),
  );
}

export function drawing({ nodes, edges }) {
  const byDegree = nodes.filter((node) => !node.relation).toSorted((a, b) => b.edges.length - a.edges.length);
  const major = new Set(byDegree.slice(0, ALWAYS_NAMED));
  const shapes = new Map([
    ...edges.map((edge) => [edge, edgeShape(edge, !!(edge.source.isFocus || edge.target.isFocus))]),
    ...nodes.toSorted((a, b) => major.has(a) - major.has(b)).map((node) => [node, nodeShape(node, major.has(node))]),
  ]);
  const scene = svg("g", [...shapes.values()]);
  const view = viewport(scene, nodes);

  for (const node of nodes) {
    const around = node.edges.flatMap((edge) => [edge, edge.source, edge.target]).map((each) => shapes.get(each));
    const light = (on) => [scene, ...around].forEach((shape) => shape.classList.toggle("lit", on));
    const shape = shapes.get(node);
    shape.addEventListener("pointerenter", () => light(true));
    ["pointerleave", "focusout"].forEach((type) => shape.addEventListener(type, () => light(false)));
    shape.addEventListener("focusin", () => {
      if (!shape.matches(":focus-visible")) return;
      light(true);
      view.reveal(node);
    });
  }
  return view.element;
}
