"""What stages may expect of a log. Both must pass all of it."""

from dataclasses import replace
from threading import Thread
from unittest.mock import Mock

import pytest

from retold.schemas.errors import TooLarge, Unavailable
from retold.schemas.events.calls import ToolCalled
from retold.schemas.events.envelope import MAX_STORED_BYTES, Draft, decode
from retold.schemas.events.payload import Erased
from retold.schemas.topics import Topic
from retold.streams.log.interface import scan
from retold.streams.runtime.stage import Stage, advance, backlog, catch_up
from tests.events import START

CALLS = [Topic.TOOL_CALLS]


@pytest.fixture
def store(on_either_log):
    return on_either_log.system.store


def call(name, session="s", size=0):
    return Draft("space", name, ToolCalled(session=session, call_id=name, tool="t", arguments="x" * size, at=START))


def append(store, *drafts):
    with store.commit() as commit:
        commit.emit(*drafts)


def records(store, topics=CALLS):
    store.log.flush()
    return [record for batch in scan(store.log, {}, store.log.ends(topics), limit=7) for record in batch]


def events(store):
    return [decode(record.body) for record in records(store)]


def test_each_stream_is_read_in_order_with_a_dense_seq(store):
    for start in (0, 10):
        append(store, *(call(f"c{n}", session=f"s{n % 3}") for n in range(start, start + 10)))
    for session in range(3):
        ours = [event for event in events(store) if event.data.session == f"s{session}"]
        assert [record.id for record in ours] == [f"c{n}" for n in range(session, 20, 3)]
        assert [record.seq for record in ours] == list(range(1, len(ours) + 1))


def test_a_commit_that_fails_leaves_no_event_and_no_hole(store):
    with pytest.raises(ZeroDivisionError), store.commit() as commit:
        commit.emit(call("lost"))
        _ = 1 / 0
    append(store, call("kept"))
    assert [(event.id, event.seq) for event in events(store)] == [("kept", 1)]


def test_a_reader_beside_many_writers_skips_nothing(store):
    seen = []
    stage = Stage("test", tuple(CALLS), lambda _, batch: seen.extend(decode(event.body).seq for event in batch))

    def write(name):
        for n in range(15):
            append(store, call(f"{name}.{n}"))

    writers = [Thread(target=write, args=(name,)) for name in "abcd"]
    for writer in writers:
        writer.start()
    while any(writer.is_alive() for writer in writers):
        catch_up(store, stage)
    catch_up(store, stage)
    assert seen == list(range(1, 61))
    assert backlog(store, stage) == {}


def test_a_stale_owner_applies_nothing_twice_and_nothing_past_a_gap(store):
    seen = []
    stage = Stage("test", tuple(CALLS), lambda _, batch: seen.extend(decode(event.body).id for event in batch))
    append(store, call("a"), call("b"))
    first, second = records(store)
    with store.log.reader() as reader:
        while not (late := reader.read({second.partition: second.offset}, 10)):
            pass
        while not (whole := reader.read({first.partition: 0}, 10)):
            pass
    assert advance(store, stage, late) != []
    assert seen == []
    advance(store, stage, whole)
    advance(store, stage, whole + late)
    assert seen == ["a", "b"]


def test_a_stage_in_an_outage_keeps_its_offset(store):
    append(store, call("a"))
    broken = Stage("test", tuple(CALLS), Mock(side_effect=Unavailable("away")))
    with pytest.raises(Unavailable):
        catch_up(store, broken)
    assert [count for _, count in backlog(store, broken).values()] == [1]


def test_the_inbox_carries_any_bytes_until_it_is_trimmed(store):
    store.log.publish([b"\xff\x00", b"second"])
    first, second = records(store, [Topic.INBOX])
    assert (first.body, second.body) == (b"\xff\x00", b"second")
    store.log.trim_inbox({second.partition: second.offset})
    assert [record.body for record in records(store, [Topic.INBOX])] == [b"second"]


def test_an_event_that_would_not_fit_a_stock_broker_is_refused_and_the_largest_passes(store):
    with pytest.raises(TooLarge):
        append(store, call("small"), call("large", size=MAX_STORED_BYTES))
    append(store, call("large", size=MAX_STORED_BYTES - 400))
    assert [(event.id, event.seq) for event in events(store)] == [("large", 1)]


def test_an_overwritten_event_keeps_its_id_and_seq(store):
    append(store, call("a"), call("b"))
    record = records(store)[0]
    with store.commit() as commit:
        store.log.overwrite(commit.connection, [(record, replace(decode(record.body), data=Erased()))])
    last = {event.id: event for event in events(store)}
    assert (last["a"].seq, last["a"].data) == (1, Erased())
    assert last["b"].data.call_id == "b"
