"""Reads the primer's marks."""

from retold.schemas.work.thoughts import ThoughtType

MARKS: dict[str, ThoughtType] = {
    "G": "goal",
    "Q": "question",
    "K": "constraint",
    "O": "observation",
    "H": "hypothesis",
    "E": "evidence",
    "I": "inference",
    "X": "critique",
    "P": "plan",
    "D": "decision",
    "L": "insight",
    "C": "conclusion",
}


def type_of(content: str) -> ThoughtType:
    mark, found, _ = content.lstrip()[:3].partition(": ")
    return MARKS.get(mark, "reasoning") if found else "reasoning"
