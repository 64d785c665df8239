"""Splits the result of an MCP tool into what the model reads, and what is kept whole."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

import orjson
from pydantic import JsonValue

from retold.agents.chat.bibliography import BIBLIOGRAPHY, entries_of
from retold.agents.chat.tools import Attachment, ToolOutput

Fields = Mapping[str, JsonValue]
_MAX_LABEL = 200


def read_result(tool: str, result: Fields) -> ToolOutput:
    """Takes the result as it came over the wire, since `forModel` and its like are not in the SDK's types."""
    parts = _objects(result.get("content"))
    flagging = any(_flag(part) for part in parts)
    texts, attachments = list[str](), list[Attachment]()
    for part in parts:
        kept, text = _read_part(tool, part)
        if meant := _is_for_model(part, flagging):
            texts.append(text)
        if not (meant and part.get("type") == "text"):
            attachments.append(kept)
    for holder in (result, _object(result.get("metadata")), _object(result.get("_meta"))):
        attachments += _named_parts(tool, holder)
    if (structured := result.get("structuredContent")) is not None:
        attachments += _structured(tool, structured)
        texts += [] if parts else [orjson.dumps(structured).decode()]
    text = "\n\n".join(text for text in texts if text.strip())
    if not text:
        text = "The result was given to the user, and none of it is for you." if attachments else "(no content)"
    return ToolOutput(text, result.get("isError") is True, tuple(attachments))


def _object(value: JsonValue) -> Fields:
    return value if isinstance(value, dict) else {}


def _objects(value: JsonValue) -> list[Fields]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _label(*choices: JsonValue) -> str:
    return next(choice for choice in choices if isinstance(choice, str) and choice.strip())[:_MAX_LABEL]


def _flag(part: Fields) -> bool | None:
    holders = (part, *(_object(part.get(key)) for key in ("_meta", "metadata", "annotations")))
    return next((flag for holder in holders if isinstance(flag := holder.get("forModel"), bool)), None)


def _is_for_model(part: Fields, flagging: bool) -> bool:
    """An unmarked part is for all, unless the server picks out the model's parts with its flag."""
    if (flag := _flag(part)) is not None:
        return flag
    audience = _object(part.get("annotations")).get("audience")
    return "assistant" in audience if isinstance(audience, list) and audience else not flagging


def _read_part(tool: str, part: Fields) -> tuple[Attachment, str]:
    """The part as it is kept, and as a model would read it."""
    body = _object(part.get("resource")) or part
    title = _label(part.get("title"), _object(part.get("_meta")).get("title"), part.get("name"), body.get("uri"), tool)
    if isinstance(text := body.get("text"), str):
        return _attachment(_label(body.get("mimeType"), "text/plain"), title, text), text
    if isinstance(data := body.get("data", body.get("blob")), str):
        media_type = _label(body.get("mimeType"), "application/octet-stream")
        return Attachment(media_type, title, data, "base64"), f"[{media_type}, given to the user: {title}]"
    if isinstance(uri := body.get("uri"), str):
        return Attachment("text/uri-list", title, uri), f"[a link: {title} {uri}]"
    return Attachment("application/json", title, dict(part), "json"), orjson.dumps(part).decode()


def _attachment(media_type: str, title: str, content: JsonValue) -> Attachment:
    if media_type.removesuffix("+json") == BIBLIOGRAPHY.removesuffix("+json"):
        with suppress(orjson.JSONDecodeError):
            if entries := entries_of(orjson.loads(content) if isinstance(content, str) else content):
                return Attachment(BIBLIOGRAPHY, "Bibliography", entries, "json")
    return Attachment(media_type, title, content, "text" if isinstance(content, str) else "json")


def _named_parts(tool: str, holder: Fields) -> Iterator[Attachment]:
    if entries := holder.get("bibliography"):
        yield _attachment(BIBLIOGRAPHY if entries_of(entries) else "application/json", "Bibliography", entries)
    for artifact in _objects(holder.get("artifacts")):
        content = artifact.get("content", dict(artifact))
        usual = "text/plain" if isinstance(content, str) else "application/json"
        media_type = _label(artifact.get("media_type"), artifact.get("mimeType"), artifact.get("type"), usual)
        yield _attachment(media_type, _label(artifact.get("title"), artifact.get("name"), tool), content)


def _structured(tool: str, content: JsonValue) -> Iterator[Attachment]:
    if isinstance(content, dict):
        yield from _named_parts(tool, content)
        taken = ("bibliography", "artifacts") if _objects(content.get("artifacts")) else ("bibliography",)
        content = {key: value for key, value in content.items() if key not in taken}
        # The SDK wraps a tool's plain return value so, beside the same value as text.
        if not content or (content.keys() == {"result"} and not isinstance(content["result"], dict | list)):
            return
    yield Attachment("application/json", tool, content, "json")
