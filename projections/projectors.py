"""The rows that each event stands for. Nothing is decided here."""

from collections.abc import Iterator
from datetime import datetime

import orjson
from pydantic import BaseModel

from retold.agents.fusion.keys import entity_keys
from retold.agents.fusion.state import entries_of
from retold.agents.fusion.strands import TIED
from retold.projections import tables
from retold.projections.db.writer import Values, Write
from retold.schemas import ids
from retold.schemas.events import calls, claims, dead_letters, decisions, messages, work
from retold.schemas.events.envelope import Event
from retold.schemas.events.identities import call_identity, identities_of, receipts_of
from retold.schemas.rows import Rows
from retold.schemas.work.memories import MemoriesUsed, Memory
from retold.schemas.work.record import Change

_UNAUDITED = (decisions.DecisionKind.IDENTIFY, decisions.DecisionKind.RESTATE)


def state_rows(event: Event) -> Iterator[Write]:
    """What some stage reads back, and is therefore written in the commit that logs the event."""
    space, data = event.space, event.data
    for identity, key, content in receipts_of(space, data):
        yield tables.receipts, _row(event, identity=identity, key=key, content=content)
    match data:
        case decisions.DecisionMade():
            yield from _decided(space, data.rows, event.time)
        case messages.MessageEvent():
            yield from _message(event, data)
        case claims.ClaimsEvent():
            yield from _claimed(event, data)
        case decisions.ClaimsFused():
            yield tables.fused, {"space": space, **vars(data)}
        case decisions.RowsErased(erasure_id=erasure_id, version=version):
            if data.everything:
                yield tables.erasures, _row(event, erasure_id=erasure_id, version=version)
            for row_id in data.row_ids:
                yield tables.erased_rows, _row(event, erasure_id=erasure_id, row_id=row_id, version=version)
        case work.SummaryWritten():
            yield tables.summaries, _row(event, seq=event.seq, **vars(data))
        case Change(record=record):
            yield tables.records[type(record)], {"space": space, **vars(record)}
        case MemoriesUsed():
            yield from ((tables.records[Memory], {"space": space, **vars(use)}) for use in data.uses)
        case calls.ModelCalled():
            yield tables.model_calls, _row(event, call_id=event.id, **vars(data), **vars(data.usage))


def audit_rows(event: Event) -> Iterator[Write]:
    """What only people and programs read, and is left to the projection stage."""
    space, data = event.space, event.data
    match data:
        case decisions.DecisionMade() if data.kind not in _UNAUDITED:
            audit = {name: value for name, value in vars(data).items() if name != "rows"}
            yield tables.decisions, _row(event, decision_id=event.id, seq=event.seq, decided_at=event.time, **audit)
        case calls.ToolCalled() | calls.ToolReturned():
            identity = call_identity(space, data.session, data.call_id)
            row = _row(event, identity=identity, session=data.session, call_id=data.call_id)
            if isinstance(data, calls.ToolCalled):
                row |= {"tool": data.tool, "arguments": data.arguments, "called_at": data.at}
                row["identities"] = identities_of(space, data)
            if data.outcome:
                row |= {"result": data.outcome.result, "error": data.outcome.error, "returned_at": data.outcome.at}
            yield tables.tool_calls, row
        case dead_letters.DeadLetterRecorded():
            yield tables.dead_letters, _row(event, dead_letter_id=event.id, **vars(data) | {"payload": data.text()})
        case dead_letters.DeadLetterClosed():
            yield tables.dead_letters, {"space": space, "dead_letter_id": data.dead_letter_id, "closed_at": event.time}


def _row(event: Event, /, **values: object) -> Values:
    return {"space": event.space, "recorded_at": event.time, **values}


def _json(model: BaseModel | None) -> orjson.Fragment | None:
    return orjson.Fragment(model.__pydantic_serializer__.to_json(model, exclude_none=True)) if model else None


def _message(event: Event, data: messages.MessageEvent) -> Iterator[Write]:
    row: Values = {"space": event.space, "source": data.source, "chat": data.chat, "message_id": data.id}
    if isinstance(data, messages.MessageDeleted):
        row["deleted_at"] = data.deleted_at
    if isinstance(data, messages.MessagePosted | messages.MessageEdited):
        row |= {"revision": ids.revision(data.edited_at), "text": data.text, "edited_at": data.edited_at}
    if isinstance(data, messages.MessagePosted):
        sender, offset = data.sender, data.sent_at.utcoffset()
        sighting = ids.sighting_key(event.space, data.chat, sender.id, sender.name, sender.handle)
        row |= {
            "seq": event.seq,
            "header_revision": row["revision"],
            "sender_id": ids.entity_id(event.space, sender.id),
            "sender": sender,
            "sighting": sighting,
            "sent_at": data.sent_at,
            "utc_offset": int(offset.total_seconds()) if offset else 0,
            "reply_to": data.reply_to,
            "mentions": data.mentions or None,
            "forwarded_from": data.forwarded_from,
            "metadata": data.metadata,
        }
        first = {"first_sent_at": data.sent_at, "first_seq": event.seq}
        yield tables.chat_senders, _row(event, sighting=sighting, chat=data.chat, sender=sender, **first)
    yield tables.messages, row


def _claimed(event: Event, data: claims.ClaimsEvent) -> Iterator[Write]:
    space, seq = event.space, event.seq
    for entry in entries_of(event):
        origin = entry.origin
        yield (
            tables.claims,
            {
                "space": space,
                "claim_id": entry.claim_id,
                "source": origin.source,
                "seq": seq,
                "type": getattr(entry.item, "type", "withdrawal" if entry.item else "nothing"),
                "run": origin.run,
                "chat": origin.chat,
                "sighting": origin.sighting,
                "origin": _json(origin),
                "item": _json(entry.item),
            },
        )
    match data:
        case claims.WindowFinished():
            reader = {"run": data.run, "extractor": data.extractor, "model": data.model}
            first_read = sum(not read.again for read in data.messages)
            yield tables.windows, _row(event, window_id=event.id, messages=first_read, **reader)
            for read in data.messages:
                reading = {"space": space, "run": data.run, "seq": seq, "seen_seq": data.seen_seq, **vars(read)}
                yield tables.readings, reading if read.failed else reading | reader | {"read_seq": seq}
        case claims.RunStarted():
            run = {"run": data.run, "extractor": data.extractor, "model": data.model, "chain": data.chain}
            yield tables.runs, _row(event, seq=seq, body=_json(data), **run)
        case claims.RunPromoted():
            yield tables.promotions, _row(event, seq=seq, chain=data.chain)
            if data.ontology:
                yield tables.ontologies, _row(event, seq=seq, inherited=False, body=_json(data.ontology))
        case claims.OntologyChanged():
            yield tables.ontologies, _row(event, seq=seq, inherited=data.inherited, body=_json(data.ontology))
        case claims.ErasureRequested(erasure_id=erasure_id):
            yield (
                tables.erasures,
                _row(event, erasure_id=erasure_id, seq=seq, target=data.target, requested_at=event.time),
            )
            for identity in data.identities:
                yield tables.tombstones, {"space": space, "identity": identity, "erasure_id": erasure_id}
            for identity in data.barred:
                yield tables.bars, {"space": space, "identity": identity, "until": data.barred_until}
        case claims.ErasureCompleted():
            yield tables.erasures, _row(event, completed_at=event.time, **vars(data))


def _decided(space: str, rows: Rows, time: datetime) -> Iterator[Write]:
    for placement in rows.placements:
        yield tables.placements, {"space": space, **vars(placement)}
        for entity_id in filter(None, placement.entities):
            mention = {"entity_id": entity_id, "topic": placement.topic, "claim_id": placement.claim_id}
            yield tables.mentions, {"space": space, "strand": placement.strand or TIED, **mention}
    for fact in rows.facts:
        yield tables.facts, {"space": space, **vars(fact)}
        yield tables.fact_versions, {"space": space, "known_from": time, **vars(fact)}
    for relation in rows.relations:
        yield tables.relations, {"space": space, **vars(relation)}
        yield tables.relation_versions, {"space": space, "known_from": time, **vars(relation)}
        for member in relation.members:
            yield tables.seats, {"space": space, "entity_id": member.entity_id, "relation_id": relation.relation_id}
    for entity in rows.entities:
        yield tables.entities, {"space": space, **vars(entity)}
        for key in entity_keys(entity):
            yield tables.entity_keys, {"space": space, "key": key, "entity_id": entity.entity_id}
    for review in rows.reviews:
        yield tables.reviews, {"space": space, **vars(review)}
