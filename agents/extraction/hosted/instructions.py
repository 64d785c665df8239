"""The tools and the system prompt. They are the same for every window of a space, so the provider caches them."""

from functools import cache
from importlib.resources import files
from string import Template

import orjson

from retold.agents.models.interface import Tool
from retold.schemas.ontology import Ontology, Predicate, RelationType, Rule

_RULES = {Rule.ONE: "one value at a time", Rule.LIFE: "one value for life", Rule.MANY: "many values"}
_FORMATS = {"number": "a number", "money": "an amount with its currency", "date": "a date"}


@cache
def tools() -> tuple[Tool, ...]:
    return tuple(Tool(**tool) for tool in orjson.loads(_read("tools.json")))


def last_turn_notice() -> str:
    return _read("last_turn.txt")


def system_prompt(ontology: Ontology) -> str:
    lines = [f"Entity kinds: {', '.join(ontology.kinds)}"]
    for rule, meaning in _RULES.items():
        if terms := [_predicate(name, p) for name, p in ontology.predicates.items() if p.rule is rule]:
            lines.append(f"Facts, {meaning}: {', '.join(terms)}")
    lines.append("Items:" if ontology.item_predicates else "There are no items here: record none.")
    lines += [f"- {_predicate(name, predicate)}" for name, predicate in ontology.item_predicates.items()]
    lines.append("Relation types, with their roles:")
    lines += [_relation(name, one) for name, one in ontology.relations.items() if not ontology.mirrored_by(name)]
    return Template(_read("system.txt")).substitute(ontology="\n".join(lines))


def _predicate(name: str, predicate: Predicate) -> str:
    properties = ", ".join(f"{field} as {kind}" for field, kind in predicate.properties.items())
    notes = (
        predicate.description,
        _FORMATS.get(predicate.format),
        predicate.values and f"one of {' | '.join(predicate.values)}",
        predicate.subject_kind and f"only on an entity of the kind {predicate.subject_kind}",
        predicate.statuses and f"status {' | '.join(predicate.statuses)}",
        properties and f"properties {properties}",
        predicate.key and f"the property {predicate.key} identifies it",
        predicate.evidence != ("user",) and f"from messages of the role {' or '.join(predicate.evidence)}",
        predicate.own_words and "only in their own words",
    )
    written = "; ".join(note for note in notes if isinstance(note, str) and note)
    return f"{name} ({written})" if written else name


def _relation(name: str, relation: RelationType) -> str:
    size = f"up to {relation.max_members}" if relation.max_members > 2 else ""
    notes = "; ".join(filter(None, (size, relation.description)))
    return f"- {name}: {', '.join(relation.roles)}" + (f" ({notes})" if notes else "")


@cache
def _read(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8").strip()
