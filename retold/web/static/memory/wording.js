// Puts facts and relations into words.

import { date, words } from "../format.js";

const SOURCES = { manual: "Set by hand", imported: "Stated by a program" };

export const valueText = (value) => (/^(\d{4}|-)-\d\d-\d\d$/.test(value) ? date(value) : value);

/** Null for what was extracted, whose quote speaks for it. */
export const sourceText = (source) => SOURCES[source] ?? null;

/** `observed` means that the start is only when it was first said. */
export function periodText({ valid_from: from, valid_until: until, observed }) {
  if (from && until) return `${date(from)} – ${date(until)}`;
  if (until) return `until ${date(until)}`;
  if (!from) return null;
  return `${Date.parse(from) > Date.now() ? "from" : observed ? "known since" : "since"} ${date(from)}`;
}

/** The latest of someone's own words, which say more than what others replied. Else the latest of anyone's. */
export const bestQuote = (quotes, names) => quotes.findLast(({ sender }) => names.includes(sender)) ?? quotes.at(-1);

export const roleText = ({ label, role }) => words(label ?? role);

export const namesText = (members) => [...new Set(members.map((member) => member.name))].join(", ");

export const relationTitle = ({ relation_type, members }) =>
  `${words(relation_type)}: ${namesText(members.slice(0, 4))}${members.length > 4 ? "…" : ""}`;
