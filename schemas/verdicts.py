"""A person's decisions. They belong to no run, and anchor on what reprocessing leaves alone.

Setting a value, ending a fact and confirming an entity need no type here: they are manual claims.
"""

from typing import Annotated, Literal

from pydantic import Field

from retold.schemas.base import Frozen


class Anchor(Frozen):
    """Picks out a claim of one source, however an extractor words it."""

    source: str
    revision: int = 0
    topic: str = Field(description="The predicate or the relation type")
    value: str = Field(default="", description="Empty for a relation")
    spared: tuple[str, ...] = Field(default=(), description="The source's other values, which are not meant")
    entities: tuple[str | None, ...] = Field(default=(), description="The subject, or the members")
    of_item: bool = False


class Rejection(Frozen):
    type: Literal["rejection"] = "rejection"
    anchor: Anchor
    forgets: str | None = Field(default=None, description="The claim whose quote is kept from assistants")


class Assignment(Frozen):
    """Says who an unclear mention is."""

    type: Literal["assignment"] = "assignment"
    anchor: Anchor
    entity_id: str


class SameAs(Frozen):
    type: Literal["same_as"] = "same_as"
    entity_id: str
    into: str


class DistinctFrom(Frozen):
    """Parts two entities if they are merged, and keeps them apart."""

    type: Literal["distinct_from"] = "distinct_from"
    entity_id: str
    other: str


class Dismissal(Frozen):
    """Closes a review and changes nothing else."""

    type: Literal["dismissal"] = "dismissal"
    review_id: str


Verdict = Annotated[Rejection | Assignment | SameAs | DistinctFrom | Dismissal, Field(discriminator="type")]
