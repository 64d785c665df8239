// Shows a message among its neighbours, with the quoted words marked.

import { get } from "../api.js";
import { h, stylesheet } from "../dom.js";
import { date } from "../format.js";
import { href } from "../router.js";
import { openDialog } from "../ui/dialogs.js";
import { button } from "../ui/forms.js";
import { region } from "../ui/lists.js";
import { avatar } from "../ui/parts.js";
import { chatTitles } from "./chats.js";

const REACHES = [2, 10, 30, 100];

function marked(text, quoted) {
  const start = text.indexOf(quoted);
  // After an edit, the words that were quoted may be gone.
  if (start < 0) return [text, h("small.earlier", "Quoted as ", h("mark", quoted))];
  return [text.slice(0, start), h("mark", quoted), text.slice(start + quoted.length)];
}

function bubble({ sender, sender_entity_id, sent_at, text, edited }, chosen, quoted) {
  const said =
    text === null ? h("i.muted", "This message was deleted.") : chosen && quoted ? marked(text, quoted) : text;
  const when = `${date(sent_at)}, ${sent_at.slice(11, 16)}${edited ? " · edited" : ""}`;
  const heading = h("div.row", h("a", { href: href("people", sender_entity_id) }, sender), h("small.muted", when));
  return h(
    "li.message",
    { "aria-current": chosen },
    avatar(sender),
    h("div", heading, h("p.prose", { dir: "auto" }, said)),
  );
}

/** A region: call its `update` to load it. */
export function conversation({ chat, id, quoted }) {
  let step = 0;

  async function widen() {
    step += 1;
    await view.update();
    const chosen = view.element.querySelector("[aria-current]");
    chosen?.querySelector("a").focus();
    chosen?.scrollIntoView({ block: "center" });
  }

  const view = region(async (signal) => {
    const reach = REACHES[step];
    const loads = [get("/messages/around", { chat, id, reach }, signal), chatTitles([chat], signal)];
    const [{ items }, titleOf] = await Promise.all(loads);
    const place = items.findIndex((message) => message.id === id);
    const goesOn = reach < REACHES.at(-1) && Math.max(place, items.length - 1 - place) === reach;
    const heading = h(
      "div.row.apart",
      h("small.muted", `In ${titleOf(chat)}`),
      goesOn && button("Show more", widen, "quiet small"),
    );
    return [
      heading,
      h(
        "ol.plain",
        items.map((message, index) => bubble(message, index === place, quoted)),
      ),
    ];
  });
  view.element.classList.add("conversation");
  return view;
}

export async function showMessage(message) {
  const view = conversation(message);
  await Promise.all([view.update(), stylesheet("memory")]);
  openDialog("Conversation", view.element, "drawer");
}

export const attribution = ({ sender, sent_at }) => h("small.muted", `${sender}, ${date(sent_at)}`);

/** A quote that opens its conversation. */
export function quoteButton(quote) {
  const onclick = () => showMessage({ chat: quote.chat, id: quote.message_id, quoted: quote.text });
  return h("button.quote", { onclick }, h("q", { dir: "auto" }, quote.text), attribution(quote));
}
