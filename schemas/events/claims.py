"""The `claims` topic: all that fusion is told, ordered by space."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import AwareDatetime, Field, JsonValue

from retold.schemas import ids
from retold.schemas.base import Frozen
from retold.schemas.claims import Claim
from retold.schemas.dates import StoredTime
from retold.schemas.events.payload import Impersonal, Payload, Receipt, content_hash
from retold.schemas.ontology import Ontology
from retold.schemas.rows import Source
from retold.schemas.topics import Topic
from retold.schemas.verdicts import Assignment, Rejection, Verdict

INITIAL_RUN = "initial"
BLANK = "[erased]"

Span = tuple[int, int]
Blanks = dict[str, tuple[Span, ...]]
"""By the hash of a string, the stretches of it that give way to `BLANK`."""


class ClaimsEvent(Payload):
    TOPIC = Topic.CLAIMS


class Origin(Frozen):
    """Who said it, where and when."""

    source: str
    kind: Source
    said_at: StoredTime
    run: str | None = Field(default=None, description="Null for what no extractor read")
    revision: int = 0
    chat: str | None = None
    message_id: str | None = None
    statement_id: str | None = None
    speaker_id: str | None = Field(default=None, description="The sender's entity")
    forwarded: bool = False
    sighting: str | None = Field(default=None, description="Set when this only says that a sender is in a chat")
    cites: tuple[str, ...] = Field(default=(), description="Sources whose words it repeats, and is erased with")
    audience: tuple[str, ...] | None = Field(
        default=None, description="Who may see the claims, if they may have words from those people's other chats"
    )
    pinned: tuple[str, ...] | None = Field(
        default=None, description="Of a redacted or expired message: the runs that count, whichever are live"
    )
    reading: int | None = Field(
        default=None, description="Of what an erasure left of a claim: the `seq` of the reading that it is part of"
    )


class ClaimsMade(ClaimsEvent):
    """All the claims of one source, as one run reads one revision. It replaces that run's earlier reading, if any."""

    NAME = "claims.made"

    origin: Origin
    claims: tuple[Annotated[Claim, Field(discriminator="type")], ...]
    metadata: dict[str, JsonValue] | None = None
    numbers: tuple[int, ...] | None = Field(default=None, description="Each claim's place before others were erased")
    content: str | None = Field(default=None, description="Of a statement that lost a part: the hash of the whole")

    def numbered(self) -> list[tuple[int, Claim]]:
        return list(zip(self.numbers or range(len(self.claims)), self.claims, strict=False))

    def _statement(self) -> Claim | None:
        """The claim that a producer stated. What an extractor read came in as a message."""
        return self.claims[0] if self.origin.statement_id and len(self.claims) == 1 else None

    def subjects(self, space: str) -> tuple[str, ...]:
        return (self.origin.source,)

    def receipts(self, space: str) -> list[Receipt]:
        if (claim := self._statement()) is None:
            return []
        said = claim.model_dump(mode="json", exclude_defaults=True), self.origin.kind, self.origin.said_at.timestamp()
        return [Receipt(self.origin.source, claim.type, self.content or content_hash(space, said))]

    def blocklist_keys(self, space: str) -> tuple[tuple[str, ...], datetime | None]:
        if (claim := self._statement()) is None:
            return (), None
        mentions = [member.entity for member in claim.members] if claim.type == "relation" else [claim.subject]
        return tuple(ids.entity_id(space, mention.id) for mention in mentions if mention.id), self.origin.said_at


class SourceWithdrawn(ClaimsEvent):
    """A message was deleted, or a statement withdrawn. It is final, and may come before the claims."""

    NAME = "source.withdrawn"

    source: str
    at: StoredTime

    def subjects(self, space: str) -> tuple[str, ...]:
        return (self.source,)

    def receipts(self, space: str) -> list[Receipt]:
        return [Receipt(self.source, "withdrawn")]


class VerdictGiven(ClaimsEvent):
    NAME = "verdict.given"

    verdict: Verdict

    def subjects(self, space: str) -> tuple[str, ...]:
        """An anchor repeats a value from its source. The other verdicts hold only hashes."""
        return (self.verdict.anchor.source,) if isinstance(self.verdict, Rejection | Assignment) else ()


class DuplicateProposed(ClaimsEvent, Impersonal):
    """Two entities may be one. Fusion opens a review, unless a person has already answered that."""

    NAME = "duplicate.proposed"

    entity_id: str
    other: str


class Read(Frozen):
    source: str
    revision: int = 0
    failed: bool = False
    again: bool = Field(default=False, description="This revision had been read, or tried, before")
    used_items: bool | None = Field(default=None, description="Whether the local extractor looked at earlier items")


class WindowFinished(ClaimsEvent, Impersonal):
    """Says which messages need no more extraction, also when they held nothing."""

    NAME = "window.finished"

    run: str
    extractor: str
    model: str | None = None
    messages: tuple[Read, ...]
    seen_seq: int | None = Field(
        default=None, description="Of the chat's messages: those with a higher `seq` came too late to be its context"
    )


class ItemsOutdated(ClaimsEvent, Impersonal):
    """These messages were read out of the order of time, so they and later ones may have missed an item."""

    NAME = "items.outdated"

    run: str
    sources: tuple[str, ...]


class ItemsRechecked(ClaimsEvent, Impersonal):
    NAME = "items.rechecked"

    run: str
    through_seq: int = Field(description="What was outdated up to this `seq` has been checked, and corrected")


class RunScope(Frozen):
    chats: tuple[str, ...] = Field(default=(), description="Hashes. None: every chat")
    since: AwareDatetime | None = None
    until: AwareDatetime | None = None


class RunStarted(ClaimsEvent, Impersonal):
    NAME = "run.started"

    run: str
    chain: tuple[str, ...] = Field(description="This run, then those whose claims stand where it has read nothing")
    extractor: str
    model: str | None = None
    scope: RunScope = RunScope()
    ontology: Ontology | None = Field(default=None, description="Null: the space's own")


class RunPromoted(ClaimsEvent, Impersonal):
    NAME = "run.promoted"

    chain: tuple[str, ...] = Field(description="The runs that are live from here on, the promoted one first")
    ontology: Ontology | None = Field(default=None, description="What the space uses from here on. Null: no change")


class RunNamed(ClaimsEvent, Impersonal):
    NAME = "run.named"

    run: str
    name: str | None = Field(default=None, description="Null: it has none from here on")


class RunDeleted(ClaimsEvent, Impersonal):
    """The run will never be promoted. Its claims stay in the log, and support nothing."""

    NAME = "run.deleted"

    run: str


class OntologyChanged(ClaimsEvent, Impersonal):
    NAME = "ontology.changed"

    ontology: Ontology
    inherited: bool = Field(default=False, description="A copy of the ontology for all spaces")


class Redacted(Frozen):
    """A message, a statement or a record that stays, less some words."""

    subject: str
    through: int = Field(description="The last revision or version that loses them")
    blanks: Blanks


class ErasureRequested(ClaimsEvent, Impersonal):
    """Holds only hashes and numbers, and stays for good. A large erasure takes several events of one commit."""

    NAME = "erasure.requested"

    erasure_id: str
    target: Literal["message", "chat", "entity", "space", "record"]
    identities: tuple[str, ...] = Field(description="Sources, events and payloads that never come back")
    reusable: tuple[str, ...] = Field(default=(), description="Sources that go, and whose ids a new one may take")
    fingerprints: tuple[str, ...] = Field(default=(), description="By which the events of those are known again")
    about: tuple[str, ...] = Field(default=(), description="Chats and entities whose events so far go")
    redacted: tuple[Redacted, ...] = ()
    claims: dict[str, tuple[str, ...]] = Field(default={}, description="By source, the claims that go while it stays")
    expired: dict[str, int] = Field(default={}, description="Messages that lose their text, each up to a revision")
    chain: tuple[str, ...] = Field(default=(), description="The live runs, to which those messages are pinned")
    barred: tuple[str, ...] = Field(default=(), description="Chats and senders whose earlier events stay out")
    barred_until: AwareDatetime | None = None
    last: bool = True


class ErasureCompleted(ClaimsEvent, Impersonal):
    """Every affected event has been overwritten."""

    NAME = "erasure.completed"

    erasure_id: str
    overwritten: int


class RetentionChanged(ClaimsEvent, Impersonal):
    NAME = "retention.changed"

    text_days: int | None = Field(default=None, description="For how long a message keeps its text. Null: for good")
    drop_items: bool = False
