// What has failed, with the ways to retry it and to discard it.

import { path, post } from "../../api.js";
import { h } from "../../dom.js";
import { count, moment, number, words } from "../../format.js";
import { refresh } from "../../router.js";
import { may } from "../../session.js";
import { formDialog } from "../../ui/dialogs.js";
import { button } from "../../ui/forms.js";
import { pagedList } from "../../ui/lists.js";
import { card } from "../../ui/parts.js";
import { empty, sentence, toast } from "../../ui/states.js";

async function retry(route) {
  const { retried, failed } = await post(`${route}/retry`);
  const reasons = Object.values(failed);
  if (retried) toast(`${count(retried, "dead letter")} went through.`);
  const which = reasons.length + retried > 1 ? number(reasons.length) : "It";
  if (reasons.length) toast(sentence(`${which} failed again: ${reasons[0]}`), "danger");
  await refresh();
}

function discard(route, title, text, submit) {
  formDialog({ title, text, submit, danger: true, act: () => post(`${route}/discard`).then(refresh) });
}

function deadLetter({ dead_letter_id: id, stage, location, reason, payload, failed_at }) {
  const route = path`/dead-letters/${id}`;
  const text = "It leaves this list, and stays in the log.";
  const actions = may("admin") && [
    button("Retry", () => retry(route), "small"),
    button("Discard…", () => discard(route, "Discard this dead letter", text, "Discard it"), "quiet small"),
  ];
  return h(
    "article.stack.tight",
    h("div.row.letter", h("p", sentence(reason)), h("div.row", actions)),
    h(
      "details",
      h("summary.small.muted", [words(stage), location, moment(failed_at)].filter(Boolean).join(" · ")),
      h("pre", payload),
    ),
  );
}

/** An outage leaves no dead letter, and must not pass for good health. */
function none({ paused, unread }) {
  if (paused.length)
    return empty(
      "No dead letters, but work is held up",
      "The cause is at the top of this page. What waits is kept, and is tried again.",
    );
  if (unread) return empty("No dead letters so far", `${count(unread, "message")} still to be read.`);
  return empty("Nothing has failed", "An event that cannot be applied waits here, with the reason.");
}

export async function deadLetters(status, signal) {
  const route = "/dead-letters";
  const list = await pagedList({ route, signal, container: h("div.divided"), item: deadLetter });
  const text = "Every dead letter of this space leaves the list, and can no longer be retried. They stay in the log.";
  const actions = list &&
    may("admin") &&
    status.dead_letters > 1 && [
      button("Retry all", () => retry(route), "small"),
      button("Discard all…", () => discard(route, "Discard all dead letters", text, "Discard them"), "quiet small"),
    ];
  return card("Dead letters", list ?? none(status), actions);
}
