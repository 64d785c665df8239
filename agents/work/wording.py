"""Puts records into a few words."""

import orjson
from pydantic import JsonValue

from retold.schemas.work.actions import Action


def clipped(text: str, length: int) -> str:
    """On one line."""
    line = " ".join(text[: 4 * length].split())
    return line if len(line) <= length and len(text) <= 4 * length else line[: length - 1].rstrip() + "…"


def sentence(text: str, length: int = 600) -> str:
    line = clipped(text, length)
    return line if not line or line[-1] in ".!?…。！？" else f"{line}."


def plain(value: JsonValue) -> str:
    return value if isinstance(value, str) else "" if value is None else orjson.dumps(value).decode()


def outcome_of(action: Action) -> str:
    return action.error or action.summary or plain(action.result)
