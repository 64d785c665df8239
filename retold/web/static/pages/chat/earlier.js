// The drawer in which earlier chats are found.

import { h } from "../../dom.js";
import { moment } from "../../format.js";
import { href } from "../../router.js";
import { openDialog } from "../../ui/dialogs.js";
import { debounced } from "../../ui/forms.js";
import { pagedList, region } from "../../ui/lists.js";
import { empty } from "../../ui/states.js";

export async function showEarlierChats(open) {
  const item = ({ chat, opening, sender, last_sent_at }) =>
    h(
      "a.chat-link",
      { href: href("chat", chat), "aria-current": chat === open },
      h("span", { dir: "auto" }, opening ?? chat),
      h("small.muted", `${sender} · ${moment(last_sent_at)}`),
    );
  const list = region((signal) => {
    const search = input.value.trim();
    const none = empty(search ? "No chat has these words" : "No chats yet");
    return pagedList({ route: "/chat/chats", query: { search }, signal, container: h("div"), item, none });
  });
  const label = "Find by words in it";
  const input = h("input", {
    type: "search",
    placeholder: label,
    "aria-label": label,
    oninput: debounced(list.update),
  });
  await list.update();
  openDialog("Earlier chats", h("div.stack", input, list.element), "drawer");
}
