"""What a context puts first, and how it cuts."""

from datetime import UTC, datetime, timedelta

from retold.agents.context import Material, context_text
from retold.agents.memory import KnownFact, KnownItem, Profile
from retold.agents.memory_lines import tokens
from retold.agents.recall.excerpts import excerpt
from retold.agents.recall.hits import Exchange, MessageHit

NOW = datetime(2025, 3, 1, tzinfo=UTC)
FILLER = "The weather has been odd all week, with fog in the mornings. " * 12


def item(predicate, text, days_ago=1, **more):
    at = NOW - timedelta(days=days_ago)
    times = {"first_said_at": at, "last_said_at": at, "valid_from": at}
    return KnownItem(
        item_id=text, entity_id="e", entity_name="Ann", predicate=predicate, text=text, confidence=1, **times, **more
    )


def fact(predicate, value):
    return KnownFact(fact_id=value, predicate=predicate, value=value, valid_from="2024", observed=True, confidence=1)


def said(day, sender, text, score=5):
    return MessageHit(chat="c", id=text, sender=sender, sent_at=NOW - timedelta(days=30 - day), text=text, score=score)


PROFILE = Profile(
    entity_id="e",
    name="Ann",
    kind="person",
    facts=(*(fact("likes", f"thing {n}") for n in range(20)), fact("city", "Oslo"), fact("allergy", "nuts")),
    items=(
        item("preference", "Aisle seats"),
        item("plan", "See Japan", date="2031", status="open", is_open=True),
        item("plan", "Dentist", date="2025-03-04", status="open", is_open=True),
        item("commitment", "Send the slides", 90, date="2024-12-05", status="open", is_open=True, overdue=True),
        item("health", "Takes warfarin", 400),
        item("instruction", "Answer in French", 500),
    ),
)
MATERIAL = Material(
    PROFILE,
    query="Which hotel did we stay at?",
    exchanges=[
        Exchange(said(9, "Ann", "The Lux"), before=said(8, "Bob", f"{FILLER}Which hotel was it?")),
        Exchange(said(2, "Ann", f"{FILLER}We booked a hotel. It is by the river. {FILLER}")),
    ],
    now=NOW,
)


def test_lines_come_in_as_the_budget_grows_the_most_needed_first():
    groups = [("nuts", "French", "warfarin", "slides", "Dentist"), ("Lux",), ("Aisle", "Oslo"), ("Japan", "thing 0")]
    text, _ = context_text(MATERIAL, 0, 145)
    assert [[word in text for word in group] for group in (groups[0], groups[-1])] == [[True] * 5, [False] * 2]
    text, truncated = context_text(MATERIAL, 0, 2000)
    assert not truncated and max(map(text.index, groups[0])) < text.index("Lux") < min(map(text.index, groups[2]))
    assert all(tokens(context_text(MATERIAL, 3, budget)[0]) <= budget for budget in range(1, 700, 7))


def test_hits_stand_in_order_of_time_cut_around_the_match_and_a_reply_has_its_question():
    text, _ = context_text(MATERIAL, 0, 2000)
    places = [
        text.index(words) for words in ("We booked a hotel. It is by the river.", '"Which hotel was it?"', "The Lux")
    ]
    assert places == sorted(places) and text.count("fog") < 8


def test_only_instructions_are_marked_to_be_followed():
    lines = context_text(MATERIAL, 0, 2000)[0].split("\n")
    assert "follow" in lines[1] and lines[2] == '- "Answer in French"' and not lines[3].startswith("-")


def test_an_excerpt_keeps_to_its_limit_also_with_no_sentences_and_no_spaces():
    for text in ("word " * 300 + "needle " + "word " * 300, "字" * 2000):
        cut = excerpt(text, ["needl"], 120)
        assert 60 < len(cut) <= 122 and ("needle" in cut) == ("needle" in text)
