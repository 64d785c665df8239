"""The timeline of one entity and predicate: a function of the set of its assertions, and of nothing else."""

from bisect import bisect_left, insort
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from retold.agents.fusion.assertion import Assertion, alike, corrected, rivals, unify
from retold.agents.values import value_key, words
from retold.schemas.claims import Reading
from retold.schemas.dates import Moment, Precision
from retold.schemas.ontology import Predicate, Rule


@dataclass(slots=True, eq=False)
class Span:
    """One value over one stretch of time: a fact without its id."""

    start: Moment
    assertions: list[Assertion]
    end: Moment | None = None
    superseded: list["Span"] = field(default_factory=list)
    successor: "Span | None" = None
    lost_to: "Span | None" = None

    @property
    def holding(self) -> list[Assertion]:
        return [assertion for assertion in self.assertions if not assertion.ends] or self.assertions

    @property
    def wording(self) -> Assertion:
        """The assertion whose spelling is shown: the fullest, then the first said."""
        if len(self.assertions) == 1:
            return self.assertions[0]
        return max(self.holding, key=fullness)

    def over_by(self, time: datetime) -> bool:
        return self.end is not None and self.end.at <= time

    def close(self, end: Moment) -> None:
        self.end = end if end.at >= self.start.at else self.start


def fullness(assertion: Assertion) -> tuple[bool, int]:
    return assertion.reading is Reading.FULLER, len(value_key(assertion.value))


def timeline(assertions: Iterable[Assertion], predicate: Predicate) -> list[Span]:
    """The accepted spans in order of time, then those that lost a conflict."""
    said = sorted(assertions, key=lambda assertion: assertion.entry.order)
    unify(said, predicate)
    revoked = corrected(said, predicate.rule)
    said = [assertion for assertion in said if assertion not in revoked]
    lost = rivals(said, predicate.rule)

    sweep = _Sweep(predicate.rule)
    for at, assertion in _in_time([assertion for assertion in said if assertion not in lost]):
        (sweep.end if assertion.ends else sweep.hold)(assertion, at)
    spans = sweep.finish()

    span_of = {assertion: span for span in spans for assertion in span.assertions} if lost else {}
    losers: dict[tuple[str, Span], Span] = {}
    for loser in (assertion for assertion in said if assertion in lost):
        winner = lost[loser]
        while winner in lost:
            winner = lost[winner]
        rival = span_of[winner]
        losers.setdefault((loser.key, rival), Span(loser.begins, [], lost_to=rival)).assertions.append(loser)
    return [*spans, *losers.values()]


def _in_time(said: Sequence[Assertion]) -> list[tuple[datetime, Assertion]]:
    """Orders by valid time, but never lets a vague or remembered date jump before what it follows.

    "At B since 2024", said in June, comes after "at A", said that February. A producer's dates are taken
    more literally than dates read from a chat.
    """
    observed: list[datetime] = []
    dated: list[datetime] = []
    earliest: dict[str, datetime] = {}
    placed = []
    for index, assertion in enumerate(said):
        extracted = assertion.kind == "extracted"
        date = assertion.end if assertion.ends else assertion.start
        at = date.at if date else assertion.said
        if date and assertion.by_operator and not assertion.ends:
            now = assertion.said + timedelta.resolution
            at = max(at, _latest(observed, now) or at, _latest(dated, now) or at)
        elif date and (assertion.ends or assertion.end is None):
            still_holds = extracted and not assertion.ends and assertion.reading is not Reading.ENDED
            limit = max(date.end, assertion.said + timedelta.resolution) if still_holds else date.end
            at = max(at, _latest(observed, limit) or at, (extracted and _latest(dated, date.end)) or at)
        if assertion.ends and earliest.get(assertion.key, at) > at and extracted:
            at = assertion.said  # "I left in March" is about the job that was only heard of in April
        if not assertion.ends:
            insort(dated if date else observed, at)
            earliest[assertion.key] = min(at, earliest.get(assertion.key, at))
        # Within one message, what ends goes before what begins.
        placed.append((at, assertion.entry.order[:-1], not assertion.ends, index, assertion))
    return [(at, assertion) for at, _, _, _, assertion in sorted(placed)]


def _latest(times: Sequence[datetime], before: datetime) -> datetime | None:
    index = bisect_left(times, before)
    return times[index - 1] if index else None


class _Sweep:
    """Walks through valid time, and keeps the spans that are open."""

    def __init__(self, rule: Rule) -> None:
        self._rule = rule
        self._spans: list[Span] = []
        self._open: dict[str, Span] = {}
        self._last: dict[str, Span] = {}
        self._ended: list[Span] = []  # since the last value took over
        self._following: dict[Span, Span] = {}  # the value that took over next, whether or not the span was still open

    def hold(self, assertion: Assertion, at: datetime) -> None:
        span = self._open.get(assertion.key) or self._vaguely(assertion)
        if span and not span.over_by(at):
            self._confirm(span, assertion)
        else:
            span = self._begin(assertion, assertion.begins)
            if self._rule is Rule.ONE and assertion.reading is not Reading.ALSO:
                self._supersede(span, assertion, at)
            self._open[assertion.key] = span
        if assertion.end:
            span.close(assertion.end)
        elif assertion.reading is Reading.ENDED:
            span.close(Moment.observed(assertion.said))

    def _begin(self, assertion: Assertion, start: Moment) -> Span:
        span = self._last[assertion.key] = Span(start, [assertion])
        self._spans.append(span)
        return span

    def _vaguely(self, assertion: Assertion) -> Span | None:
        """In a chat, "I'm an engineer" confirms "senior engineer"."""
        if self._rule is not Rule.ONE or assertion.kind != "extracted" or assertion.start:
            return None
        said = words(assertion.value)
        return next((span for span in self._open.values() if said and said < words(span.assertions[0].value)), None)

    def _confirm(self, span: Span, assertion: Assertion) -> None:
        span.assertions.append(assertion)
        if start := assertion.start:
            observed = span.start.precision is Precision.OBSERVED
            if start.at < span.start.at or start.end < span.start.end or (observed and start.at == span.start.at):
                span.start = start

    def _supersede(self, new: Span, assertion: Assertion, at: datetime) -> None:
        remembered = assertion.kind == "extracted" and (assertion.end or assertion.reading is Reading.ENDED)
        for key, span in list(self._open.items()):
            latest = span.assertions[-1]
            if latest.entry.origin.source == assertion.entry.origin.source and latest.start == assertion.start:
                continue  # "I work at A and at B"
            if remembered and latest.said >= (assertion.end or assertion.begins).at and not span.over_by(at):
                continue  # a past side job does not end one that was confirmed since
            del self._open[key]
            self._following[span] = new
            if not span.over_by(at):
                span.successor = new
                new.superseded.append(span)
        self._following.update(dict.fromkeys(self._ended, new))
        self._ended.clear()

    def end(self, assertion: Assertion, at: datetime) -> None:
        end = assertion.end or Moment.observed(assertion.said)
        known = self._open.get(assertion.key)
        meant = [known] if known else [span for span in self._open.values() if _means(assertion, span)]
        for span in meant:
            if span.over_by(at) or _outranks(span, assertion):
                continue
            span.close(end)
            span.assertions.append(assertion)
            self._ended.append(span)
            self._open = {key: other for key, other in self._open.items() if other is not span}
        if assertion.reading is Reading.DENIED or not assertion.value or any(not s.over_by(end.at) for s in meant):
            return
        if any(span.assertions[-1] is assertion for span in meant):
            return
        past = self._last.get(assertion.key) or next((s for s in reversed(self._spans) if _means(assertion, s)), None)
        if past:
            past.assertions.append(assertion)
        else:
            self._begin(assertion, Moment(min(end.at, assertion.said), Precision.OBSERVED)).end = end

    def finish(self) -> list[Span]:
        # Backwards, since a span's start may have moved after it took over, even to before the end of an ended one.
        limits: dict[Span, Moment] = {}
        for span in reversed(self._spans):
            if following := self._following.get(span):
                limit = limits[span] = min(following.start, limits.get(following, following.start))
                if span.successor or not span.over_by(limit.at):
                    span.close(limit)
        return self._spans


def _means(ending: Assertion, span: Span) -> bool:
    return not ending.value or alike(ending.value, span.assertions[0].value)


def _outranks(span: Span, ending: Assertion) -> bool:
    """Hearsay cannot end a manual fact, nor deny a person's own word."""
    denied = ending.reading is Reading.DENIED
    return ending.hearsay and any(
        assertion.kind == "manual" or (denied and not assertion.hearsay) for assertion in span.assertions
    )
