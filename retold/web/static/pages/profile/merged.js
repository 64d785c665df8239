// Who was merged into an entity, each with the way to part them again.

import { post } from "../../api.js";
import { h } from "../../dom.js";
import { refresh } from "../../router.js";
import { may } from "../../session.js";
import { formDialog } from "../../ui/dialogs.js";
import { button } from "../../ui/forms.js";
import { longList } from "../../ui/lists.js";
import { avatar, card } from "../../ui/parts.js";
import { toast } from "../../ui/states.js";

function undo({ entity_id, name, merged_into_name: into }, all) {
  const along = all.filter((each) => each.merged_into === entity_id).map((each) => each.name);
  formDialog({
    title: `Part ${name} from ${into}`,
    text: `${name} gets a profile of their own again, with what was said by them or of them.
      ${along.length ? `${along.join(", ")} stays merged with ${name}.` : ""} The two will not be merged again unless you do it.`,
    submit: "Part them",
    act: async () => {
      await post("/unmerge", { entity: entity_id });
      toast("Parted.");
      await refresh();
    },
  });
}

export function mergedCard({ entity_id, kind }, merged) {
  function row(one) {
    const details = [
      one.producer_id ? `id ${one.producer_id}` : "Only mentioned",
      ...one.handles,
      one.merged_into !== entity_id && `merged into ${one.merged_into_name}`,
    ];
    return h(
      "li.relation",
      avatar(one.name, kind),
      h("div", h("div", h("strong", one.name)), h("small.muted", details.filter(Boolean).join(" · "))),
      may("write") && button("Undo…", () => undo(one, merged), "small"),
    );
  }

  return merged.length > 0 && card("Merged into this profile", longList(merged, h("ul.plain.merged"), row, 10));
}
