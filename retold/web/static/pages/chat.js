// A chat with the hosted model, which shows its steps and artifacts as they come.

import { ApiError, get, getAll } from "../api.js";
import { fill, h, stylesheet } from "../dom.js";
import { number } from "../format.js";
import { href } from "../router.js";
import { may } from "../session.js";
import { button } from "../ui/forms.js";
import { pageHeader } from "../ui/parts.js";
import { empty, explanation, tell } from "../ui/states.js";
import { choices } from "./chat/choices.js";
import { showEarlierChats } from "./chat/earlier.js";
import { stream } from "./chat/stream.js";
import { assistantTurn, bareReply, userTurn } from "./chat/turns.js";

const HELP = "The assistant knows what the memory holds, and remembers what you tell it.";
const MOST_HISTORY = 200;
const MOST_SHOWN = 2000;
const LONGEST_TURN = 15 * 60_000; // milliseconds

const randomId = () => crypto.getRandomValues(new Uint32Array(1))[0].toString(36);
const newChat = () => `chat-${new Date().toISOString().slice(0, 10)}-${randomId()}`;

function unusable(options) {
  if (!may("write")) return empty("This key only reads", "A chat adds messages, so it needs the write scope.");
  const detail = "set `RETOLD_PROVIDERS` to claude or openai, with its key, and start the server again.";
  return !options.providers.length && empty("The chat needs a hosted model", explanation(new ApiError({ detail })));
}

export default async function chatPage({ id, signal }) {
  const [options, logged] = await Promise.all([
    get("/chat/options", {}, signal),
    id ? getAll("/chat/messages", { chat: id }, signal, MOST_SHOWN) : { items: [] },
    stylesheet("chat"),
  ]);
  const chat = id ?? newChat();
  const earlier = logged.items.filter((each) => each.role !== "system");
  const finder = button("Earlier chats", () => showEarlierChats(chat));
  const obstacle = unusable(options);
  const said = earlier.filter((each) => each.text).map(({ id, role, text }) => ({ id, role, content: text }));
  const last = earlier.findLast((each) => each.role === "user");
  const chosen = choices(options, last && { id: last.sender_id, name: last.sender });
  const welcome = empty("Ask anything", "Tell it something about yourself, and it will know in the next chat.");
  const turns = h("div.chat-turns", { role: "log", "aria-label": "Conversation" });
  const input = h("textarea", { rows: 1, maxlength: 100000, placeholder: "Write a message", "aria-label": "Message" });
  const send = h("button.button.primary", "Send");
  const awaited = new Set();
  let running = null;

  /** Another try has the message's id and its sender, so that nothing is stored twice. */
  async function ask(question, turn) {
    running = new AbortController();
    awaited.delete(turn);
    fill(send, "Stop");
    if (turn.element.contains(document.activeElement)) input.focus(); // "Try again" is about to go
    turn.begin();
    const before = said.slice(
      0,
      said.findIndex((each) => each.id === question.message_id),
    );
    const history = before.slice(-MOST_HISTORY).map(({ role, content }) => ({ role, content }));
    const retry = () => running || ask(question, turn);
    try {
      const body = { ...chosen.values(), ...question, history, chat };
      const reply = await stream(body, AbortSignal.any([signal, running.signal]), (step) => following(turn.add, step));
      if (reply.conversation) said.push({ role: "assistant", content: reply.conversation });
      following(turn.end, reply, retry);
    } catch (error) {
      following(turn.fail, error, retry);
    } finally {
      running = null;
      fill(send, "Send");
    }
  }

  function submit() {
    const message = input.value.trim();
    if (!message || running) return;
    const [turn, question] = [
      assistantTurn(),
      { message, message_id: randomId() + randomId(), sender: chosen.values().sender },
    ];
    input.value = "";
    welcome.remove();
    turns.querySelectorAll(".chat-retry").forEach((each) => each.remove()); // its answer would come out of order
    turns.append(userTurn(message), turn.element);
    said.push({ id: question.message_id, role: "user", content: message });
    history.replaceState(null, "", href("chat", chat)); // so that a reload finds this chat
    ask(question, turn);
    scrollTo(0, document.documentElement.scrollHeight);
  }

  const drawnAsSteps = new Set(earlier.map((each) => each.turn?.reply_id));
  const hasSeveral = new Set(earlier.filter((each) => each.role === "user").map((each) => each.sender_id)).size > 1;

  /** A turn that was under way when the page was left may still store its answer. */
  async function awaitOutcome({ id, sent_at }, turn, retry) {
    const mayCome = () => Date.now() - Date.parse(sent_at) < LONGEST_TURN;
    const retryIfLast = () => said.at(-1)?.id === id && retry;
    awaited.add(turn);
    turn.unknown(retry, mayCome());
    for (let wait = 500; mayCome(); wait = Math.min(wait * 1.5, 15_000)) {
      await new Promise((resume) => setTimeout(resume, wait));
      const { items } = await getAll("/chat/messages", { chat }, signal, MOST_SHOWN);
      if (!awaited.has(turn)) return;
      const outcome = items.find((each) => each.id === id)?.turn;
      if (!outcome) continue;
      const reply = items.find((each) => each.id === outcome.reply_id);
      following(turn.end, outcome, retryIfLast());
      const after = said.findIndex((each) => each.id === id) + 1;
      if (reply?.text) said.splice(after, 0, { role: "assistant", content: reply.text });
      return;
    }
    turn.unknown(retryIfLast(), false);
  }

  function drawLogged(message) {
    const { id, role, text, sender, sender_id, turn: outcome } = message;
    if (role !== "user") return !drawnAsSteps.has(id) && bareReply(text);
    const [turn, isLast] = [assistantTurn(), message === earlier.at(-1) && !logged.next_cursor];
    const question = { message: text, message_id: id, sender: { id: sender_id, name: sender } };
    const retry = isLast && text && !obstacle && (() => running || ask(question, turn));
    if (outcome) turn.end(outcome, retry);
    else if (isLast) awaitOutcome(message, turn, retry).catch(tell);
    return [hasSeveral && h("small.muted.chat-speaker", sender), userTurn(text), (outcome || isLast) && turn.element];
  }

  fill(turns, earlier.map(drawLogged));
  if (obstacle) return [pageHeader("Chat", HELP, finder), obstacle, turns];
  input.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    submit();
  });
  // `detail` counts the clicks in a row: the second of a double click must not stop what the first began.
  send.addEventListener("click", ({ detail }) => detail > 1 || (running ? running.abort() : submit()));
  requestAnimationFrame(() => {
    input.focus();
    if (earlier.length) scrollTo(0, document.documentElement.scrollHeight);
  });
  const cut =
    logged.next_cursor &&
    h("p.notice.warn", `Only its first ${number(MOST_SHOWN)} messages are shown. Begin a new chat.`);
  return [
    pageHeader("Chat", HELP, finder, h("a.button", { href: href("chat", newChat()) }, "New chat")),
    h("div.chat-page", chosen.element, !earlier.length && welcome, turns, cut, h("div.chat-composer", input, send)),
  ];
}

/** Keeps the end of the page in view, unless the reader has scrolled away from it. */
function following(change, ...values) {
  const page = document.documentElement;
  const atEnd = page.scrollHeight - page.scrollTop - innerHeight < 120;
  change(...values);
  if (atEnd) scrollTo(0, page.scrollHeight);
}
