"""The entity kinds, predicates and relation types that a space knows."""

import tomllib
from enum import StrEnum
from functools import cache
from importlib.resources import files
from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, StringConstraints, ValidationError, model_validator

from retold.schemas.base import Frozen
from retold.schemas.errors import InvalidInput

Term = Annotated[str, StringConstraints(pattern=r"^\w{1,64}$")]


class Rule(StrEnum):
    ONE = "one"  # one value at a time
    LIFE = "life"  # one value for life
    MANY = "many"


class Written(Frozen):
    """People write these by hand, so an unknown key is a typing mistake."""

    model_config = ConfigDict(extra="forbid")


class Predicate(Written):
    rule: Rule
    description: str = ""
    format: Literal["text", "phone", "email", "birthday"] = "text"
    value_kind: Term | None = Field(default=None, description="The value names an entity of this kind")
    relation: Term | None = Field(default=None, description="A relation that mirrors it: subject's role, then value's")
    phrases: tuple[str, ...] = Field(default=(), description='For the local extractor: "I drive a {value}"')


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
            if predicate.value_kind and predicate.value_kind not in self.kinds:
                raise ValueError(f"predicates.{name}: the kind {predicate.value_kind!r} is not in kinds")
            if any(phrase.count("{value}") != 1 for phrase in predicate.phrases):
                raise ValueError(f"predicates.{name}: each phrase needs one {{value}}")
            if predicate.relation:
                mirror = self.relations.get(predicate.relation)
                if not (mirror and len(mirror.roles) == mirror.max_members == 2 and predicate.value_kind):
                    raise ValueError(f"predicates.{name}: relation needs a value_kind and a type of two roles")
        return self

    def mirrored_by(self, relation_type: str) -> str | None:
        """The predicate whose facts stand for this relation: `company` for `employment`."""
        return next((name for name, p in self.predicates.items() if p.relation == relation_type), None)


@cache
def default_ontology() -> Ontology:
    return Ontology.model_validate(tomllib.loads(files(__package__).joinpath("ontology.toml").read_text("utf-8")))


def parse_ontology(text: str, where: str) -> Ontology:
    """Reads a user's file, which extends the default unless it says `extends = false`."""
    try:
        own = tomllib.loads(text)
        base = default_ontology() if own.pop("extends", True) else Ontology(kinds=("person", "agent"))
        known = base.model_dump()
        if isinstance(own.get("kinds", []), list):
            own["kinds"] = [*base.kinds, *(kind for kind in own.get("kinds", []) if kind not in base.kinds)]
        for table in ("predicates", "relations"):
            if isinstance(entries := own.get(table, {}), dict):
                own[table] = known[table] | {
                    name: known[table].get(name, {}) | entry if isinstance(entry, dict) else entry
                    for name, entry in entries.items()
                }
        return Ontology.model_validate(own)
    except tomllib.TOMLDecodeError as error:
        raise InvalidInput(f"{where}: not valid TOML: {error}") from None
    except ValidationError as error:
        first = error.errors()[0]
        parts = [where, ".".join(map(str, first["loc"])), first["msg"].removeprefix("Value error, ")]
        raise InvalidInput(": ".join(filter(None, parts))) from None
