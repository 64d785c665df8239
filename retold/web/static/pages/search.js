// Finds the people, facts and messages that bear on a question.

import { get } from "../api.js";
import { h, stylesheet } from "../dom.js";
import { date, words } from "../format.js";
import { showMessage } from "../memory/conversation.js";
import { factRow } from "../memory/facts.js";
import { href, remember } from "../router.js";
import { button, valuesOf } from "../ui/forms.js";
import { region } from "../ui/lists.js";
import { avatar, card, pageHeader } from "../ui/parts.js";
import { empty } from "../ui/states.js";

const SIZES = [10, 50, 200];

const message = ({ chat, id, sender, sent_at, text }) =>
  h(
    "button.message",
    { onclick: () => showMessage({ chat, id }) },
    avatar(sender),
    h(
      "span",
      h("span.row", h("strong", sender), h("small.muted", `${date(sent_at)} · ${chat}`)),
      h("span.prose", text),
    ),
  );

const fact = (hit) => factRow(hit, [hit.entity_name, h("br"), h("small", words(hit.predicate))]);

const entity = ({ entity_id, name, kind }) =>
  h("a.button.entity", { href: href("people", entity_id) }, avatar(name, kind), name);

export default async function search({ query: initial, signal }) {
  let size = 0;

  function widen() {
    size += 1;
    return results.update();
  }

  const results = region(async (signal) => {
    const { query, as_of } = valuesOf(form);
    remember({ query, as_of });
    if (!query)
      return empty("Ask in your own words", "For example: where did we stay in Lisbon, or who is allergic to nuts.");
    const [{ facts, messages }, { items: named }] = await Promise.all([
      get("/recall", { query, as_of, k: SIZES[size] }, signal),
      get("/entities", { search: query, limit: 8 }, signal),
    ]);
    if (!facts.length && !messages.length && !named.length) return empty("Nothing was found", "Try other words.");
    const more = SIZES[size + 1] && Math.max(facts.length, messages.length) === SIZES[size];
    const found = [
      facts.length > 0 && card("Facts", h("div.facts", facts.map(fact))),
      messages.length > 0 && card("Messages", h("div.facts", messages.map(message))),
    ];
    return h(
      "div.stack",
      h("div.row", named.map(entity)),
      h("div.columns", found),
      more && h("div.more", button("Show more", widen)),
    );
  }, signal);

  const onsubmit = (event) => {
    event.preventDefault();
    size = 0;
    results.update();
  };
  const label = "A question, a name or a few words";
  const input = { type: "search", name: "query", value: initial.query, maxlength: 1000, autofocus: true };
  const form = h(
    "form.toolbar",
    { role: "search", onsubmit },
    h("input", { ...input, placeholder: label, "aria-label": label }),
    h("label.check", h("span.muted", "As of"), h("input", { type: "date", name: "as_of", value: initial.as_of })),
    h("button.button.primary", "Search"),
  );
  await Promise.all([results.update(), stylesheet("memory")]);
  return [pageHeader("Search", "By meaning and by keyword, in messages and facts."), form, results.element];
}
