// An entity's relations, as family, work and the rest.

import { h } from "../../dom.js";
import { words } from "../../format.js";
import { CIRCLES, circleOf } from "../../memory/circles.js";
import { showRelation } from "../../memory/evidence.js";
import { periodText, relationTitle, roleText } from "../../memory/wording.js";
import { href } from "../../router.js";
import { icon } from "../../ui/icons.js";
import { longList } from "../../ui/lists.js";
import { avatar } from "../../ui/parts.js";

/** The members besides this entity, each once, by their latest membership. */
export function othersIn({ members }, entityId) {
  const memberships = members.filter((member) => member.entity_id !== entityId).toSorted((a, b) => a.current - b.current);
  return [...new Map(memberships.map((member) => [member.entity_id, member])).values()];
}

/** A relation's dates lie on either member's membership. */
export function datesOf(relation, entityId) {
  const own = relation.members.findLast((member) => member.entity_id === entityId);
  const others = othersIn(relation, entityId);
  const other = others.length === 1 ? others[0] : {};
  return { valid_from: own?.valid_from ?? other.valid_from, valid_until: own?.valid_until ?? other.valid_until };
}

function row(relation, entityId) {
  const others = othersIn(relation, entityId);
  const single = others.length === 1 ? others[0] : null;
  const role = single ? roleText(single) : words(relation.relation_type);
  const note = (member) => (member.current || !relation.current ? (member.label ?? member.role) : "left");
  const link = (member, index) => [
    index > 0 && ", ",
    h("a", { href: href("people", member.entity_id) }, member.name),
    !single && !["member", "sibling", "partner"].includes(note(member)) && h("span.muted", ` (${note(member)})`),
  ];
  const why = {
    "aria-label": relationTitle(relation),
    title: "Quotes and corrections",
    onclick: () => showRelation(relation),
  };
  return h(
    "li.relation",
    { class: !relation.current && "past" },
    single
      ? avatar(single.name, single.role === "employer" ? "organization" : "person")
      : h("span.avatar.group", icon("people")),
    h(
      "div",
      h("div", others.map(link)),
      h("small.muted", [role, periodText(datesOf(relation, entityId))].filter(Boolean).join(" · ")),
    ),
    h("button.button.quiet", why, icon("chat")),
  );
}

export function relationGroups({ relations, entity_id }, ontology) {
  const groups = Map.groupBy(relations, (relation) => circleOf(relation.relation_type, ontology));
  return CIRCLES.filter((circle) => groups.has(circle)).map((circle) => [
    h("h3.eyebrow", words(circle)),
    longList(groups.get(circle), h("ul.plain"), (relation) => row(relation, entity_id), 20),
  ]);
}
