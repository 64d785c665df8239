// Modal dialogs. The browser's own element traps the focus, closes on Escape and gives the focus back.

import { fill, h } from "../dom.js";
import { refusedControl } from "./advice.js";
import { restoreFocus } from "./focus.js";
import { button, valuesOf, whileBusy } from "./forms.js";
import { icon } from "./icons.js";
import { explanation, tell } from "./states.js";

/** `kind` "drawer" puts it at the side. */
export function openDialog(title, content, kind) {
  const close = h("button.button.quiet", { "aria-label": "Close", onclick: () => dialog.close() }, icon("close"));
  const onclose = () => {
    dialog.remove();
    if (document.activeElement === document.body) restoreFocus();
  };
  const attributes = { class: kind, "aria-label": title, closedby: "any", onclose };
  const dialog = h("dialog", attributes, h("header", h("h2", title), close), content);
  document.body.append(dialog);
  dialog.showModal();
  ["[autofocus]", "input", "select, textarea"]
    .map((each) => dialog.querySelector(each))
    .find(Boolean)
    ?.focus();
  return dialog;
}

export const closeDialogs = () => document.querySelectorAll("dialog[open]").forEach((dialog) => dialog.close());

/** Closes when `act(values)` succeeds. If it throws, the dialog says why and keeps what was typed. */
export function formDialog({ title, text, fields, submit, danger, act }) {
  const problem = h("p.notice.danger", { role: "alert", hidden: true });
  const send = h("button.button", { class: danger ? "danger solid" : "primary" }, submit);

  async function attempt() {
    problem.hidden = true;
    try {
      await act(valuesOf(form));
      dialog.close();
    } catch (error) {
      if (!dialog.open) return tell(error);
      fill(problem, explanation(error, form)).hidden = false;
      refusedControl(error.message, form)?.focus();
    }
  }

  const onsubmit = (event) => {
    event.preventDefault();
    whileBusy(send, attempt);
  };
  const buttons = h(
    "div.row.end",
    button("Cancel", () => dialog.close()),
    send,
  );
  const form = h("form.stack", { onsubmit }, text && h("p.muted", text), fields, problem, buttons);
  const dialog = openDialog(title, form);
}
