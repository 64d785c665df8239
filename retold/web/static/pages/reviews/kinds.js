// For each kind of review: its question, its evidence, and the answers that it takes.

import { get, path } from "../../api.js";
import { h } from "../../dom.js";
import { percent, words } from "../../format.js";
import { chatTitles } from "../../memory/chats.js";
import { quoteButton } from "../../memory/conversation.js";
import { factList } from "../../memory/facts.js";
import { entityPicker } from "../../memory/picker.js";
import { namesText, sourceText, valueText } from "../../memory/wording.js";
import { href } from "../../router.js";
import { may } from "../../session.js";
import { formDialog } from "../../ui/dialogs.js";
import { button, field } from "../../ui/forms.js";
import { region } from "../../ui/lists.js";
import { avatar, badge } from "../../ui/parts.js";

const topicOf = ({ predicate }) => words(predicate ?? "fact").toLowerCase();
const quotesOf = ({ quotes }) => quotes.length > 0 && h("div.stack.tight", quotes.map(quoteButton));
const sideBySide = (panels) => panels.length > 0 && h("div.contenders", panels);
const choice = (label, act) => may("write") && button(label, act);
const profileLink = (entity) => entity && h("a.button", { href: href("people", entity.entity_id) }, "Open the profile");

/** Enough of a profile to tell who it is. */
function sketch({ entity_id, name, kind }, action) {
  const known = region(async (signal) => {
    const { profile, last_messages: said } = await get(path`/entities/${entity_id}/brief`, {}, signal);
    const { facts, relations } = profile;
    const chats = [...new Set(said.map(({ chat }) => chat))];
    const titleOf = await chatTitles(chats, signal);
    const others = relations.flatMap(({ members }) => members).filter((member) => member.entity_id !== entity_id);
    return [
      facts.length ? factList(facts.slice(0, 4), profile) : h("p.muted", "No facts are known."),
      others.length > 0 && h("p.small.muted", `Related to ${namesText(others.slice(0, 6))}`),
      chats.length > 0 && h("p.small.muted", `Chats: ${chats.map(titleOf).join(", ")}`),
    ];
  });
  known.update();
  return h(
    "div.contender",
    h("a.entity", { href: href("people", entity_id) }, avatar(name, kind), name),
    known.element,
    action,
  );
}

function someoneKnown(label, { entity }, answer, except) {
  return button(label, async () => {
    const fields = await entityPicker("Who it is", { kind: entity?.kind, except });
    formDialog({ title: "Choose who it is", fields, submit: "Choose", act: answer });
  });
}

const candidates = (review, answer) =>
  sideBySide(
    review.candidates.map((each) =>
      sketch(
        each,
        choice(`It is ${each.name}`, () => answer({ entity: each.entity_id })),
      ),
    ),
  );

function drop(text, answer) {
  const act = () => answer({ reject: true });
  return button(
    "Reject…",
    () => formDialog({ title: "Reject what was said", text, submit: "Reject it", danger: true, act }),
    "danger",
  );
}

function conflict(review, answer) {
  const contender = ({ fact_id, value, current, confidence, source, quotes }) =>
    h(
      "div.contender",
      h("div.row", h("h3", valueText(value)), current && badge("Current", "accent"), badge(percent(confidence))),
      quotesOf({ quotes }) || h("p.muted", sourceText(source)),
      choice(`Keep ${valueText(value)}`, () => answer({ keep: fact_id })),
    );
  return {
    question: `What is the ${topicOf(review)} of ${review.entity?.name ?? "this entity"}?`,
    content: sideBySide(review.facts.map(contender)),
    answers: profileLink(review.entity),
  };
}

function pendingEntity(review, answer) {
  const { name, entity_id } = review.entity ?? { name: "this" };
  const rename = () =>
    formDialog({
      title: "Confirm with a proper name",
      fields: field("Name", h("input", { name: "name", value: name, required: true })),
      submit: "Confirm",
      act: (values) => answer({ confirm: true, ...values }),
    });
  return {
    question: `Who is ${name}?`,
    content: [quotesOf(review), candidates(review, answer)],
    answers: [
      button("Someone new", () => answer({ confirm: true }), "primary"),
      button("New, with another name…", rename),
      someoneKnown("Someone known…", review, answer, entity_id),
      drop(`All that was said of ${name} is dropped from the memory. The messages stay.`, answer),
    ],
  };
}

function duplicate(review, answer) {
  const pair = [review.entity, review.candidates[0]].filter(Boolean);
  return {
    question: `Are ${pair.map((each) => each.name).join(" and ")} the same?`,
    content: [quotesOf(review), sideBySide(pair.map((each) => sketch(each)))],
    answers: [
      button("The same: merge them", () => answer({ same: true }), "primary"),
      button("Different: keep them apart", () => answer({ distinct: true })),
    ],
  };
}

const unclearSubject = (review, answer) => ({
  question: review.value ? `Whose ${topicOf(review)} is ${valueText(review.value)}?` : "Whom was this said of?",
  content: [quotesOf(review), candidates(review, answer)],
  answers: [
    someoneKnown("Someone else…", review, answer),
    drop("It is dropped from the memory. The message stays.", answer),
  ],
});

const unplacedVerdict = (review) => ({
  question: "A new reading does not match your earlier decision",
  content: [
    h(
      "p.muted",
      "Your decision still holds. If the memory is wrong now, set or merge on the profile; then dismiss this.",
    ),
    review.value && h("p", `${words(topicOf(review))}: `, h("strong", valueText(review.value))),
    quotesOf(review),
    review.entity && h("p", `You merged ${namesText(review.candidates)}, whom the live run does not mention, into:`),
    sideBySide((review.entity ? [review.entity] : review.candidates).map((each) => sketch(each))),
  ],
});

export const KINDS = {
  conflict: { name: "Conflict", tone: "danger", draw: conflict },
  duplicate: { name: "Possible duplicate", tone: "warn", draw: duplicate },
  unclear_subject: { name: "Unclear subject", tone: "warn", draw: unclearSubject },
  unplaced_verdict: { name: "Unplaced decision", tone: "warn", draw: unplacedVerdict },
  pending_entity: { name: "New name", draw: pendingEntity },
};
