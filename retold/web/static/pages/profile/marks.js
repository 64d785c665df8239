// Turns dated items into marks on the timeline. Those too close to tell apart share one.

import { h } from "../../dom.js";
import { count, date } from "../../format.js";
import { itemRow, kindText, showItem } from "../../memory/items.js";
import { openDialog } from "../../ui/dialogs.js";

const RECALLED_AFTER = 5 * 365 * 86_400_000;
const NEAREST = 0.05; // of the axis

const timeOf = (item) => Date.parse(item.date);

export const datedItems = ({ items }) => items.filter((item) => item.date && item.status !== "cancelled");

/** A childhood memory would squeeze everything else into a corner, so it is left at the edge. */
export const timesToFit = (items) =>
  items.filter((item) => Date.parse(item.first_said_at) - timeOf(item) < RECALLED_AFTER).map(timeOf);

function mark(topic, items, start, end) {
  const [first, last] = [items[0], items.at(-1)];
  const several = count(items.length, topic.toLowerCase(), `${topic.toLowerCase()}s`);
  const showAll = () =>
    openDialog(
      several,
      h(
        "div.facts",
        items.map((item) => itemRow(item)),
      ),
      "drawer",
    );
  return {
    topic,
    start,
    end,
    isMark: true,
    text: `${timeOf(first) < start ? `← ${first.date.slice(0, 4)}: ` : ""}${first === last ? first.text : several}`,
    period: [...new Set([date(first.date), date(last.date)])].join(" – "),
    open: first === last ? () => showItem(first.item_id) : showAll,
  };
}

/** A lane for each kind of item. A mark's text has the room up to the next one. */
export function markLanes(items, { from, to }) {
  const byDate = items.toSorted((a, b) => timeOf(a) - timeOf(b));
  return [...Map.groupBy(byDate, (item) => kindText(item.predicate))].map(([topic, own]) => {
    const groups = [];
    for (const item of own) {
      const start = Math.max(from, timeOf(item));
      if (start - groups.at(-1)?.start < NEAREST * (to - from)) groups.at(-1).items.push(item);
      else groups.push({ start, items: [item] });
    }
    return {
      topic,
      spans: groups.map(({ start, items }, at) => mark(topic, items, start, groups[at + 1]?.start ?? to)),
    };
  });
}
