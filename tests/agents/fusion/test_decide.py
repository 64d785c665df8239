"""The decision table: given these claims, then these decisions and this timeline."""

import pytest

from retold.schemas.events.claims import SourceWithdrawn
from tests.agents.fusion.given import ANN, BEN, CAT, NOW, Fused, has, says, stated


def own(at, predicate, value, reading="plain", **more):
    return says(ANN, at, has(ANN, predicate, value, reading, **more))


def heard(at, predicate, value, reading="plain", by=BEN, **more):
    return says(by, at, has(ANN, predicate, value, reading, **more))


TABLE = {
    "a first value is created": (
        [own("2020-01-01", "city", "Oslo")],
        ["CREATE"],
        [("Oslo", "2020-01-01", None)],
    ),
    "the same value in other case and spacing is confirmed": (
        [own("2020-01-01", "city", "New York"), heard("2021-01-01", "city", "new  york")],
        ["CREATE", "CONFIRM"],
        [("New York", "2020-01-01", None)],
    ),
    "a fuller birthday enriches": (
        [own("2020-01-01", "birthday", "--03-15"), own("2021-01-01", "birthday", "1985-03-15")],
        ["CREATE", "ENRICH"],
        [("1985-03-15", "2020-01-01", None)],
    ),
    "a value read as fuller enriches": (
        [own("2020-01-01", "city", "Norway"), own("2021-01-01", "city", "Oslo", "fuller", replaces="Norway")],
        ["CREATE", "ENRICH"],
        [("Oslo", "2020-01-01", None)],
    ),
    "a phone gains its country": (
        [own("2020-01-01", "phone", "02079460321"), own("2021-01-01", "phone", "+442079460321")],
        ["CREATE", "ENRICH"],
        [("+442079460321", "2020-01-01", None)],
    ),
    "a later value supersedes": (
        [own("2020-01-01", "city", "Oslo"), own("2022-05-05", "city", "Riga", valid_from="2022-03")],
        ["CREATE", "SUPERSEDE"],
        [("Oslo", "2020-01-01", "2022-03"), ("Riga", "2022-03", None)],
    ),
    "an older value that arrives late takes its place in time": (
        [own("2022-01-01", "city", "Riga"), own("2020-01-01", "city", "Oslo")],
        ["CREATE", "CREATE"],
        [("Oslo", "2020-01-01", "2022-01-01"), ("Riga", "2022-01-01", None)],
    ),
    "A, B and A again are three facts": (
        [own("2020-01-01", "city", "Oslo"), own("2021-01-01", "city", "Riga"), own("2022-01-01", "city", "Oslo")],
        ["CREATE", "SUPERSEDE", "SUPERSEDE"],
        [("Oslo", "2020-01-01", "2021-01-01"), ("Riga", "2021-01-01", "2022-01-01"), ("Oslo", "2022-01-01", None)],
    ),
    "also adds a value": (
        [own("2020-01-01", "company", "Alda"), own("2021-01-01", "company", "Brio", "also")],
        ["CREATE", "CREATE"],
        [("Alda", "2020-01-01", None), ("Brio", "2021-01-01", None)],
    ),
    "two values in one message both hold": (
        [says(ANN, "2020-01-01", has(ANN, "company", "Alda"), has(ANN, "company", "Brio"))],
        ["CREATE", "CREATE"],
        [("Alda", "2020-01-01", None), ("Brio", "2020-01-01", None)],
    ),
    "leaving ends with no successor, by a shorter name too": (
        [own("2020-01-01", "company", "Alda Media"), own("2021-01-01", "company", "Alda", "ended")],
        ["CREATE", "END"],
        [("Alda Media", "2020-01-01", "2021-01-01")],
    ),
    "a Russian firm is one firm, whichever base form was guessed": (
        [
            own("2020-01-01", "company", "Фортелика"),
            own("2021-01-01", "company", "Фортелик"),
            own("2022-01-01", "company", "Фортелик", "ended"),
        ],
        ["CREATE", "CONFIRM", "END"],
        [("Фортелика", "2020-01-01", "2022-01-01")],
    ),
    "quitting ends whatever held": (
        [own("2020-01-01", "company", "Alda"), own("2021-01-01", "company", "", "ended")],
        ["CREATE", "END"],
        [("Alda", "2020-01-01", "2021-01-01")],
    ),
    "a job of the past leaves the present one alone": (
        [own("2020-01-01", "company", "Alda"), own("2021-01-01", "company", "Brio", "ended")],
        ["CREATE", "END"],
        [("Alda", "2020-01-01", None), ("Brio", "2021-01-01", "2021-01-01")],
    ),
    "a hobby can end and begin again": (
        [own("2020-01-01", "hobby", "go"), own("2021-01-01", "hobby", "go", "ended"), own("2022-01-01", "hobby", "go")],
        ["CREATE", "END", "CREATE"],
        [("go", "2020-01-01", "2021-01-01"), ("go", "2022-01-01", None)],
    ),
    "a speaker's correction retracts": (
        [own(1, "birthday", "--03-12"), own(2, "birthday", "--03-21", "correction")],
        ["CREATE", "RETRACT", "CREATE"],
        [("--03-21", "2024-01-01", None)],
    ),
    "a correction years later does not rewrite history": (
        [own("2020-01-01", "city", "Oslo"), own("2023-01-01", "city", "Riga", "correction")],
        ["CREATE", "SUPERSEDE"],
        [("Oslo", "2020-01-01", "2023-01-01"), ("Riga", "2023-01-01", None)],
    ),
    "a person's denial retracts hearsay": (
        [heard(1, "company", "Alda"), own(2, "company", "Alda", "denied")],
        ["CREATE", "RETRACT"],
        [],
    ),
    "another's denial leaves a person's own word": (
        [own(1, "company", "Alda"), heard(2, "company", "Alda", "denied")],
        ["CREATE"],
        [("Alda", "2024-01-01", None)],
    ),
    "a vague date does not jump before what it follows": (
        [own("2024-02-01", "city", "Oslo"), own("2024-06-01", "city", "Riga", valid_from="2024")],
        ["CREATE", "SUPERSEDE"],
        [("Riga", "2024", None), ("Oslo", "2024-02-01", "2024-02-01")],
    ),
    "old hearsay is simply superseded": (
        [heard("2020-01-01", "city", "Oslo"), own("2023-01-01", "city", "Riga")],
        ["CREATE", "SUPERSEDE"],
        [("Oslo", "2020-01-01", "2023-01-01"), ("Riga", "2023-01-01", None)],
    ),
    "a shorter wording in a chat confirms": (
        [own("2020-01-01", "position", "senior engineer"), own("2021-01-01", "position", "engineer")],
        ["CREATE", "CONFIRM"],
        [("senior engineer", "2020-01-01", None)],
    ),
}


@pytest.mark.parametrize(("claims", "kinds", "timeline"), TABLE.values(), ids=TABLE)
def test_claims_lead_to_decisions_and_a_timeline(claims, kinds, timeline):
    fused = Fused(*claims)
    assert (fused.kinds, fused.timeline) == (kinds, timeline)
    assert "conflict" not in fused.reviews


CONFLICTS = {
    "two hometowns": ([heard(1, "hometown", "Oslo"), heard(2, "hometown", "Riga", by=CAT)], "Oslo"),
    "a person's own hometown wins": ([heard(1, "hometown", "Oslo"), own(2, "hometown", "Riga")], "Riga"),
    "hearsay against a person's own later word": ([heard(1, "city", "Oslo"), own(2, "city", "Riga")], "Riga"),
    "hearsay within what a person says of themselves": (
        [heard("2022-01-01", "city", "Oslo"), own("2024-01-01", "city", "Riga", valid_from="2019")],
        "Riga",
    ),
    "hearsay against a manual fact": (
        [stated("2020-01-01", has(ANN, "city", "Oslo"), "manual"), heard("2023-01-01", "city", "Riga")],
        "Oslo",
    ),
    "one start for two values": (
        [
            stated("2020-01-01", has(ANN, "city", "Oslo", valid_from="2019", confidence=0.5)),
            stated("2021-01-01", has(ANN, "city", "Riga", valid_from="2019")),
        ],
        "Riga",
    ),
    "one speaker corrects another": ([heard(1, "city", "Oslo"), heard(2, "city", "Riga", "correction", CAT)], "Oslo"),
}


@pytest.mark.parametrize(("claims", "current"), CONFLICTS.values(), ids=CONFLICTS)
def test_a_conflict_opens_a_review_and_the_better_supported_value_stays(claims, current):
    fused = Fused(*claims)
    assert "CONFLICT" in fused.kinds
    assert fused.reviews == ["conflict"]
    assert [value for value, _, _ in fused.timeline] == [current]


def test_disputed_hearsay_leaves_no_gap_in_what_it_disputed():
    fused = Fused(own("2020-01-01", "city", "Oslo"), heard(1, "city", "Riga"), own(2, "city", "Oslo", quote="still"))
    assert fused.timeline == [("Oslo", "2020-01-01", None)]


def confidence(*claims):
    [fact] = Fused(*claims).facts
    return fact.confidence


def test_a_new_witness_raises_confidence():
    assert confidence(own(1, "city", "Oslo"), heard(2, "city", "Oslo")) == 0.96


@pytest.mark.parametrize(
    "again",
    [
        own(2, "city", "Oslo", quote="as I said, Oslo"),
        own("2025-01-01", "city", "Oslo"),
        says(BEN, "2025-01-01", has(ANN, "city", "Oslo", quote="other words"), forwarded=True),
    ],
    ids=["on the same day", "in the same words", "forwarded"],
)
def test_a_repeat_or_a_forward_adds_no_confidence(again):
    assert confidence(own(1, "city", "Oslo"), again) == 0.8


def test_withdrawing_a_value_makes_the_one_before_it_current_again():
    later = own("2022-01-01", "city", "Riga")
    fused = Fused(own("2020-01-01", "city", "Oslo"), later, SourceWithdrawn(source=later.origin.source, at=NOW))
    assert fused.kinds == ["CREATE", "SUPERSEDE", "RETRACT"]
    assert fused.timeline == [("Oslo", "2020-01-01", None)]


def test_an_edit_that_says_the_same_keeps_the_fact_and_its_id():
    first, second = (says(ANN, 1, has(ANN, "city", "Oslo"), revision=revision) for revision in (0, 5))
    fused = Fused(first, second)
    assert "RETRACT" not in fused.kinds
    assert len({decision.fact_id for decision in fused.decisions if decision.fact_id}) == 1
