// The server advises programmers, by arguments, flags and operations. This names the page's own controls instead.

export const DATE_FORMS = "a year, a month or a day, such as 2024, 2024-05 or 2024-05-17";

const ORDERS = { dmy: "“Day first”", mdy: "“Month first”", ymd: "“Year first”" };
const flag = (name) => `(?:--)?${name.replace("_", "[-_]")}`;
const ORDER = flag("date_order");

const REWORDINGS = [
  [/: string should match pattern '\^\[0-9\]\{4\}[^']*'/, ` needs ${DATE_FORMS}`],
  [/: string should match pattern '\^\\w[^']*'/, " takes letters, digits, spaces and . : + -"],
  [/:? (?:day|month|year)(?: \d+)? (?:is out of range|must be in)[^;]*/, " is not in the calendar"],
  [/^(?:as_of|“As of”):? is not a date or a time.*/, "the date in this link cannot be read; choose one under “As of”"],
  [/: string should have/, " may have"],
  [/: input should be/, " must be"],
  [/with the reasons: see .*list_dead_letters/, "with the reasons, on the Status page"],
  [/no (?:open )?(review|item|fact|relation|dead letter|fact or item) .*has the id.*/, "this $1 is no longer there"],
  [/; see (?:`retold [^`]*` or )?list_\w+.*/, ""],
  [/; see `retold (?:runs|show --ids)`.*/, ""],
  [/; see `retold dead-letters`/, "; the reasons are on the Status page"],
  [/the next window would pass --max-cost \S+/, "going on would cost more than “Most to spend” allows"],
  [/RETOLD_DAILY_BUDGET/, "the server's daily budget"],
  [/replace its dates/, "correct its dates with “Set a new value”"],
  [/replace or reject that one first/, "open that one and correct it first"],
  [/reject it if it was never true/, "choose “Never true”"],
  [/For another, use `retold set` or set_fact/, "For another, use “Add a fact” on the profile"],
  [`give ${ORDER} dmy or (?:${ORDER} )?mdy`, `choose ${ORDERS.dmy} or ${ORDERS.mdy} under “Dates”`],
  [`give ${ORDER} (dmy|mdy|ymd)`, (_, order) => `choose ${ORDERS[order]} under “Dates”`],
  [`give ${ORDER}`, "choose the order under “Dates”"],
  [ORDER, "“Dates”"],
  [/(read as|cannot be) (dmy|mdy|ymd)\b/, (_, before, order) => `${before} ${ORDERS[order]}`],
  [`give ${flag("format")}`, "choose it under “Format”"],
  [`leave out ${flag("format")}`, "set “Format” to “Detect it”"],
  [`^${flag("me")} (.*); add ${flag("me")} with`, "$1; under “Your name”, give"],
  [`give ${flag("chat_id")}`, "fill in “Name of the chat”"],
  [flag("chat_id"), "“Name of the chat”"],
  [`give ${flag("meeting_start")}`, "fill in “Start of the meeting”"],
  [`(give|export with) ${flag("newest")}`, (_, verb) => `${verb === "give" ? "choose" : verb} “This file has it” under “Newest text”`],
  [/^tz is/, "“Time zone” is"],
].map(([pattern, replacement]) => [new RegExp(pattern, "g"), replacement]);

const labelOf = (control) => control.labels?.[0]?.querySelector("span")?.textContent ?? control.ariaLabel;

/** The control of a form that a refusal begins by naming. */
export function refusedControl(detail, form) {
  const name = detail.match(/^(?:\w+: )??(\w+)(?::| (?:is|must|should|day|month|year) )/)?.[1];
  return [...(form?.elements ?? [])].find((control) => name && control.name === name && labelOf(control));
}

export function inPageTerms(detail, form) {
  const control = refusedControl(detail, form);
  const named = control
    ? `“${labelOf(control)}”${detail.slice(detail.indexOf(control.name) + control.name.length)}`
    : detail;
  return REWORDINGS.reduce((text, rewording) => text.replace(...rewording), named);
}
