"""The observatory's WebSocket, on a real server."""

import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from retold import Retold
from retold.features.observatory import snapshots, viewers
from tests.events import fact, relation
from tests.product import eventually
from tests.served import Served, bearer


class Viewer:
    def __init__(self, server, space, query="", **options):
        url = f"{server.url.replace('http', 'ws')}/v1/observatory?space={space}{query}"
        self._open = ExitStack()
        self.socket = self._open.enter_context(connect(url, proxy=None, max_size=None, close_timeout=1, **options))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._open.close()

    def next(self):
        return json.loads(self.socket.recv(90))

    def ask(self, type, topic=""):
        self.socket.send(json.dumps({"type": type, "topic": topic}))
        return self.next()


@pytest.fixture
def writer(served, space):
    """It has a system of its own, so that nothing but the log joins it to the server."""
    with Retold(settings=served.product.system.settings, space=space) as client:
        yield client


def test_a_snapshot_comes_first_and_then_each_event(served, space, writer):
    chain = writer.create_thought_chain("Why").id
    writer.record_thought("first", chain_id=chain)
    with Viewer(served, space) as viewer:
        first = viewer.ask("subscribe", f"session:{chain}")
        assert (first["type"], first["session"]["title"], first["thoughts"][0]["content"]) == (
            "snapshot",
            "Why",
            "first",
        )
        writer.record_thought("second", chain_id=chain)
        writer.record_thought("aside", chain_id=chain, branch_id="b", branch_from=1)
        writer.record_thought("better", chain_id=chain, revises=2)
        writer.update_thought_chain(chain, status="completed")
        told = [viewer.next() for _ in range(7)]
    assert [(item["type"], item["thought"]["content"]) for item in told[:6:2]] == [
        ("thought.added", "second"),
        ("thought.branched", "aside"),
        ("thought.revised", "better"),
    ]
    assert [item["type"] for item in told[-2:]] == ["session.changed", "session.ended"]


def test_nothing_comes_from_another_space_or_a_dropped_topic(served, space, writer):
    foreign = served.post("/v1/thought-chains", {"title": "Foreign"}, space=f"{space}-2")["chain_id"]
    with Viewer(served, space, "&topic=sessions") as viewer, Viewer(served, f"{space}-2", "&topic=sessions") as other:
        assert (viewer.next()["sessions"], len(other.next()["sessions"])) == ([], 1)
        assert viewer.ask("subscribe", f"session:{foreign}")["error"]["status"] == 404
        served.post("/v1/thoughts", {"chain_id": foreign, "content": "private"}, space=f"{space}-2")
        own = writer.create_thought_chain("Own").id
        assert [(told := viewer.next())["type"], told["session"]["title"]] == ["session.started", "Own"]
        viewer.ask("subscribe", f"session:{own}")
        assert viewer.ask("unsubscribe", "sessions")["type"] == "unsubscribed"
        writer.create_thought_chain("Unheard")
        writer.record_thought("heard", chain_id=own)
        assert viewer.next()["type"] == "thought.added"


def test_viewers_that_join_during_writes_miss_and_repeat_nothing(served, space, writer):
    chain, done = writer.create_thought_chain("Busy").id, threading.Event()

    def write():
        count = 0
        while not done.is_set():
            count += 1
            writer.record_thought("more", chain_id=chain)
            writer.publish([fact(count, f"Person {count}", "city", "Oslo")], wait=False)
        return count

    with ExitStack() as stack, ThreadPoolExecutor(1) as pool:
        writing, joined = pool.submit(write), []
        try:
            for _ in range(6):
                viewer = stack.enter_context(Viewer(served, space, f"&topic=session:{chain}&topic=decisions"))
                joined.append((viewer, [viewer.next() for _ in range(5)]))
        finally:
            done.set()
        expected = list(range(1, writing.result() + 1))
        assert sum(item.name == "the follower" for item in threading.enumerate()) == 1
        for viewer, told in joined:
            while min(len(items_in(told, "thought")), len(items_in(told, "decision"))) < len(expected):
                told.append(viewer.next())
            assert [item["position"] for item in items_in(told, "thought")] == expected
            assert sorted(int(item["entity_name"].split()[1]) for item in items_in(told, "decision")) == expected
    eventually(lambda: all(item.name != "the follower" for item in threading.enumerate()))


def items_in(told, kind):
    return [item for entry in told for item in ([entry[kind]] if kind in entry else entry.get(f"{kind}s", ()))]


def test_what_is_written_while_a_snapshot_is_read_comes_once(served, space, writer, monkeypatch):
    chain, read = writer.create_thought_chain("Race").id, snapshots.snapshot

    def with_writes(*arguments):
        writer.record_thought("before", chain_id=chain)
        taken = read(*arguments)
        writer.record_thought("after", chain_id=chain)
        return taken

    monkeypatch.setattr("retold.api.observatory.snapshot", with_writes)
    with Viewer(served, space) as viewer:
        told = [viewer.ask("subscribe", f"session:{chain}"), viewer.next()]
    assert [item["content"] for item in items_in(told, "thought")] == ["before", "after"]


def test_decisions_come_with_their_names_and_values(served, space, writer):
    writer.publish([fact(1, "Ann Lee", "city", "Oslo")], wait=True)
    with Viewer(served, space) as viewer:
        [earlier] = viewer.ask("subscribe", "decisions")["decisions"]
        assert (earlier["kind"], earlier["entity_name"], earlier["value"]) == ("CREATE", "Ann Lee", "Oslo")
        writer.publish([relation(2, "friendship", ("Ann Lee", "friend"), ("Bo Ek", "friend"))])
        decision = viewer.next()["decision"]
    assert (decision["relation_type"], decision["members"]) == ("friendship", ["Ann Lee", "Bo Ek"])


def test_an_erasure_replaces_what_the_viewer_holds(served, space, writer):
    chain = writer.create_thought_chain("Soon gone").id
    with Viewer(served, space, f"&topic=sessions&topic=session:{chain}") as viewer:
        assert [viewer.next()["type"], viewer.next()["type"]] == ["snapshot"] * 2
        writer.erase(all=True)
        again, gone = viewer.next(), viewer.next()
    assert (again["reason"], again["sessions"]) == ("erasure", [])
    assert gone == {"type": "session.erased", "topic": f"session:{chain}"}


def test_a_viewer_that_does_not_read_holds_up_nobody_and_starts_again(served, space, writer, monkeypatch):
    monkeypatch.setattr(viewers, "MAX_CHARACTERS", 1_500_000)
    chain, address, narrow = writer.create_thought_chain("Flood").id, urlsplit(served.url), socket.socket()
    narrow.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    narrow.connect((address.hostname, address.port))
    topic = f"&topic=session:{chain}"
    with Viewer(served, space, topic, sock=narrow, max_queue=1, compression=None) as slow:
        slow.next()
        with Viewer(served, space, topic) as quick:
            quick.next()
            for position in range(1, 41):  # 12 MB, which is more than the sockets' buffers take
                writer.record_thought("\x01" * 50_000, chain_id=chain)
                assert [quick.next()["thought"]["position"], quick.next()["type"]] == [position, "session.changed"]
        while (told := slow.next())["type"] != "snapshot":
            pass
    assert (told["reason"], len(told["thoughts"])) == ("behind", 40)


def test_a_bad_message_gets_an_error_and_the_socket_stays_open(served, space):
    bad = {"{": "invalid JSON", b"\xff": "invalid JSON", "[]": "object", '{"type": "shout"}': "'subscribe'"}
    bad |= {'{"type": "subscribe", "topic": "news"}': "use sessions", '{"type": "subscribe", "topic": 1}': "topic"}
    bad |= {'{"type": "subscribe", "topic": "session:\\u0000"}': "unknown", "[" * 5000: "invalid JSON"}
    with Viewer(served, space) as viewer:
        for message, cause in bad.items():
            viewer.socket.send(message)
            assert cause in viewer.next()["error"]["detail"]
        assert viewer.ask("ping")["type"] == "pong"


def test_it_needs_a_key_of_that_space_and_closes_when_the_key_is_revoked(retold):
    with Served(retold) as server:
        key = retold.json("keys", "create", "--scope", "read", "--space", "a")
        for space, headers, status in (("a", {}, 401), ("b", bearer(key["key"]), 403)):
            with pytest.raises(InvalidStatus, match=str(status)):
                Viewer(server, space, additional_headers=headers)
        with Viewer(server, "a", "&topic=sessions", additional_headers=bearer(key["key"])) as viewer:
            assert viewer.next()["type"] == "snapshot"
            retold.json("keys", "revoke", key["key_id"])
            retold.json("call", "create-thought-chain", "Too late", "--space", "a")
            assert viewer.next()["error"]["status"] == 401
            with pytest.raises(ConnectionClosed, match="1008"):
                viewer.next()


@pytest.mark.long
def test_on_kafka_it_sees_the_work_of_another_process(new_product):
    product = new_product("kafka")
    chain = product.json("call", "create-thought-chain", "Far")["chain_id"]
    with Served(product) as server, Viewer(server, "default", f"&topic=session:{chain}&topic=decisions") as viewer:
        assert [viewer.next()["thoughts"], viewer.next()["decisions"]] == [[], []]
        product.spawn("call", "record-thought", "from afar", "--chain-id", chain)
        assert [viewer.next()["thought"]["content"], viewer.next()["type"]] == ["from afar", "session.changed"]
        product.ingest(fact(1, "Ann Lee", "city", "Oslo"))
        assert viewer.next()["decision"]["value"] == "Oslo"
