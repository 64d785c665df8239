"""The extraction stage, with a hosted model faked on loopback."""

import pytest

from retold.agents.extraction.local import LocalExtractor
from retold.agents.fusion import facts
from retold.projections.queues.leases import LONG_BACKLOG, ExtractionScope, Scheduler
from retold.schemas.claims import FactClaim
from retold.streams.runtime.stage import catch_up
from retold.streams.stages.extraction.queue import ENQUEUE
from tests.events import chat, fact, post
from tests.fakes.anthropic_server import FakeAnthropic
from tests.fakes.openai_server import FakeOpenAI
from tests.fakes.script import Answer, Failure, Garbage, Slow, call, finding, one_fact_each, record
from tests.product import eventually

CLAUDE = ("--extractor", "claude")


@pytest.fixture
def model(retold):
    with FakeAnthropic(respond=one_fact_each) as server:
        retold.use_model(server)
        retold.environment["RETOLD_WINDOW_SIZE"] = "10"
        yield server
    assert server.violations == []


def lines(count, **more):
    return [post(n, "Ann", f"message {n} of {more}", **more) for n in range(count)]


def count(retold, view):
    return retold.values(f"SELECT count(*) FROM {view}")[0]


@pytest.mark.parametrize(("fake", "provider"), [(FakeAnthropic, "claude"), (FakeOpenAI, "openai")])
def test_a_window_costs_one_call_and_every_call_is_logged(on_either_log, fake, provider):
    retold = on_either_log
    with fake(respond=one_fact_each) as model:
        retold.use_model(model, provider)
        retold.environment["RETOLD_PRICES"] = "2,10"
        retold.ingest(*lines(90), flags=("--extractor", provider))
        retold.ingest(*lines(90), flags=("--extractor", provider))
        retold.json("rebuild")
    assert (model.calls, count(retold, "current_facts"), count(retold, "tool_calls")) == (2, 90, 2)
    [usage] = retold.sql("TABLE model_usage")
    assert (usage["calls"], usage["stage"], usage["provider"]) == (2, "extraction", provider)
    assert usage["cost"] > 0
    assert retold.sql("SELECT FROM fact_evidence JOIN messages USING (message_id) WHERE strpos(text, quote) = 0") == []


def test_a_key_in_the_environment_sends_nothing(retold, model):
    retold.ingest(post(1, "Ann", "I live in Oslo"))
    assert (model.calls, retold.facts()) == (0, [("Ann", "city", "Oslo")])


def test_a_missing_key_is_one_line_and_stores_nothing(retold):
    done = retold.run("ingest", retold.write(lines(1)), *CLAUDE)
    assert (done.code, done.err) == (1, "retold: claude needs a key: set ANTHROPIC_API_KEY\n")
    assert count(retold, "messages") == 0


def test_the_prompt_holds_what_is_known_of_the_people_and_nothing_of_another_space(retold, model):
    retold.ingest(*chat("Ivan: I live in Oslo", "Ivan: My wife Masha works at Lumora", "Ivan: I moved to Riga"))
    retold.ingest(*chat("Ivan: I work at Secretco", space="other"))
    retold.ingest(post(9, "Ivan", "news", chat="new"), flags=CLAUDE)
    [asked] = model.requests
    assert all(word in asked.prompt for word in ("Oslo", "Riga", "wife", "Masha"))
    assert "Secretco" not in asked.prompt


def test_passing_failures_pause_and_are_never_dead_letters(retold, model):
    model.script += [Failure(429, retry_after=0), Failure(529), Garbage()]
    retold.ingest(*lines(5), flags=CLAUDE)
    assert (count(retold, "current_facts"), count(retold, "dead_letters")) == (5, 0)


@pytest.mark.parametrize("status", [401, 500])
def test_when_the_model_stays_away_the_messages_wait_for_the_next_try(retold, model, status):
    retold.environment["RETOLD_PATIENCE"], model.respond = "0.5", lambda _: Failure(status)
    file = retold.write(lines(5))
    done = retold.run("ingest", file, *CLAUDE)
    assert done.code == 1
    assert "Traceback" not in done.err
    retold.ingest(post(1, "Ben", "hi", chat="other"))  # the local extractor leaves them alone
    assert retold.json("status")["reserved"] == 5
    model.respond = one_fact_each
    retold.json("ingest", file, *CLAUDE)
    assert (count(retold, "current_facts"), count(retold, "dead_letters")) == (5, 0)
    assert retold.json("status")["unread"] == 0


@pytest.mark.long
def test_one_slow_chat_holds_up_no_other(retold, model):
    model.respond = lambda asked: Slow(600) if "slow" in asked.messages[0].text else one_fact_each(asked)
    retold.spawn("ingest", retold.write(lines(1, chat="slow") + lines(30, chat="quick")), *CLAUDE)
    eventually(lambda: retold.json("sql", "SELECT count(*) FROM current_facts") == [{"count": 30}])


def test_a_refused_message_is_a_dead_letter_that_can_be_retried(retold, model):
    refusing = Answer(stop="refusal")
    model.respond = lambda a: refusing if any("message 2" in m.text for m in a.messages) else one_fact_each(a)
    retold.environment["RETOLD_EXTRACTOR"] = "claude"
    retold.ingest(*lines(4))
    assert (count(retold, "current_facts"), retold.values("SELECT stage FROM dead_letters")) == (3, ["extraction"])
    assert retold.run("dead-letters", "retry").code == 1
    assert count(retold, "dead_letters") == 1
    model.respond = one_fact_each
    assert retold.json("dead-letters", "retry") == {"retried": 1, "failed": {}}
    assert (count(retold, "current_facts"), count(retold, "dead_letters")) == (4, 0)
    assert retold.json("verify")["ok"]


def test_what_a_model_writes_cannot_break_the_log(retold, model):
    odd = record(finding("facts", "message", predicate="likes", value="a\0b\ud800"))
    model.script += [Answer([odd, call("find_entity_by_name", name="\0\ud800")]), Answer(text="done")]
    retold.ingest(*lines(1), flags=CLAUDE)
    assert retold.json("status")["unread"] == 0
    assert retold.json("verify")["ok"]


def test_no_extractor_is_trusted_with_a_quote_and_its_crash_costs_one_message(retold, monkeypatch):
    def extract(self, window, memory, into):
        for message in window.messages:
            quote = {"honest": "honest", "liar": "never said"}[message.text]
            claim = FactClaim(
                subject=message.sender.mention(), predicate="likes", value=quote, quote=quote, confidence=1
            )
            into.claims[message.id] = [claim]

    monkeypatch.setattr(LocalExtractor, "extract", extract)
    done = retold.run("ingest", retold.write(chat("Ann: liar", "Ann: secret words", "Ann: honest")))
    assert retold.facts() == [("Ann", "likes", "honest")]
    assert retold.values("SELECT reason FROM dead_letters") == ["the extractor failed with KeyError"]
    assert "secret words" not in done.err


def test_a_claim_that_breaks_fusion_is_a_dead_letter_and_its_space_goes_on(retold, monkeypatch):
    sound = facts.timeline
    with monkeypatch.context() as broken:
        broken.setattr(facts, "timeline", lambda said, rule: 1 / 0 if said[0].value == "tea" else sound(said, rule))
        retold.ingest(fact(1, "Ann", "city", "Oslo"), fact(2, "Ann", "likes", "tea"), fact(3, "Ann", "diet", "vegan"))
    assert (count(retold, "current_facts"), retold.values("SELECT stage FROM dead_letters")) == (2, ["fusion"])
    retold.json("dead-letters", "retry")
    assert (count(retold, "current_facts"), count(retold, "dead_letters")) == (3, 0)
    assert retold.json("verify")["ok"]


def test_a_dry_run_needs_no_key_stores_nothing_and_comes_close(retold, model):
    file, key = retold.write(lines(45)), retold.environment.pop("ANTHROPIC_API_KEY")
    estimate = retold.json("ingest", file, *CLAUDE, "--dry-run")
    assert (model.calls, retold.json("status")["events"]) == (0, 0)
    retold.environment["ANTHROPIC_API_KEY"] = key
    retold.json("ingest", file, *CLAUDE)
    assert estimate["calls"] == model.calls == 5
    assert estimate["input_tokens"] == pytest.approx(model.characters / 4, rel=0.25)
    assert retold.json("ingest", file, *CLAUDE, "--dry-run")["cost"] == 0


@pytest.mark.parametrize("daily", [False, True])
def test_a_budget_pauses_and_the_same_command_goes_on(retold, model, daily):
    file = retold.write(lines(40, chat="a") + lines(40, chat="b"))
    limit = retold.json("ingest", file, *CLAUDE, "--dry-run")["cost"] / 2
    retold.environment["RETOLD_DAILY_BUDGET"] = str(limit) if daily else ""
    done = retold.run("ingest", file, *CLAUDE, "--json", *(() if daily else ("--max-cost", limit)))
    assert (done.code, done.json["accepted"]) == (1, 80)
    assert 0 < done.json["waiting"] < 80
    assert 0 < retold.json("status")["spend"]["cost"] <= limit
    retold.environment["RETOLD_DAILY_BUDGET"] = ""
    retold.json("ingest", file, *CLAUDE)
    assert (model.calls, count(retold, "current_facts")) == (8, 80)


@pytest.mark.long
def test_a_batch_survives_a_restart_and_is_paid_for_once_at_half_price(retold, model):
    model.hold_batches = True
    file = retold.write(lines(25, chat="a") + lines(5, chat="b"))
    plain, batched = (retold.json("ingest", file, *CLAUDE, "--dry-run", *flag)["cost"] for flag in ((), ("--batch",)))
    assert batched == pytest.approx(plain / 2, rel=0.01)
    first = retold.spawn("ingest", file, *CLAUDE, "--batch")
    eventually(lambda: count(retold, "retold_log.batched") == 4)
    first.kill()
    model.hold_batches = False
    retold.json("ingest", file, *CLAUDE, "--batch")
    assert (len(model.requests), count(retold, "current_facts")) == (4, 30)
    assert retold.values("SELECT batched FROM retold_state.model_calls") == [True] * 4
    assert count(retold, "retold_log.batched") == count(retold, "retold_log.reservations") == 0


def test_a_backfill_starves_neither_a_short_chat_nor_another_space(retold, model):
    retold.environment |= {"RETOLD_EXTRACTOR": "claude", "RETOLD_MODEL_CONCURRENCY": "1"}
    backfill = [event for name in range(12) for event in lines(10, chat=f"old {name}", space="big")]
    retold.ingest(*backfill, *lines(2, chat="live", space="big"), *lines(10, chat="theirs", space="small"))
    first = " ".join(asked.messages[0].text for asked in model.requests[:2])
    assert "live" in first
    assert "theirs" in first


def test_readers_who_keep_a_long_line_take_each_chat_once(retold):
    chats = LONG_BACKLOG + 30
    retold.ingest(*(event for n in range(chats) for event in lines(1, space=str(n))), flags=["--no-wait"])
    catch_up(retold.system.store, ENQUEUE)
    readers, taken = [Scheduler(ExtractionScope("local"), window=10) for _ in range(2)], []

    with retold.system.database.transaction() as connection:  # so that no lease runs out
        for scheduler in readers * 40:
            taken += scheduler.take(connection, chats=16, messages=1000)

    assert sorted(int(lease.space) for lease in taken) == list(range(chats))
