// An entity's items: what is open, what is coming, what happened, and how they want things.

import { h } from "../../dom.js";
import { itemRow } from "../../memory/items.js";
import { href } from "../../router.js";
import { longList } from "../../ui/lists.js";
import { card } from "../../ui/parts.js";

const PERSONAL = ["health", "instruction", "preference"];
const FIRST_SHOWN = 4;

function partOf({ predicate, status, is_open, overdue, date }, day) {
  if (PERSONAL.includes(predicate)) return "Preferences and health";
  if (is_open) return overdue || !date ? "Open" : "Coming";
  if (!status && date > day) return "Coming";
  return status || date || ["event", "decision"].includes(predicate) ? "What happened" : "Notes and things";
}

const when = (item) => item.date ?? item.last_said_at;
const latestFirst = (a, b) => when(b).localeCompare(when(a));
const ORDERS = {
  Open: (a, b) => b.overdue - a.overdue || latestFirst(a, b),
  Coming: (a, b) => latestFirst(b, a),
  "What happened": latestFirst,
  "Preferences and health": (a, b) =>
    PERSONAL.indexOf(a.predicate) - PERSONAL.indexOf(b.predicate) || latestFirst(a, b),
  "Notes and things": latestFirst,
};

/**
 * Gives two rows of cards: what lies ahead, and the rest.
 * A profile has only the latest of each kind, so the agenda is offered for all of them.
 */
export function itemCards({ items, entity_id: entity }, day) {
  const parts = Map.groupBy(items, (item) => partOf(item, day));
  const part = ([title, order]) => {
    const own = parts.get(title).toSorted(order);
    const all = href("agenda", null, { entity, status: own.every((item) => item.is_open) ? null : "any" });
    const more = own.length > FIRST_SHOWN && h("a.small", { href: all }, "See all");
    return card(title, longList(own, h("div.facts"), itemRow, 20, FIRST_SHOWN), more);
  };
  const row = (kinds) => {
    const cards = kinds.filter(([title]) => parts.has(title)).map(part);
    return cards.length > 0 && h("div.item-cards", cards);
  };
  return [row(Object.entries(ORDERS).slice(0, 2)), row(Object.entries(ORDERS).slice(2))];
}
