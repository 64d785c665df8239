// Who is speaking: someone whom the memory knows, under the id that they write with, or someone new.

import { get } from "../../api.js";
import { fill, h } from "../../dom.js";
import { entityLabel, picker } from "../../memory/picker.js";
import { formDialog } from "../../ui/dialogs.js";
import { button } from "../../ui/forms.js";

const ASSISTANT = "retold:assistant";

const isCalled = (person, name) => person.name.toLowerCase() === name.toLowerCase();

/** Someone who was only mentioned has no id yet. Writing under their name takes their profile over. */
async function people(search) {
  const found = await get("/entities", { search, kind: "person", limit: 50 });
  const items = found.items.filter((each) => each.producer_id !== ASSISTANT);
  const known = items.map((each) => [{ id: each.producer_id ?? each.name, name: each.name }, entityLabel(each)]);
  const isNew = search && !items.some((each) => isCalled(each, search));
  const all = isNew ? [...known, [{ id: search, name: search }, `Someone new: ${search}`]] : known;
  return all.map(([sender, label]) => [JSON.stringify(sender), label]);
}

/** `value()` is the chat's `sender`. */
export function speakerField(initial, onChange) {
  let sender = initial;

  function act(values) {
    sender = JSON.parse(values.sender);
    fill(choose, sender.name);
    onChange();
  }

  const text =
    "The assistant reads this person's memory, and what you write is remembered as theirs. Type a name to add someone new.";
  const choose = button(sender.name, async () =>
    formDialog({ title: "Speaking as", text, fields: await picker("sender", "Who", people), submit: "Choose", act }),
  );
  const element = h("div.field", { role: "group", "aria-label": "Speaking as" }, h("span", "Speaking as"), choose);
  return { element, value: () => sender };
}
