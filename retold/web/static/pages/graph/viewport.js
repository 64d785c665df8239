// Pans and zooms a scene, by pointer, wheel, pinch, buttons and keys.

import { h, svg } from "../../dom.js";
import { icon } from "../../ui/icons.js";

const MARGIN = 56; // pixels, for the names of the outermost nodes
const FAR = 0.8; // below this scale, initials would be too small to read
const SMALLEST_AT_FIRST = 0.55; // at which a node can still be tapped
const LARGEST_AT_FIRST = 1.15;
const DRAG = 5; // pixels, within which a press is still a click
const ARROWS = { ArrowLeft: [60, 0], ArrowRight: [-60, 0], ArrowUp: [0, 60], ArrowDown: [0, -60] };

/** It opens on all the `points` if `isReadable` at that scale. Else it comes closer, around the first of them. */
export function viewport(scene, points, { isReadable, onChange }) {
  const frame = svg("svg", { role: "group", "aria-label": "Graph of relations", tabindex: 0 }, scene);
  const view = { x: 0, y: 0, scale: 1 };
  const pointers = new Map();
  let dragged = 0;

  function show(changes) {
    const { x, y, scale } = Object.assign(view, changes);
    scene.setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
    frame.classList.toggle("far", scale < FAR);
    const { offsetLeft: left, offsetTop: top, offsetWidth: width, offsetHeight: height } = buttons;
    const covered = { x: left + width / 2, y: top + height / 2, width, height };
    onChange(view, { width: frame.clientWidth, height: frame.clientHeight, covered });
  }

  const pan = (dx, dy) => show({ x: view.x + dx, y: view.y + dy });
  const centre = ({ x, y }, scale) =>
    show({ x: frame.clientWidth / 2 - x * scale, y: frame.clientHeight / 2 - y * scale, scale });

  function zoom(factor, x = frame.clientWidth / 2, y = frame.clientHeight / 2) {
    const scale = Math.min(3, Math.max(0.04, view.scale * factor));
    const grown = scale / view.scale;
    show({ x: x - (x - view.x) * grown, y: y - (y - view.y) * grown, scale });
  }

  function fit(readably) {
    const [xs, ys] = [points.map(({ x }) => x), points.map(({ y }) => y)];
    const [left, right, top, bottom] = [Math.min(...xs), Math.max(...xs), Math.min(...ys), Math.max(...ys)];
    const [width, height] = [frame.clientWidth - 2 * MARGIN, frame.clientHeight - 2 * MARGIN];
    if (width <= 0) return;
    let scale = Math.min(LARGEST_AT_FIRST, width / (right - left), height / (bottom - top));
    while (readably && scale < LARGEST_AT_FIRST && (scale < SMALLEST_AT_FIRST || !isReadable(scale))) scale *= 1.1;
    const toward = (at, low, high, room) =>
      high - low <= room + 1 ? (low + high) / 2 : Math.min(high - room / 2, Math.max(low + room / 2, at));
    const [{ x, y }] = points;
    centre({ x: toward(x, left, right, width / scale), y: toward(y, top, bottom, height / scale) }, scale);
  }

  function reveal(point) {
    const [x, y] = [view.x + point.x * view.scale, view.y + point.y * view.scale];
    if (x < 0 || y < 0 || x > frame.clientWidth || y > frame.clientHeight) centre(point, view.scale);
  }

  const placeOf = ({ clientX, clientY }) => {
    const { left, top } = frame.getBoundingClientRect();
    return { x: clientX - left, y: clientY - top };
  };

  frame.onpointerdown = (event) => {
    pointers.set(event.pointerId, placeOf(event));
    dragged = 0;
  };
  frame.onpointerup = frame.onpointercancel = frame.onpointerleave = ({ pointerId }) => pointers.delete(pointerId);
  frame.onpointermove = (event) => {
    const [before, now] = [pointers.get(event.pointerId), placeOf(event)];
    if (!before) return;
    const other = [...pointers.values()].find((each) => each !== before);
    const distance = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);
    pointers.set(event.pointerId, now);
    if ((dragged += distance(before, now)) > DRAG) frame.setPointerCapture(event.pointerId); // so no click follows
    if (other) zoom(distance(now, other) / (distance(before, other) || 1), other.x, other.y);
    else pan(now.x - before.x, now.y - before.y);
  };
  frame.ondragstart = (event) => event.preventDefault();
  frame.onwheel = (event) => {
    event.preventDefault();
    const { x, y } = placeOf(event);
    zoom(Math.exp(-event.deltaY / (event.ctrlKey ? 100 : 500)), x, y);
  };
  frame.onkeydown = (event) => {
    if (!(event.key in ARROWS)) return;
    event.preventDefault();
    pan(...ARROWS[event.key]);
  };
  new ResizeObserver(() => fit(true)).observe(frame);

  const control = (label, content, onclick) => h("button.button.small", { "aria-label": label, onclick }, content);
  const buttons = h(
    "div.row",
    control("Zoom in", icon("plus"), () => zoom(1.5)),
    control("Zoom out", icon("minus"), () => zoom(1 / 1.5)),
    control("Fit", "Fit", () => fit(false)),
  );
  return { element: h("div.card.graph-frame", buttons, frame), reveal };
}
