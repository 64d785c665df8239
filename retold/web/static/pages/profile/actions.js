// What can be done to an entity as a whole: confirm it, add to it, merge it, or erase it.

import { path, post } from "../../api.js";
import { h } from "../../dom.js";
import { addFact, corrected } from "../../memory/corrections.js";
import { entityPicker } from "../../memory/picker.js";
import { go, href } from "../../router.js";
import { may } from "../../session.js";
import { formDialog } from "../../ui/dialogs.js";
import { button, field } from "../../ui/forms.js";
import { icon } from "../../ui/icons.js";
import { toast } from "../../ui/states.js";
import { erase } from "./erase.js";

async function merge({ entity_id, name, kind }) {
  formDialog({
    title: `Merge ${name}`,
    text: "Say that two entities are one. Their facts come together on one profile, where you can undo it.",
    fields: await entityPicker("The same as", { kind, except: entity_id }),
    submit: "Merge",
    act: async ({ entity: into }) => {
      await post("/merge", { entity: entity_id, into });
      toast("Merged.");
      go(href("people", into));
    },
  });
}

function confirm({ entity_id, name }) {
  formDialog({
    title: `Confirm ${name}`,
    text: "So far, only others have spoken of them. Confirm that this is someone new; if you know them already, merge instead.",
    fields: field("Name", h("input", { name: "name", value: name, required: true, maxlength: 1000 })),
    submit: "Confirm",
    act: (values) => corrected(path`/entities/${entity_id}/confirm`, values.name === name ? {} : values, "Confirmed."),
  });
}

export const actions = (profile) => [
  may("write") &&
    profile.status === "pending" &&
    button([icon("check"), "Confirm…"], () => confirm(profile), "primary"),
  may("write") && button([icon("plus"), "Add a fact"], () => addFact(profile)),
  h("a.button", { href: href("graph", profile.entity_id) }, icon("graph"), "Graph"),
  may("write") && button("Merge…", () => merge(profile), "quiet"),
  may("admin") && button("Erase…", () => erase(profile), "quiet"),
];
