// A fact as a line of a list.

import { h } from "../dom.js";
import { words } from "../format.js";
import { longList } from "../ui/lists.js";
import { showFact } from "./evidence.js";
import { bestQuote, periodText, sourceText, valueText } from "./wording.js";

/** `names` are those of whom it is about. */
export function factRow(fact, names, label = words(fact.predicate)) {
  const quote = bestQuote(fact.quotes, names);
  return h(
    "button.fact",
    { onclick: () => showFact(fact.fact_id, names) },
    h("span.muted", label),
    h("strong", { dir: "auto" }, valueText(fact.value)),
    h("small.muted.period", periodText(fact)),
    h("small.muted.said", quote ? h("q", { dir: "auto" }, quote.text) : sourceText(fact.source)),
  );
}

export const factList = (facts, { name, aliases }) =>
  longList(facts, h("div.facts"), (fact) => factRow(fact, [name, ...aliases]), 30, 10);
