// The drawer that tells why a fact or a relation is believed, and offers to correct it.

import { get, path } from "../api.js";
import { h, stylesheet } from "../dom.js";
import { capitalised, moment, percent, words } from "../format.js";
import { href } from "../router.js";
import { may } from "../session.js";
import { openDialog } from "../ui/dialogs.js";
import { button } from "../ui/forms.js";
import { badge } from "../ui/parts.js";
import { tell } from "../ui/states.js";
import { attribution, conversation } from "./conversation.js";
import { end, newValue, reject } from "./corrections.js";
import { bestQuote, periodText, relationTitle, roleText, sourceText, valueText } from "./wording.js";

const TONES = { CREATE: "good", CONFIRM: "good", ENRICH: "good", CONFLICT: "warn", RETRACT: "danger" };

function quoteDetails(quote, open) {
  const view = conversation({ chat: quote.chat, id: quote.message_id, quoted: quote.text });
  const ontoggle = () => view.element.hasChildNodes() || view.update();
  const summary = h("summary", h("q", { dir: "auto" }, quote.text), " ", attribution(quote));
  return h("details.evidence", { open, ontoggle }, summary, view.element);
}

/** Latest first, with the one that says most unfolded. */
export function whatWasSaid(quotes, names) {
  const best = bestQuote(quotes, names);
  const said = quotes.toReversed().map((quote) => quoteDetails(quote, quote === best));
  const none = h("p.muted", "No message stands behind it.");
  return h("section.stack.tight", h("h3.eyebrow", "What was said"), said.length ? said : none);
}

const decision = ({ kind, reason, decided_at }) =>
  h(
    "li.decision",
    badge(words(kind.toLowerCase()), TONES[kind]),
    h("span", capitalised(reason)),
    h("small.muted", moment(decided_at)),
  );

function show(evidence, title, about, corrections, names = []) {
  const { status, confidence, source, quotes, decisions } = evidence;
  const standing = h(
    "div.row",
    badge(`${percent(confidence)} confident`, "accent"),
    sourceText(source) && badge(sourceText(source)),
    status !== "accepted" && badge(words(status), "warn"),
  );
  const correctable = may("write") && status !== "retracted";
  const content = h(
    "div.stack.explanation",
    h("div.stack.tight", about, standing),
    correctable &&
      h(
        "div.row",
        corrections,
        button("Never true…", () => reject(evidence, title), "danger"),
      ),
    whatWasSaid(quotes, names),
    h("section.stack.tight", h("h3.eyebrow", "Decisions"), h("ol.plain.stack.tight", decisions.map(decision))),
  );
  openDialog(title, content, "drawer");
}

export function loaded(route, draw) {
  return Promise.all([get(route), stylesheet("memory")])
    .then(([evidence]) => draw(evidence))
    .catch(tell);
}

export const showFact = (id, names = []) =>
  loaded(path`/facts/${id}`, (fact) => {
    const title = `${words(fact.topic)}: ${valueText(fact.value)}`;
    const about = h(
      "p.muted",
      h("a", { href: href("people", fact.entity_id) }, fact.entity_name),
      " · ",
      periodText(fact),
    );
    const holds = fact.status === "accepted" && !(Date.parse(fact.valid_until) <= Date.now());
    const corrections = [
      fact.status === "accepted" && button("Set a new value…", () => newValue(fact, holds)),
      holds && button("No longer true…", () => end(fact, title)),
    ];
    show(fact, title, about, corrections, [fact.entity_name, ...names]);
  });

const membership = (member) =>
  h(
    "li",
    h("a", { href: href("people", member.entity_id) }, member.name),
    h("span.muted", [" ", roleText(member), periodText(member)].filter(Boolean).join(" · ")),
  );

export const showRelation = (relation) =>
  loaded(path`/relations/${relation.relation_id}`, (evidence) => {
    const title = relationTitle(relation);
    const ending = relation.current && button("No longer true…", () => end(evidence, title, relation.members));
    show(evidence, title, h("ul.plain", relation.members.map(membership)), ending);
  });
