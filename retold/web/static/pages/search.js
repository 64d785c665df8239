// Finds the people, facts, items and messages that bear on a question.

import { get } from "../api.js";
import { h, stylesheet } from "../dom.js";
import { isoDay, lastDayOf } from "../format.js";
import { chatTitles } from "../memory/chats.js";
import { chatFilter, entityFilter } from "../memory/picker.js";
import { href, remember } from "../router.js";
import { button, valuesOf } from "../ui/forms.js";
import { region } from "../ui/lists.js";
import { avatar, pageHeader } from "../ui/parts.js";
import { empty } from "../ui/states.js";
import { results } from "./search/results.js";

const SIZES = [10, 50, 200];
const DAY = 86_400_000;

const entityLink = ({ entity_id, name, kind }) =>
  h("a.button.entity", { href: href("people", entity_id) }, avatar(name, kind), name);

const dayField = (label, name, value) =>
  h("label.check", h("span.muted", label), h("input", { type: "date", name, value, max: "9998-12-31" }));

const firstDayOf = (text) => `${text}-01-01`.slice(0, 10);

export default async function search({ query: initial, signal }) {
  let size = 0;

  function widen() {
    size += 1;
    return view.update();
  }

  const view = region(async (signal) => {
    const { query, entity, chat, since, to, as_of } = valuesOf(form);
    remember({ query, entity, chat, since, to, as_of });
    if (!query)
      return empty("Ask in your own words", "For example: where did we stay in Lisbon, or who is allergic to nuts.");
    if (since > to) return empty("Nothing was found", "“From” is later than “To”.");
    const filters = { entity, chats: chat, since, until: to && isoDay(Date.parse(to) + DAY), as_of };
    const isFiltered = Object.values(filters).some(Boolean);
    const [found, { items: named }] = await Promise.all([
      get("/recall", { query, ...filters, k: SIZES[size] }, signal),
      isFiltered ? { items: [] } : get("/entities", { search: query, limit: 8 }, signal),
    ]);
    const most = Math.max(found.facts.length, found.items.length, found.messages.length);
    if (!most && !named.length)
      return empty("Nothing was found", `Try other words${isFiltered ? ", or fewer filters" : ""}.`);
    const titleOf = await chatTitles(
      found.messages.map((hit) => hit.chat),
      signal,
    );
    return h(
      "div.stack",
      h("div.row", named.map(entityLink)),
      results(query, found, titleOf, size > 0),
      SIZES[size + 1] && most === SIZES[size] && h("div.more", button("Search further", widen)),
    );
  }, signal);

  function begin(event) {
    event.preventDefault();
    size = 0;
    view.update();
  }

  const label = "A question, a name or a few words";
  const input = { type: "search", name: "query", value: initial.query, maxlength: 1000, autofocus: true };
  const [person, chat] = await Promise.all([
    entityFilter(initial.entity),
    chatFilter(initial.chat),
    stylesheet("memory"),
  ]);
  const dates = h(
    "div.toolbar",
    { hidden: !(initial.since || initial.to || initial.as_of) },
    dayField("From", "since", initial.since && firstDayOf(initial.since)),
    dayField("To", "to", initial.to && lastDayOf(initial.to)),
    dayField("As of", "as_of", initial.as_of && lastDayOf(initial.as_of)),
  );
  const unfold = button("Dates…", () => {
    [dates.hidden, unfold.hidden] = [false, true];
    dates.querySelector("input").focus();
  });
  unfold.hidden = !dates.hidden;
  const form = h(
    "form.stack.tight",
    { role: "search", onsubmit: begin },
    h(
      "div.toolbar",
      h("input", { ...input, placeholder: label, "aria-label": label }),
      h("button.button.primary", "Search"),
    ),
    h("div.toolbar", { onchange: begin }, person, chat, unfold, dates),
  );
  await view.update();
  return [pageHeader("Search", "By meaning and by keyword, in messages, facts and items."), form, view.element];
}
