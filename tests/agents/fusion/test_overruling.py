"""What fusion refuses to believe, or undoes, whichever extractor made the claim."""

from itertools import permutations

import pytest

from retold.agents.places import contains
from tests.agents.fusion.given import ANN, BEN, Fused, has, named, related, relative, says, stated

JAN, FEB, MAR = "2024-01-10", "2024-02-10", "2024-03-10"


def timeline(*payloads):
    """The same in every order of arrival."""
    first, *others = (Fused(*order).timeline for order in permutations(payloads))
    assert all(other == first for other in others)
    return [(value, bool(until)) for value, _, until in first]


def own(at, predicate, value, *reading, **more):
    return says(ANN, at, has(ANN, predicate, value, *reading, **more))


@pytest.mark.parametrize("hint", [("Oregon",), ("Chicago", "ended"), ("Chicago", "denied")])
@pytest.mark.parametrize("confidence", [0.4, 0.5])
def test_a_guess_or_a_hint_never_ends_a_plain_statement(hint, confidence):
    said = own(JAN, "city", "Chicago", confidence=0.9), own(FEB, "city", *hint, confidence=confidence)
    assert timeline(*said) == [("Chicago", False)]


def test_a_guess_fills_an_empty_slot_until_a_statement_comes():
    assert timeline(own(JAN, "city", "Ohio", confidence=0.4), own(FEB, "city", "Oslo")) == [
        ("Ohio", True),
        ("Oslo", False),
    ]


@pytest.mark.parametrize("predicate", ["city", "hometown"])
@pytest.mark.parametrize("values", [("Porto", "Portugal"), ("Portugal", "Porto")])
def test_a_place_around_the_known_one_confirms_it_and_one_inside_enriches_it(predicate, values):
    said = own(JAN, predicate, values[0]), own(FEB, predicate, values[1])
    assert timeline(*said) == [("Porto", False)]
    assert Fused(*said).kinds == ["CREATE", "CONFIRM" if values[0] == "Porto" else "ENRICH"]
    assert Fused(*said).reviews == []


def test_another_country_is_a_move():
    assert timeline(own(JAN, "city", "Porto"), own(FEB, "city", "Spain")) == [("Porto", True), ("Spain", False)]


@pytest.mark.parametrize(
    ("outer", "inner", "expected"),
    [
        ("Bavaria", "Munich", True),
        ("USA", "Texas", True),
        ("Россия", "Казань", True),
        ("France", "Paris", True),
        ("France", "Paris, Texas", False),
        ("Canada", "London", False),
        ("Munich", "Bavaria", False),
    ],
)
def test_places_lie_within_their_regions_and_countries(outer, inner, expected):
    assert contains(outer, inner) is expected


@pytest.mark.parametrize(("first", "second"), [("likes", "dislikes"), ("dislikes", "likes")])
def test_liking_and_disliking_one_thing_end_each_other(first, second):
    said = own(JAN, first, "sushi"), own("2024-01-11", first, "jazz"), own(FEB, second, "Sushi")
    for order in permutations(said):
        facts = sorted((row.value, row.predicate, bool(row.valid_until)) for row in Fused(*order).facts)
        assert facts == [("Sushi", second, False), ("jazz", first, False), ("sushi", first, True)]


@pytest.mark.parametrize(("predicate", "old", "new"), [("city", "Leeds", "Porto"), ("company", "Alda", "Brio")])
def test_an_announcement_that_is_called_off_gives_the_old_value_back(predicate, old, new):
    leaves = has(ANN, predicate, old, "ended", valid_until="2024-04-04")
    announced = says(ANN, FEB, leaves, has(ANN, predicate, new, valid_from="2024-04-04"))
    assert timeline(own(JAN, predicate, old), announced) == [(old, True), (new, False)]
    assert timeline(own(JAN, predicate, old), announced, own(MAR, predicate, new, "denied")) == [(old, False)]


@pytest.mark.parametrize(
    "claim",
    [
        has(ANN, "company", "Payments", quote="I joined the Payments team"),
        has(ANN, "company", "Platform team", quote="I moved to the Platform team"),
        has(ANN, "company", "Falcon", quote="I'm on project Falcon now"),
        related("employment", (ANN, "employee"), (named("Growth squad", kind="organization"), "employer")),
    ],
)
def test_a_team_or_a_project_is_no_employer(claim):
    said = own(JAN, "company", "Alda"), says(ANN, FEB, claim)
    assert timeline(*said) == [("Alda", False)]
    assert sorted(row.name for row in Fused(*said).entities.values()) == ["Alda", "Ann Lee"]


def test_a_firm_may_be_called_a_team_and_a_producer_is_believed():
    assert timeline(own(JAN, "company", "Team Liquid", quote="I work at Team Liquid")) == [("Team Liquid", False)]
    assert timeline(stated(JAN, has(ANN, "company", "Platform team"))) == [("Platform team", False)]


def test_a_denied_firm_gets_no_entity_but_a_known_one_still_ends():
    denial = own(FEB, "company", "Kestrel", "denied")
    assert [row.name for row in Fused(denial).entities.values()] == ["Ann Lee"]
    assert timeline(own(JAN, "company", "Kestrel"), denial) == [("Kestrel", True)]


def test_anonymous_forwards_share_no_author():
    def forwarded(author):
        return Fused(says(BEN, JAN, has(named(author), "city", "Lima"), forwarded=True))

    assert (forwarded("Unknown author").people, forwarded("Unknown author").facts) == (["Ben Ode"], [])
    assert forwarded("Bram Peeters").current == [("Bram Peeters", "Lima")]


def test_a_nameless_relative_needs_no_review_and_a_named_one_does():
    assert Fused(says(ANN, JAN, has(relative(ANN, "sister"), "city", "Oslo"))).reviews == []
    assert Fused(says(ANN, JAN, has(named("Zoe Kim"), "city", "Oslo"))).reviews == ["pending_entity"]
