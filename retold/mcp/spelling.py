"""Reads the names that a model is likely to give in place of ours."""

import re
from collections.abc import Collection, Mapping

ARGS = ("args", "arguments", "params", "parameters")
_MEANS = {
    "branch_from_thought": ("branch_from",),
    "cell_type": ("type",),
    "code": ("source",),
    "content": ("text", "source"),
    "limit": ("k",),
    "name": ("entity", "title"),
    "next_thought_needed": ("next_needed",),
    "revises_thought": ("revises",),
    "text": ("content",),
    "thought": ("content",),
    "thought_number": ("number",),
    "total_thoughts": ("total",),
}


def snake(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[- ]", "_", name.strip()).lower()


def respelt(given: Mapping[str, object], fields: Collection[str]) -> dict[str, object]:
    """A name that fits nothing, or a field that is given already, stays as it is, and so is refused."""
    read = {name: each for name, each in given.items() if name in fields}
    for name in (name for name in given if name not in fields):
        plain = snake(name)
        meant = (each for each in (plain, *_MEANS.get(plain, ())) if each in fields and each not in read)
        read[next(meant, name)] = given[name]
    return read
