// Writes dates, numbers and the ontology's terms for people to read.

const DAY = { year: "numeric", month: "short", day: "numeric" };
const MINUTE = { ...DAY, hour: "2-digit", minute: "2-digit" };
const inUtc = (text, options) => new Date(text).toLocaleString(undefined, { ...options, timeZone: "UTC" });

export const number = (value) => value.toLocaleString();
export const percent = (share) => `${Math.round(share * 100)}%`;
export const dollars = (value) => `$${value.toFixed(value && value < 0.1 ? 4 : 2)}`;
export const count = (value, one, many = `${one}s`) => `${number(value)} ${value === 1 ? one : many}`;
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** `marital_status` gives "Marital status". */
export const words = (term) => capitalised(term.replaceAll("_", " "));

/** A date at its own precision: 2019, 2019-03, 2019-03-15 or --03-15. Of a time, the day where it was said. */
export function date(text) {
  if (/^\d{4}-\d\d$/.test(text)) return inUtc(text, { year: "numeric", month: "short" });
  if (/^--\d\d-\d\d$/.test(text)) return inUtc(`2000${text.slice(1)}`, { month: "short", day: "numeric" });
  return /^\d{4}-\d\d-\d\d/.test(text) ? inUtc(text.slice(0, 10), DAY) : text;
}

export const isoDay = (time) => new Date(time).toISOString().slice(0, 10);

/** On the reader's clock. */
export const today = () => isoDay(Date.now() - new Date().getTimezoneOffset() * 60_000);

/** A year or a month stands for its last day, as in the API's `as_of`. */
export function lastDayOf(text) {
  const [, year, month = "12"] = text.match(/^(\d{4})(?:-(0[1-9]|1[0-2]))?$/) ?? [];
  return year ? isoDay(new Date(0).setUTCFullYear(year, month, 0)) : text;
}

/** An instant, on the reader's clock. */
export const moment = (time) => new Date(time).toLocaleString(undefined, MINUTE);

export function duration(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 90) return `${Math.round(seconds)} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}
