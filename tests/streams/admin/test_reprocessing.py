"""History is read again beside the live run, compared, and switched to; a person's decisions hold throughout."""

import threading

import pytest

from tests.events import chat, delete, edit, fact, post
from tests.fakes.script import Answer, nothing
from tests.product import eventually
from tests.streams.admin.traces import fact_id, reading, verified


def values(product):
    return sorted(value for *_, value in product.facts())


def texts_read(model, since):
    return sorted(message.text for asked in model.requests[since:] if not asked.turn for message in asked.messages)


def test_a_run_is_compared_promoted_and_rolled_back(on_either_log, model):
    retold = on_either_log
    retold.use_model(model)
    retold.ingest(*chat("Ann Lee: I live in Oslo", "Bob Ray: I live in Rome", "Cy Fox: xx I live in Bern"))
    retold.ingest(post(4, "Dee Orr", "Did I say I work at Acme?"))
    before = retold.facts()
    model.respond = reading(value=lambda said: said.replace("Rome", "Milan"), skip=["Oslo"])
    run = retold.json("reprocess", "--extractor", "claude")["run"]
    assert retold.facts() == before

    diff = retold.json("diff", run)
    assert ("Acme", "I work at Acme") in [
        (difference["value"], difference["quotes"][0]["text"]) for difference in diff["added"]
    ]
    assert [(difference["value"], len(difference["quotes"])) for difference in diff["lost"]] == [("Oslo", 1)]
    assert [(difference["before"]["value"], difference["after"]["value"]) for difference in diff["changed"]] == [
        ("Rome", "Milan")
    ]
    assert "I live in Rome" in retold.run("diff", run).out

    retold.ingest(post(5, "Eve Poe", "I live in Rome"))
    assert retold.json("promote", run)["messages"] == 1
    assert values(retold) == ["Acme", "Bern", "Milan", "Milan"]

    retold.ingest(edit(2, "I live in Paris"), delete(3), post(6, "Gus Kay", "I live in Porto"), flags=["--no-wait"])
    retold.json("promote", "initial")
    assert values(retold) == ["Oslo", "Paris", "Porto", "Rome"]
    assert verified(retold)


def test_a_run_reads_only_its_spaces_chats_and_dates(hosted, model):
    retold = hosted()
    retold.ingest(
        post(1, "Ann Lee", "I live in Early", at="2024-01-01"),
        post(2, "Bob Ray", "I live in Meant", at="2024-02-01"),
        post(3, "Cy Fox", "I live in Late", at="2024-03-01"),
        post(4, "Dee Orr", "I live in Aside", at="2024-02-01", chat="aside"),
        post(5, "Eve Poe", "I live in Apart", at="2024-02-01", space="apart"),
    )
    model.respond, calls = reading(value=lambda said: f"New {said}x"), model.calls
    scope = ["--space", "default", "--chat", "chat", "--since", "2024-01-15", "--until", "2024-02-01", "--model", "big"]
    views = retold.views()
    retold.json("reprocess", *scope, "--dry-run")
    assert (retold.views(), model.calls) == (views, calls)

    retold.json("promote", retold.json("reprocess", *scope)["run"])
    assert (texts_read(model, calls), model.requests[-1].body["model"]) == (["I live in Meant"], "big")
    assert values(retold) == ["Apart", "Aside", "Early", "Late", "New Meantx"]


def test_an_ontology_comes_and_goes_with_its_run(hosted):
    def takes_shoe_sizes(number):
        return retold.run("ingest", retold.write([fact(number, "Eve", "shoe_size", "38")])).code == 0

    retold = hosted()
    retold.ingest(*chat("Ann Lee: I live in Oslo"))
    (retold.folder / "more.toml").write_text('[predicates.shoe_size]\nrule = "one"\n')
    first = retold.json("reprocess", "--ontology", "more.toml")["run"]
    assert not takes_shoe_sizes(1)
    retold.json("promote", first)
    assert takes_shoe_sizes(2)
    retold.json("promote", second := retold.json("reprocess")["run"])
    retold.json("promote", "initial")
    assert not takes_shoe_sizes(3)
    retold.json("promote", second)
    assert takes_shoe_sizes(4)
    assert verified(retold)


def test_what_a_live_run_found_empty_stays_empty_when_it_returns(hosted, model):
    retold = hosted()
    retold.ingest(*chat("Ann Lee: I live in Oslo"))
    retold.json("promote", run := retold.json("reprocess")["run"])
    model.script.append(nothing)
    retold.ingest(post(2, "Bob Ray", "I live in Rome"))
    retold.json("promote", "initial")
    assert values(retold) == ["Oslo", "Rome"]
    retold.json("promote", run)
    assert values(retold) == ["Oslo"]


def test_the_same_command_resumes_after_a_cost_limit_and_a_kill(hosted, model):
    retold, stuck, killed = hosted(RETOLD_WINDOW_SIZE="1"), threading.Event(), threading.Event()
    retold.ingest(*chat("Ann Lee: I live in Oslo", "Bob Ray: I live in Rome", "Cy Fox: I live in Bern"))
    paused = retold.run("reprocess", "--max-cost", "0.000001", "--json")
    assert (paused.code, paused.json["waiting"]) == (1, 3)
    assert retold.run("promote", paused.json["run"], "--max-cost", "0.000001").code == 1

    model.script.extend([reading(), lambda asked: (stuck.set(), killed.wait(90), nothing(asked))[-1]])
    process = retold.spawn("reprocess")
    eventually(stuck.is_set)
    process.kill()
    process.wait()
    killed.set()
    retold.sql("UPDATE retold_log.leases SET free_at = now()")  # spares the wait for its lease to run out
    calls, done = model.calls, retold.json("reprocess")
    assert (done["run"], done["resumed"], done["waiting"]) == (paused.json["run"], True, 0)
    assert texts_read(model, calls) == ["I live in Bern", "I live in Rome"]


@pytest.mark.long_after(1)
def test_a_persons_decisions_outlive_a_run_that_words_everything_differently(hosted_on_either_log, model):
    retold = hosted_on_either_log
    said = chat("Ann Lee: I work at Norvik", "Bob Ray: My friend Mash lives in Oslo", "Cy Fox: I live in Rome")
    retold.ingest(*said, fact(1, "Maria Berg", "hobby", "chess"))
    retold.json("review", "reject", fact_id(retold, "Norvik"))
    retold.json("merge", "Mash", "Maria Berg")
    retold.json("set", "Cy Fox", "city", "Turin")
    lasting = "SELECT identifier, entity_id FROM entity_identifiers WHERE identifier ~ '[ :]'"
    ids = retold.values(lasting)

    model.respond = reading(value=lambda said: f"Greater {said}", name=lambda _: "Mushka", quote=lambda said: said[2:])
    run = retold.json("reprocess")["run"]
    against = {(difference["value"], difference["reason"]) for difference in retold.json("diff", run)["disagreements"]}
    assert against == {("Greater Norvik", "a person rejected this"), ("Greater Rome", "a person set it to Turin")}
    retold.json("promote", run)
    kept = [("Cy Fox", "city", "Turin"), ("Maria Berg", "hobby", "chess")]
    assert set(retold.facts()) == {*kept, ("Maria Berg", "city", "Greater Oslo")}
    assert retold.values(lasting) == ids

    retold.json("promote", "initial")
    assert set(retold.facts()) == {*kept, ("Maria Berg", "city", "Oslo")}
    assert verified(retold)


def test_a_run_that_cannot_start_leaves_nothing(hosted):
    retold = hosted()
    retold.ingest(*chat("Ann Lee: I live in Oslo"))
    for command in (["reprocess", "--chat", "none"], ["diff", "run-0"], ["promote", "run-0"]):
        assert retold.run(*command).code == 1
    assert retold.values("SELECT run FROM runs") == ["initial"]


def test_runs_are_named_and_deleted_and_stay_so_after_a_rebuild(hosted, model):
    def listed():
        return {(run["space"], run["name"], run["status"], run["failed"]) for run in retold.json("runs")}

    def refusal(*arguments):
        outcome = retold.run(*arguments)
        assert outcome.code == 1
        return outcome.err

    retold = hosted()
    retold.ingest(post(1, "Ann Lee", "I live in Oslo"), post(2, "Bob Ray", "I live in Rome", space="apart"))
    first = retold.json("reprocess", "--name", "first try")["run"]
    assert retold.json("diff", "first try")["run"] == retold.json("promote", "first try")["run"] == first
    paused = retold.run("reprocess", "--space", "apart", "--max-cost", "0", "--json").json["run"]
    model.respond = lambda asked: Answer(stop="refusal")
    assert retold.run("reprocess", "--space", "default", "--name", "refused").code == 1
    assert ("default", "refused", "standby", 1) in listed() and len(retold.json("dead-letters")) == 1

    assert "already" in refusal("runs", "name", paused, "first try")
    assert "a run's id" in refusal("runs", "name", paused, "initial")
    assert "name" in refusal("reprocess", "--name", "a/b")
    assert "is live" in refusal("runs", "delete", first)
    assert "cannot be deleted" in refusal("runs", "delete", "initial")
    assert "no run is called" in refusal("runs", "delete", "refused", "--space", "apart")
    retold.json("runs", "name", paused, "refused")
    assert "several spaces" in refusal("runs", "delete", "refused")
    retold.json("promote", "initial")
    assert "falls back" in refusal("runs", "delete", first)

    facts = retold.facts()
    retold.json("runs", "delete", "refused", "--space", "default")
    assert retold.json("runs", "delete", "refused") == {"run": paused, "spaces": 1}
    retold.json("runs", "--space", "apart", "delete", first)
    retold.json("runs", "name", "first try")
    assert "no run is called" in refusal("promote", paused)
    assert (retold.json("dead-letters"), retold.values("SELECT run FROM retold_log.queue")) == ([], [])
    left = {("default", None, "live", 0), ("apart", None, "live", 0), ("default", None, "standby", 0)}
    assert listed() == left
    retold.json("rebuild")
    assert (listed(), retold.facts()) == (left, facts)


def test_what_was_known_before_a_promotion_keeps_the_evidence_that_it_had(hosted, model):
    retold = hosted()
    retold.ingest(*chat("Ann Lee: I live in Oslo, you know", "Ann Lee: I work at Norvik"))
    [before] = retold.values("SELECT clock_timestamp()")
    model.respond = reading(quote=lambda said: said.removeprefix("I "), skip=["Norvik"])
    retold.json("promote", retold.json("reprocess")["run"])

    assert retold.values("SELECT quote FROM fact_evidence") == ["live in Oslo"]
    known = retold.json("show", "Ann Lee", "--known-at", before.isoformat())["facts"]
    quotes = ["I live in Oslo", "I work at Norvik"]
    assert sorted(quote["text"] for one in known for quote in one["quotes"]) == quotes
    then = """SELECT quote FROM facts_as_of(now(), %s) JOIN fact_evidence_history e USING (space, fact_id)
              WHERE tstzrange(e.known_from, e.known_until) @> %s"""
    assert retold.values(then, before, before) == quotes
