// An item as a line of a list, and the drawer that shows its quotes and offers to change it.

import { ApiError, get, path } from "../api.js";
import { h } from "../dom.js";
import { date, percent, words } from "../format.js";
import { href } from "../router.js";
import { may } from "../session.js";
import { formDialog, openDialog } from "../ui/dialogs.js";
import { button, field } from "../ui/forms.js";
import { badge } from "../ui/parts.js";
import { corrected, dateField } from "./corrections.js";
import { loaded, whatWasSaid } from "./evidence.js";
import { sourceText } from "./wording.js";

const VERBS = { done: "Mark as done", cancelled: "Mark as cancelled" };

export const kindText = (predicate) => (predicate === "commitment" ? "Promise" : words(predicate));

const dateText = (item) => item.date && `${item.predicate === "commitment" ? "due " : ""}${date(item.date)}`;

const stateBadge = ({ overdue, status, is_open }) =>
  overdue ? badge("Overdue", "warn") : status && !is_open && badge(words(status), status === "done" && "good");

/** One that names an entity comes with `NAME_id`. */
const propertiesOf = ({ properties }) =>
  Object.entries(properties).filter(([name]) => !(name.endsWith("_id") && name.slice(0, -3) in properties));

/** `whose` also names its owner. */
export function itemRow(item, whose) {
  const details = [
    whose && item.entity_name,
    kindText(item.predicate),
    item.key,
    ...propertiesOf(item).flatMap(([name, value]) =>
      value === item.key ? [] : `${words(name).toLowerCase()} ${value}`,
    ),
    dateText(item) || `said ${date(item.last_said_at)}`,
  ];
  return h(
    "button.item",
    { onclick: () => showItem(item.item_id) },
    h("span", { dir: "auto" }, item.text),
    h("small.muted", stateBadge(item), details.filter(Boolean).join(" · ")),
  );
}

async function correct(item) {
  const { predicates } = await get("/ontology");
  const names = Object.keys(predicates[item.predicate]?.properties ?? {});
  const property = (name) =>
    field(words(name), h("input", { name: `properties.${name}`, value: item.properties[name] }));
  formDialog({
    title: `Correct this ${kindText(item.predicate).toLowerCase()}`,
    text: "What you change outlives any reprocessing. The quote stays as it was said.",
    fields: [
      field(
        "Text",
        h("textarea", { name: "text", rows: 3, required: true, maxlength: 1000, autofocus: true }, item.text),
      ),
      dateField("Date", "date", "Leave it empty to keep the date that it has.", item.date),
      names.map(property),
    ],
    submit: "Save",
    act(values) {
      const given = names.map((name) => [name, values[`properties.${name}`]]);
      const properties = given.filter(([name, value]) => value && value !== String(item.properties[name]));
      const changes = Object.fromEntries(
        ["text", "date"]
          .filter((name) => values[name] && values[name] !== item[name])
          .map((name) => [name, values[name]]),
      );
      if (properties.length) changes.properties = Object.fromEntries(properties);
      if (!Object.keys(changes).length) throw new ApiError({ detail: "You have changed nothing yet." });
      return corrected(path`/items/${item.item_id}`, changes, "Corrected.");
    },
  });
}

function forget({ item_id: id, predicate, text }) {
  formDialog({
    title: `Forget this ${kindText(predicate).toLowerCase()}`,
    text: `“${text}” leaves the memory, with any fact that was read from the same words, and assistants are no longer
      shown them. The message stays until it is erased.`,
    submit: "Forget it",
    danger: true,
    act: () => corrected("/forget", { id }, "Forgotten."),
  });
}

function changes(item) {
  const [open, ...closed] = item.statuses;
  const become = (status, label) =>
    button(label, () => corrected(path`/items/${item.item_id}`, { status }, `It is ${status} now.`));
  return h(
    "div.row",
    open &&
      (item.is_open ? closed.map((each) => become(each, VERBS[each] ?? `Mark as ${each}`)) : become(open, "Reopen")),
    button("Correct…", () => correct(item)),
    button("Forget…", () => forget(item), "danger"),
  );
}

const state = (each) =>
  h(
    "li",
    h("span", { dir: "auto" }, each.text),
    h("div.small.muted", [date(each.valid_from), each.status, dateText(each), each.ended].filter(Boolean).join(" · ")),
  );

function party(item, [name, value]) {
  const id = item.properties[`${name}_id`];
  return [` · ${words(name).toLowerCase()} `, id ? h("a", { href: href("people", id) }, value) : String(value)];
}

export const showItem = (id) =>
  loaded(path`/items/${id}`, (item) => {
    const about = h(
      "div.stack.tight",
      h("p.item-text", { dir: "auto" }, item.text),
      h(
        "p.muted",
        h("a", { href: href("people", item.entity_id) }, item.entity_name),
        propertiesOf(item).map((pair) => party(item, pair)),
        item.date && ` · ${dateText(item)}`,
      ),
      h(
        "div.row",
        item.ended ? badge(words(item.ended), "warn") : stateBadge(item) || (item.status && badge(words(item.status))),
        badge(`${percent(item.confidence)} confident`, "accent"),
        sourceText(item.source) && badge(sourceText(item.source)),
      ),
    );
    const history = h(
      "section.stack.tight",
      h("h3.eyebrow", "History"),
      h("ol.plain.stack.tight", item.history.map(state)),
    );
    const content = h(
      "div.stack.explanation",
      about,
      may("write") && !item.ended && changes(item),
      whatWasSaid(item.quotes, [item.entity_name]),
      item.history.length > 1 && history,
    );
    openDialog(kindText(item.predicate), content, "drawer");
  });
