// Draws placed nodes and edges as SVG. Pointing at a node lights up its neighbours.

import { svg } from "../../dom.js";
import { showRelation } from "../../memory/evidence.js";
import { relationTitle } from "../../memory/wording.js";
import { href } from "../../router.js";
import { hueOf, initials } from "../../ui/parts.js";
import { LINE_HEIGHT, linesOf, placeLabels, sizeOf } from "./labels.js";
import { viewport } from "./viewport.js";

const RADIUS = 19;
const HUB_RADIUS = 13;
const ROLES_FROM = 0.5; // the scale below which edges are too short for their labels

const classes = (flags) =>
  Object.keys(flags)
    .filter((name) => flags[name])
    .join(" ");

const opener = (relation, label) => ({
  role: "button",
  "aria-label": `${relationTitle(relation)}${label ? ` (${label})` : ""}`,
  onclick: () => showRelation(relation),
  onkeydown: ({ key }) => (key === "Enter" || key === " ") && showRelation(relation),
});

function labelOf(selector, text, anchor) {
  const lines = linesOf(text);
  const line = (each, index) => svg("tspan", { x: 0, y: (index - (lines.length - 1) / 2) * LINE_HEIGHT }, each);
  return { ...anchor, ...sizeOf(lines), element: svg(selector, lines.map(line)) };
}

function edgeShape({ source, target, relation, circle, label, directed, past, parallel }, tabbable, labels) {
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
  const middle = { x: (x + control.x) / 2, y: (y + control.y) / 2 };
  const role = label && labelOf("text", label.replaceAll("_", " "), middle);
  if (role) labels.push(role);
  return svg(
    "g.edge",
    { class: classes({ [circle]: true, past }), ...own },
    svg("path.reach", { d }),
    svg("path.line", { d }),
    directed && svg("path.arrow", arrow),
    role && svg("g", { transform: `translate(${middle.x} ${middle.y})` }, role.element),
  );
}

function nameOf({ name, x, y, edges, relation }) {
  const above = edges.reduce((sum, { source, target }) => sum + source.y + target.y - 2 * y, 0) > 0;
  return labelOf("text.name", name, { x, y, above, radius: relation ? HUB_RADIUS : RADIUS });
}

/** `settings` are the graph's filters, which a link to another focus keeps. */
function nodeShape({ id, name, x, y, relation, circle, isThing, isFocus }, label, settings) {
  const transform = `translate(${x} ${y})`;
  if (relation) {
    const diamond = svg("path", { d: "M0 -13L13 0L0 13L-13 0z" });
    return svg("g.node.hub", { class: circle, transform, tabindex: 0, ...opener(relation) }, diamond, label.element);
  }
  const address = isFocus ? href("people", id) : href("graph", id, settings);
  return svg(
    "a.node",
    { class: isFocus && "focus", transform, href: address, "aria-label": name, style: { "--hue": hueOf(name) } },
    svg("title", name),
    svg("rect", { x: -RADIUS, y: -RADIUS, width: 2 * RADIUS, height: 2 * RADIUS, rx: isThing ? 8 : RADIUS }),
    svg("text.initials", initials(name)),
    label.element,
  );
}

export function drawing({ nodes, edges }, settings) {
  const ranked = nodes.toSorted((a, b) => !!b.isFocus - !!a.isFocus || b.edges.length - a.edges.length);
  const [names, roles] = [ranked.map(nameOf), []];
  const shapes = new Map([
    ...edges.map((edge) => [edge, edgeShape(edge, !!(edge.source.isFocus || edge.target.isFocus), roles)]),
    ...ranked.map((node, index) => [node, nodeShape(node, names[index], settings)]),
  ]);
  const scene = svg("g", [...shapes.values()]);

  function label(view, frame) {
    const offsets = placeLabels(view.scale < ROLES_FROM ? names : [...names, ...roles], view, frame);
    [...names, ...roles].forEach(({ element, radius = 0, height }, index) => {
      const [dx, dy] = offsets[index] ?? [0, radius * view.scale + height / 2];
      element.classList.toggle("crowded", !offsets[index]);
      element.setAttribute("transform", `scale(${1 / view.scale}) translate(${dx} ${dy})`);
    });
  }

  const isReadable = (scale) => placeLabels(names, { x: 0, y: 0, scale }).every(Boolean);
  const view = viewport(scene, ranked, { isReadable, onChange: label });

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
