"""Odd but well-formed events of every inbound type stop nothing, and are each stored or named."""

import json
from random import Random

import pytest

from retold.schemas.inbound import INBOUND_TYPES
from retold.schemas.ontology import default_ontology
from retold.streams.runtime.stage import catch_up
from retold.streams.stages.intake import intake_stage
from tests.events import post
from tests.streams.admin.traces import verified

ONTOLOGY = default_ontology()
WORDS = [
    *("\0", "\ud800", "%s %(x)s {0}", "'; --", "\\u0000", "\u202e\u200b", "İß𝒳", " ", "", "x" * 255, "я" * 1000),
    *("a b " * 200, "Ann Lee", "Ann", "Oslo", "1990-02-28", "0001-01-01", "--02-29", "+1 415 555 0100", "a@b.c", "@"),
]
SENTENCES = [
    *("I live in {}", "I started at {} yesterday", "My wife {} is moving to Oslo next year", "Я живу в {}", "{}"),
    *("I left {} 3000 years ago", "I was born in 0001 in {}", "I will join {} in 99999 days", "Call me {}"),
]
TIMES = ["1001-01-01T00:00:00+15:59", "8999-12-31T23:59:59.999999-15:59", "2025-03-05T10:00:00+16:00", 0, -1, 1.5]
DATES = ["0001", "9999", "9999-12-31", "0001-01-01", "2024-02", "2024-02-29", 2020]


class Oddities(Random):
    def word(self):
        if self.random() < 0.7:
            return self.choice(WORDS)
        return "".join(chr(self.randrange(self.choice((128, 0x2100, 0x110000)))) for _ in range(self.choice((3, 256))))

    def key(self):
        return self.randrange(12) if self.random() < 0.8 else self.word()[:256] or "k"

    def time(self):
        offset = self.choice(("", "Z", f"{self.randint(-16, 16):+03}:{self.randrange(60):02}", "+05:30:15"))
        return self.choice((self.choice(TIMES), *[f"{self.randint(1001, 8999)}-12-31T23:59:59{offset}"] * 3))

    def value(self, depth=0):
        plain = self.choice((None, True, 2**63, -(2**63), 1e308, 5e-324, -0.0, self.word()))
        if depth > 2 or self.random() < 0.5:
            return plain
        return self.choice(([plain, self.value(depth + 1)], {self.word(): self.value(depth + 1)}))

    def some(self, **fields):
        return {name: value for name, value in fields.items() if self.random() < 0.4}

    def person(self):
        return {"id": self.key(), **self.some(name=self.word(), handle=self.word())}

    def dates(self):
        return self.some(valid_from=self.choice(DATES), valid_until=self.choice(DATES))

    def text(self):
        return self.choice(SENTENCES).format(self.word()) * self.choice((1, 1, 1, 30))

    def fields(self, kind):
        stated = self.some(confidence=self.choice((0, 1, 5e-324)), source="manual") | {"stated_at": self.time()}
        match kind:
            case "message.posted":
                others = self.some(mentions=[self.person()], forwarded_from=self.person(), reply_to=self.key())
                said = {"chat": self.key(), "sender": self.person(), "sent_at": self.time(), "text": self.text()}
                return said | others | self.some(edited_at=self.time())
            case "message.edited":
                return {"chat": self.key(), "text": self.text(), "edited_at": self.time()}
            case "message.deleted":
                return {"chat": self.key(), "deleted_at": self.time()}
            case "fact.stated":
                entity = self.some(id=self.key(), kind=self.choice(ONTOLOGY.kinds)) | {"name": self.word()}
                claim = {"entity": entity, "predicate": self.choice(sorted(ONTOLOGY.predicates)), "value": self.word()}
                return claim | stated | self.dates()
            case "item.stated":
                predicate = self.choice(("plan", "commitment", "note"))
                said = {"entity": self.person() | {"name": self.word()}, "predicate": predicate, "text": self.text()}
                return said | stated | self.some(key=self.key(), status="done", date=self.choice(DATES))
            case "relation.stated":
                name = self.choice(sorted(ONTOLOGY.relations))
                members = [
                    {"entity": self.person(), "role": role, **self.dates()}
                    | self.some(label=self.word(), properties={self.word(): self.value()})
                    for role in (ONTOLOGY.relations[name].roles * 2)[:2]
                ]
                return {"relation_type": name, "members": members} | stated
            case "statement.withdrawn":
                return {"at": self.time()}
            case "tool.called":
                return {"session": self.key(), "tool": self.key(), "arguments": self.value(), "at": self.time()}
            case "tool.returned":
                return {"session": self.key(), "result": self.value(), "error": self.value(), "at": self.time()}

    def events(self, rounds):
        spaces = ("odd", "😀" * 128, "'; --", "%s")
        return [
            {"type": kind, "space": self.choice(spaces), "id": self.choice((self.key(), self.randrange(200)))}
            | self.fields(kind)
            | self.some(metadata={self.word(): self.value()})
            for kind in [*INBOUND_TYPES, "message.posted", "fact.stated"] * rounds
        ]


@pytest.mark.parametrize(("log", "seed"), [("embedded", 1), ("kafka", 2)])
@pytest.mark.long_after(1)
def test_after_odd_events_another_space_flows_and_the_log_verifies_and_restores(new_product, log, seed):
    retold, events = new_product(log), Oddities(seed).events(120)
    by_file, by_inbox = events[: len(events) // 2], events[len(events) // 2 :]
    retold.system.store.log.publish([json.dumps(record).encode() for record in by_inbox])
    catch_up(retold.system.store, intake_stage())
    done = retold.run("ingest", retold.write(by_file, "odd.jsonl"), "--json").json
    assert done["accepted"] > 200 and done["accepted"] + done["duplicates"] + done["rejected"] == len(by_file)
    assert len(retold.sql("SELECT 1 FROM dead_letters WHERE location ~ 'odd.jsonl'")) == done["rejected"]
    assert (
        retold.sql("SELECT stage, reason FROM dead_letters WHERE stage <> 'intake' OR reason ~ 'failed|Postgres'") == []
    )

    retold.ingest(post(1, "Ann Lee", "I live in Oslo", space="plain"))
    assert retold.values("SELECT value FROM current_facts WHERE space = 'plain'") == ["Oslo"]
    retold.json("consolidate")
    assert verified(retold)
    retold.json("export", "log.jsonl")
    (copy := new_product()).json("restore", retold.folder / "log.jsonl")
    assert copy.views() == retold.views()
