// What promoting a run would add, lose and change.

import { get, getAll, path, post } from "../api.js";
import { h, stylesheet } from "../dom.js";
import { capitalised, count, number, words } from "../format.js";
import { quoteButton } from "../memory/conversation.js";
import { periodText, valueText } from "../memory/wording.js";
import { go, href } from "../router.js";
import { may } from "../session.js";
import { formDialog } from "../ui/dialogs.js";
import { button } from "../ui/forms.js";
import { longList } from "../ui/lists.js";
import { backLink, badge, card, figure, pageHeader } from "../ui/parts.js";
import { empty, toast } from "../ui/states.js";
import { costField } from "./runs.js";

function side(entry, mark) {
  const { about, topic, value, disputed, quotes } = entry;
  const what = [
    topic && h("span.muted", words(topic)),
    value && h("strong", valueText(value)),
    h("small.muted", periodText(entry)),
  ];
  const heading = h("div.row", mark, h("strong", about), what, disputed && badge("Disputed", "warn"));
  return h("div.stack.tight", heading, quotes.slice(0, 2).map(quoteButton));
}

const change = ({ before, after }) =>
  h("div.contenders", side(before, badge("Now")), side(after, badge("Would be", "accent")));

const PARTS = [
  ["added", "Added", (each) => side(each, badge("+", "good"))],
  ["lost", "Lost", (each) => side(each, badge("−", "danger"))],
  ["changed", "Changed", change],
  ["disagreements", "Overruled by a person", (each) => side(each, badge(capitalised(each.reason), "warn"))],
];
const UNCONFIRMED = ["unconfirmed", "From messages it has yet to read", (each) => side(each, badge("?", "warn"))];

function promote(run) {
  formDialog({
    title: `Promote ${run}`,
    text: "It reads what it has missed, and goes live. Your decisions stay. To go back, promote the old run.",
    fields: costField(),
    submit: "Promote",
    act: async (limit) => {
      const { paused } = await post(path`/runs/${run}/promote`, limit);
      if (paused) toast(`Not promoted yet: ${paused}`, "warn");
      else toast(`${run} is live.`);
      go(href("runs"));
    },
  });
}

export default async function diff({ id, signal }) {
  const loads = [get(path`/runs/${id}/diff`, {}, signal), getAll("/runs", {}, signal), stylesheet("memory")];
  const [found, { items: runs }] = await Promise.all(loads);
  const back = backLink("Runs", href("runs"));
  if (runs.some(({ run, status }) => run === id && status === "live")) {
    return [back, pageHeader(`Compare ${id}`), empty("This run is live", "The memory shows what it found.")];
  }
  const parts = [...PARTS, UNCONFIRMED].filter(([key]) => found[key].length);
  return [
    back,
    pageHeader(
      `Compare ${id}`,
      "What would change if it were live.",
      may("admin") && button("Promote…", () => promote(id), "primary"),
    ),
    found.unread > 0 &&
      h("p.notice.warn", `It has yet to read ${count(found.unread, "message")}, so this is not the whole difference.`),
    h(
      "div.figures",
      PARTS.map(([key, title]) => figure(title, number(found[key].length))),
    ),
    parts.map(([key, title, item]) => card(title, longList(found[key], h("div.divided"), item))),
    !parts.length && empty("No difference", "This run found the same facts and relations as the live one."),
  ];
}
