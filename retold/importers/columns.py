"""Matches the names of columns and keys, as people write them, to the contract's."""

import re
import tomllib
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from typing import Any

from retold.agents.inbound.field_names import MESSAGE_FIELDS, Synonyms


@cache
def word_list(name: str) -> dict[str, Any]:
    return tomllib.loads((files(__package__) / "words" / f"{name}.toml").read_text("utf-8"))


@cache
def _synonyms(table: str) -> Synonyms:
    return MESSAGE_FIELDS if table == "messages" else Synonyms(word_list("columns")[table])


def matched(table: str, names: Iterable[str]) -> dict[str, str]:
    """For each field, the name that fits it best."""
    return _synonyms(table).matched(names)


def predicate_of(name: str) -> str | None:
    found = _synonyms("predicates").lookup(re.sub(r"\d", "", name))
    return found[0] if found else None


def are_messages(names: Iterable[str]) -> bool:
    fields = matched("messages", names).keys()
    return "text" in fields and bool(fields & {"sender", "sender_id"}) and bool(fields & {"sent_at", "date", "time"})


def are_contacts(names: Iterable[str]) -> bool:
    names = list(names)
    named = matched("contacts", names).keys() & {"name", "first_name", "last_name"}
    return bool(named) and any(map(predicate_of, names)) and "text" not in matched("messages", names)
