// Lays out what a search found, with the kind of hit that fits best first.

import { h } from "../../dom.js";
import { date, words } from "../../format.js";
import { showMessage } from "../../memory/conversation.js";
import { factRow } from "../../memory/facts.js";
import { itemRow } from "../../memory/items.js";
import { longList } from "../../ui/lists.js";
import { avatar, card } from "../../ui/parts.js";

const FIRST_ON_A_PHONE = 3;
const STEM = 5; // letters, so that "allergic" meets "allergy"
const SHORTEST = 3;
const UNSPACED = /[\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}\p{Script=Thai}]/u;

const stems = (text) => (text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? []).map((word) => word.slice(0, STEM));

const message = ({ chat, id, sender, sent_at, text }, titleOf) =>
  h(
    "button.message",
    { onclick: () => showMessage({ chat, id }) },
    avatar(sender),
    h(
      "span",
      h("span.row", h("strong", sender), h("small.muted", `${date(sent_at)} · ${titleOf(chat)}`)),
      h("span.prose", { dir: "auto" }, text),
    ),
  );

const fact = (hit) => factRow(hit, [hit.entity_name], [hit.entity_name, h("br"), h("small", words(hit.predicate))]);

/** The scores of different kinds cannot be compared, so this counts the letters of the query's words that a text has. */
function fit(query, text) {
  const [own, whole] = [stems(text), text.toLowerCase()];
  const begins = (stem) => own.some((each) => each === stem || (stem.length >= SHORTEST && each.startsWith(stem)));
  const has = (stem) => (UNSPACED.test(stem) ? whole.includes(stem.slice(0, 2)) : begins(stem));
  return [...new Set(stems(query))].filter(has).join("").length;
}

export function results(query, { facts, items, messages }, titleOf, widened) {
  const kinds = [
    ["Facts", facts, fact, (hit) => [hit.entity_name, hit.predicate, hit.value, ...hit.quotes.map(({ text }) => text)]],
    ["Plans, events and notes", items, (hit) => itemRow(hit, true), (hit) => [hit.entity_name, hit.text]],
    ["Messages", messages, (hit) => message(hit, titleOf), (hit) => [hit.sender, hit.text]],
  ];
  const isNarrow = matchMedia("(max-width: 64rem)").matches;
  const first = !widened && isNarrow ? FIRST_ON_A_PHONE : Infinity;
  const parts = kinds
    .filter(([, hits]) => hits.length)
    .map(([title, hits, row, textsOf]) => {
      const fits = hits.map((hit) => fit(query, textsOf(hit).join(" ")));
      const best = Math.max(...fits.slice(0, FIRST_ON_A_PHONE));
      return {
        title,
        best,
        any: fits.some(Boolean),
        element: card(title, longList(hits, h("div.facts"), row, Infinity, first)),
      };
    });
  const ordered = parts.toSorted((a, b) => b.best - a.best);
  const columns = Map.groupBy(ordered, ({ title }) => isNarrow || title === "Messages").values();
  const cards = h(
    "div.columns",
    [...columns].map((column) =>
      h(
        "div.stack",
        column.map(({ element }) => element),
      ),
    ),
  );
  if (!parts.length || parts.some(({ any }) => any)) return cards;
  return [h("p.notice", "Nothing was found with these words. What follows is only the nearest in meaning."), cards];
}
