// A chat with the hosted model, which shows its steps and artifacts as they come.

import { ApiError, get, getAll } from "../api.js";
import { fill, h, stylesheet } from "../dom.js";
import { href } from "../router.js";
import { may } from "../session.js";
import { pageHeader } from "../ui/parts.js";
import { empty, explanation } from "../ui/states.js";
import { choices } from "./chat/choices.js";
import { stream } from "./chat/stream.js";
import { assistantTurn, loggedTurn, userTurn } from "./chat/turns.js";

const HELP = "The assistant knows what the memory holds, and remembers what you tell it.";
const MOST_HISTORY = 200;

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
    id ? getAll("/messages", { chat: id }, signal) : { items: [] },
    stylesheet("chat"),
  ]);
  const obstacle = unusable(options);
  if (obstacle) return [pageHeader("Chat", HELP), obstacle];

  const chat = id ?? newChat();
  const earlier = logged.items.filter((each) => each.text && each.role !== "system");
  const said = earlier.map((each) => ({ role: each.role, content: each.text }));
  const chosen = choices(options);
  const welcome = empty("Ask anything", "Tell it something about yourself, and it will know in the next chat.");
  const turns = h("div.chat-turns", { role: "log", "aria-label": "Conversation" }, earlier.map(loggedTurn));
  const input = h("textarea", { rows: 1, maxlength: 100000, placeholder: "Write a message", "aria-label": "Message" });
  const send = h("button.button.primary", "Send");
  let running = null;

  async function ask(message, messageId, turn) {
    running = new AbortController();
    fill(send, "Stop");
    turn.begin();
    const body = { message, message_id: messageId, history: said.slice(-MOST_HISTORY), chat, ...chosen.values() };
    try {
      const reply = await stream(body, AbortSignal.any([signal, running.signal]), (step) => following(turn.add, step));
      said.push({ role: "user", content: message }, { role: "assistant", content: reply.conversation });
      following(turn.end, reply);
    } catch (error) {
      following(turn.fail, error, () => running || ask(message, messageId, turn));
    } finally {
      running = null;
      fill(send, "Send");
    }
  }

  function submit() {
    const message = input.value.trim();
    if (!message || running) return;
    const turn = assistantTurn();
    input.value = "";
    welcome.remove();
    turns.append(userTurn(message), turn.element);
    history.replaceState(null, "", href("chat", chat)); // so that a reload finds this chat
    ask(message, randomId() + randomId(), turn);
    scrollTo(0, document.documentElement.scrollHeight);
  }

  input.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    submit();
  });
  send.addEventListener("click", () => (running ? running.abort() : submit()));
  requestAnimationFrame(() => {
    input.focus();
    if (earlier.length) scrollTo(0, document.documentElement.scrollHeight);
  });
  return [
    pageHeader("Chat", HELP, h("a.button", { href: href("chat", newChat()) }, "New chat")),
    h("div.chat-page", chosen.element, !earlier.length && welcome, turns, h("div.chat-composer", input, send)),
  ];
}

/** Keeps the end of the page in view, unless the reader has scrolled away from it. */
function following(change, ...values) {
  const page = document.documentElement;
  const atEnd = page.scrollHeight - page.scrollTop - innerHeight < 120;
  change(...values);
  if (atEnd) scrollTo(0, page.scrollHeight);
}
