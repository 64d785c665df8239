// Lets a person choose one entity of however many there are.

import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { date, words } from "../format.js";
import { debounced, field } from "../ui/forms.js";
import { tell } from "../ui/states.js";

/** Enough to tell namesakes apart. */
function option({ entity_id, name, kind, company, city, last_contact_at: last }) {
  const details = [name, kind !== "person" && words(kind), company, city, last && `wrote ${date(last)}`];
  return h("option", { value: entity_id }, details.filter(Boolean).join(" · "));
}

/** The fields of a form, whose value `entity` is the chosen id. */
export async function entityPicker(label, { kind, except } = {}) {
  const choices = h("select", { name: "entity", size: 6, required: true });
  const input = h("input", { type: "search", autocomplete: "off", oninput: debounced(() => find().catch(tell)) });

  async function find() {
    const search = input.value.trim();
    const { items } = await get("/entities", { search, kind, limit: 50 });
    if (search !== input.value.trim()) return;
    const others = items.filter((each) => each.entity_id !== except);
    fill(choices, others.length ? others.map(option) : h("option", { disabled: true }, "Nobody matches"));
    choices.selectedIndex = others.length === 1 ? 0 : -1;
  }

  await find();
  return [field("Find by name", input), field(label, choices)];
}
