"""Whatever the model answers, each message is extracted, or fails with its reason."""

from dataclasses import replace

import pytest

from retold.agents.extraction.hosted import HostedExtractor, Prepared
from retold.agents.extraction.hosted.dialogue import MAX_TURNS
from retold.agents.extraction.hosted.extractor import WINDOW_SIZE
from retold.agents.extraction.window import LOOKBACK, Extraction
from retold.agents.memory import Profile
from retold.schemas.claims import FactClaim, Mention
from retold.schemas.errors import Unavailable
from retold.schemas.ids import entity_id
from tests.agents.extraction.hosted.chats import (
    BOT,
    IVAN,
    PETR,
    FakeMemory,
    extract,
    fact,
    family,
    known_fact,
    message,
    values,
    window,
)
from tests.fakes.anthropic_server import FakeAnthropic
from tests.fakes.connections import model_of
from tests.fakes.openai_server import FakeOpenAI
from tests.fakes.script import Answer, Failure, call, one_fact_each, value_for

EIGHT = window(*(f"Message number {number}" for number in range(1, 9)))
ALL = {m.id: [value_for(m.text)] for m in EIGHT.messages}
CUT_OFF = [fact(quote="Message", value="cut off")]


def failing(step, when):
    return lambda asked: step if when(asked) else one_fact_each(asked)


def test_nothing_found_is_no_failure():
    into, server = extract(EIGHT, Answer(text="none"))
    assert (into.claims, into.failures, server.calls) == ({}, {}, 1)


def test_a_window_with_no_persons_words_costs_nothing():
    chat = window(message("1", "Hello", BOT), " ")
    assert extract(chat)[1].calls == 0
    assert HostedExtractor.estimate(chat, FakeMemory()) == []


@pytest.mark.parametrize(
    ("fake", "step"),
    [
        (FakeAnthropic, Answer(CUT_OFF, stop="max_tokens")),
        (FakeAnthropic, Answer(CUT_OFF, stop="model_context_window_exceeded")),
        (FakeAnthropic, Answer(CUT_OFF, stop="schema_enforcement_failed")),
        (FakeAnthropic, Failure(400, "prompt is too long")),
        (FakeOpenAI, Answer([("record", '{"entity": "e')], stop="max_tokens")),
        (FakeOpenAI, Failure(400, code="context_length_exceeded")),
    ],
)
def test_a_window_that_is_too_much_is_split(fake, step):
    into, server = extract(EIGHT, respond=failing(step, lambda asked: len(asked.messages) > 2), fake=fake)
    assert (values(into), into.failures) == (ALL, {})
    context = server.requests[-1].prompt.partition("# New messages")[0]
    assert "Message number 6" in context
    assert ALL["6"][0] in context


@pytest.mark.parametrize(
    ("stop", "reason"),
    [("refusal", "refused"), ("model_context_window_exceeded", "too long"), ("max_tokens", "output limit")],
)
def test_a_failure_is_narrowed_down_to_its_message(stop, reason):
    into, _ = extract(EIGHT, respond=failing(Answer(stop=stop), lambda asked: "number 3" in asked.prompt))
    assert values(into) == {key: value for key, value in ALL.items() if key != "3"}
    assert list(into.failures) == ["3"]
    assert reason in into.failures["3"]


def test_a_refused_message_of_an_earlier_window_costs_this_one_only_a_split():
    chat = replace(EIGHT, earlier=(message("0", "Forbidden"),))
    into, server = extract(chat, respond=failing(Answer(stop="refusal"), lambda a: "Forbidden" in a.prompt))
    assert (values(into), server.calls) == (ALL, 3)


def test_a_message_is_not_blamed_for_what_memory_holds():
    refuses = failing(Answer(stop="refusal"), lambda asked: "Tver" in asked.prompt)
    into, _ = extract(window("Some news"), respond=refuses, memory=family())
    assert (list(into.claims), into.failures) == (["1"], {})


@pytest.mark.parametrize(
    ("fake", "step"),
    [
        (FakeAnthropic, Answer(CUT_OFF, stop="schema_enforcement_failed")),
        (FakeAnthropic, Answer(stop="tool_use")),
        (FakeOpenAI, Answer([("record", "{not json")])),
        (FakeOpenAI, Answer(text='I will call {"name": "record", "arguments": {}}')),
    ],
)
def test_malformed_output_is_retried_once_and_never_taken_for_nothing(fake, step):
    into, server = extract(EIGHT, step, respond=one_fact_each, fake=fake)
    assert (values(into), server.calls) == (ALL, 2)

    into, server = extract(EIGHT, respond=lambda asked: step, fake=fake)
    assert (into.claims, list(into.failures), server.calls) == ({}, list(ALL), 16)


def test_a_paused_turn_is_continued():
    pauses = [Answer(text=text, stop="pause_turn") for text in ("Reading", "Still reading")]
    script = [*pauses, Answer([fact()], stop="pause_turn"), Answer([fact(value="Bergen")])]
    assert values(extract(window("I live in Oslo"), *script)[0]) == {"1": ["Oslo", "Bergen"]}


def test_endless_reads_stop_at_the_bound_and_what_is_unwritten_fails():
    read = call("find_entity_by_name", name="Olga")
    into, server = extract(window("I live in Oslo", "And more"), respond=lambda asked: Answer([read, fact()]))
    assert (values(into), list(into.failures), server.calls) == ({"1": ["Oslo"]}, ["2"], MAX_TURNS)
    assert "No more look-ups" in str(server.requests[-1].body)


def test_a_passing_failure_leaves_the_paid_calls_and_no_claims():
    into = Extraction()
    script = [Answer(stop="max_tokens"), one_fact_each, Failure(529)]
    with FakeAnthropic(*script) as server, model_of(server) as model, pytest.raises(Unavailable):
        HostedExtractor(model).extract(EIGHT, FakeMemory(), into)
    assert [logged.stop_reason for logged in into.model_calls] == ["max_tokens", "tool_use"]
    assert (len(into.tool_calls), into.claims, into.failures) == (1, {}, {})


def from_a_batch(submitted, now, *script):
    stored, into = HostedExtractor.prepare(submitted, family())[0].model_dump_json(), Extraction()
    with FakeAnthropic(*script) as server, model_of(server) as model:
        prepared = Prepared.model_validate_json(stored)
        reply = model.results(model.submit({"w": prepared.request}))["w"]
        HostedExtractor(model).extract(now, FakeMemory(), into, [prepared], [reply])
    assert [logged.batched for logged in into.model_calls] == [True, False]
    return into, server


def test_a_batchs_reply_keeps_its_meaning_after_memory_has_changed():
    chat = window("She lives in Oslo")
    first = Answer([fact(who="e2"), fact(quote="wrong")], thinking="The wife")
    into, server = from_a_batch(chat, chat, first)
    assert into.claims["1"][0].subject == Mention(entity_id="masha", name="Маша")
    assert server.requests[0].prompt == server.requests[1].prompt


def test_a_batchs_reply_is_set_aside_after_an_edit():
    edited = window(message("1", "I never lived in Oslo", revision=1))
    into, server = from_a_batch(window("I live in Oslo"), edited, Answer([fact()]))
    assert into.claims == {}
    assert "never" in server.requests[1].prompt


def test_a_full_window_with_full_memory_keeps_to_its_budget_and_its_estimate():
    said = [message(str(n), f"{n} {'word ' * 50}"[:220], (IVAN, PETR)[n % 2]) for n in range(100)]
    chat = window(*said[LOOKBACK : LOOKBACK + WINDOW_SIZE], earlier=tuple(said[:LOOKBACK]))
    facts = tuple(known_fact("likes", m.text) for m in said)
    profiles = {
        key: Profile(entity_id=key, name="Someone", kind="person", facts=facts, history=facts)
        for key in (entity_id("home", IVAN.id), entity_id("home", PETR.id))
    }
    claims = [FactClaim(subject=IVAN.mention(), predicate="likes", value=m.text, confidence=1) for m in said]
    memory = FakeMemory(profiles, claims)
    into, server = extract(chat, respond=one_fact_each, memory=memory)
    assert len(into.claims) == WINDOW_SIZE
    assert server.calls / WINDOW_SIZE <= 0.03
    assert server.characters / 4 / WINDOW_SIZE <= 130
    [usage] = HostedExtractor.estimate(chat, memory)
    assert usage.input_tokens + usage.cache_write_tokens == pytest.approx(server.characters / 4, rel=0.05)

    live = replace(chat, messages=chat.messages[:1])
    assert extract(live, memory=memory)[0].model_calls[0].usage.input_tokens <= 600
