"""A user's projection gets each event once, is rebuilt beside its live tables, is erased, and fails alone."""

import re
from datetime import date

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from tests.e2e.docs.pages import ROOT, blocks
from tests.events import post
from tests.streams.admin.test_losses import lose_messages
from tests.streams.admin.traces import in_tables, verified
from tests.streams.log.clients import publish_with_confluent, put, raw_records
from tests.streams.runtime import workers

EXAMPLE = "examples.daily_activity:DailyActivity"
ACTIVITY = "SELECT space, name, day, messages, words FROM daily_activity"


def use(product, *names):
    paths = [name if ":" in name else f"tests.streams.stages.own_projections:{name}" for name in names]
    product.environment |= {"RETOLD_PROJECTIONS": ",".join(paths), "PYTHONPATH": str(ROOT)}


def paused(product):
    return {pause["stage"]: pause["cause"] for pause in product.json("status")["paused"]}


@pytest.mark.long_after(1)
def test_the_example_is_backfilled_kept_current_rebuilt_and_erased(on_either_log):
    retold, day = on_either_log, date(2024, 1, 1)
    retold.ingest(post(1, "Ann", "one two"), post(2, "Zorblat Fox", "three"), post(1, "Ann", "hi", space="other"))
    use(retold, EXAMPLE)
    assert retold.json("status")["lag"]["projection:daily_activity"] >= 3
    retold.ingest(post(3, "Ann", "four five six"), post(1, "Ann", "one two"))
    ann, other = ("default", "Ann", day, 2, 5), ("other", "Ann", day, 1, 1)
    assert retold.values(ACTIVITY) == [ann, ("default", "Zorblat Fox", day, 1, 1), other]
    assert retold.json("status")["lag"]["projection:daily_activity"] == 0

    retold.json("erase", "--entity", "Zorblat Fox", "--yes")
    assert (retold.values(ACTIVITY), in_tables(retold)) == ([ann, other], [])
    retold.json("erase", "--chat", "chat", "--id", "3", "--yes")
    retold.sql("UPDATE retold_state.daily_activity SET words = 99 WHERE space = 'other'")
    assert "retold_state.daily_activity: 1 row only live" in retold.run("verify").out
    retold.json("rebuild", "daily_activity")
    assert retold.values(ACTIVITY) == [("default", "Ann", day, 1, 2), other]
    assert verified(retold)


@pytest.mark.long
def test_workers_apply_each_event_once_through_repeats_and_a_kill(new_product):
    retold = new_product("kafka")
    use(retold, "Texts")
    retold.ingest(post(0, "Ann", "text 0"))
    [(key, value)] = raw_records(retold, "messages")
    put(retold, "messages", value, key)
    first, second = workers.start(retold), workers.start(retold)
    publish_with_confluent(retold, [post(n, "Ann", f"text {n}", chat=f"chat {n % 3}") for n in range(1, 60)])
    workers.until(lambda: len(retold.sql("TABLE texts")) > 1, first, second)
    first.kill()
    workers.until(lambda: len(retold.sql("TABLE texts")) >= 60 and workers.is_idle(retold), second)
    assert retold.values("SELECT text FROM texts") == sorted(f"text {n}" for n in range(60))


def test_one_that_fails_stops_only_itself_and_skips_nothing(retold):
    use(retold, "Fussy", EXAMPLE)
    retold.ingest(post(1, "Ann", "hello"))
    worker = workers.start(retold)
    retold.ingest(post(2, "Ann", "a secret"), post(3, "Ann", "I live in Oslo"))
    assert (retold.facts(), retold.values("SELECT messages FROM daily_activity")) == ([("Ann", "city", "Oslo")], [3])
    assert (retold.values("SELECT text FROM texts"), retold.sql("TABLE dead_letters")) == (["hello"], [])
    [(task, why)] = paused(retold).items()
    assert task == "projection:texts" and re.fullmatch(
        r"version 1 of the projection texts failed with KeyError in line \d+", why
    )
    assert retold.json("status")["lag"]["projection:texts"] == 2
    workers.until(lambda: "failed with KeyError" in worker.log.read_text(), worker)
    worker.terminate()
    assert worker.wait(90) == 0 and "a secret" not in worker.log.read_text()
    use(retold, "Texts")
    retold.ingest()
    assert (len(retold.sql("TABLE texts")), paused(retold)) == (3, {})


def test_a_higher_version_takes_over_only_once_it_is_whole(retold):
    use(retold, "Texts")
    retold.ingest(post(1, "Ann", "hello"))
    use(retold, "BrokenLengths")
    retold.ingest(post(2, "Ann", "hi"))
    assert retold.values("SELECT text FROM texts") == ["hello"]
    assert 'relation "no_such_table" does not exist' in paused(retold)["projection:texts"]
    assert retold.run("rebuild", "texts").code == 1
    use(retold, "Lengths")
    retold.ingest()
    assert retold.values("SELECT length FROM texts") == [2, 5]
    use(retold, "Texts")
    retold.ingest(post(3, "Ann", "old code"))
    assert retold.values("SELECT length FROM texts") == [2, 5]
    assert "is at version 2, and this process has 1" in paused(retold)["projection:texts"]


def test_a_process_without_its_code_still_erases_from_it_and_can_drop_it(retold):
    use(retold, "Texts")
    retold.ingest(post(1, "Ann", "hello"), post(2, "Bob", "Zorblat"))
    use(retold)
    retold.json("erase", "--entity", "Bob", "--yes")
    retold.json("rebuild")
    assert in_tables(retold) == []
    assert retold.json("status")["lag"]["projection:texts"] > 0
    use(retold, "Texts")
    retold.ingest()
    assert retold.values("SELECT text FROM texts") == ["hello"]
    use(retold)
    retold.json("rebuild", "texts", "--drop")
    assert retold.values("SELECT to_regclass('retold_state.texts')") == [None]
    assert "projection:texts" not in retold.json("status")["lag"]


def test_a_rebuild_keeps_the_rows_of_events_that_the_log_has_lost(retold):
    use(retold, "Texts")
    retold.ingest(post(1, "Ann", "hello"), post(2, "Ann", "hi"))
    retold.sql("DELETE FROM retold_log.events WHERE topic = 'messages' AND position = 0")
    done = retold.run("rebuild", "texts")
    assert (done.code, "has lost events" in done.err, len(retold.sql("TABLE texts"))) == (1, True, 2)
    retold.json("rebuild", "texts", "--accept-loss")
    assert retold.values("SELECT text FROM texts") == ["hi"]


@pytest.mark.long_after(1)
def test_a_backfill_reports_a_loss_only_if_no_export_has_put_it_back(on_either_log):
    def gaps():
        retold.ingest()
        retold.ingest()  # the first one's letters reach the view
        return retold.values("SELECT reason FROM dead_letters")

    retold = on_either_log
    retold.ingest(post(1, "Ann", "hello"))
    retold.json("export", "whole.jsonl")
    lose_messages(retold)
    retold.json("restore", "whole.jsonl")
    use(retold, "Texts")
    assert (gaps(), retold.values("SELECT text FROM texts")) == ([], ["hello"])
    lose_messages(retold)
    use(retold, EXAMPLE)
    assert ["were deleted" in reason for reason in gaps()] == [True]


def test_an_analyst_reads_it_for_their_spaces_alone(retold, space):
    retold.json("grant", space, "--space", "ours")
    use(retold, "Texts")
    retold.ingest(post(1, "Ann", "ours", space="ours"), post(1, "Bob", "theirs", space="theirs"))
    with psycopg.connect(make_conninfo(retold.environment["RETOLD_DATABASE_URL"], user=space)) as analyst:
        assert analyst.execute("SELECT text FROM texts").fetchall() == [("ours",)]
    retold.json("grant", space, "--revoke")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("NoSpace", "needs a text column `space`"),
        ("Misspelt", "message.psoted"),
        ("Clashing", "another projection has the name facts"),
        ("Inline", "only Retold's own"),
        ("no_such_module:Texts", "No module named 'no_such_module'"),
        ("json:JSONDecoder", "no subclass of retold.Projection"),
    ],
)
def test_one_that_cannot_be_loaded_is_named_with_its_cause_and_stops_nothing(retold, name, cause):
    use(retold, name, EXAMPLE)
    retold.ingest(post(1, "Ann", "hello"))
    assert [cause in pause for pause in paused(retold).values()] == [True]
    assert len(retold.sql(ACTIVITY)) == 1


def test_the_docs_example_is_found_by_its_entry_point(retold, monkeypatch):
    (retold.folder / "sizes.py").write_text(blocks("projections.md", "python")[0])
    (info := retold.folder / "sizes-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: sizes\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[retold.projections]\nchat_sizes = sizes:ChatSizes\n")
    monkeypatch.syspath_prepend(retold.folder)
    retold.ingest(post(1, "Ann", "hello"), post(2, "Ann", "hi"))
    assert retold.values("TABLE chat_sizes") == [("default", "chat", 2)]
