"""Reads a model's message list, OpenAI's or Anthropic's, and finds which of its turns are new."""

from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import orjson
from pydantic import JsonValue

from retold.schemas import ids
from retold.schemas.errors import InvalidInput

_TEXT = ("text", "input_text", "output_text", "refusal")
_ATTACHED = dict.fromkeys(("image", "image_url", "input_image", "computer_screenshot"), "image")
_ATTACHED |= dict.fromkeys(("document", "file", "input_file", "text-plain"), "file")
_ATTACHED |= {"audio": "audio", "input_audio": "audio", "video": "video"}
_BYTES = ("data", "base64", "file_data")  # the keys under which a block has them
_CALLS = ("tool_use", "server_tool_use", "mcp_tool_use", "function_call", "custom_tool_call")
USER, _CONTENT = 8, 12  # the characters of an id that stand for these
WORDS = USER + _CONTENT  # the start of an id, which is the same wherever the message stands
ID = f"^[0-9a-f]{{{WORDS + _CONTENT}}}$"
_TRIED = 50  # stored messages with the same words


@dataclass(frozen=True)
class Said:
    role: str
    text: str
    attachments: tuple[dict[str, str], ...] = ()


@dataclass(frozen=True)
class Called:
    id: str
    tool: str
    arguments: JsonValue


@dataclass(frozen=True)
class Returned:
    id: str
    result: JsonValue
    is_error: bool = False


Turn = Said | Called | Returned


def read_history(messages: str | Sequence[Mapping[str, Any]]) -> list[Turn]:
    """System prompts and reasoning are left out: they are nobody's words, and a prompt may hold the memory itself."""
    turns: list[Turn] = []
    for number, message in enumerate(
        [{"role": "user", "content": messages}] if isinstance(messages, str) else messages
    ):
        try:
            turns += _turns(message)
        except KeyError as missing:
            raise InvalidInput(f"messages[{number}]: {missing.args[0]} is missing") from None
        except (TypeError, AttributeError):
            raise InvalidInput(f"messages[{number}] is in neither OpenAI's nor Anthropic's shape") from None
        except InvalidInput as error:
            raise InvalidInput(f"messages[{number}]: {error}") from None
    return turns


def _turns(message: Mapping[str, Any]) -> Iterator[Turn]:
    if "role" not in message and message.get("type"):  # an item of OpenAI's Responses API
        yield from _tool_turns(message)
        return
    role = message["role"]
    if role in ("tool", "function"):
        yield Returned(str(message.get("tool_call_id") or message["name"]), _without_bytes(message.get("content")))
    elif role in ("user", "assistant"):
        content = message["content"] if role == "user" else message.get("content") or message.get("refusal") or ()
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        tools = [turn for block in blocks for turn in _tool_turns(block)]
        tools += map(_function_call, message.get("tool_calls") or filter(None, [message.get("function_call")]))
        text = "\n".join(block.get("text") or block.get("refusal") or "" for block in blocks if block["type"] in _TEXT)
        attached = tuple(_attachment(block) for block in blocks if block["type"] in _ATTACHED)
        said = [Said(role, text, attached)] if text.strip() or attached else []
        yield from (*tools, *said) if role == "user" else (*said, *tools)
    elif role not in ("system", "developer"):
        raise InvalidInput(f"the role {role!r:.40} is unknown; use user, assistant, system, developer or tool")


def _attachment(block: Mapping[str, Any]) -> dict[str, str]:
    """Without its bytes or its address."""
    file = block["file"] if isinstance(block.get("file"), dict) else {}
    name = block.get("title") or block.get("filename") or file.get("filename")
    return {"kind": _ATTACHED[block["type"]]} | ({"name": str(name)[:1000]} if name else {})


def _without_bytes(result: Any) -> Any:
    """A tool's result, with its images and files as attachments."""

    def kept(block: Any) -> Any:
        if not isinstance(block, dict) or str(block.get("type")) not in _ATTACHED:
            return block
        holders = [one for one in (block, *block.values()) if isinstance(one, dict)]
        has_bytes = "image_url" in block or any(isinstance(one.get(key), str) for one in holders for key in _BYTES)
        return _attachment(block) if has_bytes else block  # else it is the tool's own JSON

    return list(map(kept, result)) if isinstance(result, list) else kept(result)


def _tool_turns(block: Mapping[str, Any]) -> Iterator[Turn]:
    kind = block["type"]
    if kind in _CALLS:
        arguments = _decoded(block.get("arguments", block.get("input")))
        yield Called(str(block.get("call_id") or block["id"]), block["name"], arguments)
    elif kind.endswith("tool_result"):
        yield Returned(str(block["tool_use_id"]), _without_bytes(block.get("content")), bool(block.get("is_error")))
    elif kind.endswith("_call_output"):
        yield Returned(str(block["call_id"]), _without_bytes(block.get("output")))


def _function_call(call: Mapping[str, Any]) -> Called:
    function = call.get("function") or call.get("custom") or call
    arguments = _decoded(function.get("arguments", function.get("input")))
    return Called(str(call.get("id") or function["name"]), function["name"], arguments)


def _decoded(arguments: Any) -> Any:
    with suppress(orjson.JSONDecodeError):
        return orjson.loads(arguments) if isinstance(arguments, str) else arguments
    return arguments


def id_prefix(space: str, user_id: str) -> str:
    return ids.digest(space, "history", user_id)[:USER]


def word_hashes(space: str, user_id: str, said: Sequence[Said]) -> list[str]:
    prefix = id_prefix(space, user_id)
    return [prefix + ids.digest(space, one.role, one.text, repr(one.attachments))[:_CONTENT] for one in said]


def message_ids(
    space: str, user_id: str, said: Sequence[Said], stored: Sequence[str], root: str = ""
) -> list[str | None]:
    """An id for each new message, and None for each that is stored. `stored` has the chat's ids, latest first.

    An id is a hash of the message and of the id before it, so a history that is sent again, whole or trimmed, comes to
    the same ids. A line or two that match only something long past are said anew: people do move back to Paris.
    `root` stands for the id before a chat's first.
    """
    contents, places = word_hashes(space, user_id, said), {one: at for at, one in enumerate(stored)}
    alike: dict[str, list[str]] = {}
    for one in stored:
        alike.setdefault(one[:WORDS], []).append(one)

    def after(previous: str, content: str) -> str:
        return content + ids.digest(space, previous)[:_CONTENT]

    end, last = 0, stored[0] if stored else root  # the stored run that reaches furthest
    for start, content in enumerate(contents):
        later = [one for one in alike.get(content, [])[:_TRIED] if not end or places[one] < places[last]]
        for tip in later if start >= end else ():
            reach = start + 1
            while reach < len(said) and (following := after(tip, contents[reach])) in places:
                tip, reach = following, reach + 1
            if start:  # the middle was cut out, or a summary stands for the beginning
                goes_on = reach - start > 2 or (reach - start == 2 and tip in stored[:2])
            else:
                goes_on = tip == stored[0] or reach > 2 or 2 == reach < len(said)
            if goes_on and reach > end:
                end, last = reach, tip
    names: list[str | None] = [None if content in alike else after("", content) for content in contents[:end]]
    for content in contents[end:]:
        names.append(last := after(last, content))
    return names


def erased_turns(
    said: Sequence[Said], names: Sequence[str | None], prints: Sequence[Sequence[str]], erased: Container[str]
) -> Iterator[int]:
    """Which of the new messages were erased, by their `turn_fingerprints`.

    A line or two that follow other new ones are said anew, and so is a user's line without its former neighbours.
    """
    last_stored = max((at for at, name in enumerate(names) if name is None), default=-1)

    def matches(at: int) -> bool:
        alone, *paired = (key in erased for key in prints[at])
        is_left_over = at < last_stored or (at == 0 and said[0].role == "assistant" and len(said) > 1)
        return bool(names[at]) and (any(paired) or (alone and is_left_over))

    for matched, group in groupby(range(len(said)), matches):
        run = list(group)
        if matched and (len(run) > 2 or run[0] < max(2, last_stored)):  # a summary may come first
            yield from run
