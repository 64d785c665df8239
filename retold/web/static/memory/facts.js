// A fact as a line of a list.

import { h } from "../dom.js";
import { words } from "../format.js";
import { longList } from "../ui/lists.js";
import { showFact } from "./evidence.js";
import { periodText, sourceText, valueText } from "./wording.js";

export function factRow(fact, label = words(fact.predicate)) {
  const quote = fact.quotes.at(-1);
  return h(
    "button.fact",
    { onclick: () => showFact(fact.fact_id) },
    h("span.muted", label),
    h("strong", { dir: "auto" }, valueText(fact.value)),
    h("small.muted.period", periodText(fact)),
    h("small.muted.said", quote ? h("q", { dir: "auto" }, quote.text) : sourceText(fact.source)),
  );
}

export const factList = (facts) => longList(facts, h("div.facts"), factRow, 30);
