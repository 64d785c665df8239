"""A fact claim once its subject is known, how much a set of them weighs, and which lose to others."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from math import prod

from retold.agents import places
from retold.agents.fusion.state import Entry
from retold.agents.redaction import wording_of
from retold.agents.values import is_fuller, value_key, words
from retold.schemas.claims import Reading
from retold.schemas.dates import Moment
from retold.schemas.ontology import Predicate, Rule
from retold.schemas.rows import Source

CORRECTION_WINDOW = timedelta(days=7)
"""How long after a value "no, I meant…" can still refer to it without naming it."""
RECENT = timedelta(days=30)
"""Within this time a person's different word contradicts hearsay. After it, things may just have changed."""
GUESS = 0.5
"""An extracted claim with at most this confidence is a guess or a hint."""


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
    within: frozenset[str] = frozenset()  # the keys of this timeline's places that contain it
    implied: bool = False  # an ending that follows from another timeline, and is no evidence on this one
    follows: frozenset[str] = frozenset()  # sources that told of the very fact that it ends or replaces
    replaced: list["Assertion"] | None = None  # set on an operator's replacement of a fact
    void: bool = False  # replaced, and no evidence for what took its place

    @property
    def source(self) -> str:
        return self.entry.origin.source

    @property
    def guess(self) -> bool:
        return self.kind == "extracted" and self.confidence <= GUESS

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
    def by_operator(self) -> bool:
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
        over = self.reading is Reading.ENDED or (self.end is not None and self.end.holds_from(self.said))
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
    first_hand = [witness for witness in witnessed if not witness[0].origin.forwarded]
    for entry, confidence, quote in first_hand or witnessed[:1]:
        speaker = entry.origin.speaker_id or entry.origin.source
        wording = (entry.claim and entry.claim.wording) or wording_of(quote or "")
        marks = (speaker, entry.origin.said_at.date()), (speaker, wording)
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


# The rest decides which assertions are set aside before time orders the others. It takes them in order said.

Rivals = dict[Assertion, Assertion]
"""For each assertion that lost a conflict, one that it lost to."""


def locate(assertions: Sequence[Assertion], rule: Rule) -> None:
    """Notes which places contain which. Nobody moves from a hometown, so there any town of that name will do."""
    values = {assertion.key: assertion.value for assertion in assertions}
    areas = {key: value for key, value in values.items() if len(values) > 1 and places.may_be_an_area(value)}
    for assertion in assertions if len(values) > 1 else ():
        wider = values if "," in assertion.value else areas  # "Alfama, Lisbon" names what contains it
        others = ((key, value) for key, value in wider.items() if key != assertion.key)
        assertion.within = frozenset(
            key for key, value in others if places.contains(value, assertion.value, any_namesake=rule is Rule.LIFE)
        )


def unify(assertions: Sequence[Assertion], predicate: Predicate) -> None:
    """Gives a less exact value the key of its fuller form, so that both make one fact."""
    fuller: dict[str, str] = {}
    if predicate.format in ("birthday", "phone"):
        groups = _by_key([assertion for assertion in assertions if assertion.value])
        full = [group for group in groups if group[0].value.startswith("+") or predicate.format == "birthday"]
        for part in (group[0] for group in groups if not group[0].value.startswith("+")):
            if fits := [group for group in full if is_fuller(group[0].value, part.value, predicate)]:
                fuller[part.key] = max(fits, key=support)[0].key
    if predicate.place and predicate.rule is not Rule.ONE:
        groups = _by_key([assertion for assertion in assertions if not assertion.ends])
        for region in (group[0] for group in groups if all(assertion.kind == "extracted" for assertion in group)):
            if inside := [group for group in groups if region.key in group[0].within]:
                fuller[region.key] = max(inside, key=support)[0].key
    for index, later in enumerate(assertions):
        if later.reading is Reading.FULLER and not later.within:
            earlier = (other for other in reversed(assertions[:index]) if other.key != later.key and other.value)
            loose = not later.replaces and predicate.rule is not Rule.MANY
            meant = words(later.replaces or later.value)  # "dog Bo" is a fuller "dog", and no fuller "dog Rex"
            if vague := next((other for other in earlier if loose or words(other.value) <= meant), None):
                fuller.setdefault(vague.key, later.key)
    for assertion in assertions if fuller else ():
        path = [assertion.key]
        while path[-1] in fuller and fuller[path[-1]] not in path:
            path.append(fuller[path[-1]])
        looped = path[-1] in fuller
        assertion.key = min(path[path.index(fuller[path[-1]]) :]) if looped else path[-1]


def corrected(assertions: Sequence[Assertion], rule: Rule) -> set[Assertion]:
    """Those that a later correction or denial takes back."""
    revoked: set[Assertion] = set()
    for index, later in enumerate(assertions):
        if later.reading not in (Reading.CORRECTION, Reading.DENIED):
            continue
        earlier = [e for e in assertions[:index] if not e.ends and e.source != later.source]
        if later.reading is Reading.DENIED:
            revoked.update(other for other in earlier if _denies(later, other))
            continue
        # An operator may correct anyone, a speaker only themselves.
        theirs = [e for e in earlier if later.by_operator or (e.speaker and e.speaker == later.speaker)]
        if later.replaces:
            wrong = [other for other in theirs if alike(other.value, later.replaces)]
        elif rule is Rule.LIFE:
            wrong = theirs
        else:
            wrong = [other for other in theirs if other.key == theirs[-1].key and _soon_after(later, other)]
        revoked.update(other for other in wrong if other.key != later.key)
    return revoked


def _soon_after(later: Assertion, earlier: Assertion) -> bool:
    return later.said - earlier.said <= CORRECTION_WINDOW


def _denies(denial: Assertion, earlier: Assertion) -> bool:
    if earlier.kind != "extracted" or not (earlier.key == denial.key or alike(earlier.value, denial.value)):
        return False
    if earlier.speaker == denial.speaker:
        return _soon_after(denial, earlier)
    return denial.own and earlier.hearsay and denial.said - earlier.said <= RECENT


def rivals(assertions: Sequence[Assertion], rule: Rule) -> Rivals:
    holding = [assertion for assertion in assertions if not assertion.ends]
    if rule is Rule.MANY or len({assertion.key for assertion in holding}) < 2:
        return {}
    if rule is Rule.LIFE:
        return _contest(_by_key(holding))
    sole = [assertion for assertion in holding if assertion.reading is not Reading.ALSO]
    lost = _against_authority([assertion for assertion in assertions if assertion.reading is not Reading.ALSO])
    lost |= _at_one_time([assertion for assertion in sole if assertion not in lost])
    return lost | _contradicted([assertion for assertion in sole if assertion not in lost])


def _by_key(assertions: Sequence[Assertion]) -> list[list[Assertion]]:
    groups: dict[str, list[Assertion]] = defaultdict(list)
    for assertion in assertions:
        groups[assertion.key].append(assertion)
    return list(groups.values())


def _contest(groups: Sequence[list[Assertion]]) -> Rivals:
    best = max(groups, key=support)  # of equals, the one said first
    return {assertion: best[0] for group in groups if group is not best for assertion in group}


def _against_authority(assertions: Sequence[Assertion]) -> Rivals:
    """Hearsay that a manual fact or the person's own later word speaks against."""
    firm = [assertion for assertion in assertions if not assertion.hearsay]
    times = [assertion.said for assertion in firm]
    lost: Rivals = {}
    for hearsay in (assertion for assertion in assertions if assertion.hearsay and not assertion.ends):
        index = bisect_right(times, hearsay.said)
        before, after = firm[index - 1] if index else None, firm[index] if index < len(firm) else None
        if before and before.kind == "manual" and _differs(before, hearsay) and _covers(before, hearsay):
            lost[hearsay] = before
        elif after and after.kind == "manual" and not after.by_operator:
            if _differs(after, hearsay) and _covers(after, hearsay):
                lost[hearsay] = after
        elif after and after.own and _differs(after, hearsay) and not (before and before.key == hearsay.key):
            undated = after.start is None and after.said - hearsay.said <= RECENT
            if hearsay.end is None and hearsay.begins.at <= after.said and (undated or _covers(after, hearsay)):
                lost[hearsay] = after
    return lost


def _differs(firm: Assertion, hearsay: Assertion) -> bool:
    nested = hearsay.key in firm.within or firm.key in hearsay.within or words(hearsay.value) < words(firm.value)
    return not firm.ends and firm.key != hearsay.key and not nested


def _covers(firm: Assertion, hearsay: Assertion) -> bool:
    return firm.begins.at <= hearsay.begins.at and (firm.end is None or hearsay.begins.at < firm.end.at)


def _at_one_time(assertions: Sequence[Assertion]) -> Rivals:
    """Different values with one start. One speaker's words are ordered by when they were said."""
    by_start: dict[object, list[Assertion]] = defaultdict(list)
    for assertion in assertions:
        by_start[assertion.begins.at, assertion.begins.precision].append(assertion)
    lost: Rivals = {}
    for tied in by_start.values():
        if len({assertion.speaker or assertion.source for assertion in tied}) > 1:
            lost |= _contest(_by_key(tied))
    return lost


def _contradicted(assertions: Sequence[Assertion]) -> Rivals:
    """One speaker says that another is wrong."""
    lost: Rivals = {}
    for earlier, later in pairwise(assertions):
        disputes = later.reading is Reading.CORRECTION and later.speaker != earlier.speaker
        if disputes and later.key != earlier.key and _soon_after(later, earlier) and earlier not in lost:
            lost |= _contest([[earlier], [later]])
    return lost
