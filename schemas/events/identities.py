"""The hashes by which intake knows an event again, and erasure finds it."""

from datetime import datetime
from typing import NamedTuple

import orjson

from retold.schemas import ids
from retold.schemas.events.calls import ToolCalled, ToolEvent, ToolReturned
from retold.schemas.events.claims import ClaimsMade, SourceWithdrawn, VerdictGiven
from retold.schemas.events.dead_letters import DeadLetterRecorded
from retold.schemas.events.messages import MessageDeleted, MessageEdited, MessageEvent, MessagePosted
from retold.schemas.events.payload import Payload
from retold.schemas.events.work import KeysRequired, SummaryWritten
from retold.schemas.verdicts import Assignment, Rejection
from retold.schemas.work.record import Change


class Receipt(NamedTuple):
    """Proof that something came in. Another `content` under one identity and key is a contradiction."""

    identity: str
    key: str
    content: str = ""


def call_identity(space: str, session: str, call_id: str) -> str:
    return ids.digest(space, "tool", session, call_id)


def receipts_of(space: str, data: Payload) -> list[Receipt]:
    """The first receipt says whether the event is a duplicate."""
    match data:
        case MessagePosted() | MessageEdited():
            revision, content = ids.revision(data.edited_at), ids.digest(space, data.text)
            edit = [Receipt(data.source, f"edited {revision}", content)] if revision else []
            post = [Receipt(data.source, f"posted {revision}", content)] if isinstance(data, MessagePosted) else []
            return post + edit
        case MessageDeleted():
            return [Receipt(data.source, "deleted")]
        case ClaimsMade(origin=origin, claims=[claim]) if origin.statement_id:
            said = claim.model_dump(mode="json", exclude_defaults=True), origin.kind, origin.said_at.timestamp()
            return [Receipt(origin.source, claim.type, _content(space, said))]
        case SourceWithdrawn():
            return [Receipt(data.source, "withdrawn")]
        case ToolCalled(outcome=None):
            identity = call_identity(space, data.session, data.call_id)
            return [Receipt(identity, "called", _content(space, (data.tool, data.arguments)))]
        case ToolReturned(outcome=outcome):
            identity = call_identity(space, data.session, data.call_id)
            return [Receipt(identity, "returned", _content(space, (outcome.result, outcome.error)))]
        case DeadLetterRecorded(identities=[content, *_]):
            return [Receipt(content, ids.digest(space, data.location))]
        case KeysRequired():
            return [Receipt(KeysRequired.NAME, data.key_id)]
    return []


def _content(space: str, value: object) -> str:
    return ids.digest(space, orjson.dumps(value, option=orjson.OPT_SORT_KEYS).decode())


def identities_of(space: str, data: Payload) -> tuple[str, ...]:
    """If one of these is erased, so is the event."""
    match data:
        case MessageEvent() | SourceWithdrawn():
            return (data.source,)
        case ClaimsMade(origin=origin):
            return (origin.source,)
        case VerdictGiven(verdict=Rejection(anchor=anchor) | Assignment(anchor=anchor)):
            return (anchor.source,)
        case ToolEvent():
            return call_identity(space, data.session, data.call_id), *data.sources, *data.entity_ids
        case DeadLetterRecorded():
            return data.identities
        case SummaryWritten():
            return (data.summary_id,)
        case Change():
            return (data.record.id,)
    return ()


def bars_on(space: str, data: Payload) -> tuple[tuple[str, ...], datetime | None]:
    """The chat and the entities whose erasure keeps the event out, if it is from before then; and its time."""
    match data:
        case MessagePosted():
            return (ids.chat_id(space, data.chat), ids.entity_id(space, data.sender.id)), data.sent_at
        case MessageEdited():
            return (ids.chat_id(space, data.chat),), data.edited_at
        case ClaimsMade(origin=origin, claims=[claim]) if origin.statement_id:
            about = [m.entity for m in claim.members] if claim.type == "relation" else [claim.subject]
            return tuple(ids.entity_id(space, each.id) for each in about if each.id), origin.said_at
    return (), None
