"""The log is the truth: a replay gives the same views, and disturbs nobody."""

import secrets
import threading
from datetime import UTC, datetime
from unittest import mock

import pytest

from retold.projections.db.database import Lock
from retold.projections.rebuilding import for_each_table
from retold.projections.registry import AUDIT, BUILT_IN, TABLES
from retold.schemas.events.claims import RunNamed
from retold.schemas.events.envelope import Event, encode
from retold.streams.runtime import settle
from tests.events import chat, delete, edit, fact, post, relation
from tests.product import eventually
from tests.streams.admin.traces import fact_id, in_tables, verified


def live_a_little(product):
    product.ingest(*chat("Ann Lee: I live in Oslo", "Bob Ray: My wife Masha works at Norvik", "Cy Fox: I live in Rome"))
    friends = relation(2, "friendship", ("Dee", "friend"), ("Eve", "friend"))
    later = [edit(1, "I live in Bergen"), delete(3), fact(1, "Dee", "hobby", "chess"), friends, {"text": "bad"}]
    product.run("ingest", product.write([*later, post(1, "Zed", "I work at Acme", space="other")]))
    product.json("merge", "Dee", "Ann Lee")
    product.json("review", "reject", fact_id(product, "chess"))
    return product.views()


@pytest.mark.long_after(1)
def test_every_view_comes_back_the_same_with_no_model_call(hosted_on_either_log, model):
    retold = hosted_on_either_log
    views, calls = live_a_little(retold), model.calls
    retold.json("rebuild")
    assert retold.views() == views
    retold.sql("DROP SCHEMA retold, retold_state CASCADE")
    retold.json("rebuild")
    assert retold.views() == views
    retold.ingest(post(9, "Ann Lee", "I work at Acme"))
    assert model.calls == calls + 1
    assert verified(retold)


def table_ids(product):
    return dict(product.values("SELECT relname, oid FROM pg_class WHERE relnamespace = 'retold_state'::regnamespace"))


@pytest.mark.long_after(1)
def test_each_projection_is_rebuilt_alone_also_after_an_erasure(hosted_on_either_log):
    retold = hosted_on_either_log
    live_a_little(retold)
    retold.json("erase", "--entity", "Bob Ray", "--yes")
    views = retold.views()
    for projection in BUILT_IN:
        before = table_ids(retold)
        retold.json("rebuild", projection.name)
        replaced = {name for name, oid in table_ids(retold).items() if name in TABLES and oid != before[name]}
        assert replaced == {table.name for table in projection.tables}
    assert retold.views() == views
    assert "I live in Bergen" in retold.run("recall", "Bergen").out
    assert verified(retold)
    assert "use one of receipts, messages" in retold.run("rebuild", "fcats").err


def test_a_higher_version_rebuilds_that_projection_at_the_next_start(hosted, monkeypatch):
    retold = hosted()
    views, before = live_a_little(retold), table_ids(retold)
    with monkeypatch.context() as release:
        release.setattr(type(AUDIT), "version", AUDIT.version + 1)
        retold.json("status")
        replaced = {name for name, oid in table_ids(retold).items() if name in TABLES and oid != before[name]}
        assert (replaced, retold.views()) == ({table.name for table in AUDIT.tables}, views)
    assert "a later Retold" in retold.run("status").err


def test_kafka_alone_is_enough_to_carry_on_with_unread_and_unfused_work(hosted, model, postgres):
    retold = hosted("kafka")
    live_a_little(retold)
    with (
        mock.patch.object(settle.Supervisor, "task_of", return_value=lambda: False),
        mock.patch.object(settle, "backlog"),
    ):
        retold.ingest(post(8, "Gus Poe", "I live in Turin"))
    unread = post(9, "Hal Kay", "I live in Porto")
    retold.ingest(unread, flags=["--no-wait"])
    retold.system.store.log.flush()
    assert not {"Turin", "Porto"} & {value for *_, value in retold.facts()}
    facts, calls = retold.facts(), model.calls

    retold.close()
    postgres.lose(retold)
    retold.json("rebuild")
    assert model.calls == calls
    retold.ingest(unread)
    assert [message.text for asked in model.requests[calls:] for message in asked.messages] == ["I live in Porto"]
    assert set(retold.facts()) == {*facts, ("Gus Poe", "city", "Turin"), ("Hal Kay", "city", "Porto")}
    assert verified(retold)


def test_readers_and_writers_go_on_during_rebuilds(hosted, model):
    retold, done, counts = hosted(), threading.Event(), []
    retold.ingest(*chat("Ann Lee: I live in Oslo"))

    def read():
        with retold.system.database.connect() as connection:
            while not done.wait(0.02):
                for source in ("retold.current_facts", "retold.people", "retold.facts_as_of(now(), now())"):
                    try:
                        counts.append(connection.execute(f"SELECT count(*) FROM {source}").fetchone()[0] > 0)
                    except Exception as error:
                        counts.append(repr(error))

    model.delay = 0.05
    reader = threading.Thread(target=read)
    reader.start()
    events = [post(number, f"P{number}", f"I live in Town{number}") for number in range(2, 42)]
    writer = retold.spawn("ingest", retold.write(events), RETOLD_WINDOW_SIZE="2")
    try:
        for window in (3, 9, 15):
            eventually(lambda: model.calls >= window or writer.poll() is not None)  # noqa: B023
            retold.json("rebuild")
        writer.wait(90)
    finally:
        done.set()
        reader.join()
    assert writer.returncode == 0, writer.log.read_text()
    assert set(counts) == {True}
    assert len(retold.facts()) == 41
    assert verified(retold)


@pytest.mark.parametrize("size", [500, 5000], ids=["table", "its long values"])
def test_a_rebuild_does_not_wait_for_autovacuum(retold, size):
    retold.ingest(*chat("Ann Lee: I live in Oslo"))
    slowly = "autovacuum_vacuum_cost_delay = 100, autovacuum_vacuum_cost_limit = 1"
    if size > 2000:
        slowly = slowly.replace("autovacuum", "toast.autovacuum")
    retold.sql(f"ALTER TABLE retold_state.postings SET ({slowly})")
    retold.sql(f"""INSERT INTO retold_state.postings SELECT 'x', 'x', 'x', n, repeat('x', {size})::bytea
                   FROM generate_series(1, 10000) n""")
    vacuumed = "reltoastrelid" if size > 2000 else "oid"
    at_work = f"""SELECT 1 FROM pg_stat_progress_vacuum JOIN pg_class ON relid = {vacuumed}
                  WHERE datname = current_database() AND relname = 'postings'"""
    try:
        retold.sql("ALTER SYSTEM SET autovacuum_naptime = 1")
        retold.sql("SELECT pg_reload_conf()")
        eventually(lambda: retold.values(at_work))
        retold.json("rebuild")
    finally:
        retold.sql("ALTER SYSTEM RESET autovacuum_naptime")
        retold.sql("SELECT pg_reload_conf()")
    assert retold.values("SELECT DISTINCT space FROM retold_state.postings") == ["default"]


def test_a_killed_rebuild_harms_nothing_and_leaves_no_copy_past_an_erasure(hosted):
    retold = hosted()
    retold.ingest(*chat("Ann Lee: I live in Oslo", "Bob Ray: I live in Zorblat"))
    views = retold.views()
    with retold.system.database.connect() as writer:
        writer.execute(f"SELECT pg_advisory_lock_shared({Lock.WRITE_BARRIER:d}, 0)")
        rebuild = retold.spawn("rebuild")
        waiting = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'"
        eventually(lambda: retold.values(waiting))
        rebuild.kill()
        rebuild.wait()
    assert retold.views() == views
    assert "retold_next_state.messages" in in_tables(retold)
    retold.json("erase", "--entity", "Bob Ray", "--yes")
    assert in_tables(retold) == []
    assert verified(retold)


def test_an_analysts_view_and_grants_last(hosted):
    retold = hosted()
    retold.ingest(*chat("Ann Lee: I live in Oslo"))
    retold.sql("CREATE VIEW public.cities AS SELECT value FROM current_facts; GRANT SELECT ON people TO pg_monitor")
    retold.json("rebuild")
    assert retold.values("SELECT value FROM cities") == ["Oslo"]
    assert retold.values("SELECT has_table_privilege('pg_monitor', 'retold.people', 'SELECT')") == [True]


@pytest.mark.parametrize(
    ("tampering", "live", "replayed"),
    [
        ("UPDATE retold_state.messages SET text = 'I live in Rome'", 1, 1),
        ("DELETE FROM retold_state.messages", 0, 1),
        (
            "INSERT INTO retold_state.messages (space, source, generation, header_revision) VALUES ('a', 'x', 0, 0)",
            1,
            0,
        ),
    ],
)
def test_verify_finds_a_row_that_the_log_does_not_explain(hosted, tampering, live, replayed):
    retold = hosted()
    retold.ingest(*chat("Ann Lee: I live in Oslo"))
    retold.sql(tampering)
    outcome = retold.run("verify", "--json")
    assert outcome.code == 1
    assert ["retold.messages", live, replayed] in [
        list(difference.values()) if isinstance(difference, dict) else difference
        for difference in outcome.json["differences"]
    ]
    retold.json("rebuild")
    assert verified(retold)


@pytest.mark.long_after(1)
def test_one_space_is_rebuilt_and_the_others_are_left_as_they_are(hosted_on_either_log):
    retold = hosted_on_either_log
    for space in ("a", "b"):
        retold.ingest(*chat("Ann Lee: I live in Oslo", "Bob Ray: I live in Zorblat", space=space))
    retold.json("erase", "--entity", "Bob Ray", "--space", "a", "--yes")
    retold.run("recall", "Oslo", "--space", "a")
    retold.sql("UPDATE retold_state.facts SET value = 'Rome'; DELETE FROM retold_state.postings")

    retold.json("rebuild", "--space", "a")
    cities = retold.sql("SELECT space, value FROM current_facts ORDER BY 1")
    assert [tuple(row.values()) for row in cities] == [("a", "Oslo"), ("b", "Rome"), ("b", "Rome")]
    assert "I live in Oslo" in retold.run("recall", "Oslo", "--space", "a").out

    retold.json("rebuild", "--space", "b")
    retold.ingest(post(3, "Ann Lee", "I live in Riga", space="a"))
    assert verified(retold)
    assert "no event of the space 'c'" in retold.run("rebuild", "--space", "c").err


def test_one_space_is_not_rebuilt_from_a_log_that_has_lost_a_whole_chat_of_it_nor_is_that_loss_accepted(hosted):
    retold = hosted()
    for space in ("a", "default"):
        retold.ingest(*chat("Ann Lee: I live in Oslo", space=space))
    views = retold.views()
    retold.sql("DELETE FROM retold_log.events WHERE topic = 'messages' AND position = 0")

    assert "the log is not whole" in retold.run("rebuild", "--space", "a").err
    retold.json("rebuild", "--space", "default")
    assert retold.views() == views

    retold.json("rebuild", "--space", "default", "--accept-loss")
    assert retold.run("export", "log.jsonl").code == 1
    assert "without --space" in retold.run("rebuild", "--space", "a", "--accept-loss").err
    assert retold.views() == views


@pytest.mark.long
def test_a_gap_in_one_space_does_not_stop_the_repair_of_another(hosted):
    retold = hosted()
    for space in ("a", "b"):
        retold.ingest(*chat("Ann Lee: I live in Oslo", "Ann Lee: Hello", space=space))
    retold.sql("DELETE FROM retold_log.events WHERE topic = 'messages' AND position = 0")
    retold.sql("UPDATE retold_state.facts SET value = 'Rome' WHERE space = 'b'")

    retold.json("rebuild", "--space", "b")
    assert retold.values("SELECT value FROM current_facts") == ["Oslo", "Oslo"]
    assert retold.run("rebuild", "--space", "a").code == 1
    retold.json("rebuild", "--space", "a", "--accept-loss")
    assert retold.values("SELECT space FROM dead_letters") == ["a"]


@pytest.mark.long
def test_a_space_that_has_events_only_for_other_projections_is_not_called_empty(hosted):
    retold = hosted()
    retold.ingest(fact(1, "Dee", "hobby", "chess"))
    assert "no event of the space 'default' for traces" in retold.run("rebuild", "traces", "--space", "default").err


def test_an_index_error_in_the_work_on_a_table_is_not_taken_for_the_end_of_the_tables(hosted):
    retold = hosted()
    retold.json("status")
    database, work = retold.system.store.database, mock.Mock(side_effect=IndexError)
    with database.connection() as connection, pytest.raises(IndexError):
        for_each_table(connection, database.address, 2, list(TABLES.values()), work)


@pytest.mark.long
def test_an_event_with_a_key_too_long_to_index_becomes_a_dead_letter_and_the_rest_is_rebuilt(hosted):
    retold = hosted()
    retold.ingest(*chat("Ann Lee: I live in Oslo"))
    store, named = retold.system.store, RunNamed(run=secrets.token_hex(9000), name="long")
    with store.database.transaction() as connection:
        event = Event("default", "long", named.TOPIC, "another stream", 1, datetime.now(UTC), named)
        store.log.append(connection, [(event, encode(event))])

    retold.json("rebuild")

    assert retold.facts() == [("Ann Lee", "city", "Oslo")]
    assert "Postgres refused it with ProgramLimitExceeded" in retold.values("SELECT reason FROM dead_letters")


@pytest.mark.long
def test_after_a_loss_of_postgres_summaries_are_due_without_reading_the_log_again(hosted, monkeypatch):
    retold = hosted()
    retold.ingest(*chat("Ann Lee: I live in Oslo", "Bob Ray: I live in Riga"))
    forget = "DELETE FROM retold_log.due; DELETE FROM retold_log.offsets WHERE stage = 'consolidation'"
    due = (
        "SELECT kind || subject || CASE WHEN kind = 'chat' THEN since::text ELSE '' END FROM retold_log.due ORDER BY 1"
    )
    retold.sql(forget)
    retold.json("rebuild")
    from_the_log = retold.values(due)

    retold.sql(forget)
    monkeypatch.setattr("retold.streams.admin.replay._SHORT_TAIL", 1)
    monkeypatch.setattr("retold.projections.queues.due.mark_changed", None)
    retold.json("rebuild")

    assert retold.values(due) == from_the_log != []
    assert verified(retold)
