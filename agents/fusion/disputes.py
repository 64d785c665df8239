"""Which assertions on one subject are set aside before time orders the rest. All take them in order said."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta
from itertools import pairwise

from retold.agents.fusion.assertion import Assertion, alike, support
from retold.agents.values import is_fuller, words
from retold.schemas.claims import Reading
from retold.schemas.dates import Moment
from retold.schemas.ontology import Predicate, Rule

SLIP = timedelta(days=7)
"""How long after a value "no, I meant…" can still refer to it without naming it."""
RECENT = timedelta(days=30)
"""Within this time a person's different word contradicts hearsay. After it, things may just have changed."""

Rivals = dict[Assertion, Assertion]
"""For each assertion that lost a conflict, one that it lost to."""


def unify(assertions: Sequence[Assertion], predicate: Predicate) -> None:
    """Gives a less exact value the key of its fuller form, so that both make one fact."""
    fuller: dict[str, str] = {}
    if predicate.format in ("birthday", "phone"):
        groups = _by_key([assertion for assertion in assertions if assertion.value])
        full = [group for group in groups if group[0].value.startswith("+") or predicate.format == "birthday"]
        for part in (group[0] for group in groups if not group[0].value.startswith("+")):
            if fits := [group for group in full if is_fuller(group[0].value, part.value, predicate)]:
                fuller[part.key] = max(fits, key=support)[0].key
    for index, later in enumerate(assertions):
        if later.reading is Reading.FULLER:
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
    struck: set[Assertion] = set()
    for index, later in enumerate(assertions):
        if later.reading not in (Reading.CORRECTION, Reading.DENIED):
            continue
        source = later.entry.origin.source
        earlier = [e for e in assertions[:index] if not e.ends and e.entry.origin.source != source]
        if later.reading is Reading.DENIED:
            struck.update(other for other in earlier if _denies(later, other))
            continue
        # An operator may correct anyone, a speaker only themselves.
        theirs = [e for e in earlier if later.decreed or (e.speaker and e.speaker == later.speaker)]
        if later.replaces:
            wrong = [other for other in theirs if alike(other.value, later.replaces)]
        elif rule is Rule.LIFE:
            wrong = theirs
        else:
            wrong = [other for other in theirs if other.key == theirs[-1].key and later.said - other.said <= SLIP]
        struck.update(other for other in wrong if other.key != later.key)
    return struck


def _denies(denial: Assertion, earlier: Assertion) -> bool:
    if earlier.kind != "extracted" or not (earlier.key == denial.key or alike(earlier.value, denial.value)):
        return False
    if earlier.speaker == denial.speaker:
        return denial.said - earlier.said <= SLIP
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
    for rumour in (assertion for assertion in assertions if assertion.hearsay and not assertion.ends):
        index = bisect_right(times, rumour.said)
        before, after = firm[index - 1] if index else None, firm[index] if index < len(firm) else None
        if before and before.kind == "manual" and _differs(before, rumour) and _covers(before, rumour):
            lost[rumour] = before
        elif after and after.kind == "manual" and not after.decreed:
            if _differs(after, rumour) and _covers(after, rumour):
                lost[rumour] = after
        elif after and after.own and _differs(after, rumour) and not (before and before.key == rumour.key):
            undated = after.start is None and after.said - rumour.said <= RECENT
            if rumour.end is None and rumour.begins.at <= after.said and (undated or _covers(after, rumour)):
                lost[rumour] = after
    return lost


def _differs(firm: Assertion, rumour: Assertion) -> bool:
    return not firm.ends and firm.key != rumour.key and not words(rumour.value) < words(firm.value)


def _covers(firm: Assertion, rumour: Assertion) -> bool:
    return firm.begins.at <= rumour.begins.at and (firm.end is None or rumour.begins.at < firm.end.at)


def _at_one_time(assertions: Sequence[Assertion]) -> Rivals:
    """Different values with one start. One speaker's words are ordered by when they were said."""
    by_start: dict[Moment, list[Assertion]] = defaultdict(list)
    for assertion in assertions:
        by_start[assertion.begins].append(assertion)
    lost: Rivals = {}
    for tied in by_start.values():
        if len({assertion.speaker or assertion.entry.origin.source for assertion in tied}) > 1:
            lost |= _contest(_by_key(tied))
    return lost


def _contradicted(assertions: Sequence[Assertion]) -> Rivals:
    """One speaker says that another is wrong."""
    lost: Rivals = {}
    for earlier, later in pairwise(assertions):
        disputes = later.reading is Reading.CORRECTION and later.speaker != earlier.speaker
        if disputes and later.key != earlier.key and later.said - earlier.said <= SLIP and earlier not in lost:
            lost |= _contest([[earlier], [later]])
    return lost
