"""A provider's error, or a reply that cannot be stored, ends no process and holds up nothing else."""

import pytest

from retold import Retold
from retold.agents.consolidation import summaries
from retold.agents.work import consolidation
from tests.events import fact, post
from tests.fakes.anthropic_server import FakeAnthropic
from tests.fakes.openai_server import FakeOpenAI
from tests.fakes.script import Answer, Failure, finding, one_fact_each, record
from tests.product import eventually
from tests.streams.stages.test_extraction import CLAUDE, count, lines


@pytest.fixture
def model(retold):
    with FakeAnthropic(respond=one_fact_each) as server:
        retold.use_model(server)
        retold.environment |= {"RETOLD_EXTRACTOR": "claude", "RETOLD_WINDOW_SIZE": "10", "RETOLD_WINDOW_WAIT": "0"}
        yield server
    assert server.violations == []


def causes(retold, *flags):
    return [(pause["stage"], pause["cause"]) for pause in retold.json("status", *flags)["paused"]]


def failing_on(word, failure):
    return lambda asked: failure if word in asked.prompt else one_fact_each(asked)


def three_facts(name, **more):
    return [fact(f"{name}{n}", name, "likes", value, **more) for n, value in enumerate(("tea", "jazz", "rain"))]


@pytest.mark.parametrize(("status", "command"), [(400, "serve"), (401, "worker"), (404, "worker")])
@pytest.mark.long_after(1)
def test_extraction_waits_while_all_else_goes_on_and_then_resumes(retold, model, status, command):
    model.respond = lambda _: Failure(status)
    retold.ingest(*lines(3), flags=["--no-wait"])
    process = retold.spawn(command, *(["--port", 0] if command == "serve" else []))
    [(stage, cause)] = eventually(lambda: causes(retold))
    assert (stage, f"claude answered {status}" in cause) == ("extraction", True)
    assert cause in retold.run("status").out
    assert 'retold_paused{stage="extraction"} 1' in retold.run("status", "--prometheus").out
    assert causes(retold, "--space", "other") == []

    retold.ingest(fact(1, "Bob", "city", "Oslo"))
    assert retold.facts() == [("Bob", "city", "Oslo")]
    waiting = retold.run("ingest", retold.write(lines(3)))
    assert (waiting.code, cause in waiting.err) == (1, True)

    model.respond = one_fact_each
    eventually(lambda: count(retold, "current_facts") == 4)
    assert (process.poll(), causes(retold), count(retold, "dead_letters")) == (None, [], 0)


@pytest.mark.long
def test_a_server_without_its_key_serves_and_a_command_with_one_reads(retold, model):
    retold.ingest(*lines(2), flags=["--no-wait"])
    process = retold.spawn("serve", "--port", 0, ANTHROPIC_API_KEY="")
    eventually(lambda: ("extraction", "claude needs a key: set ANTHROPIC_API_KEY") in causes(retold))
    retold.ingest(*lines(2))
    assert (process.poll(), count(retold, "current_facts")) == (None, 2)


@pytest.mark.parametrize("status", [400, 403, 422])
def test_an_error_that_one_message_causes_costs_that_message(retold, model, status):
    model.respond = failing_on("poison", Failure(status))
    done = retold.ingest(*lines(12), post(99, "Ann", "poison", at=4), *lines(3, space="other"))
    assert (done["failed"], count(retold, "current_facts"), retold.json("status")["unread"]) == (1, 15, 0)
    [letter] = retold.sql("TABLE dead_letters")
    assert "message 99 " in letter["location"]


@pytest.mark.long
def test_a_chat_that_keeps_failing_rests_alone(retold, model):
    model.respond = failing_on("poison", Failure(503))
    retold.ingest(post(1, "Ann", "poison", space="bad"), flags=["--no-wait"])
    retold.spawn("worker")
    eventually(lambda: causes(retold))
    retold.ingest(*lines(3))
    assert count(retold, "current_facts") == 3
    assert causes(retold, "--space", "bad") == [("extraction", "claude answered 503 (api_error)")]


def test_a_500_that_one_message_causes_every_time_ends_as_its_dead_letter(retold, model):
    model.respond = failing_on("poison", Failure(500))
    done = retold.ingest(*lines(12), post(99, "Ann", "poison", at=4), *lines(3, space="other"))
    assert (done["failed"], count(retold, "current_facts"), retold.json("status")["unread"]) == (1, 15, 0)
    [letter] = retold.sql("TABLE dead_letters")
    assert "message 99 " in letter["location"]
    answered = [asked for asked in model.requests if "poison" not in asked.prompt]
    assert count(retold, "retold_state.model_calls WHERE stop_reason <> 'rejected'") == len(answered)


def test_an_outage_with_500s_makes_no_dead_letter_though_some_calls_get_through(retold, model):
    model.script += [*[Failure(500)] * 6, Answer(text="none"), Failure(500), Answer(text="none"), Failure(500)]
    retold.ingest(*lines(1))
    assert (count(retold, "current_facts"), count(retold, "dead_letters")) == (1, 0)


def test_a_garbled_tool_call_that_ollama_reports_as_500_is_no_outage(retold):
    garbled = Failure(500, "error parsing tool call: raw='{\"a\":]', err=invalid character ']'")
    with FakeOpenAI(respond=lambda a: garbled if "message 1" in str(a.messages) else one_fact_each(a)) as model:
        retold.use_model(model, "openai")
        retold.ingest(*lines(3), flags=("--extractor", "openai"))
    assert count(retold, "current_facts") == 2
    assert retold.values("SELECT reason FROM dead_letters") == ["the model's output for this message stayed malformed"]


@pytest.mark.parametrize("flags", [["--batch"], []])
@pytest.mark.long
def test_an_expired_batch_frees_its_messages_and_its_budget(retold, model, flags):
    model.hold_batches, file = True, retold.write(lines(15))
    first = retold.spawn("ingest", file, *CLAUDE, "--batch", RETOLD_DAILY_BUDGET="5")
    eventually(lambda: count(retold, "retold_log.batched") == 2)
    first.kill()
    retold.sql("UPDATE retold_log.leases SET free_at = now()")  # spares the wait for a lease to run out
    model.batches.clear()
    model.hold_batches = False
    retold.json("ingest", file, *CLAUDE, *flags)
    spend = retold.json("status")["spend"]
    assert (count(retold, "current_facts"), spend["cost_today"]) == (15, spend["cost"])
    assert retold.values("SELECT batched FROM retold_state.model_calls") == [bool(flags)] * 2


def test_a_server_that_loses_every_batch_is_sent_only_one(retold, model):
    class Forgetful(dict):
        def __contains__(self, key):
            return False

    model.batches = Forgetful()
    retold.ingest(*lines(5), flags=["--batch"])
    assert (len(model.batches), count(retold, "current_facts")) == (1, 5)


@pytest.mark.long
def test_summaries_wait_for_the_provider_and_then_resume(retold, model):
    retold.environment |= {"RETOLD_PROVIDERS": "claude", "RETOLD_SUMMARY_WAIT": "0"}
    model.respond = lambda _: Failure(401)
    retold.ingest(*three_facts("Ann"))
    process = retold.spawn("worker")
    [(stage, cause)] = eventually(lambda: causes(retold))
    assert (stage, "401" in cause) == ("consolidation", True)
    model.respond = lambda _: Answer(text="Ann likes things.")
    eventually(lambda: retold.values("SELECT text FROM summaries") == ["Ann likes things."])
    assert (process.poll(), causes(retold)) == (None, [])


def test_a_summary_that_the_provider_rejects_is_made_without_it(retold, model):
    retold.environment["RETOLD_PROVIDERS"] = "claude"
    model.respond = lambda asked: Failure(400) if "Ann" in asked.prompt else Answer(text="Fine.")
    retold.ingest(*three_facts("Ann"), *three_facts("Bob"))
    retold.json("consolidate")
    assert retold.values("SELECT method FROM summaries") == ["extractive", "model"]


def test_what_is_too_large_for_an_event_costs_only_its_message(retold, model):
    text = "\x01" * 1999 + "x"

    def respond(asked):
        if "huge" not in asked.prompt:
            return one_fact_each(asked)
        said = {"predicate": "likes", "quote": text}
        facts = [finding("facts", value=f"thing {n}", **said) for n in range(200)]
        return Answer([record(*facts, finding("facts", value="tea", junk="y" * 2_000_000, **said))])

    model.respond = respond
    retold.ingest(post(1, "Ann", f"huge {text}", chat="large"), *lines(2))
    assert retold.values("SELECT max(length(body)) FROM retold_log.events")[0] < 900_000
    [letter] = retold.sql("TABLE dead_letters")
    assert "201 claims" in letter["reason"]
    assert (count(retold, "fact_evidence WHERE chat = 'chat'"), count(retold, "tool_calls")) == (2, 2)
    assert retold.json("verify")["ok"]


def test_what_postgres_refuses_costs_only_its_message_and_can_be_retried(retold, model):
    retold.sql("ALTER TABLE retold_state.claims ADD CONSTRAINT odd CHECK (item::text !~ 'poison')")
    retold.ingest(*lines(3), post(9, "Ann", "poison"), *lines(2, space="other"))
    assert (count(retold, "current_facts"), count(retold, "retold_state.model_calls")) == (5, 2)
    [letter] = retold.sql("TABLE dead_letters")
    assert "message 9 " in letter["location"]
    retold.sql("ALTER TABLE retold_state.claims DROP CONSTRAINT odd")
    retold.json("dead-letters", "retry")
    assert count(retold, "current_facts") == 6


def test_a_count_of_tokens_that_postgres_cannot_hold_loses_no_fact(retold, model):
    model._usage = lambda asked: {"input_tokens": 2**63 + 5}
    retold.ingest(*lines(2))
    assert (count(retold, "current_facts"), count(retold, "dead_letters")) == (2, 0)


def test_a_summary_that_cannot_be_made_or_stored_costs_only_its_subject(retold, monkeypatch):
    sound = summaries.entity_extract
    retold.sql("ALTER TABLE retold_state.summaries ADD CONSTRAINT odd CHECK (text !~ 'Ann')")
    with monkeypatch.context() as broken:
        broken.setattr(summaries, "entity_extract", lambda about: 1 / 0 if about.name == "Bob" else sound(about))
        retold.ingest(*three_facts("Ann"), *three_facts("Bob"), *three_facts("Cat"))
    retold.json("ingest", retold.write([]))
    assert (count(retold, "summaries"), retold.values("SELECT stage FROM dead_letters")) == (1, ["summaries"] * 2)
    retold.sql("ALTER TABLE retold_state.summaries DROP CONSTRAINT odd")
    assert retold.json("dead-letters", "retry") == {"retried": 2, "failed": {}}
    assert count(retold, "summaries") == 3


def test_a_workflow_that_cannot_be_summarised_costs_only_itself(retold, monkeypatch):
    with Retold(settings=retold.system.settings) as memory:
        for title in ("bad", "good"):
            workflow_id = memory.create_workflow(title=title).workflow_id
            for number in range(2):
                memory.store_memory(f"{title} thing {number}", workflow_id=workflow_id)
            memory.change_workflow_status(workflow_id, "completed")
    sound = consolidation.extract
    monkeypatch.setattr(consolidation, "extract", lambda all_: 1 / 0 if "bad" in all_[0].content else sound(all_))
    assert retold.json("consolidate")["summaries"] == 1
    retold.json("ingest", retold.write([]))
    assert retold.values("SELECT stage FROM dead_letters") == ["summaries"]
