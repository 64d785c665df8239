// The extraction runs of a space, and the way to start another.

import { ApiError, path, post, remove } from "../api.js";
import { h } from "../dom.js";
import { count, moment, number } from "../format.js";
import { currentRoute, go, href, refresh } from "../router.js";
import { may } from "../session.js";
import { formDialog } from "../ui/dialogs.js";
import { button, field, select } from "../ui/forms.js";
import { pagedList } from "../ui/lists.js";
import { badge, pageHeader, table, tableRow } from "../ui/parts.js";
import { empty, sentence, toast } from "../ui/states.js";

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

/** A run that has paused goes on when the same form is sent again, so the dialog stays open. */
export const pause = (cause, again) =>
  new ApiError({ detail: `it has paused: ${cause}. What it has read is kept; press “${again}” again to go on.` });

function start() {
  formDialog({
    title: "Start a run",
    text: "The messages are read again, beside the live run. Nothing changes until you promote the new one.",
    fields: [
      field("Extractor", select({ name: "extractor", autofocus: true }, EXTRACTORS)),
      field("Model", h("input", { name: "model", placeholder: "The provider's default" })),
      field("Only messages since", h("input", { name: "since", type: "date" })),
      costField(),
      field("Name", h("input", { name: "name", maxlength: 80, placeholder: "Optional" })),
    ],
    submit: "Start",
    act: async (plan) => {
      const listAgain = (error) => (currentRoute().name === "runs" && refresh(), Promise.reject(error));
      const { run, messages, failed, paused, warnings } = await post("/runs", plan).catch(listAgain);
      if (paused) return listAgain(pause(paused, "Start"));
      const unread = failed ? `, and failed on ${number(failed)}` : "";
      toast(`The run has read ${count(messages, "message")}${unread}.`, failed && "warn");
      for (const warning of warnings) toast(sentence(warning), "warn");
      if (currentRoute().name === "runs") go(href("runs", run));
    },
  });
}

export const removeButton = ({ run, name }, kind) =>
  may("admin") &&
  button(
    "Remove…",
    () =>
      formDialog({
        title: `Remove ${name ?? run}`,
        text: "The run goes, with its dead letters and whatever it has yet to read. No fact changes.",
        submit: "Remove it",
        danger: true,
        act: async () => {
          await remove(path`/runs/${run}`);
          toast("Removed.");
          go(href("runs"));
        },
      }),
    kind,
  );

function row(summary) {
  const { run, name, status, extractor, model, messages, failed, all_failed, started_at } = summary;
  const isLive = status === "live";
  const marks = [
    isLive ? badge("Live", "good") : !all_failed && (messages ? badge("Standby") : badge("Nothing read", "warn")),
    all_failed && badge("Failed", "danger"),
  ];
  return tableRow(HEADINGS, [
    h("div.row", h("strong", name ?? run), marks),
    [extractor, model].filter(Boolean).join(" · "),
    [number(messages), failed > 0 && [" · ", h("a", { href: href("status") }, `${number(failed)} failed`)]],
    moment(started_at),
    !isLive &&
      h(
        "span.row.inline",
        ((messages > 0 && !all_failed) || run === "initial") &&
          h("a.button.small", { href: href("runs", run) }, "Compare"),
        removeButton(summary, "quiet small"),
      ),
  ]);
}

export default async function runs({ signal }) {
  const none = empty("No runs yet", "The first run begins when the first message is read.");
  const list = await pagedList({ route: "/runs", signal, container: table(HEADINGS, [], "card"), item: row, none });
  const starter = may("admin") && list !== none && button("Start a run…", start, "primary");
  return [
    pageHeader("Runs", "Read history again, see what would change, and switch when it is better.", starter),
    list,
  ];
}
