// The dialogs in which a person adds, replaces, ends or rejects what the memory holds. Each says what it will do.

import { ApiError, get, path, post } from "../api.js";
import { fill, h } from "../dom.js";
import { capitalised, date, lastDayOf, words } from "../format.js";
import { refresh } from "../router.js";
import { DATE_FORMS } from "../ui/advice.js";
import { closeDialogs, formDialog } from "../ui/dialogs.js";
import { checkbox, field, radio, select } from "../ui/forms.js";
import { toast } from "../ui/states.js";
import { valueText } from "./wording.js";

const FOR_TODAY = "Leave it empty for today.";

export const dateField = (label, name, ifEmpty = FOR_TODAY, value = null) =>
  field(label, h("input", { name, value, autocomplete: "off" }), `${capitalised(DATE_FORMS)}. ${ifEmpty}`);

const valueField = (value) =>
  field(
    "Value",
    h("input", { name: "value", value, required: true, maxlength: 1000, autocomplete: "off", autofocus: !!value }),
  );

const quoted = (facts) => facts.map(({ value }) => `“${valueText(value)}”`).join(", ");

export async function corrected(route, body, outcome) {
  await post(route, body);
  closeDialogs();
  toast(outcome);
  await refresh();
}

function effectOfAdding(rule, current, also) {
  if (!current.length) return "";
  if (rule === "life") return `It replaces ${quoted(current)}, as a mistake.`;
  if (rule !== "one" || also) return `It is added beside ${quoted(current)}.`;
  return `It takes over from ${quoted(current)}, which moves to the history. With a date before that began, it goes to the history itself.`;
}

export async function addFact({ entity_id, name, facts }) {
  const { predicates } = await get("/ontology");
  const effect = h("p.notice", { "aria-live": "polite" });

  function onchange() {
    const { rule } = predicates[predicate.value];
    const current = facts.filter((fact) => fact.predicate === predicate.value);
    also.hidden = rule !== "one" || !current.length;
    effect.hidden = !fill(effect, effectOfAdding(rule, current, also.control.checked)).textContent;
  }

  const also = checkbox("Keep the current value too", { name: "also", onchange });
  const slots = Object.keys(predicates).filter((each) => predicates[each].rule !== "item");
  const predicate = select(
    { name: "predicate", onchange, autofocus: true },
    slots.map((each) => [each, words(each)]),
  );
  onchange();
  formDialog({
    title: `Add a fact about ${name}`,
    text: "What you set outlives any reprocessing.",
    fields: [field("Fact", predicate), valueField(), dateField("True since", "valid_from"), also, effect],
    submit: "Save",
    act: (values) =>
      corrected("/facts", { ...values, entity: entity_id, also: !also.hidden && !!values.also }, "Saved."),
  });
}

/** A fact that began after the end that it keeps would hold on no day. */
function checkStart({ valid_until: end }, { valid_from: start, valid_until }) {
  if (valid_until || !end || !(Date.parse(start) > Date.parse(lastDayOf(end).slice(0, 10)))) return;
  const detail = `valid_from is after this fact's end, ${date(end)}. Give an earlier date, or a later “True until”.`;
  throw new ApiError({ detail });
}

/** It touches no other fact. One that `holds` may have changed, or have been wrong; a past one can only have been wrong. */
export async function newValue(fact, holds) {
  const { id, entity_id: entity, topic: predicate } = fact;
  const { predicates } = await get("/ontology");
  const mayHaveChanged = holds && predicates[predicate]?.rule !== "life" && !(Date.parse(fact.valid_from) > Date.now());
  const old = quoted([fact]);
  const replaces = `The new value replaces ${old}, in the history too. Other facts stay as they are.`;
  const dates = h("div.stack");
  const stays = "Leave it empty to keep the date that it has.";
  const changed = dateField("True since", "valid_from");
  const wrong = [dateField("True since", "valid_from", stays), !holds && dateField("True until", "valid_until", stays)];
  const choice = (value, label, hint, fields) =>
    radio(label, hint, { name: "why", value, checked: value === "changed", onchange: () => fill(dates, fields) });
  const why = h(
    "div.stack.tight",
    { role: "radiogroup", "aria-label": "Why" },
    choice("changed", "It has changed", `${old} ends, and moves to the history.`, changed),
    choice("wrong", "It was wrong", replaces, wrong),
  );
  formDialog({
    title: `Set a new value for ${words(predicate).toLowerCase()}`,
    text: !mayHaveChanged && replaces,
    fields: [mayHaveChanged && why, valueField(fact.value), fill(dates, mayHaveChanged ? changed : wrong)],
    submit: "Save",
    act({ why, ...values }) {
      if (why !== "changed") {
        checkStart(fact, values);
        return corrected(path`/facts/${id}/replace`, values, "Replaced.");
      }
      if (values.value === fact.value)
        throw new ApiError({
          detail: "That is the value that it has. To correct only its date, choose “It was wrong”.",
        });
      return corrected("/facts", { ...values, entity, predicate, ends: id }, "Saved.");
    },
  });
  document.activeElement.select();
}

/** `members` are those of a relation, of whom one may leave a group. */
export function end({ type, id }, title, members = []) {
  const staying = members.filter((member) => member.current).map((member) => [member.entity_id, member.name]);
  const who = staying.length > 2 && field("For whom", select({ name: "member" }, [["", "Everyone"], ...staying]));
  formDialog({
    title: `End this ${type}`,
    text: `“${title}” was true once. It stays in the history.`,
    fields: [dateField("Ended on", "on"), who],
    submit: "End it",
    act: (values) => corrected(path`/${type}s/${id}/end`, values, "Ended."),
  });
}

export function reject({ type, id }, title) {
  formDialog({
    title: `Reject this ${type}`,
    text: `“${title}” was never true. It leaves the history, and will not come back from the same messages.`,
    submit: "Reject it",
    danger: true,
    act: () => corrected(path`/${type}s/${id}/reject`, {}, "Rejected."),
  });
}
