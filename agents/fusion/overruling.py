"""What is set aside before a timeline is drawn: announcements that were called off, and what an operator replaced."""

from collections.abc import Sequence

from retold.agents.fusion.assertion import RECENT, Assertion, alike
from retold.agents.values import value_key
from retold.schemas import ids
from retold.schemas.claims import Reading
from retold.schemas.dates import Precision


def called_off(said: Sequence[Assertion]) -> set[Assertion]:
    """Announcements that never came true, the departures announced with them, and the words that called them off."""
    off: set[Assertion] = set()
    for index, denial in enumerate(said):
        if not denial.ends:
            continue
        plans = [plan for at, plan in enumerate(said[:index]) if _calls_off(denial, plan, said[at + 1 : index])]
        sources = {plan.source for plan in plans}
        off.update(plans, (one for one in said[:index] if one.source in sources and one.ends and is_ahead(one)))
        if plans or (denial.reading is Reading.DENIED and not denial.value):
            off.add(denial)
    return off


def is_ahead(assertion: Assertion) -> bool:
    """Whether it tells of what was still to come, as "in March" may on 3 March."""
    date = assertion.end if assertion.ends else assertion.start
    if date is None:
        return False
    return not date.holds_from(assertion.said) or (date.precision is Precision.MONTH and assertion.said < date.end)


def _calls_off(denial: Assertion, plan: Assertion, between: Sequence[Assertion]) -> bool:
    if plan.start is None or plan.kind == "manual" or plan.source == denial.source or not is_ahead(plan):
        return False
    if not (denial.own or (denial.speaker and denial.speaker == plan.speaker)):
        return False
    meant = denial.key == plan.key or alike(denial.value, plan.value) or denial.key in plan.within
    if denial.reading is not Reading.DENIED:  # nobody leaves what has yet to begin
        return meant and denial.end is None and not plan.start.holds_from(denial.said)
    came_true = any(one.key == plan.key and not (one.ends or is_ahead(one)) for one in between)
    return (meant or not denial.value) and not came_true and denial.said - plan.start.end <= RECENT


def substitute(said: Sequence[Assertion]) -> set[Assertion]:
    """Gives each operator's replacement the evidence of the fact that it replaces. Returns what leaves the timeline.

    The rest stays, with the new value, so that the fact keeps its place among its neighbours.
    """
    aside: set[Assertion] = set()
    for new in (one for one in said if one.by_operator and one.replaces):
        new.reading, new.replaced = Reading.PLAIN, _cited(new, said)
        holding = [old for old in new.replaced if not (old.ends or old.replaced is not None or old in aside)]
        moved = new.end is not None and all(old.begins.at >= new.end.end for old in holding)
        is_past = all(old.end or old.reading is Reading.ENDED for old in holding)
        for old in new.replaced:
            undone = old.replaced is not None or (old.ends and not new.end)
            old.void = old.void or undone or not alike(new.replaces or "", new.value)
            old.value, old.key, old.value_entity_id = new.value, new.key, new.value_entity_id
            if moved or old not in holding:
                aside.add(old)
            else:
                old.end = new.end if is_past else None
                old.reading = Reading.PLAIN if old.reading in (Reading.ENDED, Reading.FULLER) else old.reading
    return aside


def _cited(new: Assertion, said: Sequence[Assertion]) -> list[Assertion]:
    """Of each cited source, the claims on the replaced value, however a later run words them."""
    wanted, found = new.replaces or "", []
    for source in new.entry.origin.cites:
        own = [one for one in said if one.source == source]
        unedited = [one for one in own if one.entry.origin.revision <= ids.revision(new.said)]
        same = [one for one in own if value_key(one.value) == value_key(wanted)]
        same = same or [one for one in own if alike(one.value, wanted)] or (unedited if len(own) == 1 else [])
        found += same or [one for one in unedited if not one.value]
    return found
