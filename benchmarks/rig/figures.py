"""What a benchmark is given, and what it gives back."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple


@dataclass(frozen=True)
class Run:
    quick: bool = False
    peer: str | None = None
    data: Path | None = None
    model: str | None = None

    def size(self, full: int, quick: int) -> int:
        return quick if self.quick else full


class Baseline(NamedTuple):
    what: str
    value: float  # in the figure's unit


@dataclass(frozen=True)
class Figure:
    """With `relative`, the target is a multiple of the baseline, and without a baseline it is not judged."""

    what: str
    value: float
    unit: str
    at_least: float | None = None
    at_most: float | None = None
    baseline: Baseline | None = None
    relative: bool = False

    @property
    def ratio(self) -> float | None:
        return self.value / self.baseline.value if self.baseline and self.baseline.value else None

    @property
    def met(self) -> bool | None:
        judged = self.ratio if self.relative else self.value
        if judged is None or (self.at_least is None and self.at_most is None):
            return None
        return (self.at_least is None or judged >= self.at_least) and (self.at_most is None or judged <= self.at_most)

    def cells(self) -> tuple[str, ...]:
        """What, figure, baseline, target and result."""
        value = f"{_number(self.value)} {self.unit}" + (f" ({self.ratio:.2f}×)" if self.ratio is not None else "")
        baseline = f"{_number(self.baseline.value)}: {self.baseline.what}" if self.baseline else ""
        bounds = [(sign, bound) for sign, bound in (("≥", self.at_least), ("≤", self.at_most)) if bound is not None]
        target = ", ".join(f"{sign} {_number(bound)}{'×' * self.relative}" for sign, bound in bounds)
        unjudged = "no baseline" if bounds else ""
        return self.what, value, baseline, target, {True: "met", False: "not met", None: unjudged}[self.met]

    def json(self) -> dict[str, object]:
        baseline = self.baseline._asdict() if self.baseline else None
        return asdict(self) | {"baseline": baseline, "ratio": self.ratio, "met": self.met}


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
