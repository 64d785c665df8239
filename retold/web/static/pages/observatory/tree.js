// Draws a session's thoughts, a row each as they came and a lane for each branch.

import { fill, h, svg } from "../../dom.js";
import { badge } from "../../ui/parts.js";

const ROW = 68;
const LANE = 30;
const MARGIN = 34; // on the left, for the arcs of revisions
const HUES = [175, 290, 55, 250, 350, 135];

/** A branch takes the first lane that is free from its fork on, so that many short ones don't widen the drawing. */
function placed(thoughts) {
  const places = new Map(thoughts.map((thought, row) => [thought.thought_id, { row, y: row * ROW + ROW / 2 }]));
  const lastRows = new Map(thoughts.map((thought, row) => [thought.branch_id, row]));
  const branches = new Map([[null, { lane: 0, hue: HUES[0] }]]);
  const busyUntil = [Infinity];
  for (const thought of thoughts) {
    if (!branches.has(thought.branch_id)) {
      const fork = places.get(thought.previous_id)?.row ?? 0;
      const free = busyUntil.findIndex((row) => row < fork);
      const lane = free < 0 ? busyUntil.length : free;
      busyUntil[lane] = lastRows.get(thought.branch_id);
      branches.set(thought.branch_id, { lane, hue: HUES[1 + ((branches.size - 1) % (HUES.length - 1))] });
    }
    const { lane, hue } = branches.get(thought.branch_id);
    Object.assign(places.get(thought.thought_id), { x: MARGIN + lane * LANE, hue });
  }
  return { places, width: MARGIN + busyUntil.length * LANE - 10 };
}

function edges(thought, places) {
  const { x, y, hue } = places.get(thought.thought_id);
  const [from, revised] = [places.get(thought.previous_id), places.get(thought.revises_id)];
  const style = { "--hue": hue };
  const bend = from && `M${from.x} ${from.y} C${from.x} ${from.y + 28} ${x} ${from.y + 12} ${x} ${from.y + 40}`;
  // A backward chain's arrows point up, from a cause to the conclusion that came before it.
  const head = thought.direction === "backward" ? `M${x - 4} ${y - 18} l4 -6 l4 6` : `M${x - 4} ${y - 24} l4 6 l4 -6`;
  return [
    from && svg("path.observatory-edge", { class: thought.direction, style, d: `${bend} V${y} ${head}` }),
    revised && svg("path.observatory-revision", { d: `M${x} ${y} C-4 ${y} -4 ${revised.y} ${revised.x} ${revised.y}` }),
  ];
}

function node(thought, { x, y, hue }) {
  const long = thought.number > 99;
  return svg(
    "g.observatory-node",
    { class: !thought.next_needed && "last", style: { "--hue": hue } },
    svg("circle", { cx: x, cy: y, r: 12 }),
    svg("text", { x, y, textLength: long && 19, lengthAdjust: long && "spacingAndGlyphs" }, String(thought.number)),
  );
}

export const marksOf = (thought, isRevised) => [
  thought.branch_id && badge(thought.branch_id),
  thought.type !== "reasoning" && badge(thought.type, "accent"),
  thought.revises && badge(`revises ${thought.revises}`, "warn"),
  isRevised && badge("revised"),
  thought.direction === "backward" && badge("backward"),
  thought.critique && badge("critiqued"),
];

export function drawTree(element, thoughts, chosenId, choose) {
  const { places, width } = placed(thoughts);
  const revised = new Set(thoughts.map((thought) => thought.revises_id));
  const atEnd = element.scrollHeight - element.scrollTop - element.clientHeight < ROW / 2;
  const grew = element.querySelector("li:last-child > *")?.dataset.thought !== thoughts.at(-1)?.thought_id;
  const focused = element.contains(document.activeElement) && document.activeElement.dataset.thought;
  const row = (thought) =>
    h(
      "button.observatory-thought",
      {
        class: revised.has(thought.thought_id) && "revised",
        "data-thought": thought.thought_id,
        "aria-pressed": String(thought.thought_id === chosenId),
        onclick: () => choose(thought.thought_id),
      },
      h("span.unseen", `Thought ${thought.number}: `),
      h("span.observatory-marks", marksOf(thought, revised.has(thought.thought_id))),
      h("span.observatory-words", thought.content.slice(0, 400)),
    );
  fill(
    element,
    h("ol.plain", { style: { "--lanes": `${width}px`, "--row": `${ROW}px` } }, thoughts.map((each) => h("li", row(each)))),
    svg(
      "svg",
      { width, height: thoughts.length * ROW, "aria-hidden": true },
      thoughts.map((thought) => edges(thought, places)),
      thoughts.map((thought) => node(thought, places.get(thought.thought_id))),
    ),
  );
  if (focused) element.querySelector(`[data-thought="${focused}"]`)?.focus({ preventScroll: true });
  if (atEnd && grew) element.scrollTop = element.scrollHeight;
}
