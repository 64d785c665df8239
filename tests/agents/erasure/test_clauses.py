"""Which words of a text go with an erased entity."""

import pytest

from retold.agents.erasure.clauses import Said, spans_about, within
from retold.agents.erasure.names import Meaning, Namesake, Setting, Target
from retold.agents.redaction import blanked, text_key


def target(*names, **more):
    return Target("e" * 24, names[0], frozenset({"e" * 24}), frozenset(names), chats=frozenset({"hers"}), **more)


ZOE = target("Zoe Zorblat", producer_ids=frozenset({"u1", "7"}), handles=frozenset({"zorb"}))
ERIK, IVAN, SHOP = target("Erik"), target("Иван Петров"), target("Target", is_person=False)
ONE_OF_TWO = target("Zoe Zorblat", namesakes={"m": Namesake("m", frozenset({"Zoe Miller"}), has_id=True)})
JOHN = target("John Smith", namesakes={"u2": Namesake("u2", frozenset({"John Smith"}), frozenset({"his"}), True)})


def left(text, whom, gone=(), kept=(), chat="hers"):
    names = [hit[:2] for hit in whom.hits(text, Setting(chat)) if hit.meaning is Meaning.SURE]
    return blanked(text, {text_key(text): spans_about(text, names, gone, kept)})


@pytest.mark.parametrize(
    ("whom", "text", "expected"),
    [
        (ZOE, "Lunch with Zoe Zorblat was fun. The budget is 400.", "Lunch with [erased]. The budget is 400."),
        (ZOE, "I met ZOE ZORBLAT. She has gout, and takes pills. I don't.", "I met [erased]. [erased]. I don't."),
        (ZOE, "Zorblat Zoe, a pilot, is late and I am not", "[erased] and I am not"),
        (ZOE, "Invitees: Ann, Zoe Zorblat, Bob", "Invitees: Ann, [erased], Bob"),
        (ZOE, "Ask Zoe and book the room", "Ask [erased] and book the room"),
        (ZOE, "cc @Zorb, see /users/u1", "cc [erased], see /users/[erased]"),
        (ZOE, '{"text": "Won:\\nZoe Zorblat", "n": 7}', '{"text": "Won:\\n[erased]", "n": 7}'),
        (ZOE, "Write to zoe.zorblat@example.org", "Write to [erased]"),
        (ZOE, "Zoey has 7 zorbs, u12 and Zorblatco", "Zoey has 7 zorbs, u12 and Zorblatco"),
        (IVAN, "Передай Ивану Петрову ключи, а я уехал", "Передай [erased], а я уехал"),
        (SHOP, "Target date for the launch", "Target date for the launch"),
        (SHOP, "We hit the target. Buy it at Target today", "We hit the target. Buy it at [erased]"),
        (target("42", producer_ids=frozenset({"42"})), "I am 42 today", "I am 42 today"),
        (target("90210", producer_ids=frozenset({"90210"})), "Ask 90210", "Ask [erased]"),
        (target("王伟"), "我见了王伟", "我见了[erased]"),
    ],
)
def test_a_name_goes_with_what_is_said_after_it(whom, text, expected):
    assert left(text, whom) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I live in Ystad and my brother Erik is a pilot", "I live in Ystad and [erased]"),
        ("My brother Erik is a pilot and lives in Ystad too", "[erased] and lives in Ystad too"),
        ("I live in Ystad with my tall brother Erik", "I live in Ystad [erased]"),
        ("He is a pilot. I live in Ystad", "[erased]. I live in Ystad"),
    ],
)
def test_the_words_of_a_surviving_claim_stay_and_its_quote_is_still_found(text, expected):
    gone, kept = [Said(text, ("pilot", "brother"))], [Said(text, ("Ystad",))]
    assert left(text, ERIK, gone, kept) == expected
    spans = spans_about(text, [hit[:2] for hit in ERIK.hits(text, Setting("hers"))], gone, kept)
    for quote in (text[:25], text[10:], text[18:30]):
        assert blanked(quote, {text_key(quote): within(quote, text, spans)}) in expected


@pytest.mark.parametrize(
    ("whom", "text", "setting", "meaning"),
    [
        (ZOE, "Zoe is late", Setting("hers"), Meaning.SURE),
        (ZOE, "Zoe is late", Setting("elsewhere"), Meaning.DOUBTFUL),
        (ZOE, "Zoe Kravitz sings", Setting("hers"), Meaning.DOUBTFUL),
        (ZOE, "Zoe Kravitz sings", Setting("hers", None, ZOE.identities), Meaning.DOUBTFUL),
        (ONE_OF_TWO, "Zoe Miller is late", Setting("hers", None, ZOE.identities), None),
        (ONE_OF_TWO, "Zoe is late", Setting("hers"), Meaning.DOUBTFUL),
        (ONE_OF_TWO, "Zoe is late", Setting("hers", None, ZOE.identities), Meaning.SURE),
        (ONE_OF_TWO, "Zoe is late", Setting("hers", None, frozenset({"m"})), None),
        (target("Will Orr"), "I will come", Setting("hers"), None),
        (target("Will Orr"), "Will you come?", Setting("hers"), Meaning.DOUBTFUL),
        (JOHN, "Ask John Smith", Setting("hers"), Meaning.SURE),
        (JOHN, "Ask John Smith", Setting("his"), None),
        (JOHN, "Ask John Smith", Setting(entities=frozenset({"u2"})), None),
    ],
)
def test_a_name_that_may_be_anothers_is_doubtful(whom, text, setting, meaning):
    assert [hit.meaning for hit in whom.hits(text, setting)] == [meaning] * bool(meaning)


def test_a_short_number_is_an_id_only_under_a_persons_key():
    assert [bool(ZOE.hits("7", Setting(), key)) for key in ("userId", "sender id", "page", "id")] == [1, 1, 0, 0]
