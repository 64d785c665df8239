"""Writes chats in one line each, and shows their claims as short strings."""

import re
from datetime import datetime, timedelta, timezone

from retold.agents.extraction.local import LocalExtractor
from retold.agents.extraction.window import Extraction, Message, Window
from retold.schemas.claims import FactClaim, ItemClaim, NameClaim, Reading
from retold.schemas.ontology import default_ontology
from retold.schemas.people import Sender

NOW = datetime(2024, 5, 15, 10, tzinfo=timezone(timedelta(hours=3)))  # a Wednesday


def messages(*lines):
    """ "Ann> hi" is from Ann, "Ann^0> hi" replies to the first line, and a bare line is from Kim."""
    chat = []
    for index, line in enumerate(lines):
        found = re.fullmatch(r"(\w+)(?:\^(\d+))?> (.*)", line, re.DOTALL)
        name, reply_to, text = found.groups() if found else ("Kim", None, line)
        sender = Sender(id=name, name=name, role="assistant" if name == "Bot" else "user")
        chat.append(Message(str(index), sender, NOW + timedelta(minutes=index), text, reply_to))
    return chat


def extract(chat, ontology=None, **context):
    into = Extraction()
    window = Window("space", "chat", ontology or default_ontology(), tuple(chat), **context)
    LocalExtractor().extract(window, None, into)
    assert not into.failures
    return into.claims


def shown(chat, ontology=None):
    """What the grammar claims of the last message."""
    return [show(claim) for claim in extract(chat, ontology)[chat[-1].id] if not isinstance(claim, ItemClaim)]


def said(*lines):
    return shown(messages(*lines))


def show(claim):
    if isinstance(claim, NameClaim):
        return f"{who(claim.subject)} aka {', '.join(claim.subject.aliases)}".removesuffix(" aka ")
    if isinstance(claim, FactClaim):
        parts = [f"{who(claim.subject)}: {claim.predicate}={claim.value}"]
        parts += [f"from {claim.valid_from}"] if claim.valid_from else []
        parts += [f"until {claim.valid_until}"] if claim.valid_until else []
    else:
        members = sorted(f"{member.entity.name or who(member.entity)} {member.role}" for member in claim.members)
        parts = [f"{claim.relation_type}({', '.join(members)})"]
    return " ".join(parts if claim.reading is Reading.PLAIN else [*parts, f"[{claim.reading}]"])


def who(mention):
    if mention.unclear:
        return " or ".join(map(who, mention.candidates))
    return mention.name or mention.handle or f"{who(mention.via.of)}'s {mention.via.label}"
