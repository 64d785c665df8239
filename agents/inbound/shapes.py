"""Brings a record into the contract's shape, and tells those that only a source can read."""

from retold.agents.inbound.cloud_events import unwrapped
from retold.agents.inbound.field_names import OWN, REQUIRED, ROLES, Json, with_own_names

_ATTACHED = {"image": "image", "image_url": "image", "audio": "audio", "file": "file", "document": "file"}
_SEE = "see docs/sources.md"


def in_own_shape(record: Json) -> Json:
    event = with_own_names(unwrapped(record))
    if blocks := _blocks(event.get("text")):
        event = event | {"text": text_of(blocks)}
        kinds = [_ATTACHED.get(str(block["type"]).removeprefix("input_")) for block in blocks]
        if any(kinds) and event.get("type") in (None, "message.posted"):
            event["attachments"] = event.get("attachments") or [{"kind": kind} for kind in kinds if kind]
    sender = event.get("sender")
    if isinstance(sender, dict) and (role := ROLES.get(str(sender.get("role")).lower())) and role != sender["role"]:
        event = event | {"sender": sender | {"role": role}}
    return event


def _blocks(text: object) -> list[Json]:
    """Content blocks, as OpenAI, Anthropic, Gemini and OpenTelemetry write them. Empty for anything else."""
    if not isinstance(text, list | dict):
        return []
    listed = [
        {"text": part} if isinstance(part, str) else part for part in (text if isinstance(text, list) else [text])
    ]
    if not all(isinstance(block, dict) and block.keys() & {"type", "text"} for block in listed):
        return []
    blocks = [{"type": "text", **block} for block in listed]
    return blocks if all(isinstance(words, str) for words in _words(blocks)) else []


def _words(blocks: list[Json]) -> list[object]:
    spoken = [block for block in blocks if block.get("type") in ("text", "input_text", "output_text")]
    return [block.get("text", block.get("content")) for block in spoken if not block.get("thought")]


def text_of(blocks: list[Json]) -> str:
    """Reasoning, tool calls and their results are nobody's words."""
    return "\n".join(words for words in _words(blocks) if isinstance(words, str) and words)


def source_needed_for_bytes(body: bytes) -> str | None:
    if len(body) > 5 and body[0] in (0, 1) and body[1] != ord("{"):  # which would be UTF-16
        if body[5:7] == b'{"':
            return f'JSON behind a schema registry\'s frame needs a source with format = "json-schema"; {_SEE}'
        return f'a schema registry\'s record needs a source with `registry` and its format, such as "avro"; {_SEE}'
    return None


def source_needed(record: Json) -> str | None:
    """For a record that was refused: why it needs a source, if its shape is the cause."""
    if record.keys() >= {"schema", "payload"}:
        return f'Kafka Connect\'s envelope needs a source with format = "connect"; {_SEE}'
    if "resourceSpans" in record:
        return f'OpenTelemetry spans need a source with format = "otlp"; {_SEE}'
    inner = unwrapped(record)
    event = with_own_names(inner)
    kind, lacking = event.get("type"), REQUIRED - event.keys()
    nested = [value for key, value in inner.items() if key not in OWN and isinstance(value, dict | list)]
    if kind in (None, "message.posted"):
        if len(lacking) > 1 and any(isinstance(value, list) for value in nested):
            return f"a record with a list of messages needs a source with `each`; {_SEE}"
        foreign = len(lacking) > 2 or bool(lacking and nested)
    else:
        foreign = "." not in str(kind)
    return f"a record in a shape of your own needs a source that maps it; {_SEE}" if foreign else None
