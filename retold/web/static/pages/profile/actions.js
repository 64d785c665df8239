// What can be done to an entity as a whole: add to it, merge it, part it again, or erase it.

import { post } from "../../api.js";
import { h } from "../../dom.js";
import { count, moment } from "../../format.js";
import { setFact } from "../../memory/corrections.js";
import { entityPicker } from "../../memory/picker.js";
import { go, href, refresh } from "../../router.js";
import { may } from "../../session.js";
import { closeDialogs, formDialog } from "../../ui/dialogs.js";
import { button, field } from "../../ui/forms.js";
import { icon } from "../../ui/icons.js";
import { toast } from "../../ui/states.js";

async function merge(profile) {
  const { entity_id, name, kind } = profile;
  const undo = h(
    "div",
    button("Undo an earlier merge…", () => unmerge(profile), "quiet small"),
  );
  formDialog({
    title: `Merge ${name}`,
    text: "Say that two entities are one. Their facts come together, and you can part them again.",
    fields: [await entityPicker("The same as", { kind, except: entity_id }), undo],
    submit: "Merge",
    act: async ({ entity: into }) => {
      await post("/merge", { entity: entity_id, into });
      toast("Merged.");
      go(href("people", into));
    },
  });
}

function unmerge({ entity_id, name }) {
  closeDialogs();
  formDialog({
    title: `Undo a merge into ${name}`,
    text: "Each fact goes back to the one that it was said of.",
    fields: field("Who to part", h("input", { name: "other" }), "Their name or id. Needed only after several merges."),
    submit: "Part them",
    act: async ({ other }) => {
      await post("/unmerge", { entity: entity_id, other });
      toast("Parted.");
      await refresh();
    },
  });
}

function erase({ entity_id, name }) {
  formDialog({
    title: `Erase ${name}`,
    text: `This erases all that ${name} sent, all facts and relations about them, and the messages that those quote.
      It cannot be undone, and importing the same file again will not bring them back.`,
    fields: h("label.check", h("input", { type: "checkbox", required: true }), "I understand that this is for good"),
    submit: "Erase for good",
    danger: true,
    act: async () => {
      const { messages, bytes_dropped_by: by } = await post("/erase", { entity: entity_id });
      const later = Date.parse(by) > Date.now() + 60_000 ? ` The log drops the last bytes by ${moment(by)}.` : "";
      toast(`Erased, with ${count(messages, "message")}.${later}`);
      go(href("people"));
    },
  });
}

export const actions = (profile) => [
  may("write") && button([icon("plus"), "Add a fact"], () => setFact(profile)),
  h("a.button", { href: href("graph", profile.entity_id) }, icon("graph"), "Graph"),
  may("write") && button("Merge…", () => merge(profile), "quiet"),
  may("admin") && button("Erase…", () => erase(profile), "quiet"),
];
