// Places labels on the screen, at one readable size whatever the zoom, so that none covers another or a node.

export const NAME_SIZE = 12.5;
export const LINE_HEIGHT = 15;
const LINE_LENGTH = 16; // characters
const MOST_LINES = 3;
const GAP = 3;

const ruler = new OffscreenCanvas(1, 1).getContext("2d");

/** By words, and within a word that is too long. */
export function linesOf(text) {
  const pieces = text.match(new RegExp(`\\S.{0,${LINE_LENGTH - 1}}(?=\\s|$)|\\S{1,${LINE_LENGTH + 4}}`, "gu")) ?? [""];
  return pieces.length > MOST_LINES ? [...pieces.slice(0, MOST_LINES - 1), `${pieces[MOST_LINES - 1]}…`] : pieces;
}

export function sizeOf(lines) {
  ruler.font = `550 ${NAME_SIZE}px ${getComputedStyle(document.body).fontFamily}`;
  return { width: Math.max(...lines.map((line) => ruler.measureText(line).width)) + 2, height: lines.length * LINE_HEIGHT + 2 };
}

const overlap = (a, b) =>
  Math.abs(a.x - b.x) < (a.width + b.width) / 2 && Math.abs(a.y - b.y) < (a.height + b.height) / 2;

/** Where its centre may go, from its anchor: the side with fewer edges first. An edge's label stays on its line. */
function sidesOf({ width, height, radius, above }, scale) {
  if (!radius) return [[0, 0]];
  const [dx, dy] = [radius * scale + GAP + width / 2, (radius * scale + GAP + height / 2) * (above ? -1 : 1)];
  const shifted = [0, width / 2, -width / 2].flatMap((x) => [[x, dy], [x, -dy]]);
  return shifted.toSpliced(2, 0, [dx, 0], [-dx, 0]);
}

/**
 * `labels` have an anchor's `x`, `y` and `radius` in the scene, and a `width` and `height` on the screen; the earlier
 * ones choose first. Gives each one's offset on the screen, or null where there is no room. With a `frame`, they stay
 * inside it, and clear of what is `covered`.
 */
export function placeLabels(labels, view, frame) {
  const anchors = labels.map(({ x, y, radius = 0 }) => {
    const size = 2 * radius * view.scale;
    return { x: view.x + x * view.scale, y: view.y + y * view.scale, width: size, height: size };
  });
  const inView = (box) => !frame || overlap(box, { ...frame, x: frame.width / 2, y: frame.height / 2 });
  const isInside = ({ x, y, width, height }) =>
    !frame || (x >= width / 2 && y >= height / 2 && x <= frame.width - width / 2 && y <= frame.height - height / 2);
  const taken = [...anchors.filter((box) => box.width && inView(box)), ...(frame ? [frame.covered] : [])];
  return labels.map((label, index) => {
    const { x, y } = anchors[index];
    if (!inView(anchors[index])) return null;
    for (const [dx, dy] of sidesOf(label, view.scale)) {
      const box = { x: x + dx, y: y + dy, width: label.width, height: label.height };
      if (!isInside(box) || taken.some((other) => overlap(box, other))) continue;
      taken.push(box);
      return [dx, dy];
    }
    return null;
  });
}
