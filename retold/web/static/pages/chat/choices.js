// Who is speaking, to which provider, and with which tool servers. The browser keeps these for each space.

import { h } from "../../dom.js";
import { session } from "../../session.js";
import { checkbox, field, select } from "../../ui/forms.js";
import { speakerField } from "./speaker.js";

function kept(key) {
  try {
    return JSON.parse(localStorage.getItem(key)) ?? {};
  } catch {
    return {};
  }
}

/** A chat goes on with its `lastSender`. */
export function choices({ providers, servers }, lastSender) {
  const key = `retold-chat:${session.space}`;
  const before = kept(key);
  const keep = () => localStorage.setItem(key, JSON.stringify(values()));
  const { sender: usual = "user" } = before;
  const sender = speakerField(lastSender ?? (usual.id ? usual : { id: usual, name: usual }), keep);
  const provider = select({}, providers.map((each) => [each, each]), before.model_provider);
  const boxes = servers.map((name) => checkbox(name, { value: name, checked: !before.blocked_servers?.includes(name) }));
  const allChats = checkbox("All chats, other people's too", { checked: before.all_chats === true });
  const values = () => ({
    sender: sender.value(),
    model_provider: provider.value,
    blocked_servers: servers.filter((_, index) => !boxes[index].control.checked),
    all_chats: allChats.control.checked,
  });
  const element = h(
    "div.card.chat-choices",
    { onchange: keep },
    sender.element,
    field("Model", provider),
    h("div.field", { role: "group", "aria-label": "Tools" }, h("span", "Tools"), h("div.row", boxes)),
    h("div.field", { role: "group", "aria-label": "Memory" }, h("span", "Memory"), h("div.row", allChats)),
  );
  return { element, values };
}
