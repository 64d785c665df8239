// Turns a profile into spans of time, and stacks them in lanes where none overlap.

import { words } from "../../format.js";
import { showFact, showRelation } from "../../memory/evidence.js";
import { namesText, periodText, roleText, valueText } from "../../memory/wording.js";
import { datesOf, othersIn } from "./relations.js";

const times = (from, until) => ({ start: Date.parse(from.slice(0, 10)), end: until ? Date.parse(until) : Infinity });

/** What changes comes first. A birthday has no span worth drawing. */
function factSpans({ history, facts, announced, aliases }, { predicates }) {
  const rule = (fact) => predicates[fact.predicate]?.rule;
  const all = [...history, ...facts, ...announced].filter((fact) => rule(fact) !== "life");
  const span = (fact) => ({
    ...times(fact.valid_from, fact.valid_until),
    topic: words(fact.predicate),
    text: valueText(fact.value),
    period: periodText(fact),
    observed: fact.observed,
    open: () => showFact(fact.fact_id, aliases),
  });
  return all.toSorted((a, b) => (rule(b) === "one") - (rule(a) === "one")).map(span);
}

function relationSpans({ relations, entity_id, kind }, { predicates }) {
  const drawnAsFacts = kind === "person" ? Object.values(predicates).map((each) => each.relation) : [];
  return relations.flatMap((relation) => {
    const { valid_from: stated, valid_until } = datesOf(relation, entity_id);
    const valid_from = stated ?? relation.quotes[0]?.sent_at;
    if (!valid_from || drawnAsFacts.includes(relation.relation_type)) return [];
    const others = othersIn(relation, entity_id);
    return {
      ...times(valid_from, valid_until),
      topic: others.length === 1 ? roleText(others[0]) : words(relation.relation_type),
      text: namesText(others),
      period: periodText({ valid_from, valid_until, observed: !stated }),
      observed: !stated,
      isRelation: true,
      open: () => showRelation(relation),
    };
  });
}

function stacked(spans) {
  const lanes = [];
  for (const span of spans.toSorted((a, b) => a.start - b.start)) {
    const free = lanes.find((lane) => lane.at(-1).end <= span.start);
    if (free) free.push(span);
    else lanes.push([span]);
  }
  return lanes;
}

/** Each lane is `{ topic, spans }`. */
export function lanesOf(profile, ontology) {
  const spans = [...factSpans(profile, ontology), ...relationSpans(profile, ontology)];
  return [...Map.groupBy(spans, (span) => span.topic)].flatMap(([topic, own]) =>
    stacked(own).map((spans) => ({ topic, spans })),
  );
}
