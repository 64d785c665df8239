"""Tells a name that stands for someone in these people's lives from a celebrity's or a character's."""

from collections.abc import Iterator

from retold.agents.extraction.local.history import History
from retold.agents.extraction.local.statements import (
    Appearance,
    Kinship,
    Name,
    Party,
    Referent,
    Relative,
    Statement,
    Team,
)

_NEAR, _FAR = 2, 7  # messages, this one included
_A_TOPIC = 3  # messages about films, sport or politics make that the topic


def is_stranger(name: Name, history: History, line: int) -> bool:
    """Famous, or brought up in talk of public things, and tied to nobody who writes here."""
    readers = [history.lines[at].reader for at in (line, *history.context(line))]
    public = [not reader.cues.isdisjoint(("@public", "@famous")) for reader in readers]
    show_business = [about or "@stardom" in reader.cues for about, reader in zip(public, readers, strict=True)]
    # Friends go by a first name, and stars by a surname or in full.
    near = public[:_NEAR] if name.personal and " " not in name.name else show_business[:_FAR]
    if not (name.famous or any(near) or sum(show_business) >= _A_TOPIC) or history.roster.called(name.name):
        return False
    tied = (who for reader in readers for statement in reader.utterance.statements for who in _tied(statement))
    return not any(isinstance(who, Name) and name.name in (who.name, *who.name.split()) for who in tied)


def _tied(statement: Statement) -> Iterator[Referent | None]:
    """Those whom a statement ties to the speaker or the listener."""
    match statement:
        case Appearance(who=Relative(name=name) as who) if _is_ours(who):
            yield name
        case Appearance(who=who, familiar=True):
            yield who
        case Kinship(holder=holder, other=other) if _is_ours(holder) or _is_ours(other):
            yield from (holder, other)
        case Team(lead=lead, members=members) if any(map(_is_ours, (lead, *members))):
            yield from (lead, *members)


def _is_ours(who: Referent | None) -> bool:
    return _is_ours(who.of) if isinstance(who, Relative) else who in (Party.SPEAKER, Party.ADDRESSEE)
