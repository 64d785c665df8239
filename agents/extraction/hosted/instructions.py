"""The part of a request that is the same for every window of a space, and so is cached."""

from functools import cache
from importlib.resources import files
from string import Template

import orjson

from retold.agents.models.interface import Tool
from retold.schemas.ontology import Ontology, Predicate, RelationType, Rule

_RULES = {Rule.ONE: "one value at a time", Rule.LIFE: "one value for life", Rule.MANY: "many values"}


@cache
def tools() -> tuple[Tool, ...]:
    return tuple(Tool(**tool) for tool in orjson.loads(_read("tools.json")))


def last_turn_notice() -> str:
    return _read("last_turn.txt")


def system_prompt(ontology: Ontology) -> str:
    lines = [f"Entity kinds: {', '.join(ontology.kinds)}"]
    for rule, meaning in _RULES.items():
        if terms := [_predicate(name, p) for name, p in ontology.predicates.items() if p.rule is rule]:
            lines.append(f"Predicates, {meaning}: {', '.join(terms)}")
    lines.append("Relation types, with their roles:")
    lines += [_relation(name, relation) for name, relation in ontology.relations.items()]
    return Template(_read("system.txt")).substitute(ontology="\n".join(lines))


def _predicate(name: str, predicate: Predicate) -> str:
    mirror = f"records {predicate.relation} too, so give only the fact" if predicate.relation else ""
    notes = "; ".join(filter(None, (predicate.description, mirror)))
    return f"{name} ({notes})" if notes else name


def _relation(name: str, relation: RelationType) -> str:
    size = f"{relation.min_members}-{relation.max_members} members" if relation.max_members > 2 else ""
    notes = "; ".join(filter(None, (size, relation.description)))
    return f"- {name}: {', '.join(relation.roles)}" + (f" ({notes})" if notes else "")


@cache
def _read(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8").strip()
