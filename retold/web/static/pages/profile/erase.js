// Erases an entity, after showing from a dry run what will go.

import { post } from "../../api.js";
import { h } from "../../dom.js";
import { count, moment, number, words } from "../../format.js";
import { chatTitles } from "../../memory/chats.js";
import { go, href } from "../../router.js";
import { formDialog } from "../../ui/dialogs.js";
import { checkbox } from "../../ui/forms.js";
import { toast } from "../../ui/states.js";

const GOING = [
  ["messages", "message"],
  ["facts", "fact"],
  ["relations", "relation"],
  ["items", "item"],
  ["records", "record of agents' work", "records of agents' work"],
  ["tool_calls", "tool call"],
  ["dead_letters", "dead letter"],
];
const REDACTED = [
  ["messages_redacted", "message of someone else", "messages of others"],
  ["records_redacted", "record of agents' work", "records of agents' work"],
];

const counted = (kinds, extent) =>
  kinds.flatMap(([name, ...nouns]) => (extent[name] ? count(extent[name], ...nouns) : [])).join(", ");

const section = (title, content) => content && h("section", h("h3.eyebrow", title), content);

function listed(some, total, text) {
  const rest = total > some.length && h("li.muted", `and ${number(total - some.length)} more`);
  return (
    total > 0 &&
    h(
      "ul.erased",
      { tabindex: 0 },
      some.map((each) => h("li", { dir: "auto" }, text(each))),
      rest,
    )
  );
}

const loss = ({ entity_name, topic, kind, value }) =>
  [entity_name, words(topic ?? kind), value].filter(Boolean).join(" · ");

export async function erase({ entity_id: entity, name }) {
  const extent = await post("/erase", { entity, dry_run: true });
  const titleOf = await chatTitles(extent.doubtful.map(({ chat }) => chat).filter(Boolean));
  const place = ({ text, chat, kind }) => [h("q", text), h("small.muted", ` ${chat ? titleOf(chat) : words(kind)}`)];
  const redacted = counted(REDACTED, extent);
  formDialog({
    title: `Erase ${name}`,
    text: "Nothing has been erased yet. It cannot be undone, and importing the same file again will not bring them back.",
    fields: [
      section("What goes", h("p", ["Their profile", counted(GOING, extent)].filter(Boolean).join(", with "), ".")),
      section("What is blanked", redacted && h("p", `Their name, and what is said of them, in ${redacted}.`)),
      section("What others lose", listed(extent.others_lose, extent.others_lose_count, loss)),
      section("What stays, as it may mean someone else", listed(extent.doubtful, extent.doubtful_count, place)),
      extent.unread > 0 &&
        h("p.notice.warn", `${count(extent.unread, "message")} not read yet can be searched only by name.`),
      checkbox("I understand that this is for good", { required: true }),
    ],
    submit: "Erase for good",
    danger: true,
    act: async () => {
      const { messages, bytes_dropped_by: by } = await post("/erase", { entity });
      const later = Date.parse(by) > Date.now() + 60_000 ? ` The log drops the last bytes by ${moment(by)}.` : "";
      toast(`Erased, with ${count(messages, "message")}.${later}`);
      go(href("people"));
    },
  });
}
