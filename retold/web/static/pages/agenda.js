// The space's open promises and plans by date. Its filters reach every other item too.

import { get } from "../api.js";
import { h, stylesheet } from "../dom.js";
import { words } from "../format.js";
import { itemRow, kindText } from "../memory/items.js";
import { entityFilter } from "../memory/picker.js";
import { remember } from "../router.js";
import { select, valuesOf } from "../ui/forms.js";
import { pagedList, region } from "../ui/lists.js";
import { card, pageHeader } from "../ui/parts.js";
import { empty } from "../ui/states.js";

const ANY = "any";

async function listed(title, query, signal) {
  const item = (each) => itemRow(each, true);
  const list = await pagedList({
    route: "/items",
    query: { limit: 20, ...query },
    signal,
    container: h("div.facts"),
    item,
  });
  return list && card(title, list);
}

export default async function agenda({ query, signal }) {
  const loads = [get("/ontology", {}, signal), entityFilter(query.entity), stylesheet("memory")];
  const [{ predicates }, person] = await Promise.all(loads);
  const kinds = Object.keys(predicates).filter((name) => predicates[name].rule === "item");
  const closed = [...new Set(kinds.flatMap((name) => predicates[name].statuses.slice(1)))];

  const view = region(async (signal) => {
    const { entity, predicate, status: chosen = "open" } = valuesOf(form);
    remember({ entity, predicate, status: chosen === "open" ? null : chosen });
    form.elements.status.hidden = !!predicate && !predicates[predicate].statuses.length;
    const status = form.elements.status.hidden || chosen === ANY ? null : chosen;
    const filters = { entity, predicate, status };
    const parts =
      status === "open"
        ? [
            listed("Coming, or with no date", { ...filters, overdue: false }, signal),
            listed("Overdue", { ...filters, overdue: true }, signal),
          ]
        : [listed("By date", filters, signal)];
    const cards = (await Promise.all(parts)).filter(Boolean);
    if (cards.length) return h("div.columns.unequal", cards);
    if (entity || predicate || status !== "open") return empty("Nothing matches", "Loosen the filters.");
    return empty("Nothing is open", "Promises and plans appear here when people make them in a chat.");
  }, signal);

  const statuses = [["open", "Open"], ...closed.map((each) => [each, words(each)]), [ANY, "Any status"]];
  const form = h(
    "form.toolbar",
    { onchange: view.update },
    person,
    select(
      { name: "predicate", "aria-label": "Kind" },
      [["", "All kinds"], ...kinds.map((each) => [each, kindText(each)])],
      query.predicate,
    ),
    select({ name: "status", "aria-label": "Status" }, statuses, query.status),
  );
  await view.update();
  return [pageHeader("Agenda", "Everyone's promises and plans, by date."), form, view.element];
}
