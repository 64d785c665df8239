// Chooses the relations to show, and turns them into nodes and edges.

import { words } from "../../format.js";
import { circleOf } from "../../memory/circles.js";

const idsOf = ({ members }) => members.map((member) => member.entity_id);

/** The relations within some steps of an entity, nearest first. */
export function near(relations, entityId, steps) {
  const [reached, found] = [new Set([entityId]), new Set()];
  for (let step = 0; step < steps; step += 1) {
    for (const relation of relations.filter((each) => idsOf(each).some((id) => reached.has(id)))) {
      found.add(relation);
      idsOf(relation).forEach((id) => reached.add(id));
    }
  }
  return [...found];
}

/** The first relations that together name at most `most` entities; with `hubsFirst`, those of the best connected. */
export function withinBudget(relations, most, hubsFirst) {
  const memberships = Map.groupBy(relations.flatMap(idsOf), (id) => id);
  const weight = (relation) => Math.max(...idsOf(relation).map((id) => memberships.get(id).length));
  const named = new Set();
  return (hubsFirst ? relations.toSorted((a, b) => weight(b) - weight(a)) : relations).filter((relation) => {
    const fresh = idsOf(relation).filter((id) => !named.has(id));
    if (named.size && named.size + fresh.length > most) return false;
    fresh.forEach((id) => named.add(id));
    return true;
  });
}

/** A relation of two is an edge. A relation of more is a node of its own, with an edge to each member. */
export function graphOf(relations, { ontology, things, focusId }) {
  const [nodes, edges] = [new Map(), []];

  function node(id, fields) {
    if (!nodes.has(id)) nodes.set(id, { id, edges: [], ...fields });
    return nodes.get(id);
  }

  function join(edge) {
    edge.parallel = edge.source.edges.filter((other) => edge.target.edges.includes(other)).length;
    [edges, edge.source.edges, edge.target.edges].forEach((list) => list.push(edge));
  }

  const entity = ({ entity_id: id, name }) => node(id, { name, isThing: things.has(id), isFocus: id === focusId });

  for (const relation of relations) {
    const roles = ontology.relations[relation.relation_type]?.roles ?? [];
    const memberships = relation.members.toSorted((a, b) => a.current - b.current);
    const members = [...new Map(memberships.map((member) => [member.entity_id, member])).values()];
    const shared = { relation, circle: circleOf(relation.relation_type, ontology) };
    if (members.length === 2) {
      const [one, other] = members.toSorted((a, b) => roles.indexOf(a.role) - roles.indexOf(b.role));
      const directed = one.role !== other.role;
      join({
        ...shared,
        source: entity(one),
        target: entity(other),
        label: other.role,
        directed,
        past: !relation.current,
      });
      continue;
    }
    const hub = node(relation.relation_id, { ...shared, name: words(relation.relation_type) });
    for (const member of members) {
      const label = member.role === roles[0] ? "" : member.role;
      join({ ...shared, source: hub, target: entity(member), label, past: !(relation.current && member.current) });
    }
  }
  const all = [...nodes.values()];
  return { nodes: all, edges, entities: all.filter((each) => !each.relation).length };
}
