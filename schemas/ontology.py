"""The entity kinds, predicates and relation types that a space knows."""

import tomllib
from enum import StrEnum
from functools import cache
from importlib.resources import files
from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, StringConstraints, ValidationError, model_validator

from retold.schemas.base import Frozen
from retold.schemas.errors import InvalidInput
from retold.schemas.people import Role

Term = Annotated[str, StringConstraints(pattern=r"^\w{1,64}$")]
Format = Literal["text", "phone", "email", "birthday", "number", "money", "date"]


class Rule(StrEnum):
    ONE = "one"  # one value at a time
    LIFE = "life"  # one value for life
    MANY = "many"
    ITEM = "item"  # each is a thing with a life of its own


class Written(Frozen):
    """People write these by hand, so an unknown key is a typing mistake."""

    model_config = ConfigDict(extra="forbid")


class Predicate(Written):
    rule: Rule
    description: str = ""
    format: Format | Literal["choice"] = "text"
    values: tuple[str, ...] = Field(default=(), description="What a choice may be")
    subject_kind: Term | None = Field(default=None, description="Only an entity of this kind has it")
    evidence: tuple[Role, ...] = Field(default=("user",), min_length=1, description="Whose words count")
    own_words: bool = Field(default=False, description="Only its subject's own words make one")
    statuses: tuple[Term, ...] = Field(default=(), description="Of an item. The first is a new one's, and means open")
    properties: dict[Term, Format | Literal["entity"]] = Field(default={}, description="Of an item, with their formats")
    key: Term | None = Field(default=None, description="The property that tells items apart, whoever speaks")
    value_kind: Term | None = Field(default=None, description="The value names an entity of this kind")
    relation: Term | None = Field(default=None, description="A relation that mirrors it: subject's role, then value's")
    phrases: tuple[str, ...] = Field(default=(), description='For the local extractor: "I drive a {value}"')
    place: bool = Field(default=False, description="A region that holds the known value confirms it")
    opposite: Term | None = Field(default=None, description="Saying a value under that predicate ends it under this")
    part_of: Term | None = Field(default=None, description="What is announced together with that is called off with it")
    ends_with: dict[Term, str] = Field(default={}, description="For a relation type, the value that ends with it")

    @property
    def links(self) -> tuple[str, ...]:
        """The predicates and relation types whose claims bear on its facts."""
        return tuple(filter(None, (self.opposite, self.part_of, *self.ends_with)))

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        of_facts = ("format", "values", "value_kind", "relation")
        for name in of_facts if self.rule is Rule.ITEM else ("statuses", "properties", "key"):
            if getattr(self, name) != Predicate.model_fields[name].default:
                raise ValueError(f'{name} does not go with rule = "{self.rule}"')
        if (self.format == "choice") != bool(self.values):
            raise ValueError('format = "choice" and values go together')
        if self.key and self.properties.get(self.key) == "entity":
            raise ValueError(f"the key {self.key!r} cannot be an entity")
        for name, kind in self.properties.items():
            if kind == "entity" and f"{name}_id" in self.properties:
                raise ValueError(f"the property {name}_id is taken: it holds the id of {name}")
        return self


class RelationType(Written):
    roles: tuple[Term, ...] = Field(min_length=1)
    description: str = ""
    min_members: int = Field(default=2, ge=2)
    max_members: int = Field(default=2, le=1000)
    anchor: Term | None = Field(default=None, description="A role whose holder tells two overlapping groups apart")
    definite: bool = Field(default=False, description='"My brother", with no name, means the one who is known')
    family: bool = Field(
        default=False, description="A first name alone does not make someone in the chat this relative"
    )
    labels: dict[str, Term] = Field(default={}, description='For the local extractor: "my mentor" and its role')

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if self.max_members < self.min_members:
            raise ValueError("max_members is below min_members")
        for role in (self.anchor, *self.labels.values()):
            if role and role not in self.roles:
                raise ValueError(f"{role!r} is not one of its roles")
        return self


class Ontology(Written):
    kinds: tuple[Term, ...] = ()
    predicates: dict[Term, Predicate] = Field(default={})
    relations: dict[Term, RelationType] = Field(default={})

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        for name, predicate in self.predicates.items():
            if name in self.relations:
                raise ValueError(f"{name} is both a predicate and a relation type")
            for kind in (predicate.value_kind, predicate.subject_kind):
                if kind and kind not in self.kinds:
                    raise ValueError(f"predicates.{name}: the kind {kind!r} is not in kinds")
            if any(phrase.count("{value}") != 1 for phrase in predicate.phrases):
                raise ValueError(f"predicates.{name}: each phrase needs one {{value}}")
            for other in filter(None, (predicate.opposite, predicate.part_of)):
                if other == name or other not in self.predicates:
                    raise ValueError(f"predicates.{name}: {other!r} is not another predicate")
            if unknown := sorted(predicate.ends_with.keys() - self.relations.keys()):
                raise ValueError(f"predicates.{name}: {unknown[0]!r} is not a relation type")
            if predicate.relation:
                mirror = self.relations.get(predicate.relation)
                if not (mirror and len(mirror.roles) == mirror.max_members == 2 and predicate.value_kind):
                    raise ValueError(f"predicates.{name}: relation needs a value_kind and a type of two roles")
        return self

    @property
    def item_predicates(self) -> dict[str, Predicate]:
        return {name: predicate for name, predicate in self.predicates.items() if predicate.rule is Rule.ITEM}

    @property
    def fact_predicates(self) -> dict[str, Predicate]:
        return {name: predicate for name, predicate in self.predicates.items() if predicate.rule is not Rule.ITEM}

    def mirrored_by(self, relation_type: str) -> str | None:
        """The predicate whose facts stand for this relation: `company` for `employment`."""
        return next((name for name, p in self.predicates.items() if p.relation == relation_type), None)


@cache
def default_ontology() -> Ontology:
    return Ontology.model_validate(tomllib.loads(files(__package__).joinpath("ontology.toml").read_text("utf-8")))


def _over(default: dict[str, object], own: object) -> object:
    """A user's entry changes the keys that it gives. With another rule, it replaces the default whole."""
    if not isinstance(own, dict) or own.get("rule", default.get("rule")) != default.get("rule"):
        return own
    return default | own


def parse_ontology(text: str, where: str) -> Ontology:
    """Reads a user's file, which extends the default unless it says `extends = false`."""
    try:
        own = tomllib.loads(text)
        base = default_ontology() if own.pop("extends", True) else Ontology(kinds=("person", "agent"))
        known = base.model_dump()
        if isinstance(own.get("kinds", []), list):
            own["kinds"] = [*base.kinds, *(kind for kind in own.get("kinds", []) if kind not in base.kinds)]
        tables = {
            name: entries for name in ("predicates", "relations") if isinstance(entries := own.get(name, {}), dict)
        }
        for table, entries in tables.items():
            taken = {name for other in tables if other != table for name in tables[other]}
            defaults = {name: entry for name, entry in known[table].items() if name not in taken}
            own[table] = defaults | {name: _over(defaults.get(name, {}), entry) for name, entry in entries.items()}
        return Ontology.model_validate(own)
    except tomllib.TOMLDecodeError as error:
        raise InvalidInput(f"{where}: not valid TOML: {error}") from None
    except ValidationError as error:
        first = error.errors()[0]
        parts = [where, ".".join(map(str, first["loc"])), first["msg"].removeprefix("Value error, ")]
        raise InvalidInput(": ".join(filter(None, parts))) from None
