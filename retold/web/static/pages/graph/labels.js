// Places labels on the screen, at one readable size whatever the zoom, so that none covers another or a node.

export const NAME_SIZE = 12.5;
export const LINE_HEIGHT = 15;
const LINE_LENGTH = 16; // characters
const MOST_LINES = 4;
const GAP = 3;
const NUDGES = [0, 0.5, -0.5, 1, -1, 1.5, -1.5, 2, -2, 2.5, -2.5]; // in lines, for a name that the frame would cut

const ruler = new OffscreenCanvas(1, 1).getContext("2d");

const LINE = new RegExp(`\\S.{0,${LINE_LENGTH - 1}}(?:(?=\\s|$)|(?<=-))|\\S{1,${LINE_LENGTH + 4}}`, "gu");

/** By words and at hyphens, and within a word that is too long. */
export function linesOf(text) {
  const pieces = text.match(LINE) ?? [""];
  return pieces.length > MOST_LINES ? [...pieces.slice(0, MOST_LINES - 1), `${pieces[MOST_LINES - 1]}…`] : pieces;
}

export function sizeOf(lines) {
  ruler.font = `550 ${NAME_SIZE}px ${getComputedStyle(document.body).fontFamily}`;
  return {
    width: Math.max(...lines.map((line) => ruler.measureText(line).width)) + 2,
    height: lines.length * LINE_HEIGHT + 2,
  };
}

const overlap = (a, b) =>
  Math.abs(a.x - b.x) < (a.width + b.width) / 2 && Math.abs(a.y - b.y) < (a.height + b.height) / 2;

/** Where its centre may go, from its anchor: the side with fewer edges first. An edge's label stays on its line. */
function sidesOf({ width, height, radius, above }, scale) {
  if (!radius) return [[0, 0]];
  const [dx, dy] = [radius * scale + GAP + width / 2, (radius * scale + GAP + height / 2) * (above ? -1 : 1)];
  return [
    [0, dy],
    [0, -dy],
    [dx, 0],
    [-dx, 0],
  ];
}

/**
 * `labels` have an anchor's `x`, `y` and `radius` in the scene, and a `width` and `height` on the screen; the earlier
 * ones choose first. Gives each one's offset on the screen, or null where there is no room.
 * A name that the `frame` would cut, or its buttons cover, moves inward if it can.
 */
export function placeLabels(labels, view, frame) {
  const anchors = labels.map(({ x, y, radius = 0 }) => {
    const size = 2 * radius * view.scale;
    return { x: view.x + x * view.scale, y: view.y + y * view.scale, width: size, height: size };
  });
  const [nodes, boxes] = [anchors.filter(({ width }) => width), labels.map(() => null)];
  const isReadable = (box, own) => !boxes.some((other, index) => other && index !== own && overlap(box, other));
  const isFree = (box, own) => !nodes.some((node) => overlap(box, node)) && isReadable(box, own);
  const places = (index) => {
    const [{ x, y }, { width, height }] = [anchors[index], labels[index]];
    return sidesOf(labels[index], view.scale).map(([dx, dy]) => ({ x: x + dx, y: y + dy, width, height }));
  };
  const within = (at, size, room) => Math.min(room - size / 2, Math.max(size / 2, at));
  const inward = (box) => ({
    ...box,
    x: within(box.x, box.width, frame.width),
    y: within(box.y, box.height, frame.height),
  });
  const isInside = (box) => inward(box).x === box.x && inward(box).y === box.y;

  function place(index) {
    boxes[index] = places(index).find((box) => isFree(box)) ?? null;
  }

  function keepInSight(index) {
    const isInSight = (box) => isInside(box) && !overlap(box, frame.covered);
    if (!boxes[index] || isInSight(boxes[index])) return;
    if (!labels[index].radius || !isInside({ ...anchors[index], width: 0, height: 0 }))
      return void (boxes[index] = null);
    const near = places(index);
    const shifted = (lines) => near.map((box) => ({ ...box, y: box.y + lines * LINE_HEIGHT }));
    const candidates = NUDGES.flatMap(shifted).map(inward).filter(isInSight);
    // Better over a node's rim than cut off.
    boxes[index] =
      candidates.find((box) => isFree(box, index)) ?? candidates.find((box) => isReadable(box, index)) ?? boxes[index];
  }

  for (const indices of Map.groupBy(labels.keys(), (index) => !labels[index].radius).values()) {
    indices.forEach(place);
    if (frame) indices.forEach(keepInSight);
  }
  return boxes.map((box, index) => box && [box.x - anchors[index].x, box.y - anchors[index].y]);
}
