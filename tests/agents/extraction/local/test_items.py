"""Items are a person's own sentences, chosen by the classifier, and later messages follow them up."""

import numpy as np
import pytest

from retold.agents.extraction.local.items import train
from retold.agents.extraction.local.items.classifier import WEIGHTS, features
from retold.schemas.claims import ItemClaim
from tests.agents.extraction.local.chats import extract, messages, who

TO_ASSISTANT, TO_FRIEND = "Bot> How can I help?", "Ann> hi"


def items(*lines):
    """Of the last message. The day is Wednesday 15 May 2024."""
    chat = messages(*lines)
    return [claim for claim in extract(chat)[chat[-1].id] if isinstance(claim, ItemClaim)]


def test_the_weights_were_fitted_to_these_sentences_and_features():
    with WEIGHTS.open("rb") as file, np.load(file) as stored:
        digest, names = str(stored["digest"]), set(stored["names"].tobytes().decode().split("\n"))
    assert digest == train.digest(), "run python -m retold.agents.extraction.local.items.train"
    assert names == set(train.vocabulary(features(example.passage) for example in train.examples()))


@pytest.mark.parametrize(
    ("before", "text", "predicate", "date"),
    [
        (TO_ASSISTANT, "I have an eye test on the 22nd.", "plan", "2024-05-22"),
        (TO_ASSISTANT, "I sold my flat yesterday.", "event", "2024-05-14"),
        (TO_ASSISTANT, "Never suggest recipes with celery.", "instruction", None),
        (TO_ASSISTANT, "I prefer trains to planes.", "preference", None),
        (TO_ASSISTANT, "We chose Django for the new service.", "decision", None),
        (TO_ASSISTANT, "I was diagnosed with gout.", "health", None),
        (TO_ASSISTANT, "I drive a 2015 Mazda 3.", "possession", None),
        (TO_ASSISTANT, "Remember that the gate code is 4471.", "note", None),
        (TO_ASSISTANT, "Во вторник лечу в Ереван.", "plan", "2024-05-21"),
        (TO_ASSISTANT, "Не используй смайлики.", "instruction", None),
        (TO_FRIEND, "I'll refund $249.99 by Friday.", "commitment", "2024-05-17"),
        (TO_FRIEND, "I ran the Oslo marathon last month!", "event", "2024-04"),
        (TO_FRIEND, "завтра пришлю тебе договор", "commitment", "2024-05-16"),
    ],
)
def test_an_item_is_the_sentence_itself_with_its_date_resolved(before, text, predicate, date):
    [item] = items(before, text)
    assert (who(item.subject), item.predicate, item.text, item.date) == ("Kim", predicate, text, date)


@pytest.mark.parametrize(
    "lines",
    [
        (TO_ASSISTANT, "What's the capital of Peru?"),
        (TO_ASSISTANT, "If I move to Oslo I'll need a car."),
        (TO_ASSISTANT, "thanks, that helps"),
        (TO_ASSISTANT, "I have a question about taxes."),
        (TO_ASSISTANT, "Translate: I am flying to Rome on Friday."),
        (TO_ASSISTANT, "I live in Leeds."),  # a fact holds all of it
        ("hi", "Bot> I'll send you the report by Friday."),
        (TO_FRIEND, "I'm doing well, talk to you tomorrow!"),
        (TO_FRIEND, "You flew to Lisbon last week."),
        (TO_FRIEND, "If I win I'll buy a boat in June."),
        (TO_FRIEND, "It's also my favourite part of autumn."),
        (TO_FRIEND, "oh sure, I'll rewrite the whole backend by Friday /s"),
    ],
)
def test_chatter_and_other_peoples_words_are_no_items(lines):
    assert items(*lines) == []


@pytest.mark.parametrize(
    ("text", "predicate"),
    [
        ("Always wanted to see Iceland", "instruction"),
        ("Never had a car", "instruction"),
        ("Don't really like opera", "instruction"),
        ("Don't know much about wine", "instruction"),
        ("Никогда не ем после шести", "instruction"),
        ("Жена хочет, чтобы мы переехали в Тулу", "event"),
    ],
)
def test_a_statement_is_no_order_and_a_wish_no_event(text, predicate):
    assert predicate not in [item.predicate for item in items(TO_ASSISTANT, text)]


@pytest.mark.parametrize("text", ["Never put meetings on Fridays", "Don't like emojis, so never use them"])
def test_an_order_that_resembles_a_statement_is_kept(text):
    assert [item.predicate for item in items(TO_ASSISTANT, text)] == ["instruction"]


def test_an_item_goes_to_whom_it_is_about_and_a_promise_names_who_gets_it():
    [injury] = items("Noor> hi", "Noor broke her ankle")
    [promise] = items(TO_FRIEND, "I'll send you the slides by Friday")
    assert (who(injury.subject), who(promise.subject), who(promise.parties["to"])) == ("Noor", "Kim", "Ann")


def test_a_pronoun_in_any_case_form_is_read():
    [item] = items(TO_ASSISTANT, "С ним мы в июне открываем кофейню")
    assert (who(item.subject), item.date) == ("Kim", "2024-06")


TRIP, SLIDES = "I'm flying to Lisbon on 14 June", "I'll send you the slides by Friday"


@pytest.mark.parametrize(
    ("lines", "change"),
    [
        ((TO_FRIEND, TRIP, "the Lisbon trip is off"), ("cancelled", None, None)),
        ((TO_FRIEND, TRIP, "Lisbon got moved to 21 June"), (None, "2024-06-21", None)),
        ((TO_FRIEND, SLIDES, "Ann> thanks", "sent it"), ("done", None, None)),
        ((TO_FRIEND, "в пятницу лечу в Казань", "поездка в Казань отменилась"), ("cancelled", None, None)),
        ((TO_ASSISTANT, "I prefer window seats", "from now on aisle seats"), (None, None, "replaced")),
        ((TO_ASSISTANT, "I take insulin for my diabetes", "Bot> Noted", "forget that"), (None, None, "withdrawn")),
        ((TO_FRIEND, TRIP, "Ann> when?", "I'm flying to Lisbon on 14 June"), (None, "2024-06-14", None)),
    ],
)
def test_a_later_message_follows_an_item_up(lines, change):
    [follow_up] = [item for item in items(*lines) if item.opened_in]
    assert (follow_up.status, follow_up.date, follow_up.ends) == change


@pytest.mark.parametrize(
    "lines",
    [
        (TRIP, "is the Lisbon trip off?"),
        (TRIP, "the Lisbon trip is not cancelled"),
        (TRIP, "the Oslo conference is off"),
        (TRIP, "Ann> my Lisbon trip is off"),
        (TRIP, "No wonder you're planning another trip"),
        ("We're going to a jazz bar in Miami", "I flew from Miami to Denver to visit friends"),
        (SLIDES, "I haven't sent the slides yet"),
        (SLIDES, "I'll send you the budget by Monday"),
        (SLIDES, "don't forget that"),
    ],
)
def test_what_only_resembles_a_follow_up_leaves_the_item_alone(lines):
    assert items(TO_FRIEND, lines[0])
    assert [item for item in items(TO_FRIEND, *lines) if item.opened_in] == []


def test_a_birthday_is_a_fact_and_no_plan_unless_more_is_said():
    assert items(TO_ASSISTANT, "My birthday is June 3") == []
    [party] = items(TO_ASSISTANT, "My birthday is on June 3 and I'm throwing a party at the lake")
    assert (party.predicate, party.date) == ("plan", "2024-06-03")
