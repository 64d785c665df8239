"""A timeline is a function of a set of claims."""

from itertools import combinations

from hypothesis import example, given, settings
from hypothesis import strategies as st

from retold.schemas.claims import Reading
from retold.schemas.dates import Moment
from retold.schemas.events.claims import SourceWithdrawn
from tests.agents.fusion.given import ANN, BEN, CAT, NOW, Fused, has, related, says, sender, stated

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
def claim_sets(draw, readings=tuple(Reading), predicates=tuple(VALUES)):
    predicate = draw(st.sampled_from(predicates))
    payloads = []
    for number in range(draw(st.integers(1, 8))):
        if draw(st.integers(0, 4)):
            reading = draw(st.sampled_from([Reading.PLAIN] * 4 + list(readings)))
            claim = has(ANN, predicate, draw(st.sampled_from(VALUES[predicate])), reading, **draw(periods()))
        else:
            members = draw(st.lists(st.sampled_from(PEOPLE), min_size=2, max_size=4, unique=True))
            claim = related("team", *((person, "member", draw(periods())) for person in members))
        who = draw(st.sampled_from([ANN, BEN, CAT, "imported", "manual"]))
        at = draw(DAYS)
        made = stated(at, claim, who) if isinstance(who, str) else says(who, at, claim, message=str(number))
        if all(made.origin.source != getattr(payload, "origin", payload).source for payload in payloads):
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


def is_remembered(fused, past, other):
    """Whether a chat told of `past` with its end, and `other` was heard of since then: a side job, say."""
    told = (entry.claim for entry in fused.evidence(past) if entry.origin.kind == "extracted")
    ends = [Moment.of(claim.valid_until).at for claim in told if claim.valid_until]
    return any(entry.origin.said_at >= end for end in ends for entry in fused.evidence(other))


@settings(max_examples=500)
@given(claim_sets(readings=(Reading.CORRECTION, Reading.DENIED), predicates=("city", "company")))
@example(  # a start moves back to before a value that had already ended
    [
        stated("2019-05-05", has(ANN, "city", "Oslo", valid_until="2021-03-01")),
        stated("2023-01-01", has(ANN, "city", "Riga")),
        stated("2024-01-01", has(ANN, "city", "Riga", valid_from="2022")),
        says(ANN, "2024-02-02", has(ANN, "city", "Riga", valid_from="2020")),
    ]
)
@example(  # it does so past an ended value, into the one before that
    [
        says(ANN, "2019-05-05", has(ANN, "city", "Oslo")),
        says(ANN, "2021-03-01", has(ANN, "city", "Bern")),
        says(ANN, "2021-03-02", has(ANN, "city", "Bern", Reading.ENDED)),
        says(ANN, "2022-07-09", has(ANN, "city", "Riga")),
        says(ANN, "2024-01-01", has(ANN, "city", "Riga", valid_from="2020")),
    ]
)
def test_one_value_at_a_time_never_overlaps_unless_it_is_remembered_from_the_past(payloads):
    fused = Fused(*payloads)
    rows = [row for row in fused.facts if row.status == "accepted"]
    assert all(row.valid_until is None or row.valid_from <= row.valid_until for row in rows)
    lasting = sorted((row for row in rows if row.valid_from != row.valid_until), key=lambda row: row.valid_from)
    for earlier, later in combinations(lasting, 2):
        if earlier.valid_until is None or earlier.valid_until > later.valid_from:
            assert is_remembered(fused, earlier, later) or is_remembered(fused, later, earlier), fused.timeline
