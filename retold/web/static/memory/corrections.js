// The dialogs in which a person sets, ends or rejects what the memory holds.

import { get, path, post } from "../api.js";
import { h } from "../dom.js";
import { words } from "../format.js";
import { refresh } from "../router.js";
import { closeDialogs, formDialog } from "../ui/dialogs.js";
import { checkbox, field, select } from "../ui/forms.js";
import { toast } from "../ui/states.js";

const DATE_HINT = "A year, a month or a day: 2024, 2024-05 or 2024-05-17. Leave it empty for today.";

const dateField = (label, name) => field(label, h("input", { name, autocomplete: "off" }), DATE_HINT);

async function corrected(route, body, outcome) {
  await post(route, body);
  closeDialogs();
  toast(outcome);
  await refresh();
}

export async function setFact({ entity_id, name }, chosen) {
  const { predicates } = await get("/ontology");
  const also = checkbox("Keep the current value too", { name: "also" });
  const onchange = () => (also.hidden = predicates[predicate.value]?.rule !== "one");
  const predicate = select(
    { name: "predicate", onchange },
    Object.keys(predicates).map((each) => [each, words(each)]),
    chosen,
  );
  onchange();
  formDialog({
    title: `Set a fact about ${name}`,
    text: "What you set outlives any reprocessing.",
    fields: [
      field("Fact", predicate),
      field("Value", h("input", { name: "value", required: true, maxlength: 1000, autocomplete: "off" })),
      dateField("True since", "valid_from"),
      also,
    ],
    submit: "Save",
    act: (values) =>
      corrected("/facts", { ...values, entity: entity_id, also: !also.hidden && !!values.also }, "Saved."),
  });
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
