// How the pipeline stands: lag, spend and dead letters.

import { get, path, post } from "../api.js";
import { h, stylesheet } from "../dom.js";
import { capitalised, count, dollars, duration, moment, number, words } from "../format.js";
import { refresh } from "../router.js";
import { may, session } from "../session.js";
import { formDialog } from "../ui/dialogs.js";
import { button } from "../ui/forms.js";
import { pagedList, region } from "../ui/lists.js";
import { badge, card, figure, pageHeader } from "../ui/parts.js";
import { empty, toast } from "../ui/states.js";

const EVERY_SECONDS = 5;

const readings = (pairs) =>
  h(
    "dl.readings",
    pairs.filter(Boolean).map(([name, ...value]) => h("div", h("dt", name), h("dd", value))),
  );

function stage([name, lag], workers) {
  const state = lag ? badge(`${number(lag)} behind`, workers[name] ? "warn" : "danger") : badge("Up to date", "good");
  return [words(name), h("span.muted", workers[name] ? count(workers[name], "worker") : "No worker"), state];
}

function standing(status) {
  const { spend, unread } = status;
  const figures = [
    figure("Messages", number(status.messages), `${number(status.messages_read_last_minute)} read in the last minute`),
    figure(
      "Unread",
      number(unread),
      unread ? `The oldest for ${duration(status.oldest_unread_seconds)}` : "All have been read",
    ),
    figure("Open reviews", number(status.open_reviews)),
    figure("Dead letters", number(status.dead_letters)),
  ];
  const waiting = [
    ["Events to relay", status.outbox],
    ["Texts to embed", status.unembedded],
    ["Summaries due", status.summaries_due],
    ["Unfinished erasures", status.unfinished_erasures],
  ];
  const lag = [
    ...Object.entries(status.lag).map((each) => stage(each, status.workers)),
    ...waiting.map(([name, total]) => total && [name, number(total)]),
  ];
  const spent = [
    ["In this space", dollars(spend.cost)],
    [
      session.confined ? "Today" : "Today, in all spaces",
      dollars(spend.cost_today),
      spend.daily_budget !== null && ` of ${dollars(spend.daily_budget)}`,
    ],
    ["Model calls", number(spend.calls)],
    ["Tokens in, and out", `${number(spend.input_tokens)} · ${number(spend.output_tokens)}`],
    ["Cache read, and written", `${number(spend.cache_read_tokens)} · ${number(spend.cache_write_tokens)}`],
  ];
  const log = h("small.muted", `All spaces · ${status.log} log · ${count(status.events, "event")}`);
  return h(
    "div.stack",
    status.paused.map(({ stage, cause }) => h("p.notice.danger", `${capitalised(stage)} waits: ${cause}`)),
    h("div.figures", figures),
    h("div.columns", card("Lag", readings(lag), log), card("Spend", readings(spent))),
  );
}

async function retry(id) {
  const [reason] = Object.values((await post(path`/dead-letters/${id}/retry`)).failed);
  if (reason) toast(`It failed again: ${reason}`, "danger");
  else toast("It has been handed to its stage again.");
  await refresh();
}

function discard(id) {
  const act = () => post(path`/dead-letters/${id}/discard`).then(refresh);
  formDialog({
    title: "Discard this dead letter",
    text: "It leaves this list, and stays in the log.",
    submit: "Discard it",
    danger: true,
    act,
  });
}

function deadLetter({ dead_letter_id: id, stage, location, reason, payload, failed_at }) {
  const actions = may("admin") && [
    button("Retry", () => retry(id), "small"),
    button("Discard…", () => discard(id), "quiet small"),
  ];
  return h(
    "article.stack.tight",
    h("div.row.letter", h("p", capitalised(reason)), h("div.row", actions)),
    h(
      "details",
      h("summary.small.muted", [words(stage), location, moment(failed_at)].filter(Boolean).join(" · ")),
      h("pre", payload),
    ),
  );
}

export default async function status({ signal }) {
  const live = region(async (signal) => standing(await get("/status", {}, signal)), signal);
  const none = empty("Nothing has failed", "An event that cannot be applied waits here, with the reason.");
  const listing = pagedList({ route: "/dead-letters", signal, container: h("div.divided"), item: deadLetter, none });
  const [letters] = await Promise.all([listing, live.update(), stylesheet("pipeline")]);
  const timer = setInterval(() => {
    if (signal.aborted) clearInterval(timer);
    else if (!document.hidden && !live.element.ariaBusy) live.update();
  }, EVERY_SECONDS * 1000);
  return [
    pageHeader("Status", `The figures are read every ${EVERY_SECONDS} seconds.`),
    live.element,
    card("Dead letters", letters),
  ];
}
