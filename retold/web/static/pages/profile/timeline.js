// Draws the lanes against an axis, with the control that picks a day.

import { h } from "../../dom.js";
import { count, date, isoDay, today as currentDay } from "../../format.js";
import { button } from "../../ui/forms.js";
import { card } from "../../ui/parts.js";
import { lanesOf } from "./lanes.js";
import { datedItems, markLanes, timesToFit } from "./marks.js";

const DAY = 86_400_000;
const FIRST_LANES = 8;
const MOST_TICKS = 6;
const TEXT_GAP = 10; // pixels

/** The stretch of time to draw, in whole days, with some room at both ends. */
function scaleOf(lanes, items, today) {
  const ends = lanes.flatMap(({ spans }) => spans.flatMap(({ start, end }) => [start, end])).filter(Number.isFinite);
  const times = [...ends, ...timesToFit(items)];
  const [first, last] = [Math.min(today - 90 * DAY, ...times), Math.max(today, ...times)];
  const room = (share) => Math.ceil(((last - first) * share) / DAY) * DAY;
  const [from, to] = [first - room(0.03), last + room(0.1)];
  return { from, to, at: (time) => `${100 * Math.min(1, Math.max(0, (time - from) / (to - from)))}%` };
}

function ticksOf({ from, to }) {
  const month = (time) => new Date(time).getUTCFullYear() * 12 + new Date(time).getUTCMonth();
  const [first, last] = [month(from) + 1, month(to - (to - from) * 0.04)];
  const step = [1, 3, 6, 12, 24, 60, 120, 240, 600].find((months) => (last - first) / months < MOST_TICKS) ?? 6000;
  const ticks = [];
  for (let each = Math.ceil(first / step) * step; each <= last; each += step) {
    const time = new Date(0).setUTCFullYear(0, each);
    ticks.push({ time, label: date(isoDay(time).slice(0, step < 12 ? 7 : 4)) });
  }
  return ticks;
}

function bar(span, scale) {
  const style = { "--from": scale.at(span.start), "--to": scale.at(span.end) };
  const title = `${span.topic}: ${span.text}, ${span.period}`;
  const shape = [span.observed && "observed", span.end === Infinity && "open", span.isRelation && "of-relation"];
  const attributes = { style, title, "aria-label": title, class: shape.filter(Boolean).join(" "), onclick: span.open };
  return h(span.isMark ? "button.mark" : "button.span", attributes, h("span", span.text));
}

/** A text that its bar would cut goes before the bar, if the lane has more room there. */
function placeTexts(track) {
  let taken = track.getBoundingClientRect().left;
  for (const bar of track.children) {
    bar.classList.remove("text-before");
    const text = bar.firstChild;
    const room = bar.getBoundingClientRect().left - taken - TEXT_GAP;
    bar.style.setProperty("--room", `${room}px`);
    const isBefore = bar.classList.toggle("text-before", text.scrollWidth > text.clientWidth && room > text.clientWidth);
    taken = (bar.matches(".mark") && !isBefore ? text : bar).getBoundingClientRect().right;
  }
}

/** `onDay` gets the chosen day, or null for the present. */
export function timeline(profile, ontology, initial, onDay) {
  const today = Date.parse(currentDay());
  const [lasting, items] = [lanesOf(profile, ontology), datedItems(profile)];
  const scale = scaleOf(lasting, items, today);
  const marks = markLanes(items, scale);
  const lanes = lasting.toSpliced(Math.max(0, FIRST_LANES - marks.length), 0, ...marks);
  const bars = new Map(lanes.flatMap(({ spans }) => spans.map((span) => [span, bar(span, scale)])));

  function point(day, typed) {
    const time = Date.parse(day?.slice(0, 10)) || today;
    chart.style.setProperty("--cursor", scale.at(time));
    const instant = time === today ? Date.now() : time;
    for (const [{ start, end, isMark }, element] of bars) {
      element.classList.toggle("holds", start <= instant && (isMark || instant < end));
    }
    Object.assign(slider, { value: time / DAY, ariaValueText: date(isoDay(time)) });
    if (!typed) picker.value = isoDay(time);
  }

  function choose(day, typed) {
    point(day, typed);
    onDay(day && day !== isoDay(today) ? day : null);
  }

  const picker = h("input", { type: "date", max: "9999-12-31", oninput: () => choose(picker.value, true) });
  const range = { type: "range", min: scale.from / DAY, max: scale.to / DAY, "aria-label": "Move through time" };
  const slider = h("input", { ...range, oninput: () => choose(isoDay(slider.value * DAY)) });
  const rows = lanes.map(({ topic, spans }, index) =>
    h(
      "div.lane",
      { hidden: index >= FIRST_LANES },
      h("span.muted", topic !== lanes[index - 1]?.topic && topic),
      h(
        "div",
        spans.map((span) => bars.get(span)),
      ),
    ),
  );
  const resizes = new ResizeObserver((entries) => entries.forEach(({ target }) => placeTexts(target)));
  rows.forEach((row) => resizes.observe(row.lastChild));
  const ticks = ticksOf(scale).map(({ time, label }) =>
    h("small", { style: { left: scale.at(time) } }, h("span", label)),
  );
  const chart = h("div.timeline", h("div.axis", { "aria-hidden": true }, ticks), rows, h("div.cursor"), slider);

  function showAll() {
    rows.forEach((row) => (row.hidden = false));
    rows[FIRST_LANES].querySelector("button").focus();
    more.remove();
  }

  const more =
    rows.length > FIRST_LANES &&
    button(`Show ${count(rows.length - FIRST_LANES, "more line")}`, showAll, "quiet small");
  point(initial);
  const content = rows.length ? [chart, more] : h("p.muted", "Nothing that is known has a date to draw.");
  return card(
    "Timeline",
    content,
    h("label.check", h("span.muted", "As of"), picker),
    button("Today", () => choose(null)),
  );
}
