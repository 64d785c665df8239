"""A run is read by its own extractor, and says what it has not read."""

import pytest

from tests.events import chat, post
from tests.fakes.script import Answer
from tests.product import eventually
from tests.streams.admin.traces import reading, verified


@pytest.fixture
def run(retold, model):
    """A hosted run beside the local one."""
    retold.use_model(model)
    retold.ingest(post(1, "Ann Lee", "I live in Oslo"))
    return retold.json("reprocess", "--extractor", "claude", "--model", "big")["run"]


def cities(retold):
    return retold.values("SELECT value FROM current_facts")


@pytest.mark.long
def test_a_worker_with_another_extractor_leaves_the_space_waiting_and_says_why(retold, run):
    assert "RETOLD_EXTRACTOR=claude" in retold.json("promote", run)["warnings"][0]
    retold.spawn("worker")
    eventually(lambda: retold.json("status")["workers"]["extraction"])
    done = retold.run("ingest", file := retold.write([post(2, "Ann Lee", "I live in Rome")]), "--json")
    assert (done.code, done.json["waiting"], run in done.err) == (1, 1, True)
    retold.ingest(post(1, "Bob Ray", "I live in Bern", space="other"))
    assert cities(retold) == ["Bern", "Oslo"]
    [pause] = retold.json("status")["paused"]
    assert (pause["space"], pause["cause"]) == ("default", done.json["paused"])
    assert retold.json("status", "--space", "other")["paused"] == []

    retold.environment |= {"RETOLD_EXTRACTOR": "claude", "RETOLD_MODEL": "small"}
    retold.json("ingest", file)
    assert (cities(retold), retold.json("status")["paused"]) == (["Bern", "Rome"], [])
    assert retold.values("SELECT quote, extractor, model FROM fact_evidence") == [
        ("I live in Bern", "local", None),
        ("I live in Oslo", "claude", "big"),
        ("I live in Rome", "claude", "small"),
    ]
    assert verified(retold)


def test_an_import_that_names_the_wrong_extractor_strands_nothing(retold, run):
    retold.json("promote", run)
    retold.environment["RETOLD_EXTRACTOR"] = "claude"
    assert retold.run("ingest", retold.write([post(2, "Ann Lee", "I live in Rome")]), "--extractor", "local").code == 1
    assert cities(retold) == ["Oslo"]
    retold.ingest()
    assert cities(retold) == ["Rome"]


def test_a_rollback_reads_what_waited_once_and_then_takes_any_extractor(retold, run):
    retold.json("promote", run)
    retold.run("ingest", retold.write([post(2, "Ann Lee", "I live in Rome")]))
    retold.json("promote", "initial")
    windows = [line for line in retold.run("export", "-").out.splitlines() if "retold.window.finished" in line]
    assert sum('"run":"initial"' in line for line in windows) == 2
    retold.ingest(post(3, "Bob Ray", "I live in Bern"), flags=["--extractor", "claude"])
    assert (cities(retold), retold.json("status")["unread"]) == (["Bern", "Rome"], 0)


def test_the_diff_of_a_run_that_is_behind_lists_all_that_promoting_may_remove(retold, model, run):
    retold.ingest(*chat("Bob Ray: I live in Rome", "Cy Fox: hello", start=2))
    diff = retold.json("diff", run)
    assert (diff["unread"], [difference["value"] for difference in diff["unconfirmed"]]) == (2, ["Rome"])
    assert "? [default] Bob Ray: city Rome" in retold.run("diff", run).out
    model.respond = reading(skip=["Rome"])
    retold.json("reprocess", "--resume", run)
    diff = retold.json("diff", run)
    assert (diff["unread"], diff["unconfirmed"], [difference["value"] for difference in diff["lost"]]) == (
        0,
        [],
        ["Rome"],
    )


def test_a_run_whose_every_message_was_refused_fails_and_is_not_promoted(retold, model):
    retold.use_model(model)
    retold.ingest(*chat("Ann Lee: I live in Oslo", "Bob Ray: I live in Rome"))
    model.respond = lambda _: Answer(stop="refusal")
    done = retold.run("reprocess", "--extractor", "claude", "--json")
    assert (done.code, done.json["messages"], done.json["failed"]) == (1, 0, 2)
    assert retold.run("promote", done.json["run"]).code == 1
    assert retold.values("SELECT run FROM runs WHERE status = 'live'") == ["initial"]
    model.respond = reading()
    retold.json("dead-letters", "retry")
    assert retold.json("promote", done.json["run"])["messages"] == 2


def test_an_import_whose_every_message_was_refused_fails_each_time(hosted, model):
    retold, bot = hosted(), {"id": "bot", "name": "Bot", "role": "assistant"}
    retold.ingest(post(1, "Bob Ray", "I live in Rome"))
    model.respond = lambda _: Answer(stop="refusal")
    file = retold.write([post(2, "Ann Lee", "I live in Oslo"), post(3, bot, "Noted")])
    for _ in range(2):
        done = retold.run("ingest", file, "--json")
        assert (done.code, done.json["failed"], "none of the messages" in done.err) == (1, 1, True)
