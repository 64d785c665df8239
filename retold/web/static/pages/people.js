// Everyone and everything that the memory knows, by name.

import { get } from "../api.js";
import { h, stylesheet } from "../dom.js";
import { date, words } from "../format.js";
import { href, remember } from "../router.js";
import { may, session } from "../session.js";
import { debounced, select, valuesOf } from "../ui/forms.js";
import { icon } from "../ui/icons.js";
import { pagedList, region } from "../ui/lists.js";
import { avatar, badge, pageHeader, table, tableRow } from "../ui/parts.js";
import { empty } from "../ui/states.js";

const HEADINGS = ["Name", "Work", "City", "Last wrote"];

function row({ entity_id, name, kind, status, position, company, city, last_contact_at }) {
  const named = h(
    "div.row",
    h("a.entity", { href: href("people", entity_id) }, avatar(name, kind), name),
    kind !== "person" && badge(words(kind)),
    status === "pending" && badge("Unconfirmed", "warn"),
  );
  const work = [position, company].filter(Boolean).join(" at ");
  return tableRow(HEADINGS, [named, work, city, last_contact_at && date(last_contact_at)]);
}

const importLink = (kind) =>
  may("write") && h("a.button", { class: kind, href: href("import") }, icon("import"), "Import a chat");

function nobody({ search, kind }) {
  if (!search && !kind) {
    const text = `The space “${session.space}” has no messages. Import a chat, and its people will appear here.`;
    return empty("Nobody here yet", text, importLink("primary"));
  }
  const inMessages = search && h("a.button", { href: href("search", null, { query: search }) }, "Search the messages");
  return empty("Nobody matches", "Try a part of the name, or a nickname.", inMessages);
}

export default async function people({ query, signal }) {
  const [{ kinds }] = await Promise.all([get("/ontology", {}, signal), stylesheet("memory")]);
  const list = region((signal) => {
    const filters = valuesOf(form);
    remember({ search: filters.search, kind: filters.kind });
    const container = table(HEADINGS, [], "card");
    return pagedList({ route: "/entities", query: filters, signal, container, item: row, none: nobody(filters) });
  }, signal);

  const label = "Find by name or nickname";
  const choices = [["", "All kinds"], ...kinds.map((kind) => [kind, words(kind)])];
  const form = h(
    "form.toolbar",
    { role: "search", oninput: debounced(list.update), onsubmit: (event) => event.preventDefault() },
    h("input", { type: "search", name: "search", value: query.search, placeholder: label, "aria-label": label }),
    select({ name: "kind", "aria-label": "Kind" }, choices, query.kind),
  );
  await list.update();
  return [pageHeader("People", "Everyone who wrote, or was spoken of.", importLink()), form, list.element];
}
