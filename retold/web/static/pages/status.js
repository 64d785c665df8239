// How the pipeline stands: lag, spend and dead letters.

import { get } from "../api.js";
import { h, stylesheet } from "../dom.js";
import { count, dollars, duration, number, words } from "../format.js";
import { session } from "../session.js";
import { region } from "../ui/lists.js";
import { badge, card, figure, pageHeader } from "../ui/parts.js";
import { sentence } from "../ui/states.js";
import { deadLetters } from "./status/dead-letters.js";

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
    status.paused.map(({ stage, cause }) => h("p.notice.danger", sentence(`${stage} waits: ${cause}`))),
    h("div.figures", figures),
    h("div.columns", card("Lag", readings(lag), log), card("Spend", readings(spent))),
  );
}

export default async function status({ signal }) {
  let latest = null;
  const letters = region((signal) => deadLetters(latest, signal), signal);
  const gist = (status) => status && [status.dead_letters, status.paused.length, status.unread > 0].join();
  const live = region(async (signal) => {
    const before = gist(latest);
    latest = await get("/status", {}, signal);
    if (gist(latest) !== before) await letters.update(); // only then, so that what is unfolded stays so
    return standing(latest);
  }, signal);
  await Promise.all([live.update(), stylesheet("pipeline")]);
  const timer = setInterval(() => {
    if (signal.aborted) clearInterval(timer);
    else if (!document.hidden && !live.element.ariaBusy) live.update();
  }, EVERY_SECONDS * 1000);
  return [pageHeader("Status", `The figures are read every ${EVERY_SECONDS} seconds.`), live.element, letters.element];
}
