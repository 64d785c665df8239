// The graph of relations: all of it, or what lies near one entity.

import { get, getAll, path } from "../api.js";
import { fill, h, stylesheet } from "../dom.js";
import { count, words } from "../format.js";
import { CIRCLES, circleOf } from "../memory/circles.js";
import { entityPicker } from "../memory/picker.js";
import { currentRoute, go, href, remember } from "../router.js";
import { formDialog } from "../ui/dialogs.js";
import { button, checkbox, select, valuesOf } from "../ui/forms.js";
import { backLink, pageHeader } from "../ui/parts.js";
import { empty } from "../ui/states.js";
import { drawing } from "./graph/drawing.js";
import { arrange } from "./graph/layout.js";
import { graphOf, near, withinBudget } from "./graph/model.js";

const MOST_ENTITIES = 400;
const STEPS = [
  ["1", "1 step away"],
  ["2", "2 steps away"],
  ["3", "3 steps away"],
];

async function load(focus, ontology, signal) {
  const kinds = ontology.kinds.filter((kind) => kind !== "person");
  const [all, own, ...things] = await Promise.all([
    getAll("/relations", {}, signal, 5000),
    focus ? getAll("/relations", { entity: focus.entity_id }, signal) : { items: [] }, // also if `all` is cut short
    ...kinds.map((kind) => getAll("/entities", { kind }, signal)),
  ]);
  return {
    relations: [...new Map([...own.items, ...all.items].map((each) => [each.relation_id, each])).values()],
    things: new Set(things.flatMap(({ items }) => items.map((each) => each.entity_id))),
    cutShort: !!all.next_cursor,
  };
}

async function chooseFocus() {
  const act = ({ entity }) => go(href("graph", entity, currentRoute().query));
  formDialog({ title: "Focus on someone", fields: await entityPicker("Who"), submit: "Focus", act });
}

const legend = () =>
  h(
    "div.row.small.muted.graph-legend",
    CIRCLES.map((circle) => h("span", { class: circle }, words(circle))),
    h("span.past", "Past"),
  );

export default async function graph({ id, query, signal }) {
  const loads = [id && get(path`/entities/${id}`, {}, signal), get("/ontology", {}, signal), stylesheet("graph")];
  const [focus, ontology] = await Promise.all(loads);
  const { relations, things, cutShort } = await load(focus, ontology, signal);
  const canvas = h("div.stack.tight");
  const back = backLink("The whole graph", href("graph"));

  function draw() {
    const { steps = query.steps, circle, past } = valuesOf(form);
    const settings = { steps, circle, past };
    remember(settings);
    back.href = href("graph", null, settings);
    const wanted = relations.filter(
      (each) => (past || each.current) && (!circle || circleOf(each.relation_type, ontology) === circle),
    );
    const chosen = focus ? near(wanted, focus.entity_id, Number(steps)) : wanted;
    if (!chosen.length)
      return fill(canvas, empty("No relations to draw", "They appear when people speak of family, friends and work."));
    const shown = withinBudget(chosen, MOST_ENTITIES, !focus);
    const drawn = arrange(graphOf(shown, { ontology, things, focusId: focus?.entity_id }), innerHeight > innerWidth);
    const partial = (cutShort || shown.length < chosen.length) && ". There are more: focus on someone to see theirs";
    const size = h(
      "small.muted",
      `${count(drawn.entities, "entity", "entities")}, ${count(shown.length, "relation")}`,
      partial,
    );
    return fill(canvas, drawing(drawn, settings), h("div.row.apart", size, legend()));
  }

  const form = h(
    "form.toolbar",
    { onchange: draw },
    button("Focus on someone…", chooseFocus),
    focus && select({ name: "steps", "aria-label": "How far" }, STEPS, query.steps ?? "2"),
    select(
      { name: "circle", "aria-label": "Which relations" },
      [["", "All relations"], ...CIRCLES.map((each) => [each, words(each)])],
      query.circle,
    ),
    checkbox("Past ones too", { name: "past", checked: !!query.past }),
  );
  const header = focus
    ? [back, pageHeader(`Around ${focus.name}`, null, h("a.button", { href: href("people", id) }, "Open the profile"))]
    : pageHeader("Graph", "Choose a person to focus on them, or a relation to see its quotes.");
  return [header, form, draw()];
}
