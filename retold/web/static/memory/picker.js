// Lets a person choose one entity or one chat of however many there are.

import { get, path } from "../api.js";
import { fill, h } from "../dom.js";
import { count, date, words } from "../format.js";
import { formDialog } from "../ui/dialogs.js";
import { button, debounced, field } from "../ui/forms.js";
import { icon } from "../ui/icons.js";
import { tell } from "../ui/states.js";
import { chatTitle, chatTitles } from "./chats.js";

const detailed = (...parts) => parts.filter(Boolean).join(" · ");

/** Enough to tell namesakes apart. */
export const entityLabel = ({ name, kind, company, city, last_contact_at: last }) =>
  detailed(name, kind !== "person" && words(kind), company, city, last && `wrote ${date(last)}`);

/** The fields of a form. `find(search)` gives pairs of a value and its label. */
export async function picker(name, label, find) {
  const choices = h("select", { name, size: 6, required: true });
  const input = h("input", {
    type: "search",
    autocomplete: "off",
    oninput: debounced(() => narrow().catch(tell)),
    onkeydown: (event) => {
      if (event.key !== "Enter" || shown === input.value.trim()) return;
      event.preventDefault(); // what is chosen belongs to an earlier search
      narrow().then(() => input.form.requestSubmit(), tell);
    },
  });
  let shown;

  async function narrow() {
    const search = input.value.trim();
    if (search === shown) return;
    const found = await find(search);
    if (search !== input.value.trim()) return;
    const options = found.map(([value, text]) => h("option", { value }, text));
    fill(choices, found.length ? options : h("option", { disabled: true }, "Nothing matches"));
    choices.selectedIndex = found.length === 1 ? 0 : -1;
    shown = search;
  }

  await narrow();
  return [field("Find by name", input), field(label, choices)];
}

/** Its value `entity` is the chosen id. */
export const entityPicker = (label, { kind, except } = {}) =>
  picker("entity", label, async (search) => {
    const { items } = await get("/entities", { search, kind, limit: 50 });
    return items.filter((each) => each.entity_id !== except).map((each) => [each.entity_id, entityLabel(each)]);
  });

const chatPicker = (label) =>
  picker("chat", label, async (search) => {
    const { items } = await get("/chats", { search, limit: 50 });
    return items.map((each) => [
      each.chat,
      detailed(chatTitle(each), count(each.messages, "message"), date(each.last_sent_at)),
    ]);
  });

/** A field of a toolbar, chosen in a dialog. It tells its form of a change as any other does. */
async function filter({ name, any, title, fields, nameOf }, initial) {
  const input = h("input", { type: "hidden", name });
  const act = (values) => change(values[name]);
  const open = button("", async () => formDialog({ title, fields: await fields(), submit: "Choose", act }));
  const clear = button(icon("close"), () => change("").then(() => open.focus()), "quiet");
  clear.ariaLabel = any;

  async function show(value) {
    fill(open, value ? await nameOf(value).catch(() => value) : `${any}…`).classList.toggle("chosen", !!value);
    input.value = value;
    clear.hidden = !value;
  }

  async function change(value) {
    await show(value);
    input.dispatchEvent(new Event("change", { bubbles: true }));
  }

  await show(initial ?? "");
  return h("span.filter", input, open, clear);
}

export const entityFilter = (initial) =>
  filter(
    {
      name: "entity",
      any: "Anyone",
      title: "Choose a person",
      fields: () => entityPicker("Who"),
      nameOf: async (id) => (await get(path`/entities/${id}`)).name,
    },
    initial,
  );

export const chatFilter = (initial) =>
  filter(
    {
      name: "chat",
      any: "Any chat",
      title: "Choose a chat",
      fields: () => chatPicker("Which"),
      nameOf: async (chat) => (await chatTitles([chat]))(chat),
    },
    initial,
  );
