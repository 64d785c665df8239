"""What a context is asked for."""

from collections.abc import Mapping, Sequence
from typing import Any

from retold.agents.inbound.histories import Said, read_history
from retold.agents.recall.query import MAX_QUERY


def latest_words(messages: str | Sequence[Mapping[str, Any]]) -> str | None:
    said = (turn.text for turn in reversed(read_history(messages)) if isinstance(turn, Said) and turn.role == "user")
    return next(said, "").strip()[-MAX_QUERY:] or None
