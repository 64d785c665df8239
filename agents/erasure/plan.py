"""Decides, for each message, statement and record that may speak of an erased entity, what goes and what stays."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from retold.agents.erasure.clauses import Said, joined, overlapping, place_of, rests_on, within
from retold.agents.erasure.names import Setting
from retold.agents.erasure.search import Place, Search, texts
from retold.agents.fusion.state import Entry, StoredClaim, erased_key
from retold.agents.redaction import MESSAGE_WORDS, blanked, mention_key, record_words, text_key, wording_of
from retold.schemas import ids
from retold.schemas.claims import Claim, FactClaim, ItemClaim, Mention, Reading, RelationClaim
from retold.schemas.dates import Precision
from retold.schemas.events.calls import ToolEvent
from retold.schemas.events.claims import BLANK, Blanks, ClaimsMade, Redacted
from retold.schemas.events.dead_letters import DeadLetterRecorded
from retold.schemas.events.envelope import Draft, Event
from retold.schemas.events.messages import MessageEdited, MessagePosted
from retold.schemas.events.work import SummaryWritten
from retold.schemas.rows import FactRow, Placement
from retold.schemas.verdicts import Assignment, Rejection
from retold.schemas.work.actions import Action
from retold.schemas.work.internal import Answer, TurnRecord
from retold.schemas.work.memories import Memory
from retold.schemas.work.notebooks import Cell
from retold.schemas.work.record import Record

_CODE_POINT = re.compile(r"\\u([0-9a-fA-F]{4})")
_STATED_WORDS = {"value", "text", "key", "properties"}


@dataclass
class Plan(Search):
    """What erasing the target does to all that it did not write itself."""

    erased: set[str] = field(default_factory=set)  # sources, records, calls and dead letters that go whole
    redacted: dict[str, Redacted] = field(default_factory=dict)
    records: set[str] = field(default_factory=set)  # those among the redacted that are work memory's
    claims: dict[str, set[str]] = field(default_factory=dict)  # by source, the claims that go
    restated: dict[str, Draft] = field(default_factory=dict)  # by the id of a claim that goes, what is left of it
    ended_with: dict[tuple[str, str], FactRow] = field(
        default_factory=dict
    )  # by a relation's type and its other member

    def _redact(self, subject: str, through: int, blanks: Blanks) -> None:
        self.redacted[subject] = Redacted(subject=subject, through=through, blanks=blanks)

    # Messages and statements

    def add_message(
        self, revisions: Sequence[MessagePosted | MessageEdited], stored: Sequence[StoredClaim], now_revision: int
    ) -> None:
        """Edits up to `now_revision` that come later stay out, since they would repeat what is blanked."""
        source, place = revisions[0].source, {"kind": "message", "chat": revisions[0].chat, "id": revisions[0].id}
        posts = [one for one in revisions if isinstance(one, MessagePosted)]
        speaker = ids.entity_id(self.space, posts[0].sender.id) if posts else None
        mentioned = {ids.entity_id(self.space, one.id) for post in posts for one in post.mentions if one.id}
        written = max(map(written_at, revisions))
        setting = Setting(revisions[0].chat, speaker, frozenset({*mentioned, *_placed(stored)} - {speaker}), written)
        if any(post.forwarded_from and self._is_target(post.forwarded_from, setting) for post in posts):
            self.erased.add(source)
            return
        gone = {entry.claim_id for entry, _ in self._about_it(stored, setting)}
        # Another's item that merely names the target loses those words, as its message does.
        items = {e.claim_id: e.claim for e, p in stored if isinstance(e.claim, ItemClaim) and not self._is_its(e, p)}
        repeated = set(self._read_from_its_words(revisions, stored))
        told = (gone - items.keys()) | repeated
        forgotten = {entry.item.forgets for entry, _ in stored if isinstance(entry.item, Rejection)}
        blanks: Blanks = {mention_key(one): () for p in posts for one in p.mentions if self._is_target(one, setting)}
        for revision in revisions:
            text, number = revision.text, ids.revision(revision.edited_at)
            read = [e for e, _ in stored if e.claim and e.claim.quote and e.origin.revision == number]
            about, kept = ([_said(e) for e in read if (e.claim_id in told) is goes] for goes in (True, False))
            spans = self._spans(text, setting, self._names(text, setting, source, place), about, kept)
            # A forgotten item's quote is withheld by way of its claim, so it must not outlast that.
            lost = [place_of(_said(e).quote, text) for e in read if e.claim_id in forgotten & items.keys()]
            spans = joined([*spans, *(one for one in lost if overlapping(one, spans))], text)
            rest = [getattr(revision, name, None) for name in MESSAGE_WORDS if name != "text"]
            blanks |= self._blanks(rest, setting, source, **place)
            self._blanks(getattr(revision, "forwarded_from", None), setting, source, **place)
            for quote in {text, *(said.quote for said in (*about, *kept)), *(one.text or "" for one in items.values())}:
                if covered := within(quote, text, spans):
                    blanks[text_key(quote)] = tuple(covered)
        gone.update(claim_id for claim_id, item in items.items() if blanked(item, blanks) != item)
        if gone or blanks:
            self._drop(source, stored, gone | repeated, setting, blanks, whole=repeated)
            blanks = self._of_verdicts(stored, told, setting) | blanks
            self._redact(source, max(now_revision, *(ids.revision(one.edited_at) for one in revisions)), blanks)

    def _read_from_its_words(
        self, revisions: Sequence[MessagePosted | MessageEdited], stored: Sequence[StoredClaim]
    ) -> Iterator[str]:
        """The claims that rest on a quotation of the target, whomever they were put on."""
        for revision in revisions:
            quoted = self.target.wrote.quoted_in(revision.text, written_at(revision))[0]
            for entry, _ in stored if quoted else ():
                is_of_it = entry.claim and entry.origin.revision == ids.revision(revision.edited_at)
                if is_of_it and rests_on(_said(entry), revision.text, quoted):
                    yield entry.claim_id

    def add_statement(self, source: str, stored: Sequence[StoredClaim], logged: Event | None) -> None:
        """A source that is no message: a stated or manual claim, or a sender's sighting."""
        origin = next((entry.origin for entry, _ in stored if entry.claim), stored[0].entry.origin)
        setting = Setting(origin.chat, origin.speaker_id, frozenset(_placed(stored)))
        made = logged.data if logged and isinstance(logged.data, ClaimsMade) else None
        place = {"kind": "statement", "id": origin.statement_id}
        blanks = self._blanks(made and made.metadata, setting, source, **place)
        worded = [entry.claim.model_dump(include=_STATED_WORDS) for entry, _ in stored if entry.claim]
        self._blanks(worded, setting, source, **place)  # only to note a doubtful place
        if gone := {entry.claim_id for entry, _ in self._about_it(stored, setting)}:
            self._drop(source, stored, gone, setting, {}, logged)
            if all(entry.claim_id in gone.difference(self.restated) for entry, _ in stored if entry.claim):
                self.erased.add(source)
                return
        if gone or blanks:
            self._redact(source, 0, blanks)

    def _about_it(self, stored: Sequence[StoredClaim], setting: Setting) -> Iterator[StoredClaim]:
        identities = self.target.identities
        for one in stored:
            entry, placement = one
            if isinstance(verdict := entry.item, Rejection | Assignment):
                if identities & {*verdict.anchor.entities, getattr(verdict, "entity_id", None)}:
                    yield one
            elif entry.claim and (
                (placement and not identities.isdisjoint(placement.entities)) or self._holds_name(entry.claim, setting)
            ):
                yield one

    def _is_its(self, entry: Entry, placement: Placement | None) -> bool:
        """Whether the target is the claim's subject."""
        if placement and placement.entities[0]:
            return placement.entities[0] in self.target.identities
        return self._holds_name(vars(entry.claim)["subject"], Setting(entry.origin.chat, entry.origin.speaker_id))

    def _of_verdicts(self, stored: Sequence[StoredClaim], gone: set[str], setting: Setting) -> Blanks:
        """A verdict repeats the value of its claim, and lists those of its source's others."""
        anchors = [entry.item.anchor for entry, _ in stored if isinstance(entry.item, Rejection | Assignment)]
        repeated = {value for anchor in anchors for value in (anchor.value, *anchor.spared) if value}
        kept = {text for e, _ in stored if e.claim and e.claim_id not in gone for _, text in texts(e.claim)}
        return self._blanks([*repeated], setting) | {text_key(one): ((0, len(one)),) for one in repeated - kept}

    def _drop(
        self,
        source: str,
        stored: Sequence[StoredClaim],
        gone: set[str],
        setting: Setting,
        blanks: Blanks,
        logged: Event | None = None,
        whole: Collection[str] = (),
    ) -> None:
        if not gone:
            return
        self.claims[source] = gone
        for entry, placement in stored:
            if entry.claim_id not in gone or not entry.claim:
                continue
            left = None
            if placement and placement.live and entry.claim_id not in whole:
                left = self._left_of(entry, placement.entities, setting, blanks)
            reading = entry.origin.reading or entry.seq
            # Even with no claim left, a reading must go on outranking those that it replaced.
            if left or any((other.origin.reading or other.seq) < reading for other, _ in stored if other.origin.run):
                origin = entry.origin.model_copy(update={"reading": reading})
                if origin.cites and isinstance(left, FactClaim) and isinstance(entry.claim, RelationClaim):
                    # It repeats nothing of the messages that the relation came from, so it does not go with them.
                    origin = origin.model_copy(update={"source": ids.digest(source, "ending"), "cites": ()})
                receipts = logged.data.receipts(self.space) if logged else []
                made = ClaimsMade(
                    origin=origin,
                    claims=(left,) if left else (),
                    content=receipts[0].content if receipts else None,
                    metadata=getattr(logged and logged.data, "metadata", None),
                )
                event_id = ids.digest(self.space, entry.claim_id, "restated")
                self.restated[entry.claim_id] = Draft(self.space, event_id, made, logged.time if logged else None)

    def _left_of(self, entry: Entry, placed: Sequence[str | None], setting: Setting, blanks: Blanks) -> Claim | None:
        """The claim without the target, if it still says something of others."""
        claim = entry.claim
        assert claim

        def without_it(mention: Mention, entity_id: str | None) -> Mention | None:
            if entity_id is None or entity_id in self.target.identities:
                return None
            if not self._holds_name(mention, setting):
                return mention if mention.id else mention.model_copy(update={"entity_id": entity_id})
            alone = mention.model_copy(update={"entity_id": entity_id, "via": None})  # "Erik's wife Anna"
            return alone if alone.name and not self._holds_name(alone, setting) else None

        left: Claim
        if isinstance(claim, RelationClaim):
            mentions = [without_it(one.entity, entity) for one, entity in zip(claim.members, placed, strict=False)]
            members = [m.model_copy(update={"entity": e}) for m, e in zip(claim.members, mentions, strict=True) if e]
            if len(members) < 2:
                return self._ending_left(claim, zip(mentions, placed, strict=False), blanks)
            left = claim.model_copy(update={"members": tuple(members)})
            free = [claim.metadata, [(member.label, member.properties) for member in members]]
            left = blanked(left, self._blanks(free, setting) | blanks)
        elif not (subject := without_it(claim.subject, placed[0])):
            return None
        elif isinstance(claim, ItemClaim):
            named = zip(claim.parties.items(), placed[1:], strict=False)
            parties = {role: one for (role, party), entity_id in named if (one := without_it(party, entity_id))}
            left = claim.model_copy(update={"subject": subject, "parties": parties})
            left = blanked(left, self._blanks([claim.text, claim.about, claim.properties], setting) | blanks)
            if claim.key and (left.key != claim.key or self.target.is_sure_in(claim.key, setting, "key")):
                left = left.model_copy(update={"key": erased_key(self.space, entry)})
            if any(text and _is_blank(text) for text in (left.text, left.quote)):
                return None
        elif self.target.identities.isdisjoint(placed[1:2] if claim.type == "fact" else ()):
            left = claim.model_copy(update={"subject": subject})
        else:
            return None
        if claim.quote != left.quote:
            left = left.model_copy(update={"wording": claim.wording or wording_of(claim.quote or "")})
        return None if self._holds_name(left, setting) else left

    def _ending_left(
        self, claim: RelationClaim, members: Iterable[tuple[Mention | None, str | None]], blanks: Blanks
    ) -> FactClaim | None:
        """The end of a marriage with the target goes on ending the other's `married`."""
        if claim.reading is not Reading.ENDED and not any(member.valid_until for member in claim.members):
            return None
        for subject, entity_id in members:
            if subject and (fact := self.ended_with.get((claim.relation_type, entity_id or ""))):
                return FactClaim(
                    subject=subject,
                    predicate=fact.predicate,
                    value=fact.value,
                    confidence=claim.confidence,
                    reading=Reading.ENDED,
                    valid_until=None if fact.until_precision is Precision.OBSERVED else str(fact.end),
                    quote=blanked(claim.quote, blanks),
                )
        return None

    # Work memory, and what goes whole

    def add_record(self, versions: Sequence[Record], is_current: bool) -> None:
        """Code, a call's arguments, a kept answer and a chat's steps mean nothing with holes, so those go whole."""
        last = max(versions, key=lambda record: record.version)
        setting = Setting(entities=frozenset(key for one in versions for key in getattr(one, "entity_ids", ())))
        blanks: Blanks = {}
        for record in versions:
            worded = [record.model_dump(include=set(record_words(type(record)))), getattr(record, "context_id", None)]
            blanks |= self._blanks(worded, setting, last.id, kind="record", id=last.id)
        if not blanks:
            return
        whole = [getattr(last, "context_id", None), last.arguments if isinstance(last, Action) else None]
        is_empty = isinstance(last, Memory) and _is_blank(blanked(last.content, blanks))
        if (is_empty and is_current) or isinstance(last, Cell | Answer | TurnRecord) or blanked(whole, blanks) != whole:
            self.erased.add(last.id)
        else:
            self.records.add(last.id)
            self._redact(last.id, last.version, blanks)

    def add_call(self, call: ToolEvent) -> None:
        identity, setting = call.identity(self.space), Setting(call.session, None, frozenset(call.entity_ids))
        outcome = getattr(call, "outcome", None)
        told = [
            call.session,
            getattr(call, "arguments", None),
            call.metadata,
            outcome and [outcome.result, outcome.error],
        ]
        if self._blanks(told, setting, identity, kind="tool_call", chat=call.session, id=call.call_id):
            self.erased.add(identity)

    def add_summary(self, summary: SummaryWritten) -> None:
        """It is written again, so a doubtful name is reason enough."""
        if self.target.hits(summary.text, Setting(summary.subject)):
            self.erased.add(summary.summary_id)

    def add_dead_letter(self, letter_id: str, letter: DeadLetterRecorded) -> None:
        """Its bytes may be cut off, or no JSON at all, so they are searched as text."""
        text = _CODE_POINT.sub(lambda found: chr(int(found[1], 16)), letter.text()).encode(errors="replace").decode()
        keyed = re.findall(r'"(\w+)"\s*:\s*(?:\{[^{}]*?"id"\s*:\s*)?"?([^",{}\s]+)', text)
        chat = next((chat for chat in self.target.chats if f'"{chat}"' in text), None)
        told = [text, letter.reason, letter.location, *({key: value} for key, value in keyed)]
        setting = Setting(chat, None, frozenset(letter.identities))
        if self._blanks(told, setting, letter.identities[0], kind="dead_letter", id=letter_id) or (
            len(letter.identities) == 1 and self.target.cut_off_in(text)
        ):
            self.erased.add(letter.identities[0])

    def add_chat(self, chat: str) -> None:
        """A chat's id is the key of its messages, so only erasing the chat removes it."""
        if self.target.hits(chat, Setting(chat)):
            self.doubtful[ids.chat_id(self.space, chat)] = Place(kind="chat", chat=chat, text=chat)


def written_at(revision: MessagePosted | MessageEdited) -> datetime:
    return revision.edited_at if isinstance(revision, MessageEdited) else revision.edited_at or revision.sent_at


def _is_blank(text: str) -> bool:
    return BLANK in text and not re.search(r"\w", text.replace(BLANK, ""))


def _placed(stored: Sequence[StoredClaim]) -> set[str]:
    return {entity for _, placed in stored if placed and placed.live for entity in placed.entities if entity}


def _said(entry: Entry) -> Said:
    assert entry.claim
    values = (text for key, text in texts(entry.claim) if key in ("value", "label"))
    members = (member.entity.name for member in getattr(entry.claim, "members", ()) if not member.entity.id)
    return Said(entry.claim.quote or "", (*values, *filter(None, members)))
