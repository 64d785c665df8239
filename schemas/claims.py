"""What a source asserts, in its own terms: mentions, not yet entities."""

from enum import StrEnum
from typing import Literal

from pydantic import Field, JsonValue

from retold.schemas.base import Frozen
from retold.schemas.dates import PartialDate

PERSON = "person"
Gender = Literal["female", "male"]


class Via(Frozen):
    """How a mention hangs on someone else: "my wife", "her brother", "Tom's cousin"."""

    of: "Mention"
    label: str = Field(description="The word used, in its base form: wife, жена, cousin")
    relation_type: str | None = Field(default=None, description="Null where the ontology has no such relation")
    role: str | None = Field(default=None, description="The role of the one who is mentioned")


class Mention(Frozen):
    """Someone or something spoken of. Fusion finds the entity, by the first of these fields that it can."""

    entity_id: str | None = Field(default=None, description="An entity that the extractor or a person picked")
    id: str | None = Field(default=None, description="The producer's id of a sender or a stated entity")
    handle: str | None = None
    via: Via | None = None
    name: str | None = Field(default=None, description="In its base form")
    aliases: tuple[str, ...] = Field(default=(), description="Other names that the source gives it")
    kind: str = PERSON
    gender: Gender | None = None
    unclear: bool = Field(default=False, description="The words don't say who is meant: a person must decide")
    candidates: tuple["Mention", ...] = Field(default=(), description="Who an unclear mention might be")


class Reading(StrEnum):
    """How the words relate to what was known before."""

    PLAIN = "plain"
    ALSO = "also"  # one more value beside the known ones
    ENDED = "ended"  # held once, and no longer: "I left", "I used to"
    CORRECTION = "correction"  # the earlier value was a mistake
    FULLER = "fuller"  # a more exact form of a known value
    DENIED = "denied"  # does not hold: "I don't work there", "I never did"


class Quoted(Frozen):
    """What is kept of a claim's quote once an erasure has changed or removed it."""

    wording: str | None = Field(default=None, description="A short hash of the quote as it was")
    inferred: bool | None = Field(default=None, description="The expired quote lacked a value or a name of the claim")


class FactClaim(Quoted):
    type: Literal["fact"] = "fact"
    subject: Mention
    predicate: str
    value: str = Field(description="Atomic and in its base form. Empty with `ended`: whatever held")
    quote: str | None = Field(default=None, description="The message's own words. Null when stated")
    confidence: float = Field(ge=0, le=1)
    reading: Reading = Reading.PLAIN
    replaces: str | None = Field(default=None, description="The value that a correction or a fuller form stands for")
    valid_from: PartialDate | None = None
    valid_until: PartialDate | None = None


class Member(Frozen):
    entity: Mention
    role: str
    label: str | None = Field(default=None, description="What this member is to the others: wife, boss")
    properties: dict[str, JsonValue] | None = None
    valid_from: PartialDate | None = None
    valid_until: PartialDate | None = None


class RelationClaim(Quoted):
    type: Literal["relation"] = "relation"
    relation_type: str
    members: tuple[Member, ...]
    quote: str | None = None
    confidence: float = Field(ge=0, le=1)
    reading: Reading = Reading.PLAIN
    metadata: dict[str, JsonValue] | None = None


class NameClaim(Quoted):
    """Says only who someone is: a sender seen in a chat, "call me Bob", "my cousin Ann"."""

    type: Literal["name"] = "name"
    subject: Mention
    quote: str | None = None


Ending = Literal["replaced", "withdrawn"]


class ItemClaim(Quoted):
    """Opens an item, or with `opened_in` follows one up. What a follow-up leaves out stays as it was.

    So an extracted follow-up repeats no other message's words, which would outlast that message's erasure, and
    show in a chat where they were never said.
    """

    type: Literal["item"] = "item"
    subject: Mention
    predicate: str
    text: str | None = None
    quote: str | None = None
    confidence: float = Field(ge=0, le=1)
    status: str | None = Field(default=None, description="A new item takes the first of its predicate's")
    date: PartialDate | None = None
    key: str | None = Field(default=None, description="Claims of one predicate and key are on one item")
    properties: dict[str, str | int | float] = Field(default={})
    parties: dict[str, Mention] = Field(default={}, description="The properties that name an entity")
    opened_in: str | None = Field(default=None, description="The source that opened it, or the hash of its key")
    ordinal: int = Field(default=0, ge=0, description="Among the items of this predicate that that source opened")
    about: str | None = Field(default=None, description="In an operator's follow-up: the words that opened the item")
    ends: Ending | None = None
    repeats: Literal[True] | None = Field(
        default=None, description="It says the item anew, in words that count only where the opening is gone or hidden"
    )


Claim = FactClaim | RelationClaim | NameClaim | ItemClaim
