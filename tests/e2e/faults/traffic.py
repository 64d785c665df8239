"""Publishes seeded traffic, remembers what Kafka acknowledged, and checks the log and the views against it."""

import json
from collections import Counter, defaultdict

from confluent_kafka import Producer

from retold.projections.db.database import column, scalar
from retold.schemas.errors import Unavailable
from retold.schemas.events.claims import WindowFinished
from retold.schemas.events.envelope import decode
from retold.schemas.events.messages import MessagePosted
from retold.schemas.topics import PERMANENT
from retold.settings import Settings
from retold.streams.log.interface import scan
from retold.system import System
from tests.events import fact, post, when
from tests.fakes.script import value_for

_PEOPLE = ("Ann Lee", "Bob Ray", "Cleo Diaz")
_SPACES = ("north", "south", "east", "west")


class Traffic:
    def __init__(self, product, random):
        self._product, self._random = product, random
        self._sent, self._number = [], 0
        self.texts, self.values, self.calls, self.bad = [], [], [], []

        self.gaps = 0  # dead letters about the inbox itself
        self._positions, self.events = {}, {}
        self._posts, self._readings = {}, Counter()
        self.read = set()  # the texts whose window is in the log
        self.republished = 0

    @property
    def acknowledged(self):
        return len(self._sent)

    def publish(self):
        """Something for every stage: messages, a fact, a tool call, a bad record, and one that was sent before."""
        random, bodies = self._random, []
        for kind in ("post", "post", "post", "post", "fact", "call", "bad"):
            self._number += 1
            bodies.append(self._make(kind, self._number, random.choice(_SPACES), random.choice(_PEOPLE)))
        bodies.append(random.choice([body for body in self._sent + bodies if body.startswith("{")]))
        environment, errors = self._product.environment, []
        producer = Producer({"bootstrap.servers": environment["RETOLD_KAFKA"], "acks": "all", "log_level": 0})
        for body in bodies:
            event = json.loads(body) if body.startswith("{") else {}
            key = (
                f"{event['space']} {event['chat']}" if "chat" in event else str(random.random())
            )  # so that none is late
            topic = f"{environment['RETOLD_TOPIC_PREFIX']}.inbox"
            producer.produce(topic, body, key, on_delivery=lambda error, _: errors.append(error))
        producer.flush(90)
        assert errors == [None] * len(bodies)
        self._sent += bodies

    def _make(self, kind, number, space, person):
        if kind == "bad":
            self.bad.append(f"not JSON {number}")
            return self.bad[-1]
        if kind == "post":
            self.texts.append(f"a private word, number {number}")
            self.values.append(value_for(self.texts[-1]))
            event = post(number, person, self.texts[-1], chat=f"chat-{number % 2}")
        elif kind == "fact":
            self.values.append(value_for(str(number)))
            event = fact(number, f"Customer {person}", "likes", self.values[-1])
        else:
            self.calls.append(str(number))
            event = {"type": "tool.called", "id": number, "session": "s", "tool": "t", "arguments": {}, "at": when(0)}
        return json.dumps(event | {"space": space})

    def _views(self):
        return {
            "SELECT text FROM messages": self.texts,
            "SELECT value FROM current_facts WHERE evidence_count = 1": self.values,
            "SELECT value FROM fact_decisions d JOIN current_facts USING (space, fact_id)": self.values,
            "SELECT call_id FROM tool_calls WHERE session = 's'": self.calls,
            "SELECT payload FROM dead_letters WHERE stage <> 'log'": self.bad,
            "SELECT left(location, 5) FROM dead_letters WHERE stage = 'log'": ["inbox"] * self.gaps,
        }

    def is_applied(self):
        """A first, cheap sign, since it is polled."""
        tables = {
            "decisions": self.values,
            "dead_letters WHERE stage <> 'log'": self.bad,
            "tool_calls WHERE session = 's'": self.calls,
        }
        try:
            with self._product.system.unchecked_store.database.connection() as connection:
                return all(scalar(connection, f"SELECT count(*) FROM {t}") >= len(sent) for t, sent in tables.items())
        except Unavailable:  # a connection from before a restart
            return False

    def check_views(self):
        with self._product.system.unchecked_store.database.connect() as connection:
            connection.execute("SET search_path = retold")
            for query, expected in self._views().items():
                found, wanted = Counter(column(connection, query)), Counter(expected)
                assert found == wanted, f"{query}: lost {wanted - found}, extra {found - wanted}"

    def read_log(self):
        """A record may come twice. Two events with one id, or with one place in a stream, may not."""
        with System(Settings.load(self._product.environment)) as system:
            log = system.unchecked_store.log
            records = [record for batch in scan(log, self._positions, log.ends(PERMANENT)) for record in batch]
        for record in (record for record in records if record.body.decode() not in self.bad):
            event = decode(record.body)
            if event.id in self.events:
                assert self.events[event.id] == event, f"{event.id} was logged twice"
                self.republished += 1
                continue
            self.events[event.id] = event
            if isinstance(event.data, MessagePosted):
                self._posts[event.data.source] = event.data.text
            elif isinstance(event.data, WindowFinished):
                self._readings.update(message.source for message in event.data.messages if not message.again)
        self.read = {text for source, text in self._posts.items() if source in self._readings}

    def check_log(self):
        self.read_log()
        streams = defaultdict(list)
        for event in self.events.values():
            streams[event.topic, event.stream].append(event.seq)
        for stream, seqs in streams.items():
            assert seqs == list(range(1, len(seqs) + 1)), f"{stream} has a hole or a repeat"
        assert sorted(self._posts.values()) == sorted(self.texts)
        assert self._readings == Counter(list(self._posts)), "a message is in no window, or in two"
