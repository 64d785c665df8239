"""How an assistant tells the memory: `add` and `remember`."""

import re
import secrets
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from itertools import accumulate, takewhile
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, JsonValue
from pydantic_core import to_jsonable_python

from retold.agents import intake
from retold.agents.inbound.histories import (
    Called,
    Returned,
    Said,
    Turn,
    erased_turns,
    id_prefix,
    message_ids,
    read_history,
    word_hashes,
)
from retold.agents.recall.excerpts import sentences
from retold.agents.recall.terms import terms
from retold.agents.validation import validated
from retold.agents.values import MAX_VALUE_LENGTH
from retold.features.arguments import Key
from retold.features.memory.messages import MAX_EVENTS, publish, receipts_of
from retold.features.memory.verdicts import EventBuilder, give
from retold.features.operation import Call, Part
from retold.projections.claims.space_settings import settings_of
from retold.projections.db.database import Connection
from retold.projections.erasures.recent import tombstoned
from retold.projections.messages.receipts import Finding, MessageReceipt
from retold.projections.messages.turns import latest_ids, latest_sender
from retold.projections.receipts.known import receipt_content
from retold.projections.visible.memory import memory_of
from retold.schemas import ids
from retold.schemas.base import Frozen
from retold.schemas.claims import ItemClaim, Mention
from retold.schemas.errors import Conflict, InvalidInput
from retold.schemas.events.claims import ClaimsMade, Origin
from retold.schemas.inbound import Leniency
from retold.streams.stages.intake import Status

ASSISTANTS = Part("For assistants")
User = Annotated[Key, Field(description="Your own id for the person. One that is new makes them")]
Name = Annotated[Key | None, Field(description="What they are called. By default as before, or their id")]
OwnChat = Annotated[Key | None, Field(description="By default one of their own. All who write in a chat see all of it")]
Metadata = Annotated[Mapping[str, JsonValue] | None, Field(description="Comes back with hits, and filters them")]
ASSISTANT = {"id": "retold:assistant", "name": "Assistant", "role": "assistant"}
_FIRST_NOTE = 1000  # an ordinal beyond any that an extractor gives
_LOOKED_BACK = 2000  # messages, for where a history begins


def _listed(given: object) -> object:
    """One message will do, and so will an SDK's own objects."""
    plain = to_jsonable_python(given, fallback=vars)
    listed = [plain] if isinstance(plain, dict) else plain
    if not (isinstance(listed, str) or (isinstance(listed, list) and all(isinstance(one, dict) for one in listed))):
        raise ValueError("is a string, or a list of objects with role and content")
    return listed


History = Annotated[str | Mapping[str, Any] | Sequence[Any], BeforeValidator(_listed)]


class Added(Frozen):
    """`message_ids` and `tool_calls` are of what was new. With `paused` it is kept, and cannot be read just now."""

    chat: str
    message_ids: tuple[str, ...] = ()
    tool_calls: int = 0
    facts: tuple[Finding, ...] = ()
    items: tuple[Finding, ...] = ()
    erased: int = Field(default=0, description="Turns that were left out, since they have been erased")
    paused: str | None = None


def own_chat(space: str, user_id: str) -> str:
    return f"user:{user_id if len(user_id) <= 200 else ids.entity_id(space, user_id)}"


def _sender(connection: Connection, space: str, user_id: str, name: str | None) -> dict[str, str | None]:
    last = latest_sender(connection, space, ids.entity_id(space, user_id))
    return {"id": user_id, "name": name or last.get("name") or user_id, "handle": last.get("handle")}


@ASSISTANTS.route("POST /add", example={"messages": [{"role": "user", "content": "I'm vegan"}], "user_id": "u1"})
def add(
    call: Call, messages: History, user_id: User, *, chat: OwnChat = None, name: Name = None, metadata: Metadata = None
) -> Added:
    """Add a user's words, or OpenAI's or Anthropic's list of messages with its tool calls, and get what they gave.

    Of a history that has been sent before, only the new turns are added.
    """
    assert not isinstance(messages, Mapping)
    given, chat, space = read_history(messages), chat or own_chat(call.space, user_id), call.space
    with call.system.database.snapshot() as connection:
        stored = latest_ids(connection, space, chat, id_prefix(space, user_id), _LOOKED_BACK + len(given))
        start, root = _erased_start(connection, space, chat, user_id, given, stored)
        turns = _without_erased(connection, space, chat, user_id, given[start:], stored, root)
        names = message_ids(space, user_id, [turn for turn in turns if isinstance(turn, Said)], stored, root)
        writer = _Events(chat, _sender(connection, space, user_id, name), stored[0] if stored else None)
        events = [event | {"metadata": metadata} for event in writer.of(turns, names)]
        events = _with_free_call_ids(connection, space, events, next(filter(None, (*names[::-1], *stored)), ""))
    results, paused = [], None
    for at in range(0, len(events), MAX_EVENTS):
        published = publish.function(call, events[at : at + MAX_EVENTS], wait=True)
        results += published.results
        paused = None if published.projected else published.paused or "the workers have not read it yet"
    if reason := next((result.reason for result in results if result.status is Status.REJECTED), None):
        raise InvalidInput(f"{reason}. It is kept as a dead letter, and the other turns are stored")
    new = [event for event, result in zip(events, results, strict=True) if result.status is Status.ACCEPTED]
    posted = [event for event in new if "type" not in event]
    receipts = _receipts(call, user_id, chat, [event["id"] for event in posted], paused is None)
    return Added(
        chat=chat,
        message_ids=tuple(event["id"] for event in posted),
        tool_calls=sum(event.get("type") == "tool.called" for event in new),
        facts=tuple({found.id: found for one in receipts for found in one.facts}.values()),
        items=tuple({found.id: found for one in receipts for found in one.items}.values()),
        erased=len(given) - len(turns) + sum(result.status is Status.ERASED for result in results),
        paused=paused,
    )


def _erased_start(
    connection: Connection, space: str, chat: str, user_id: str, turns: Sequence[Turn], stored: Sequence[str]
) -> tuple[int, str]:
    """How many turns at the start were erased, and the id from which a new conversation's ids follow.

    Once the chat goes on, erased turns would get new ids and be stored again. An opening line by itself may be said
    anew: its id then follows from that of the erased one, as often as that has happened.
    """
    said = {place: turn for place, turn in enumerate(turns) if isinstance(turn, Said)}
    count, root, is_barred = 0, "", False
    while said:
        names = [name for name in message_ids(space, user_id, list(said.values()), [], root) if name]
        sources = [ids.message_source(space, chat, name) for name in names]
        if sources[0] not in (erased := tombstoned(connection, space, sources)):
            break
        count, root = max(count, len(list(takewhile(erased.__contains__, sources)))), names[0]
        is_barred |= erased[sources[0]] or not {*names[1:2]}.isdisjoint(stored)  # the chat has outlasted the line
    is_opening = sum(turn.role == "user" for turn in said.values()) == 1
    if count == 1 and not is_barred and (is_opening or names[0] in stored):
        return 0, root
    if len(said) < 2:  # intake decides, by its id
        return 0, ""
    return [*said, len(turns)][count] if count else 0, ""  # with the tool calls that followed them


def _without_erased(
    connection: Connection, space: str, chat: str, user_id: str, turns: list[Turn], stored: Sequence[str], root: str
) -> list[Turn]:
    """Leaves out the erased turns that would get new ids, with the tool calls around them."""
    said = [turn for turn in turns if isinstance(turn, Said)]
    words, chat_id = [None, *word_hashes(space, user_id, said), None], ids.chat_id(space, chat)
    prints = [ids.turn_fingerprints(chat_id, words[at - 1], own, words[at + 1]) for at, own in enumerate(words) if own]
    if not (erased := tombstoned(connection, space, [key for keys in prints for key in keys])):
        return turns
    names = message_ids(space, user_id, said, stored, root)
    sources = {at: ids.message_source(space, chat, names[at] or "") for at in erased_turns(said, names, prints, erased)}
    same_ids = tombstoned(connection, space, list(sources.values()))  # intake drops these, and the ids after them hold
    left_out = {at for at, source in sources.items() if source not in same_ids}
    counts = accumulate(int(isinstance(turn, Said)) for turn in turns)
    return [turn for turn, count in zip(turns, counts, strict=True) if max(count - 1, 0) not in left_out]


def _receipts(call: Call, user_id: str, chat: str, message_ids: Sequence[str], projected: bool) -> list[MessageReceipt]:
    """In the messages' own words, since hidden ones may have made a value or a name fuller."""
    found = receipts_of(call, chat, message_ids, projected, as_said=True)
    with call.system.database.snapshot() as connection:
        memory = memory_of(connection, call.space, ids.entity_id(call.space, user_id))
        names = memory.names({f.entity_id for one in found for f in (*one.facts, *one.items) if f.entity_id})

    def named(findings: Sequence[Finding]) -> tuple[Finding, ...]:
        return tuple(one.model_copy(update={"entity_name": names.get(one.entity_id or "")}) for one in findings)

    return [one.model_copy(update={"facts": named(one.facts), "items": named(one.items)}) for one in found]


class _Events:
    def __init__(self, chat: str, user: Mapping[str, str | None], previous: str | None) -> None:
        self._chat, self._user, self._previous = chat, user, previous

    def of(self, turns: Sequence[Turn], names: Sequence[str | None]) -> Iterator[dict[str, Any]]:
        """New messages, and the calls after the last stored one. Some servers repeat ids, so those are numbered."""
        now, number, calls = datetime.now(UTC), 0, Counter[str]()
        stored = max((at for at, name in enumerate(names, 1) if name is None), default=0)
        for place, turn in enumerate(turns):
            at = now + timedelta(microseconds=place)
            if isinstance(turn, Said):
                if name := names[number]:
                    yield self._message(turn, name) | {"sent_at": at}
                number += 1
            else:
                calls[turn.id] += isinstance(turn, Called)
                call_id = f"{turn.id}#{calls[turn.id]}" if calls[turn.id] > 1 else turn.id
                if number >= stored:
                    yield self._tool_event(turn) | {"id": call_id, "session": self._chat, "at": at}

    def _message(self, said: Said, message_id: str) -> dict[str, Any]:
        reply_to, self._previous = self._previous if said.role == "assistant" else None, message_id
        sender = self._user if said.role == "user" else ASSISTANT
        content = {"text": said.text, "attachments": said.attachments}
        return {"chat": self._chat, "id": message_id, "sender": sender, "reply_to": reply_to, **content}

    def _tool_event(self, turn: Called | Returned) -> dict[str, Any]:
        whose = {"user_id": self._user["id"]}
        if isinstance(turn, Called):
            return {"type": "tool.called", "tool": turn.tool, "arguments": turn.arguments, **whose}
        outcome = {"error": turn.result or "failed"} if turn.is_error else {"result": turn.result}
        return {"type": "tool.returned", **outcome, **whose}


def _with_free_call_ids(
    connection: Connection, space: str, events: Sequence[dict[str, Any]], suffix: str
) -> list[dict[str, Any]]:
    """A call whose id an earlier, different call of the chat has taken gets a longer one."""
    taken = set()
    for event in (event for event in events if "type" in event):
        parsed = intake.parse(event, space, Leniency())
        for identity, key, content in intake.translate(
            parsed, settings_of(connection, [space])[space].ontology
        ).receipts(space):
            if receipt_content(connection, space, identity, key) not in (None, content):
                taken.add(event["id"])
    return [e | {"id": f"{e['id']}@{suffix[-12:]}"} if "type" in e and e["id"] in taken else e for e in events]


@ASSISTANTS.route("POST /remember", example={"text": "My locker code is 4512", "user_id": "u1"})
def remember(
    call: Call,
    text: Annotated[str, Field(min_length=1, max_length=100_000)],
    user_id: User,
    *,
    chat: OwnChat = None,
    id: Annotated[Key | None, Field(description="Of the message. Makes a retry safe")] = None,
    name: Name = None,
    metadata: Metadata = None,
) -> MessageReceipt:
    """Keep a text for a user, in any language: as facts or items where it gives some, and the rest as notes."""
    if not text.strip():
        raise InvalidInput("the text is empty")
    chat, id, now = chat or own_chat(call.space, user_id), id or secrets.token_hex(12), datetime.now(UTC)
    with call.system.database.connection() as connection:
        sender = _sender(connection, call.space, user_id, name)
    event = {"chat": chat, "id": id, "sender": sender, "text": text, "sent_at": now, "metadata": metadata}
    published = publish.function(call, [event], wait=True)
    [result] = published.results
    if result.status is Status.REJECTED:
        raise InvalidInput(f"{result.reason}. It is kept as a dead letter")
    if result.status is Status.ERASED:
        raise Conflict("this message has been erased, so it is not stored")
    [found] = _receipts(call, user_id, chat, [id], published.projected)
    source, speaker = ids.message_source(call.space, chat, id), ids.entity_id(call.space, user_id)
    kept = (*found.facts, *(item for item in found.items if item.entity_id == speaker))
    if found.status == "deleted" or not (pieces := _left_over(text, [one.quote or "" for one in kept])):
        return found

    def note(builder: EventBuilder) -> Iterator[ClaimsMade]:
        """From the message and not from a statement, so that only its chat sees it. No run replaces it."""
        if "note" not in builder.ontology.item_predicates:
            raise InvalidInput(
                "the message is stored, but not all of it is a fact, and the ontology has no item predicate note"
            )
        origin = Origin(source=source, kind="manual", said_at=now, chat=chat, message_id=id, speaker_id=speaker)
        subject = Mention(id=user_id, name=sender["name"])
        notes = (
            ItemClaim(subject=subject, predicate="note", text=piece, quote=piece, confidence=1, ordinal=number)
            for number, piece in enumerate(pieces, _FIRST_NOTE)
        )
        yield ClaimsMade(origin=origin, claims=tuple(validated(one, builder.ontology) for one in notes))

    give(call, source, "note", note)
    return _receipts(call, user_id, chat, [id], published.projected)[0]


def _left_over(text: str, quotes: Sequence[str]) -> list[str]:
    """The sentences that the quotes say too little of, in pieces that fit an item. With no quotes, the whole text."""
    quoted, most = set(terms(" ".join(quotes))), MAX_VALUE_LENGTH - 1
    left = (
        [one for one in sentences(text) if 2 * len(quoted & set(terms(one))) < len(set(terms(one)))]
        if quotes
        else [text]
    )
    piece = re.compile(rf"\S.{{0,{most}}}(?<=\S)(?=\s|$)|\S.{{0,{most}}}", re.DOTALL)
    return [found for part in left for found in piece.findall(part)]
