// Uploads chat exports, and shows how far each has got.

import { fill, h, stylesheet } from "../dom.js";
import { count, dollars, number } from "../format.js";
import { href } from "../router.js";
import { may, session } from "../session.js";
import { field, select, valuesOf } from "../ui/forms.js";
import { icon } from "../ui/icons.js";
import { card, pageHeader } from "../ui/parts.js";
import { empty, explanation, sentence, toast } from "../ui/states.js";
import { upload } from "./import/upload.js";

const FORMATS = {
  telegram: "Telegram",
  whatsapp: "WhatsApp",
  slack: "Slack",
  discord: "Discord",
  chatgpt: "ChatGPT",
  claude: "Claude",
  messenger: "Messenger or Instagram",
  signal: "Signal",
  imazing: "iMazing",
  mail: "Email",
  zoom: "Zoom chat",
  webvtt: "WebVTT",
  vcard: "vCard",
  csv: "CSV",
  jsonl: "JSON Lines",
  json: "JSON",
};
const DATE_ORDERS = { dmy: "Day first", mdy: "Month first", ymd: "Year first" };
const STAGES = { upload: "Uploading", "bytes to read": "Reading the file", extraction: "Finding facts" };

const detected = (name, choices) => select({ name }, [["", "Detect it"], ...Object.entries(choices)]);

const elsewhere = ([space, total]) =>
  h(
    "p.notice.warn",
    `${count(total, "event")} named the space `,
    h("a", { href: `/?${new URLSearchParams({ space })}#/people` }, space),
    ` and went there, not to “${session.space}”.`,
  );

const deadLettersLink = () => h("a.button", { href: href("status") }, "See the reasons");

function summary(done) {
  const { accepted, duplicates, rejected, erased, failed, cost, waiting, paused, skipped, failures, warnings } = done;
  const counts = [
    accepted + duplicates ? count(accepted, "new event") : "Nothing was imported",
    duplicates && `${number(duplicates)} known already`,
    erased && `${number(erased)} erased before`,
    rejected && `${number(rejected)} rejected`,
    failed && `${number(failed)} could not be read`,
    waiting && `${number(waiting)} still to be read`,
    cost && `${dollars(cost)} spent`,
  ];
  const isIn = accepted + duplicates > 0;
  const isHere = accepted + duplicates > Object.values(done.other_spaces).reduce((sum, each) => sum + each, 0);
  const tone = !isIn ? "danger" : rejected || failed || failures.length || paused ? "warn" : "good";
  const left = Object.entries(skipped).map(([reason, total]) => `${reason} (${number(total)})`);
  return [
    h("p.notice", { class: tone }, `${counts.filter(Boolean).join(", ")}.`),
    Object.entries(done.other_spaces).map(elsewhere),
    failures.map((text) => h("p.notice.danger", sentence(text))),
    [paused, ...warnings].filter(Boolean).map((text) => h("p.notice.warn", sentence(text))),
    left.length > 0 && h("p.small.muted", `Skipped: ${left.join(", ")}`),
    h(
      "div.row",
      isHere && h("a.button", { href: href("people") }, "See the people"),
      rejected + failed > 0 && deadLettersLink(),
    ),
  ];
}

const refusal = (error) => [
  h("p.notice.danger", explanation(error)),
  error.message.includes("dead letters") && h("div.row", deadLettersLink()),
];

/** Shows its card at once, and begins after the import `before` it. Gives whether the file was taken whole. */
async function importFile(file, choices, results, before) {
  const [label, bar] = [h("p.muted", "Waiting for the import before it"), h("progress", { "aria-label": "Progress" })];
  const outcome = h("div.stack.tight", { "aria-live": "polite" }, label, bar);
  results.prepend(card(file.name, outcome));
  const most = new Map();

  function report(stage, left) {
    most.set(stage, Math.max(most.get(stage) ?? 1, left));
    bar.value = 1 - left / most.get(stage);
    const text = stage === "extraction" ? `${STAGES[stage]}: ${count(left, "message")} to go` : STAGES[stage];
    fill(label, text ?? "Updating the memory");
  }

  await before;
  fill(label, STAGES.upload);
  const done = await upload(file, choices, report).catch((error) => void fill(outcome, refusal(error)));
  if (done) fill(outcome, summary(done));
  if (outcome.isConnected) dispatchEvent(new Event("memoryread"));
  else toast(`${file.name}: ${outcome.firstChild.textContent}`);
  return !!done && !done.failures.length;
}

export default async function importPage() {
  if (!may("write")) return empty("This key may only read", "Importing needs a key with the write scope.");
  await stylesheet("pipeline");
  const results = h("div.stack");
  const chosen = h("strong");
  const hint = h("span.muted", { role: "status" });
  const files = h("input", { type: "file", multiple: true, required: true, "aria-label": "Export files", onchange });
  let last = null;

  function onchange() {
    fill(chosen, [...files.files].map((file) => file.name).join(", ") || "Drop an export here, or choose one");
    fill(hint);
  }

  /** So that the form can be corrected and sent again. What has been chosen since then goes first. */
  function offerAgain(refused) {
    if (files.files.length || !refused.length) return;
    const transfer = new DataTransfer();
    refused.forEach((file) => transfer.items.add(file));
    files.files = transfer.files;
    onchange();
  }

  async function onsubmit(event) {
    event.preventDefault();
    const [queue, choices] = [[...files.files], valuesOf(form)];
    if (!queue.length)
      return fill(hint, last ? "The import is under way. Choose another file to add it." : "Choose a file first.");
    files.value = "";
    onchange();
    const imports = queue.map((file) => (last = importFile(file, choices, results, last)));
    const taken = await Promise.all(imports);
    if (last === imports.at(-1)) last = null;
    if (!last) fill(hint);
    offerAgain(queue.filter((_, index) => !taken[index]));
  }

  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const form = h(
    "form.card.stack",
    { onsubmit, novalidate: true },
    h("div.drop", files, icon("import"), chosen, h("span.muted", Object.values(FORMATS).join(", "))),
    h(
      "div.choices",
      field("Your name", h("input", { name: "me", maxlength: 100 }), "For exports that don't name their owner."),
      field("Time zone", h("input", { name: "tz", value: zone }), "For times that have none."),
      field("Format", detected("format", FORMATS)),
      field("Dates", detected("date_order", DATE_ORDERS)),
      field("Newest text", detected("newest", { true: "This file has it" }), "For messages that were edited."),
      field("Name of the chat", h("input", { name: "chat_id", maxlength: 256 }), "Only if the export's own is wrong."),
      field(
        "Start of the meeting",
        h("input", { name: "meeting_start", type: "datetime-local" }),
        "For a transcript with no date.",
      ),
    ),
    h("div.row", h("button.button.primary", "Import"), hint),
  );
  onchange();
  return [pageHeader("Import", `Into the space “${session.space}”. The same file twice adds nothing.`), form, results];
}
