// What stands in for content: while it loads, when there is none, and when it fails.

import { ApiError } from "../api.js";
import { h } from "../dom.js";
import { capitalised } from "../format.js";
import { inPageTerms } from "./advice.js";
import { icon } from "./icons.js";

const TOAST_SECONDS = 6;

export const loading = () => h("div.loading", { role: "status", "aria-label": "Loading" }, h("span.spinner"));

export const empty = (title, text, ...actions) =>
  h("div.empty", h("h2", title), text && h("p", text), actions.some(Boolean) && h("div.row", actions));

/** One of the server's sentences, which set commands in backticks. It may speak of a `form`'s fields. */
export function sentence(detail, form) {
  const text = inPageTerms(detail, form);
  const beginsWithFile = /^[^\s:]+\.\w+:/.test(text);
  return (beginsWithFile ? text : capitalised(text))
    .split("`")
    .map((part, index) => (index % 2 ? h("code", part) : part));
}

export function explanation(error, form) {
  if (!(error instanceof ApiError)) console.error(error);
  return sentence(error.message, form);
}

export function failure(error, retry) {
  const title = error.status === 404 ? "Not found" : "That did not work";
  const again = retry && h("button.button", { onclick: () => retry() }, "Try again");
  return h("div.empty.failure", { role: "alert" }, icon("warning"), h("h2", title), h("p", explanation(error)), again);
}

/** Tells of an outcome, and goes away. */
export function toast(message, tone) {
  const note = h("p.toast", { class: tone }, message);
  const toasts = document.getElementById("toasts");
  toasts.append(note);
  toasts.togglePopover(false); // shown anew, it lies above a dialog that has opened since
  toasts.togglePopover(true);
  setTimeout(() => note.remove(), TOAST_SECONDS * (tone ? 2000 : 1000));
}

/** Tells of a failure that has no place on the page. */
export const tell = (error) => error.name === "AbortError" || toast(explanation(error), "danger");
