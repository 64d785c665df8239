// Uploads chat exports, and shows how far each has got.

import { fill, h, stylesheet } from "../dom.js";
import { count, dollars, number } from "../format.js";
import { href } from "../router.js";
import { may, session } from "../session.js";
import { field, select, valuesOf, whileBusy } from "../ui/forms.js";
import { icon } from "../ui/icons.js";
import { card, pageHeader } from "../ui/parts.js";
import { empty, explanation, toast } from "../ui/states.js";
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

function summary(done) {
  const { accepted, duplicates, rejected, erased, failed, cost, waiting, paused, skipped, failures, warnings } = done;
  const counts = [
    `${count(accepted, "new event")}`,
    duplicates && `${number(duplicates)} known already`,
    erased && `${number(erased)} erased before`,
    rejected && `${number(rejected)} rejected`,
    failed && `${number(failed)} could not be read`,
    waiting && `${number(waiting)} still to be read`,
    cost && `${dollars(cost)} spent`,
  ];
  const left = Object.entries(skipped).map(([reason, total]) => `${reason} (${number(total)})`);
  return [
    h("p.notice", { class: rejected || failed || failures.length ? "warn" : "good" }, `${counts.filter(Boolean).join(", ")}.`),
    failures.map((text) => h("p.notice.danger", text)),
    [paused, ...warnings].filter(Boolean).map((text) => h("p.notice.warn", text)),
    left.length > 0 && h("p.small.muted", `Skipped: ${left.join(", ")}`),
    h(
      "div.row",
      h("a.button", { href: href("people") }, "See the people"),
      rejected + failed > 0 && h("a.button", { href: href("status") }, "See what was rejected"),
    ),
  ];
}

async function importFile(file, choices, results) {
  const [label, bar] = [h("p.muted", STAGES.upload), h("progress", { "aria-label": "Progress" })];
  const outcome = h("div.stack.tight", { "aria-live": "polite" }, label, bar);
  results.prepend(card(file.name, outcome));
  const most = new Map();

  function report(stage, left) {
    most.set(stage, Math.max(most.get(stage) ?? 1, left));
    bar.value = 1 - left / most.get(stage);
    const text = stage === "extraction" ? `${STAGES[stage]}: ${count(left, "message")} to go` : STAGES[stage];
    fill(label, text ?? "Updating the memory");
  }

  fill(outcome, await upload(file, choices, report).then(summary, (error) => h("p.notice.danger", explanation(error))));
  if (outcome.isConnected) dispatchEvent(new Event("memoryread"));
  else toast(`${file.name}: ${outcome.firstChild.textContent}`);
}

export default async function importPage() {
  if (!may("write")) return empty("This key may only read", "Importing needs a key with the write scope.");
  await stylesheet("pipeline");
  const results = h("div.stack");
  const chosen = h("strong");
  const onchange = () =>
    fill(chosen, [...files.files].map((file) => file.name).join(", ") || "Drop an export here, or choose one");
  const files = h("input", { type: "file", multiple: true, required: true, "aria-label": "Export files", onchange });
  const send = h("button.button.primary", "Import");

  async function importAll() {
    const [queue, choices] = [[...files.files], valuesOf(form)];
    files.value = "";
    onchange();
    for (const file of queue) await importFile(file, choices, results);
  }

  const onsubmit = (event) => {
    event.preventDefault();
    whileBusy(send, importAll);
  };
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const form = h(
    "form.card.stack",
    { onsubmit },
    h("div.drop", files, icon("import"), chosen, h("span.muted", Object.values(FORMATS).join(", "))),
    h(
      "div.choices",
      field("Your name", h("input", { name: "me", maxlength: 100 }), "For exports that don't name their owner."),
      field("Time zone", h("input", { name: "tz", value: zone }), "For times that have none."),
      field("Format", detected("format", FORMATS)),
      field("Dates", detected("date_order", DATE_ORDERS)),
    ),
    h("div.row", send),
  );
  onchange();
  return [pageHeader("Import", `Into the space “${session.space}”. The same file twice adds nothing.`), form, results];
}
