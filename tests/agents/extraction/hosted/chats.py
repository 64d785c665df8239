"""A small chat, its memory, and a way to extract it with a scripted model."""

from dataclasses import dataclass, field
from datetime import datetime

from retold.agents.extraction.hosted import HostedExtractor
from retold.agents.extraction.window import Extraction, Message, Window
from retold.agents.memory import KnownFact, KnownMember, KnownRelation, Profile
from retold.schemas.ids import entity_id
from retold.schemas.ontology import default_ontology
from retold.schemas.people import Sender
from tests.fakes.anthropic_server import FakeAnthropic
from tests.fakes.connections import model_of
from tests.fakes.script import finding, record

IVAN = Sender(id="tg:1", name="Ivan", handle="ivan")
PETR = Sender(id="tg:2", name="Petr")
BOT = Sender(id="bot", name="Bot", role="assistant")
IVAN_ID = entity_id("home", IVAN.id)
SENT_AT = datetime.fromisoformat("2025-03-04T00:30:00+03:00")


@dataclass
class FakeMemory:
    known: dict = field(default_factory=dict)
    claims: list = field(default_factory=list)
    entries: list = field(default_factory=list)
    audience = ()

    def for_chat(self, chat, writing):
        return self

    def item_claims(self, chat, entity_ids, predicates, until):
        return self.entries

    def showable(self, entries):
        return [entry for entry in entries if entry.origin.chat == "home chat"]

    def profiles(self, entity_ids):
        return {key: self.known[key] for key in entity_ids if key in self.known}

    def find(self, name):
        return [profile for profile in self.known.values() if name in (profile.name, *profile.aliases)]

    def latest_claims(self, chat):
        return self.claims


def known_fact(predicate, value, **fields):
    return KnownFact(fact_id=value, predicate=predicate, value=value, valid_from="2019", confidence=0.9, **fields)


def family():
    """Ivan, his wife Маша, and Olga, whom nobody in the chat is related to."""
    members = (
        KnownMember(entity_id=IVAN_ID, name="Ivan", role="spouse"),
        KnownMember(entity_id="masha", name="Маша", role="spouse", label="жена"),
    )
    marriage = (KnownRelation(relation_id="r", relation_type="marriage", members=members),)
    people = [
        (IVAN_ID, "Ivan", known_fact("city", "Tver"), marriage),
        ("masha", "Маша", known_fact("company", "Yandex"), marriage),
        ("olga", "Olga", known_fact("pet", "ferret"), ()),
    ]
    return FakeMemory(
        {
            key: Profile(entity_id=key, name=name, kind="person", facts=(fact,), relations=relations)
            for key, name, fact, relations in people
        }
    )


def message(key, text, sender=IVAN, **fields):
    return Message(key, sender, SENT_AT, text, **fields)


def window(*messages, **fields):
    """A string is a message from Ivan, whose id is its place, from 1."""
    listed = tuple(message(str(n), m) if isinstance(m, str) else m for n, m in enumerate(messages, 1))
    return Window("home", fields.pop("chat", "home chat"), fields.pop("ontology", default_ontology()), listed, **fields)


def fact(**arguments):
    usual = {"predicate": "city", "value": "Oslo", "quote": "in Oslo", "message": "m1"}
    return record(finding("facts", **usual | arguments))


def new_entity(**arguments):
    return record(people=[arguments])


def extract(window, *script, memory=None, fake=FakeAnthropic, **options):
    into = Extraction()
    with fake(*script, **options) as server, model_of(server) as model:
        HostedExtractor(model).extract(window, memory or FakeMemory(), into)
    assert len(into.model_calls) == server.calls
    return into, server


def values(into):
    return {key: [claim.value for claim in claims] for key, claims in into.claims.items()}
