// The queue of questions that rules could not settle.

import { path, post } from "../api.js";
import { h, stylesheet } from "../dom.js";
import { moment } from "../format.js";
import { go, href, refresh } from "../router.js";
import { may } from "../session.js";
import { button, select } from "../ui/forms.js";
import { pagedList } from "../ui/lists.js";
import { badge, pageHeader } from "../ui/parts.js";
import { empty, toast } from "../ui/states.js";
import { KINDS } from "./reviews/kinds.js";

const cards = () => [...document.querySelectorAll(".review")];

function reviewCard(review) {
  // One answer may close or open other reviews, so the list is read again, and the keyboard keeps its place.
  async function answer(given) {
    try {
      await post(path`/reviews/${review.review_id}/resolve`, given);
      toast(given.dismiss ? "Dismissed." : "Answered.");
    } catch (error) {
      if (!error.message.startsWith("no open review")) throw error;
      toast("That had been answered elsewhere, so your answer was not needed.", "warn");
    }
    const place = cards().indexOf(element);
    await refresh();
    (cards()[place] ?? cards().at(-1))?.focus({ preventScroll: true });
  }

  const { name, tone, draw } = KINDS[review.kind];
  const { question, content, answers } = draw(review, answer);
  const dismiss = button("Dismiss", () => answer({ dismiss: true }), "quiet");
  const element = h(
    "article.card.stack.review",
    { tabindex: -1, "aria-label": question },
    h("div.row.apart", h("div.row", h("h2", question), badge(name, tone)), h("small.muted", moment(review.opened_at))),
    content,
    may("write") && h("div.row", answers, dismiss),
  );
  return element;
}

export default async function reviews({ query: { kind }, signal }) {
  await stylesheet("memory");
  const none = empty("Nothing to review", "Conflicting values, unknown names and likely duplicates will wait here.");
  const query = { kind, limit: 20 };
  const list = await pagedList({ route: "/reviews", query, signal, container: h("div.stack"), item: reviewCard, none });
  const onchange = ({ target }) => go(href("reviews", null, { kind: target.value }));
  const kinds = [["", "All kinds"], ...Object.entries(KINDS).map(([value, { name }]) => [value, name])];
  const filter = select({ "aria-label": "Kind of review", onchange }, kinds, kind);
  return [pageHeader("Reviews", "Questions that need a person. Your answer outlives any model.", filter), list];
}
