// What promoting a run would add, lose and change.

import { get, getAll, path, post } from "../api.js";
import { h, stylesheet } from "../dom.js";
import { capitalised, count, date, number, words } from "../format.js";
import { quoteButton } from "../memory/conversation.js";
import { periodText, valueText } from "../memory/wording.js";
import { go, href } from "../router.js";
import { may } from "../session.js";
import { formDialog } from "../ui/dialogs.js";
import { button } from "../ui/forms.js";
import { longList } from "../ui/lists.js";
import { backLink, badge, card, figure, pageHeader } from "../ui/parts.js";
import { empty, sentence, toast } from "../ui/states.js";
import { costField, pause, removeButton } from "./runs.js";

function side(entry, mark) {
  const { about, topic, value, status, date: dated, disputed, quotes } = entry;
  const what = [
    topic && h("span.muted", words(topic)),
    value && h("strong", valueText(value)),
    h("small.muted", [status, dated ? date(dated) : periodText(entry)].filter(Boolean).join(" · ")),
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

function promote({ run, name }) {
  formDialog({
    title: `Promote ${name ?? run}`,
    text: "It reads what it has missed, and goes live. Your decisions stay. To go back, promote the old run.",
    fields: costField(),
    submit: "Promote",
    act: async (limit) => {
      const { paused, warnings } = await post(path`/runs/${run}/promote`, limit);
      if (paused) throw pause(paused, "Promote");
      toast(`${name ?? run} is live.`);
      for (const warning of warnings) toast(sentence(warning), "warn");
      go(href("runs"));
    },
  });
}

export default async function diff({ id, signal }) {
  const loads = [get(path`/runs/${id}/diff`, {}, signal), getAll("/runs", {}, signal), stylesheet("memory")];
  const [found, { items: runs }] = await Promise.all(loads);
  const back = backLink("Runs", href("runs"));
  const run = runs.find((each) => [each.run, each.name].includes(id)) ?? { run: id };
  const title = `Compare ${run.name ?? run.run}`;
  const reasons = h("a.button", { href: href("status") }, "See the reasons");
  if (run.status === "live")
    return [back, pageHeader(title), empty("This run is live", "The memory shows what it found.")];
  if (run.all_failed && run.run !== "initial") {
    const text = `It could read none of its ${count(run.failed, "message")}, so there is nothing to compare or to promote.`;
    return [back, pageHeader(title), empty("This run has failed", text, reasons, removeButton(run))];
  }
  if (run.messages === 0 && run.run !== "initial") {
    const text = "There is nothing to compare or to promote. Remove it, and start another.";
    return [back, pageHeader(title), empty("This run has read nothing", text, removeButton(run))];
  }
  const parts = [...PARTS, UNCONFIRMED].filter(([key]) => found[key].length);
  return [
    back,
    pageHeader(
      title,
      "What would change if it were live.",
      may("admin") && button("Promote…", () => promote(run), "primary"),
      removeButton(run, "quiet"),
    ),
    run.failed > 0 && h("div.notice.warn.row.apart", `It failed on ${count(run.failed, "message")}.`, reasons),
    found.unread > 0 &&
      h("p.notice.warn", `It has yet to read ${count(found.unread, "message")}, so this is not the whole difference.`),
    h(
      "div.figures",
      PARTS.map(([key, title]) => figure(title, number(found[key].length))),
    ),
    parts.map(([key, title, item]) => card(title, longList(found[key], h("div.divided"), item))),
    !parts.length && empty("No difference", "This run found the same facts, relations and items as the live one."),
  ];
}
