// Who is speaking, to which provider, and with which tool servers. The browser keeps these for each space.

import { h } from "../../dom.js";
import { session } from "../../session.js";
import { checkbox, field, select } from "../../ui/forms.js";

function kept(key) {
  try {
    return JSON.parse(localStorage.getItem(key)) ?? {};
  } catch {
    return {};
  }
}

export function choices({ providers, servers }) {
  const key = `retold-chat:${session.space}`;
  const before = kept(key);
  const sender = h("input", { value: before.sender ?? "user", maxlength: 256, autocomplete: "off" });
  const provider = select({}, providers.map((each) => [each, each]), before.model_provider);
  const boxes = servers.map((name) => checkbox(name, { value: name, checked: !before.blocked_servers?.includes(name) }));
  const allChats = checkbox("All chats, other people's too", { checked: before.all_chats === true });
  const values = () => ({
    sender: sender.value.trim() || "user",
    model_provider: provider.value,
    blocked_servers: servers.filter((_, index) => !boxes[index].control.checked),
    all_chats: allChats.control.checked,
  });
  const element = h(
    "div.card.chat-choices",
    { onchange: () => localStorage.setItem(key, JSON.stringify(values())) },
    field("Speaking as", sender),
    field("Model", provider),
    h("div.field", { role: "group", "aria-label": "Tools" }, h("span", "Tools"), h("div.row", boxes)),
    h("div.field", { role: "group", "aria-label": "Memory" }, h("span", "Memory"), h("div.row", allChats)),
  );
  return { element, values };
}
