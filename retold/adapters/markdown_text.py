"""Writes text into Markdown so that none of it can pass for markup."""

import re

_MARKUP = re.compile(r"[\\`*_\[\]<>&#|~!]")


def inline(text: str) -> str:
    """On one line."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))


def fenced(language: str, text: str) -> str:
    """The fence is longer than any run of backticks inside."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"
