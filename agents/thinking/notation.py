"""Puts a thought that is written in the notation into plain words, for a memory that is read without its session."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from retold.agents.thinking.library import MARKS
from retold.agents.work.wording import clipped
from retold.schemas.work.thoughts import Thought

UNCHECKED = 0.5
"""The confidence of an assumption, a hypothesis or a question that gives none of its own."""

_MARK = re.compile(rf"\s*[{''.join(MARKS)}]: +")
_ASSUMED = re.compile(r"\s*\(assumed\)", re.IGNORECASE)
# After such a word it is a quantity: "the hit rate fell to ~70%".
_SURENESS = re.compile(r"(\b(?:is|are|was|were|by|to|of|at|from|about)\s+)?~(100|\d\d?)\s?%(?=[\s.]*\Z)")
_REFERENCE = re.compile(r"(?<![\w#])([+-]?)#(\d{1,6})(?:/([\w-]+))?(?!\w)")
_STANCES = {"+": "for ", "-": "against ", "": ""}
_QUOTED, _DEEPEST = 200, 3


@dataclass(frozen=True)
class Plain:
    text: str
    confidence: float


def in_plain_words(content: str, thoughts: Sequence[Thought], thought: Thought | None = None, depth: int = 0) -> Plain:
    """`thoughts` are its session's. It is no surer than what it rests on, unless it says how sure it is."""
    text, assumed = _ASSUMED.subn(" (not checked)", content)
    doubts = [UNCHECKED] if assumed or (thought and thought.type in ("hypothesis", "question")) else []
    if not (mark := _MARK.match(text)):  # in a plain sentence, the other signs may mean anything
        return Plain(text, min(doubts, default=1))
    text, caveat = text[mark.end() :], ""
    if text.rstrip(". ").endswith("(not checked)"):
        text, caveat = text.rstrip(". ").removesuffix("(not checked)").rstrip(), " (not checked)"
    stated = None
    if (sureness := _SURENESS.search(text)) and not sureness[1]:
        text, stated = text[: sureness.start()].rstrip(), int(sureness[2]) / 100

    def quoted(reference: re.Match[str]) -> str:
        if (earlier := _referred_to(int(reference[2]), reference[3], thoughts, thought)) is None:
            return reference[0]
        if depth >= _DEEPEST:
            return f"{_STANCES[reference[1]]}an earlier thought"
        said = in_plain_words(earlier.content, thoughts, earlier, depth + 1)
        if not reference[1]:
            doubts.append(said.confidence)
        return f"{_STANCES[reference[1]]}“{clipped(said.text, _QUOTED)}”{':' if reference[1] else ''}"

    text = _REFERENCE.sub(quoted, re.sub(r",? +=> +", ", so ", text), count=10)
    return Plain(f"{text}{caveat}".strip() or content, min(doubts, default=1) if stated is None else stated)


def _referred_to(number: int, branch: str | None, thoughts: Sequence[Thought], own: Thought | None) -> Thought | None:
    """The latest with that number before `own`: on the branch named, or on its own line, or else on the main one."""
    earlier = [one for one in thoughts if one.number == number and (own is None or one.position < own.position)]
    lines = [None if branch == "main" else branch] if branch else [own and own.branch_id, None]
    return next((one for line in lines for one in reversed(earlier) if one.branch_id == line), None)
