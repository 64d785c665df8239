"""A timeline is a function of a set of claims."""

from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from retold.schemas.claims import Reading
from retold.schemas.events.claims import SourceWithdrawn
from tests.agents.fusion.given import ANN, BEN, CAT, NOW, Fused, has, says, sender, stated, tied

DAYS = st.sampled_from(["2019-05-05", "2021-03-01", "2021-03-02", "2022-07-09", "2024-01-01"])
DATES = st.sampled_from([None, None, None, "2018", "2021", "2021-03", "2021-03-01", "2023-06", "2031"])
VALUES = {
    "city": ["Oslo", "oslo", "Riga", "Old Riga"],
    "company": ["Alda", "Alda Media", "Brio"],
    "birthday": ["--03-15", "1985-03-15", "1986-03-15", "--04-01"],
    "hobby": ["go", "chess"],
}
PEOPLE = [ANN, BEN, CAT, sender("Dan Ito"), sender("Eve Paz")]


@st.composite
def periods(draw):
    start, end = draw(DATES), draw(DATES)
    return {"valid_from": start, "valid_until": end if not (start and end) or start < end else None}


@st.composite
def claim_sets(draw, readings=tuple(Reading)):
    predicate = draw(st.sampled_from(sorted(VALUES)))
    payloads = []
    for number in range(draw(st.integers(1, 8))):
        if draw(st.integers(0, 4)):
            reading = draw(st.sampled_from([Reading.PLAIN] * 4 + list(readings)))
            claim = has(ANN, predicate, draw(st.sampled_from(VALUES[predicate])), reading, **draw(periods()))
        else:
            seated = draw(st.lists(st.sampled_from(PEOPLE), min_size=2, max_size=4, unique=True))
            claim = tied("team", *((each, "member", draw(periods())) for each in seated))
        who = draw(st.sampled_from([ANN, BEN, CAT, "imported", "manual"]))
        at = draw(DAYS)
        made = stated(at, claim, who) if isinstance(who, str) else says(who, at, claim, message=str(number))
        if all(made.origin.source != getattr(each, "origin", each).source for each in payloads):
            payloads.append(made)
            payloads += [SourceWithdrawn(source=made.origin.source, at=NOW)] * (draw(st.integers(0, 7)) == 0)
    return payloads


def outcome(payloads):
    fused, private = Fused(*payloads), {"version", "fact_id", "relation_id", "recorded_at"}
    return sorted(row.model_dump_json(exclude=private) for row in (*fused.facts, *fused.relations)), fused.reviews


@settings(max_examples=400)
@given(claim_sets(), st.randoms(use_true_random=False))
def test_any_order_and_any_duplication_give_the_same_values_intervals_and_confidence(payloads, random):
    arrival = payloads + random.sample(payloads, random.randint(0, len(payloads)))
    random.shuffle(arrival)
    assert outcome(arrival) == outcome(payloads)


@settings(max_examples=300)
@given(claim_sets(readings=(Reading.CORRECTION, Reading.DENIED)))
def test_one_value_at_a_time_never_overlaps_unless_it_is_remembered_from_the_past(payloads):
    bounded = {c.value for p in payloads for c in getattr(p, "claims", ()) if getattr(c, "valid_until", None)}
    rows = [row for row in Fused(*payloads).facts if row.status == "accepted" and row.predicate in ("city", "company")]
    assert all(row.valid_until is None or row.valid_from <= row.valid_until for row in rows)
    lasting = sorted((row for row in rows if row.valid_from != row.valid_until), key=lambda row: row.valid_from)
    for earlier, later in pairwise(lasting) if not bounded else ():
        assert earlier.valid_until is not None
        assert earlier.valid_until <= later.valid_from
