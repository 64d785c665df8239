"""`remember`: a message for the extractor to read, or a fact as it stands."""

import secrets
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import Field, JsonValue

from retold.agents.validation import validated
from retold.features.arguments import Key
from retold.features.memory import assistant
from retold.features.memory.corrections import Value, set_fact
from retold.features.memory.messages import add_message, publish
from retold.features.memory.ontology import get_ontology
from retold.features.memory.people import profile
from retold.features.operation import Call, Operation, Scope
from retold.features.work.arguments import Label, Text
from retold.projections.facts.entities import find
from retold.projections.messages.receipts import Finding
from retold.schemas import ids
from retold.schemas.base import Frozen
from retold.schemas.claims import PERSON, FactClaim, Mention
from retold.schemas.dates import PartialDate
from retold.schemas.errors import Conflict, InvalidInput
from retold.streams.stages.intake import Status

_ONESELF = ("i", "me", "myself", "user", "the user")


class Remembered(Frozen):
    """For a message, its receipt. For a stated fact, all that now holds for that entity and predicate."""

    chat: str | None = None
    id: str | None = None
    status: str
    facts: tuple[Finding, ...] = ()
    items: tuple[Finding, ...] = ()
    review_ids: tuple[str, ...] = ()
    reason: str | None = None


def as_the_user(call: Call, given: dict[str, object]) -> dict[str, object]:
    """A model seldom knows its user's name, and would make a person called "me"."""
    entity = given.get("entity")
    if isinstance(entity, str) and entity.lower() in _ONESELF and not _is_known(call, entity):
        return given | {"entity": given.get("sender") or call.system.settings.mcp_user}
    return given


def remember(
    call: Call,
    text: Annotated[Text | None, Field(description="What was said, in the sender's words")] = None,
    *,
    sender: Annotated[Label | None, Field(description='Who "I" is in the text. By default the user')] = None,
    user_id: Annotated[Key | None, Field(description="Instead of sender: keep it in this user's own chat")] = None,
    metadata: Mapping[str, JsonValue] | None = None,
    role: Literal["user", "assistant"] = "user",
    chat: Key | None = None,
    id: Annotated[Key | None, Field(description="Of the message. Makes a retry safe")] = None,
    entity: Annotated[Label | None, Field(description="Whom a fact is about. By default the sender")] = None,
    predicate: Annotated[Key | None, Field(description="Such as city, company, birthday, likes")] = None,
    value: Value | None = None,
    valid_from: Annotated[PartialDate | None, Field(description="Such as 2025 or 2025-03")] = None,
) -> Remembered:
    """Store something for good: any `text`, or one fact as `predicate` and `value`.

    "The user" in a text is your user. What gives no fact is kept as an item.
    """
    chat = chat or (None if user_id else "default")
    speaker, sender = sender or "Assistant", user_id or sender or call.system.settings.mcp_user
    if text and not (entity or predicate or value or valid_from):
        if role == "assistant":  # its own turn of a conversation, which is nobody's word
            receipt = add_message(
                call, text, speaker, chat=chat or assistant.own_chat(call.space, sender), id=id, role=role
            )
        else:
            receipt = assistant.remember(call, text, sender, chat=chat, id=id, metadata=metadata)
        status = "items" if receipt.items and not receipt.facts else receipt.status
        return Remembered.model_validate(vars(receipt) | {"status": status})
    if text or not (predicate and value):
        raise InvalidInput("remember: give either text, or a fact as entity, predicate and value")
    if user_id:
        raise InvalidInput("remember: everyone in the space sees a stated fact, so with user_id give it as text")
    return _state(call, entity or sender, predicate, value, valid_from)


def _is_known(call: Call, name: str) -> bool:
    """A fuller name than any that is known may well be someone else's."""
    with call.system.database.connection() as connection:
        found = find(connection, call.space, name)
    return any(len(name.split()) <= len(alias.split()) for entity in found for alias in (entity.name, *entity.aliases))


def _state(call: Call, entity: str, predicate: str, value: str, valid_from: str | None) -> Remembered:
    if _is_known(call, entity):
        set_fact(call, entity, predicate, value, valid_from=valid_from)
    else:
        # Checked first, or a slip of the caller's would be kept as a dead letter.
        claim = FactClaim(subject=Mention(name=entity, kind=PERSON), predicate=predicate, value=value, confidence=1)
        validated(claim, get_ontology(call))
        event = {"type": "fact.stated", "id": secrets.token_hex(12), "source": "manual", "stated_at": datetime.now(UTC)}
        fact = {"entity": {"id": entity, "name": entity}, "predicate": predicate, "value": value}
        [result] = publish.perform(call, {"events": [event | fact | {"valid_from": valid_from}], "wait": True}).results
        if result.status is not Status.ACCEPTED:
            raise Conflict(f"the fact was not stored: {result.reason or result.status}")
        entity = ids.entity_id(call.space, entity)
    known = profile(call, entity)
    about = {"type": "fact", "topic": predicate, "entity_id": known.entity_id, "entity_name": known.name}
    facts = [fact for fact in (*known.facts, *known.announced) if fact.predicate == predicate]
    findings = (Finding.model_validate(about | {"id": fact.fact_id, "value": fact.value}) for fact in facts)
    return Remembered(status="facts", facts=tuple(findings))


REMEMBER = Operation(remember, "Messages", "POST", "", Scope.WRITE, example={"text": "My sister Anna lives in Lisbon"})
