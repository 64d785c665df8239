"""Matches the names of columns and keys, as people write them, to the contract's."""

import re
import tomllib
import unicodedata
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from typing import Any


@cache
def word_list(name: str) -> dict[str, Any]:
    return tomllib.loads((files(__package__) / "words" / f"{name}.toml").read_text("utf-8"))


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


@cache
def _synonyms(table: str) -> dict[str, tuple[str, int]]:
    listed = word_list("columns")[table]
    return {_key(name): (field, rank) for field, names in listed.items() for rank, name in enumerate(names)}


def _lookup(table: str, name: str) -> tuple[str, int] | None:
    known = _synonyms(table)
    return known.get(_key(name)) or known.get(_key(re.sub(r"\([^()]*\)|\[[^][]*\]", "", name[:200])))


def matched(table: str, names: Iterable[str]) -> dict[str, str]:
    """For each field, the name that fits it best."""
    found = sorted((hit[1], place, hit[0], name) for place, name in enumerate(names) if (hit := _lookup(table, name)))
    return {field: name for _, _, field, name in reversed(found)}


def predicate_of(name: str) -> str | None:
    found = _lookup("predicates", re.sub(r"\d", "", name))
    return found[0] if found else None


def are_messages(names: Iterable[str]) -> bool:
    fields = matched("messages", names).keys()
    return "text" in fields and bool(fields & {"sender", "sender_id"}) and bool(fields & {"sent_at", "date", "time"})


def are_contacts(names: Iterable[str]) -> bool:
    names = list(names)
    named = matched("contacts", names).keys() & {"name", "first_name", "last_name"}
    return bool(named) and any(map(predicate_of, names)) and "text" not in matched("messages", names)
