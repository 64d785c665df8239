"""Reads OpenTelemetry's GenAI spans, in OTLP's JSON form, as messages and tool calls."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from retold.agents.inbound.field_names import Json
from retold.agents.inbound.shapes import text_of
from retold.agents.intake import json_in
from retold.schemas import ids
from retold.schemas.errors import InvalidInput

_EPOCH = datetime.fromtimestamp(0, UTC)
_ROLES = {"user": "user", "human": "user", "assistant": "assistant", "model": "assistant", "ai": "assistant"}
_NUMBERED = re.compile(r"gen_ai\.(prompt|completion)\.(\d{1,6})\.(?:tool_calls\.(\d{1,6})\.)?(\w+)")  # before 1.37


def one_span_each(export: Any) -> list[Json]:
    """An export for each span, so that a dead letter holds no other conversation."""
    try:
        return [
            export | {"resourceSpans": [{"resource": group.get("resource"), "scopeSpans": [{"spans": [span]}]}]}
            for group in export["resourceSpans"]
            for scope in group.get("scopeSpans", ())
            for span in scope.get("spans", ())
        ]
    except (KeyError, TypeError, AttributeError):
        raise InvalidInput("not an export of OTLP traces, with resourceSpans, scopeSpans and spans") from None


def span_in(export: Json) -> Json:
    """The one span, with `attributes` and `resource` as plain objects."""
    [group] = export["resourceSpans"]
    [span] = group["scopeSpans"][0]["spans"]
    details = [pair for event in span.get("events", ()) for pair in event.get("attributes", ())]
    attributes = _object([*details, *span.get("attributes", ())])
    resource = _object((group["resource"] or {}).get("attributes", ()))
    return {**export, "resourceSpans": None, **span, "attributes": attributes, "resource": resource}


def _object(pairs: Any) -> Json:
    return {pair["key"]: _value(pair.get("value") or {}) for pair in pairs}


def _value(tagged: Json) -> object:
    match next(iter(tagged.items()), None):
        case "arrayValue", array:
            return [_value(value) for value in array.get("values", ())]
        case "kvlistValue", pairs:
            return _object(pairs.get("values", ()))
        case "intValue", number:
            return int(number)
        case _, plain:
            return plain
    return None


def _parsed(value: object) -> Any:
    """Structured attributes are often sent as JSON text."""
    with suppress(InvalidInput):
        if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
            return json_in(value.encode())
    return value


def _time(nanoseconds: str | int | None, otherwise: datetime | None) -> datetime | None:
    return _EPOCH + timedelta(microseconds=int(nanoseconds) // 1000) if nanoseconds else otherwise


def events_of(span: Json, timestamp: int | None, chat: object = None, user_id: object = None) -> Iterator[Json]:
    """Each call's span repeats the conversation so far, so a message's id comes from its words.

    `chat` and `user_id` are what a mapping gave, which the ids of nameless users and of tool calls must follow.
    """
    known = span["resource"] | span["attributes"]

    def first(*keys: str) -> Any:
        return next((known[key] for key in keys if known.get(key) not in (None, "")), None)

    began = _time(span.get("startTimeUnixNano"), _time(timestamp and timestamp * 10**6, None))
    ended = _time(span.get("endTimeUnixNano"), began)
    chat = chat or first("gen_ai.conversation.id", "session.id") or span.get("traceId")
    user, agent = first("user.id", "enduser.id", "enduser.pseudo.id"), first("gen_ai.agent.name", "service.name")
    user_id = user_id or user or f"user:{chat}"  # a nameless user is nobody in another conversation
    shared = {"space": span.get("space"), "metadata": {"trace_id": span.get("traceId"), "span_id": span.get("spanId")}}
    of_tools = shared | {"session": chat, "user_id": user_id}
    if known.get("gen_ai.operation.name") == "execute_tool":
        call = of_tools | {"id": first("gen_ai.tool.call.id") or span.get("spanId")}
        yield _called(call, first("gen_ai.tool.name") or span.get("name"), first("gen_ai.tool.call.arguments"), began)
        status = span.get("status") or {}
        error = status.get("code") in (2, "STATUS_CODE_ERROR") and (status.get("message") or "error")
        result, error = _parsed(first("gen_ai.tool.call.result")), error or first("error.type")
        yield call | {"type": "tool.returned", "result": result, "error": error, "at": ended}
        return

    senders = {
        "user": {"id": user_id, "name": first("user.full_name", "user.name") or user or "User"},
        "assistant": {"id": f"assistant:{agent or ''}", "name": agent or "Assistant", "role": "assistant"},
    }
    inputs, outputs = _messages(known, "input", "prompt"), _messages(known, "output", "completion")[:1]
    said = Counter[tuple[str, str]]()
    for before, message in zip(range(len(inputs) - 1, -2, -1), inputs + outputs, strict=False):
        at = ended if before < 0 else began
        at = at and at - timedelta(microseconds=before)  # so that they keep their order
        parts = _parts(message)
        if (role := _ROLES.get(message["role"].lower())) and (text := text_of(parts)):
            said[role, text] += 1
            id_ = ids.digest(role, text, said[role, text])
            yield shared | {"chat": chat, "id": id_, "sender": senders[role], "sent_at": at, "text": text}
        for part in parts:
            call = of_tools | {"id": part.get("id") or ids.digest(repr(part))}
            if part.get("type") == "tool_call":
                yield _called(call, part.get("name"), part.get("arguments"), at)
            elif part.get("type") == "tool_call_response" and part.get("id"):
                result = _parsed(part.get("response", part.get("result")))
                yield call | {"type": "tool.returned", "result": result, "at": at}


def _parts(message: Json) -> list[Json]:
    """Older instrumentations keep OpenAI's shape, and write content blocks as JSON text."""
    content = message.get("parts") or message.get("content") or []
    if message.get("tool_call_id"):
        return [{"type": "tool_call_response", "id": message["tool_call_id"], "response": content}]
    if isinstance(content, str):
        listed = _parsed(content)
        is_blocks = isinstance(listed, list) and all(isinstance(one, dict) and "type" in one for one in listed)
        content = listed if is_blocks and text_of(listed) else [{"type": "text", "content": content}]
    calls = message.get("tool_calls") or ()
    return [*content, *({**call, **call.get("function", {}), "type": "tool_call"} for call in calls)]


def _called(call: Json, tool: object, arguments: object, at: datetime | None) -> Json:
    return call | {"type": "tool.called", "tool": tool, "arguments": _parsed(arguments) or {}, "at": at}


def _messages(attributes: Json, side: str, earlier_name: str) -> list[Json]:
    if (listed := _parsed(attributes.get(key := f"gen_ai.{side}.messages"))) is not None:
        if not isinstance(listed, list):
            raise InvalidInput(f"{key} is not a JSON list; a limit on the length of attributes may have cut it")
        return [_parsed(message) for message in listed]
    numbered: dict[int, Json] = defaultdict(lambda: {"role": "user" if side == "input" else "assistant"})
    calls: dict[int, dict[str, Json]] = defaultdict(lambda: defaultdict(dict))
    for key, value in attributes.items():
        if (found := _NUMBERED.fullmatch(key)) and found[1] == earlier_name:
            message = numbered[number := int(found[2])]
            (calls[number][found[3]] if found[3] else message)[found[4]] = value
    return [numbered[number] | {"tool_calls": list(calls[number].values())} for number in sorted(numbered)]
