"""Finds every event that speaks of an entity. Only the log knows the earlier versions of messages and records."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import UTC, datetime

import orjson

from retold.agents.erasure.names import Target
from retold.agents.erasure.plan import Plan, written_at
from retold.agents.erasure.quotations import OwnWords
from retold.agents.erasure.search import texts
from retold.agents.fusion.state import StoredClaim
from retold.projections.db.database import Connection
from retold.projections.erasures import target as targets
from retold.projections.erasures.applied import Redactions
from retold.projections.facts.claims import latest_state
from retold.schemas import ids
from retold.schemas.events.calls import ToolEvent
from retold.schemas.events.claims import ClaimsMade, VerdictGiven
from retold.schemas.events.dead_letters import DeadLetterRecorded
from retold.schemas.events.envelope import Event
from retold.schemas.events.messages import MessageEdited, MessagePosted
from retold.schemas.events.work import SummaryWritten
from retold.schemas.topics import Topic
from retold.schemas.work.record import Change, Record
from retold.streams.log.interface import Log, scan
from retold.streams.runtime.stage import events_in


def plan_for(log: Log, connection: Connection, space: str, target: Target) -> Plan:
    """The space must be locked for the plan to be carried out."""
    redactions = Redactions(connection)
    redactions.load([space])
    mark = b'"space":' + orjson.dumps(space)

    def events(topic: Topic, also: Collection[str] = (), *, every: bool = False) -> Iterator[Event]:
        """Those with a clue or its words, and those of the sources in `also`, as earlier erasures have left them."""

        def is_wanted(body: bytes) -> bool:
            text = body.decode(errors="replace").lower().replace("ё", "е")
            source = text.partition('"data":{"source":"')[2][:24]
            return every or source in also or any(clue in text for clue in clues) or _quotes(body, target.wrote)

        for records in scan(log, {}, log.ends([topic])):
            wanted = events_in((r for r in records if mark in r.body and is_wanted(r.body)), "erasure", None)
            yield from redactions.left_of([event for event in wanted if event.space == space])

    log.flush()
    clues = {clue.replace("ё", "е") for clue in target.clues}
    if sent := targets.sent_by(connection, space, target):
        messages = (event.data for event in events(Topic.MESSAGES, sent))
        own_texts = [one for one in messages if isinstance(one, MessagePosted | MessageEdited) and one.source in sent]
        target = replace(target, wrote=OwnWords(_own_words(own_texts, target)))
    whole = sent | targets.replies_to(connection, space, target)
    plan = Plan(space, target, erased=whole, ended_with=targets.ended_with(connection, space, target))
    sources, logged = targets.claimed_about(connection, space, target), dict[str, Event]()
    for event in events(Topic.CLAIMS):
        if isinstance(event.data, ClaimsMade | VerdictGiven):
            sources.update(event.data.subjects(space))
            if isinstance(event.data, ClaimsMade) and event.data.origin.statement_id:
                logged[event.data.origin.source] = event
    revisions = defaultdict[str, dict[str, MessagePosted | MessageEdited]](dict)
    for event in events(Topic.MESSAGES, sources):
        if isinstance(event.data, MessagePosted | MessageEdited) and event.data.source not in plan.erased:
            revisions[event.data.source][event.id] = event.data
    stored = defaultdict[str, list[StoredClaim]](list)
    for one in latest_state(connection, space).of_sources({*sources, *revisions} - plan.erased):
        stored[one.entry.origin.source].append(one)
    now = ids.revision(datetime.now(UTC))
    for source, own in revisions.items():
        plan.add_message(list(own.values()), stored.pop(source, []), now)
    for source, claims in stored.items():
        plan.add_statement(source, claims, logged.get(source))

    versions = defaultdict[str, list[Record]](list)
    for event in (*events(Topic.WORK), *events(Topic.TOOL_CALLS), *events(Topic.DEAD_LETTERS, every=True)):
        match event.data:
            case Change(record=record):
                versions[record.id].append(record)
            case SummaryWritten() as summary:
                plan.add_summary(summary)
            case ToolEvent() as call:
                plan.add_call(call)
            case DeadLetterRecorded() as letter if letter.identities:
                plan.add_dead_letter(event.id, letter)
    for records in versions.values():
        plan.add_record(records, targets.is_current(connection, space, max(records, key=lambda one: one.version)))
    for chat in targets.chats_left(connection, space, plan.erased):
        plan.add_chat(chat)
    return plan


def _own_words(sent: Collection[MessagePosted | MessageEdited], target: Target) -> list[tuple[datetime, str]]:
    """Without what it forwarded from others."""
    authors = {one.source: one.forwarded_from for one in sent if isinstance(one, MessagePosted)}
    others = {source for source, author in authors.items() if author and author.id not in target.producer_ids}
    return [(written_at(one), one.text) for one in sent if one.source not in others]


def _quotes(body: bytes, wrote: OwnWords) -> bool:
    if not wrote:
        return False
    try:
        data = orjson.loads(body)["data"]
    except (orjson.JSONDecodeError, KeyError, TypeError):
        return False  # no event, and so none of this space's
    return any(any(wrote.quoted_in(text, None)) for _, text in texts(data) if " " in text or not text.isascii())
