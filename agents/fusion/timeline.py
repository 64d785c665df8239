"""The timeline of one entity and predicate: a function of the set of its assertions, and of nothing else."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from retold.agents.fusion.assertion import Assertion, alike, corrected, locate, rivals, unify
from retold.agents.fusion.overruling import called_off, substitute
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
    replaced: list[Assertion] = field(default_factory=list)  # what supported it before an operator changed it
    pinned: bool = False  # an operator gave its start
    ended_elsewhere: bool = False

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
        if self.start.local < end.local and end.at < self.start.at and end.precision is not Precision.OBSERVED:
            self.start = Moment(self.start.local, Precision.OBSERVED)  # "tomorrow" had already begun in UTC
        self.end = end if end.at >= self.start.at else self.start

    def close_as_told(self, end: Moment, said: datetime) -> None:
        """What began in June and ended "in 2024" held through June, as far as that year and the telling allow."""
        start = self.start
        if start.at < start.end <= end.end and end.at <= start.at and start.precision is not end.precision:
            day_said = Moment.of(str(Moment.observed(said))).at
            end = end._replace(at=min(start.end, end.end - timedelta(days=1), day_said))
        self.close(end)


def fullness(assertion: Assertion) -> tuple[int, int]:
    return len(assertion.within) + (assertion.reading is Reading.FULLER), len(value_key(assertion.value))


def timeline(assertions: Iterable[Assertion], predicate: Predicate) -> list[Span]:
    """The accepted spans in order of time, then those that lost a conflict."""
    said = sorted(assertions, key=lambda assertion: assertion.entry.order)
    if any(assertion.guess for assertion in said):
        sure = _spans([replace(assertion) for assertion in said if not assertion.guess], predicate)
        firm = [span for span in sure if not span.lost_to and not all(one.hearsay for one in span.holding)]
        said = [one for one in said if not (one.guess and any(_unsettles(one, span, predicate.rule) for span in firm))]
    return _spans(said, predicate)


def _unsettles(guess: Assertion, span: Span, rule: Rule) -> bool:
    """Whether a guess would end, change or dispute a fact."""
    if span.over_by(min(guess.said, guess.begins.at, (guess.end or guess.begins).at)):
        return False
    same = guess.key == span.wording.key
    if (guess.ends or guess.end or guess.reading is Reading.ENDED) and (same or _means(guess, span)):
        return True
    if guess.ends or same or guess.reading is Reading.ALSO:
        return False
    if guess.reading in (Reading.CORRECTION, Reading.FULLER):
        return True
    return rule is Rule.LIFE or (rule is Rule.ONE and span.start.at <= max(guess.said, guess.begins.at))


def _spans(everything: Sequence[Assertion], predicate: Predicate) -> list[Span]:
    said = [assertion for assertion in everything if not assertion.implied]
    aside = substitute(said)
    said = [assertion for assertion in said if assertion not in aside]
    if predicate.place:
        locate(said, predicate.rule)
    unify(said, predicate)
    revoked = called_off(said)
    revoked |= corrected([assertion for assertion in said if assertion not in revoked], predicate.rule)
    said = [assertion for assertion in said if assertion not in revoked]
    lost = rivals(
        [one for one in said if predicate.rule is Rule.LIFE or not _mends_the_past(one, said)], predicate.rule
    )
    dropped = aside | revoked | lost.keys()

    sweep = _Sweep(predicate.rule)
    for at, assertion in _in_time([assertion for assertion in everything if assertion not in dropped]):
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
    spans += losers.values()
    for span in spans:
        if replaced := [old for assertion in span.assertions for old in assertion.replaced or ()]:
            span.replaced = replaced
            span.assertions += [old for old in replaced if old in aside]
    for span in spans:
        span.assertions = [assertion for assertion in span.assertions if not assertion.void]
    return [span for span in spans if span.assertions]


def _mends_the_past(assertion: Assertion, said: Sequence[Assertion]) -> bool:
    """A replacement of any but the latest value says nothing against what was heard after it."""
    if assertion.replaced is None:
        return False
    earlier = [one for one in said[: said.index(assertion)] if not one.ends and one.replaced is None]
    return bool(earlier) and earlier[-1] not in assertion.replaced


def _in_time(said: Sequence[Assertion]) -> list[tuple[datetime, Assertion]]:
    """Orders by valid time, but never lets a vague or remembered date jump before what it follows.

    "At B since 2024", said in June, comes after "at A", said that February. A producer's dates are taken
    more literally than dates read from a chat.
    """
    observed: list[datetime] = []
    dated: list[datetime] = []
    held: dict[str, list[tuple[datetime, tuple[object, ...], str]]] = defaultdict(list)
    placed = []
    for index, assertion in enumerate(said):
        extracted = assertion.kind == "extracted"
        date = assertion.end if assertion.ends else assertion.start
        at = date.at if date else assertion.said
        order: tuple[object, ...] = assertion.entry.order[:-1]
        rank = int(not assertion.ends)  # within one message, what ends goes before what begins
        if assertion.follows or assertion.replaced is not None:
            # It is about one fact, so it comes right after the last that was heard of that.
            last = max((one for one in held[assertion.key] if one[2] in assertion.follows), default=None)
            if last and (last[0] >= at or not assertion.ends):
                at, order, rank = last[0], last[1], 2
        elif date and assertion.by_operator and not assertion.ends:
            now = assertion.said + timedelta.resolution
            at = max(at, _latest(observed, now) or at, _latest(dated, now) or at)
        elif date and (assertion.ends or assertion.end is None):
            still_holds = extracted and not assertion.ends and assertion.reading is not Reading.ENDED
            limit = max(date.end, assertion.said + timedelta.resolution) if still_holds else date.end
            at = max(at, _latest(observed, limit) or at, (extracted and _latest(dated, date.end)) or at)
            if assertion.ends:  # "until 2024" ends what began in June 2024
                at = max([at, *(one[0] for one in held[assertion.key] if one[0] < date.end)])
        if assertion.ends and extracted and min((one[0] for one in held[assertion.key]), default=at) > at:
            at = assertion.said  # "I left in March" is about the job that was only heard of in April
        if not assertion.ends:
            insort(dated if date else observed, at)
            held[assertion.key].append((at, order, assertion.source))
        placed.append((at, order, rank, index, assertion))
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
        span = self._open.get(assertion.key) or self._vaguely(assertion) or self._nested(assertion, at)
        if span and (assertion.replaced or not span.over_by(at)):
            self._confirm(span, assertion)
        else:
            span = self._begin(assertion, assertion.begins)
            if self._rule is Rule.ONE and assertion.reading is not Reading.ALSO:
                self._supersede(span, assertion, at)
            self._open[assertion.key] = span
        if assertion.end:
            span.close_as_told(assertion.end, assertion.said)
        elif assertion.reading is Reading.ENDED:
            span.close(Moment.observed(assertion.said))

    def _begin(self, assertion: Assertion, start: Moment) -> Span:
        span = self._last[assertion.key] = Span(start, [assertion], pinned=assertion.replaced is not None)
        self._spans.append(span)
        return span

    def _vaguely(self, assertion: Assertion) -> Span | None:
        """In a chat, "I'm an engineer" confirms "senior engineer"."""
        if self._rule is not Rule.ONE or assertion.kind != "extracted" or assertion.start:
            return None
        said = words(assertion.value)
        return next((span for span in self._open.values() if said and said < words(span.assertions[0].value)), None)

    def _nested(self, assertion: Assertion, at: datetime) -> Span | None:
        """In a chat, Portugal confirms Porto, and Porto enriches Portugal unless it is a move on a later date."""
        if self._rule is not Rule.ONE or assertion.end or assertion.reading is Reading.ENDED:
            return None
        for key, span in self._open.items():
            if span.over_by(at):
                continue
            if assertion.kind == "extracted" and any(assertion.key in one.within for one in span.assertions):
                return span
            moves = assertion.start is not None and assertion.start.at >= span.start.end
            if key in assertion.within and not moves and all(one.kind == "extracted" for one in span.assertions):
                self._open[assertion.key] = self._last[assertion.key] = self._open.pop(key)
                return span
        return None

    def _confirm(self, span: Span, assertion: Assertion) -> None:
        span.assertions.append(assertion)
        if not (start := assertion.start) or span.pinned:
            return
        if assertion.replaced is not None:
            span.start, span.pinned = span.start if str(start) == str(span.start) else start, True
        elif not any(assertion.key in one.within for one in span.assertions):  # the country's date is not the town's
            observed = span.start.precision is Precision.OBSERVED
            if start.at < span.start.at or start.end < span.start.end or (observed and start.at == span.start.at):
                span.start = start

    def _supersede(self, new: Span, assertion: Assertion, at: datetime) -> None:
        remembered = assertion.kind == "extracted" and (assertion.end or assertion.reading is Reading.ENDED)
        for key, span in list(self._open.items()):
            latest = span.assertions[-1]
            if latest.source == assertion.source and latest.start == assertion.start:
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
        others = (span for span in self._open.values() if not assertion.implied and _means(assertion, span))
        meant = [known] if known else list(others)
        for span in meant:
            if span.over_by(at) or _outranks(span, assertion):
                continue
            span.close_as_told(end, assertion.said)
            span.assertions += [] if assertion.implied else [assertion]
            span.ended_elsewhere = assertion.implied
            self._ended.append(span)
            self._open = {key: other for key, other in self._open.items() if other is not span}
        if assertion.reading is Reading.DENIED or assertion.implied or not assertion.value:
            return
        if any(span.assertions[-1] is assertion or not span.over_by(end.at) for span in meant):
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
    contains = any(ending.key in assertion.within for assertion in span.assertions)
    return not ending.value or contains or alike(ending.value, span.assertions[0].value)


def _outranks(span: Span, ending: Assertion) -> bool:
    """Hearsay cannot end a manual fact, nor deny a person's own word. A marriage's end leaves what was stated."""
    if ending.implied and ending.follows:
        return any(assertion.kind != "extracted" for assertion in span.assertions)
    denied = ending.reading is Reading.DENIED
    return ending.hearsay and any(
        assertion.kind == "manual" or (denied and not assertion.hearsay) for assertion in span.assertions
    )
