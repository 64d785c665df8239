"""The promises of the local extractor, whatever the words."""

import random
import subprocess
import sys
from dataclasses import replace
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retold.agents.extraction.window import LOOKBACK
from retold.schemas.ontology import parse_ontology
from retold.schemas.people import Named
from tests.agents.extraction.local.chats import NOW, extract, messages, said, shown

LINES = [
    "where do you work?",
    "Norvik",
    "my sister Kate is a vet",
    "she lives in Oslo",
    "he moved to Rome",
    "saw Ian today",
    "you speak Dutch",
    "me too",
    "yes",
    "and you?",
    "I live in Leeds",
    "sorry, I meant York",
    "I work there too",
    "and got a dog",
    "как Оля?",
    "переехала в Сочи",
    "ok",
]
AWKWARD = """not since 2019 31.02.2020 born birthday March 99 years ago team our wife 's at no ( ) , * ? " @ann
у меня не в с мы жена брат Машин др 0 лет назад работаю аллергия на зовут ² İ -то ٣ -- 𗀀"""
WORDS = sorted({word for line in (*LINES, AWKWARD) for word in line.split()})


def in_windows(chat, size):
    claims = {}
    for start in range(0, len(chat), size):
        before = chat[:start]
        claims |= extract(
            chat[start : start + size],
            earlier=tuple(before[-LOOKBACK:]),
            replied_to={message.id: message for message in before[:-LOOKBACK]},
            roster=tuple(dict.fromkeys(message.sender for message in before)),
        )
    return claims


@pytest.mark.parametrize("seed", range(8))
def test_claims_do_not_depend_on_window_boundaries_or_later_messages(seed):
    dice = random.Random(seed)
    senders = ["Ann", "Bob", "Cy"][: 2 + seed % 2]
    replies = [f"^{dice.randrange(60)}" if dice.random() < 0.2 else "" for _ in range(60)]
    chat = messages(*(f"{dice.choice(senders)}{reply}> {dice.choice(LINES)}" for reply in replies))
    whole = extract(chat)
    assert any(whole.values())
    assert in_windows(chat, 1) == in_windows(chat, 7) == whole


def test_a_chain_of_pronouns_reaches_no_further_than_the_lookback():
    assert said("saw Kate", *["she speaks Dutch"] * LOOKBACK) == ["Kate: language=Dutch"]
    assert said("saw Kate", *["she speaks Dutch"] * (LOOKBACK + 1)) == []


def test_a_question_from_last_week_is_no_longer_open():
    question, answer = messages("Ann> where do you work?", "Norvik")
    assert shown([question, replace(answer, sent_at=NOW + timedelta(days=7))]) == []


def test_yesterday_is_the_senders_yesterday():
    [message] = messages("I started at Norvik yesterday")
    assert shown([replace(message, sent_at=NOW.replace(hour=1))]) == ["Kim: company=Norvik from 2024-05-14"]


def test_i_in_a_forward_is_its_author():
    [message] = messages("I moved to Turin")
    assert shown([replace(message, forwarded_from=Named(name="Bram"))]) == ["Bram: city=Turin"]
    assert shown([replace(message, forwarded_from=Named())]) == []


def test_an_assistant_is_no_evidence():
    assert said("hi", "Bot> you work at Norvik, and I live in Leeds") == []


def test_a_quote_is_the_clause_and_not_the_message():
    claim, *_ = extract(messages("Long day!! Anyway, I moved to Oslo last month, come and visit"))["0"]
    assert claim.quote == "I moved to Oslo last month"


def test_a_greeting_gives_a_birthday_with_low_confidence():
    [claim] = extract(messages("Ann> hi", "happy birthday!"))["1"]
    assert (claim.value, claim.confidence) == ("--05-15", 0.4)


OWN = """
[predicates.car]
rule = "many"
phrases = ["I drive a {value}", "my car is a {value}", "я езжу на {value}", "I bought a {value} (used)"]

[relations.mentorship]
roles = ["mentee", "mentor"]
labels = { mentor = "mentor", "наставник" = "mentor" }
"""


@pytest.mark.parametrize(
    ("text", "claims"),
    [
        ("I drive a Volvo", ["Kim: car=Volvo"]),
        ("Kate drives an old Saab 900 now", ["Kate: car=old Saab 900"]),
        ("my car is a Fiat", ["Kim: car=Fiat"]),
        ("I don't drive a Volvo anymore", ["Kim: car=Volvo [ended]"]),
        ("I wish I drove a Volvo", []),
        ("езжу на Тойоте", ["Kim: car=Тойота"]),
        ("my mentor Dana agrees", ["mentorship(Dana mentor, Kim mentee)"]),
        ("Олег мой наставник", ["mentorship(Kim mentee, Олег mentor)"]),
    ],
)
def test_a_users_phrases_and_labels_are_read_in_every_person(text, claims):
    assert shown(messages(text), parse_ontology(OWN, "own.toml")) == claims


def test_only_terms_of_the_ontology_are_claimed():
    ontology = parse_ontology('extends = false\n[predicates.city]\nrule = "one"', "own.toml")
    chat = messages("my wife Helen works at Norvik and lives in Oslo. I lead the team with Jun")
    assert shown(chat, ontology) == ["Helen", "Helen: city=Oslo"]


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(st.lists(st.lists(st.sampled_from(WORDS) | st.text(max_size=3), max_size=10), min_size=1, max_size=3))
def test_no_text_raises_and_every_quote_is_exact(texts):
    chat = messages(*(f"{sender}> {' '.join(words)}" for sender, words in zip("ABA", texts, strict=False)))
    claims = extract(chat)
    assert all(claim.quote in message.text for message in chat for claim in claims[message.id])


@pytest.mark.parametrize("junk", ["a", "я ", "«", "1 ", "my wife's ", "me too. ", "Ann, ", "a@", "'a "])
def test_a_huge_message_is_read_only_so_far(junk):
    claims = said("Ann> hi", "I live in Leeds. " + junk * (500_000 // len(junk)) + ". I work at Norvik")
    assert "Kim: city=Leeds" in claims
    assert "Kim: company=Norvik" not in claims


def test_importing_loads_no_dictionary():
    code = "import sys, retold.agents.extraction.local; print({'pymorphy3', 'rapidfuzz'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
