// The extraction runs of a space, and the way to start another.

import { post } from "../api.js";
import { h } from "../dom.js";
import { count, moment, number } from "../format.js";
import { go, href } from "../router.js";
import { may } from "../session.js";
import { formDialog } from "../ui/dialogs.js";
import { button, field, select } from "../ui/forms.js";
import { pagedList } from "../ui/lists.js";
import { badge, pageHeader, table, tableRow } from "../ui/parts.js";
import { empty, toast } from "../ui/states.js";

const HEADINGS = ["Run", "Extractor", "Messages", "Started", "Changes"];
const EXTRACTORS = [
  ["", "The server's own"],
  ["local", "Local, at no cost"],
  ["claude", "Claude"],
  ["openai", "OpenAI-compatible"],
];

export const costField = () =>
  field(
    "Most to spend, in dollars",
    h("input", { name: "max_cost", type: "number", min: 0, step: "any" }),
    "With a hosted model, it pauses there.",
  );

function start(signal) {
  formDialog({
    title: "Start a run",
    text: "The messages are read again, beside the live run. Nothing changes until you promote the new one.",
    fields: [
      field("Extractor", select({ name: "extractor" }, EXTRACTORS)),
      field("Model", h("input", { name: "model", placeholder: "The provider's default" })),
      field("Only messages since", h("input", { name: "since", type: "date" })),
      costField(),
    ],
    submit: "Start",
    act: async (plan) => {
      const { run, messages, failed, paused, warnings } = await post("/runs", plan);
      if (paused) toast(`Paused: ${paused}. Start the same run again to go on.`, "warn");
      else toast(`The run has read ${count(messages, "message")}.`);
      if (failed) toast(`${count(failed, "message")} could not be read. See the dead letters.`, "warn");
      for (const warning of warnings) toast(warning, "warn");
      if (!signal.aborted) go(href("runs", run));
    },
  });
}

const row = ({ run, status, extractor, model, messages, started_at }) =>
  tableRow(HEADINGS, [
    h("div.row", h("strong", run), status === "live" ? badge("Live", "good") : badge("Standby")),
    [extractor, model].filter(Boolean).join(" · "),
    number(messages),
    moment(started_at),
    status !== "live" && h("a.button.small", { href: href("runs", run) }, "Compare"),
  ]);

export default async function runs({ signal }) {
  const none = empty("No runs yet", "The first run begins when the first message is read.");
  const list = await pagedList({ route: "/runs", signal, container: table(HEADINGS, [], "card"), item: row, none });
  const starter = may("admin") && list !== none && button("Start a run…", () => start(signal), "primary");
  return [
    pageHeader("Runs", "Read history again, see what would change, and switch when it is better.", starter),
    list,
  ];
}
