"""A fact claim once its subject is known, and how much a set of them weighs."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from math import prod

from retold.agents.fusion.state import Entry
from retold.agents.values import value_key, words
from retold.schemas.claims import Reading
from retold.schemas.dates import Moment
from retold.schemas.rows import Source


@dataclass(slots=True, eq=False)
class Assertion:
    entry: Entry
    value: str
    key: str  # equal for the same value
    confidence: float
    reading: Reading = Reading.PLAIN
    value_entity_id: str | None = None
    replaces: str | None = None
    start: Moment | None = None
    end: Moment | None = None
    speaker: str | None = None
    own: bool = False  # said by its subject
    quote: str | None = None

    @property
    def said(self) -> datetime:
        return self.entry.origin.said_at

    @property
    def kind(self) -> Source:
        return self.entry.origin.kind

    @property
    def hearsay(self) -> bool:
        return self.kind == "extracted" and not self.own

    @property
    def decreed(self) -> bool:
        """Whether an operator said it, looking at what was known."""
        return self.kind == "manual" and self.entry.origin.statement_id is None

    @property
    def begins(self) -> Moment:
        return self.start or Moment.observed(self.said)

    @property
    def ends(self) -> bool:
        """Whether it says only that the value stopped, or never was."""
        if self.reading is Reading.DENIED:
            return True
        over = self.reading is Reading.ENDED or (self.end is not None and self.end.at <= self.said)
        return over and self.start is None


def alike(one: str, other: str) -> bool:
    """Whether two wordings can mean one value, as "Hollowbrook" and "Hollowbrook Media" do."""
    first, second = ({word.rstrip("аяь") for word in words(value)} for value in (one, other))  # see `base_forms`
    return value_key(one) == value_key(other) or bool(first and second and (first <= second or second <= first))


def confidence_of(witnessed: Sequence[tuple[Entry, float, str | None]]) -> float:
    """The chance that not every independent witness is wrong, from (entry, confidence, quote) in order said.

    A speaker who says it again on the same day or in the same words is no new witness, nor is a forward.
    """
    if len(witnessed) == 1:
        return round(witnessed[0][1], 4)
    witnesses: list[float] = []
    heard: dict[tuple[str, object], int] = {}
    for entry, confidence, quote in [witness for witness in witnessed if not witness[0].origin.forwarded] or witnessed[
        :1
    ]:
        speaker = entry.origin.speaker_id or entry.origin.source
        marks = (speaker, entry.origin.said_at.date()), (speaker, value_key(quote or ""))
        index = next((heard[mark] for mark in marks if mark in heard), len(witnesses))
        heard.update(dict.fromkeys(marks, index))
        witnesses[index : index + 1] = [max([confidence, *witnesses[index : index + 1]])]
    combined = round(1 - prod(1 - chance for chance in witnesses), 4)
    return combined if 1 in witnesses else min(combined, 0.9999)


def confidence_in(assertions: Sequence[Assertion]) -> float:
    return confidence_of([(assertion.entry, assertion.confidence, assertion.quote) for assertion in assertions])


def support(assertions: Sequence[Assertion]) -> tuple[bool, bool, float]:
    """Sorts higher for the value that should stay current in a conflict."""
    return any(a.kind == "manual" for a in assertions), any(a.own for a in assertions), confidence_in(assertions)


def best_source(entries: Sequence[Entry]) -> Source:
    kinds = {entry.origin.kind for entry in entries}
    return "manual" if "manual" in kinds else "imported" if "imported" in kinds else "extracted"
