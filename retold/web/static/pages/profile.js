// One entity: its timeline, and its facts, relations and items on any day.

import { get, getAll, path } from "../api.js";
import { fill, h, stylesheet } from "../dom.js";
import { capitalised, date, lastDayOf, today, words } from "../format.js";
import { factList } from "../memory/facts.js";
import { remember } from "../router.js";
import { debounced } from "../ui/forms.js";
import { region } from "../ui/lists.js";
import { avatar, badge, card } from "../ui/parts.js";
import { actions } from "./profile/actions.js";
import { itemCards } from "./profile/items.js";
import { mergedCard } from "./profile/merged.js";
import { relationGroups } from "./profile/relations.js";
import { timeline } from "./profile/timeline.js";

function headline({ facts, kind }) {
  const value = (predicate) => facts.find((fact) => fact.predicate === predicate)?.value;
  const work = [value("position"), value("company")].filter(Boolean).join(" at ");
  return capitalised([work, value("city")].filter(Boolean).join(" · ")) || words(kind);
}

function header(profile, line) {
  const { name, kind, status, aliases } = profile;
  const otherNames = aliases.filter((alias) => alias !== name);
  const named = h(
    "div",
    h("div.row", h("h1", name), status === "pending" && badge("Unconfirmed", "warn")),
    h("p.muted", line, otherNames.length > 0 && ` · also called ${otherNames.join(", ")}`),
  );
  return h("header.page-header", h("div.identity", avatar(name, kind), named), h("div.row", actions(profile)));
}

function holdings(profile, ontology, day) {
  const nothing = h("p.muted", day ? "Nothing is known of that day." : "Nothing is known yet.");
  const title = (text) => (day ? `${text} on ${date(day)}` : text);
  const more = (heading, facts) => facts.length > 0 && [h("h3.eyebrow", heading), factList(facts, profile)];
  const facts = [
    profile.facts.length ? factList(profile.facts, profile) : nothing,
    more("Announced", profile.announced),
    more("Earlier", profile.history),
  ];
  const relations = profile.relations.length ? relationGroups(profile, ontology) : nothing.cloneNode(true);
  const [ahead, rest] = itemCards(profile, day ?? today());
  return h(
    "div.stack",
    ahead,
    h("div.holdings", card(title("Facts"), facts), card(title("Relations"), relations)),
    rest,
  );
}

export default async function profile({ id, query, signal }) {
  const route = path`/entities/${id}`;
  const loads = [get(route, {}, signal), get("/ontology", {}, signal), stylesheet("memory"), stylesheet("profile")];
  const [present, ontology] = await Promise.all(loads);
  const merging = getAll(path`/entities/${present.entity_id}/merged`, {}, signal);
  const line = h("span");
  let day = query.as_of ? lastDayOf(query.as_of) : null;

  const view = region(async (signal) => {
    remember({ as_of: day });
    const then = day ? await get(route, { as_of: day }, signal) : present;
    fill(line, headline(then), day && ` · as of ${date(day)}`);
    return holdings(then, ontology, day);
  }, signal);
  const follow = debounced(view.update, 120);
  const chosen = (value) => {
    day = value;
    follow();
  };
  const [merged] = await Promise.all([merging, view.update()]);
  return [
    header(present, line),
    timeline(present, ontology, day, chosen),
    view.element,
    mergedCard(present, merged.items),
  ];
}
