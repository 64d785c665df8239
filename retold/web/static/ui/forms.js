// Buttons and labelled controls.

import { h } from "../dom.js";
import { tell } from "./states.js";

/** Marks a control as busy while `act` runs. It is not disabled, because that would drop the keyboard's focus. */
export async function whileBusy(control, act) {
  if (control.ariaBusy) return;
  control.ariaBusy = true;
  try {
    await act();
  } finally {
    control.ariaBusy = null;
  }
}

/** `act` may be slow, and may throw. `kind` is any of primary, danger, quiet and small. */
export function button(label, act, kind) {
  const onclick = ({ currentTarget }) => whileBusy(currentTarget, act).catch(tell);
  return h("button.button", { type: "button", class: kind, onclick }, label);
}

export const field = (label, control, hint) => h("label.field", h("span", label), control, hint && h("small", hint));

export const checkbox = (label, attributes) => h("label.check", h("input", { type: "checkbox", ...attributes }), label);

export const radio = (label, hint, attributes) =>
  h("label.check.explained", h("input", { type: "radio", ...attributes }), h("span", label, h("small.muted", hint)));

/** `options` are pairs of a value and its label. */
export const select = (attributes, options, chosen) =>
  h(
    "select",
    attributes,
    options.map(([value, label]) => h("option", { value, selected: value === chosen }, label)),
  );

/** A form's values by name, without the empty ones. */
export function valuesOf(form) {
  const texts = [...new FormData(form)].filter(([, value]) => typeof value === "string");
  return Object.fromEntries(texts.map(([name, value]) => [name, value.trim()]).filter(([, value]) => value));
}

/** Calls `act` once the calls have paused. */
export function debounced(act, milliseconds = 200) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(act, milliseconds);
  };
}
