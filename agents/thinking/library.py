"""The texts that a thinker is given: the primer with its marks, the guide and the mental models."""

from functools import cache
from importlib.resources import files

from retold.schemas.base import Frozen
from retold.schemas.work.thoughts import Domain, ThoughtType

MODELS: dict[str, tuple[Domain, ...]] = {
    "bisection": ("debugging",),
    "five-whys": ("debugging",),
    "competing-hypotheses": ("debugging", "research"),
    "first-principles": ("design", "research"),
    "inversion": ("design", "debugging"),
    "second-order-effects": ("design", "decisions"),
    "decomposition": ("planning", "design"),
    "pre-mortem": ("planning", "decisions"),
    "outside-view": ("planning", "research"),
    "reversibility": ("decisions", "design"),
    "steelman": ("decisions", "research"),
    "fermi-estimate": ("research", "planning"),
}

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


class ListedModel(Frozen):
    name: str
    title: str
    summary: str
    domains: tuple[Domain, ...]


class MentalModel(ListedModel):
    text: str


@cache
def text(name: str) -> str:
    return (files(__package__) / "texts" / name).read_text("utf-8")


def primer() -> str:
    return text("cipher.md")


def guide() -> str:
    return text("guide.md")


def mental_model(name: str) -> MentalModel:
    """Its file opens with a heading, and then a paragraph that says when to use it."""
    whole = text(f"models/{name}.md")
    heading, summary, _ = whole.split("\n\n", 2)
    return MentalModel(
        name=name, title=heading.removeprefix("# "), summary=" ".join(summary.split()), domains=MODELS[name], text=whole
    )


def type_of(content: str) -> ThoughtType:
    mark, found, _ = content.lstrip()[:3].partition(": ")
    return MARKS.get(mark, "reasoning") if found else "reasoning"
