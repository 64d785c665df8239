"""All that one message may depend on: the messages before it, its reply target, and who has written."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

from retold.agents.extraction.local.language import fold
from retold.agents.extraction.local.languages import Languages
from retold.agents.extraction.local.own_words import own_text
from retold.agents.extraction.local.reader import Reader
from retold.agents.extraction.window import Message
from retold.schemas.people import Sender

_MAX_GAP = timedelta(days=1)


@dataclass
class Line:
    """A message, read when it is first needed. The reading needs no context, so histories share it."""

    message: Message
    languages: Languages

    @cached_property
    def reader(self) -> Reader:
        return self.languages.read(own_text(self.message), self.message.sent_at.date())


class Roster:
    """Who has written in the chat so far."""

    def __init__(self, senders: Iterable[Sender]) -> None:
        self._by_id: dict[str, Sender] = {}
        self._by_word: dict[str, set[str]] = defaultdict(set)
        for sender in senders:
            self.add(sender)

    def add(self, sender: Sender) -> None:
        if sender.role != "system" and self._by_id.get(sender.id) != sender:
            self._by_id[sender.id] = sender
            for word in _names(sender):
                self._by_word[word].add(sender.id)

    def only_other(self, sender: Sender) -> Sender | None:
        if len(self._by_id) - (sender.id in self._by_id) != 1:
            return None
        return next(other for other in self._by_id.values() if other.id != sender.id)

    def has_other_person(self, sender: Sender) -> bool:
        return any(other.role == "user" and other.id != sender.id for other in self._by_id.values())

    def called(self, name: str) -> Sender | None:
        """The one participant with this first name, whole name or @handle."""
        senders = (self._by_id[sender_id] for sender_id in self._by_word.get(fold(name), ()))
        found = [sender for sender in senders if fold(name) in _names(sender)]
        return found[0] if len(found) == 1 else None


def _names(sender: Sender) -> set[str]:
    handle = f"@{sender.handle.lstrip('@')}" if sender.handle else ""
    return {fold(name) for name in (sender.name, sender.name.partition(" ")[0], handle) if name}


@dataclass(frozen=True)
class History:
    """`lines` end with the message itself. A reply target from further back comes first."""

    lines: Sequence[Line]
    roster: Roster
    first_in_order: int

    def reply_target(self, at: int) -> int | None:
        wanted = self.lines[at].message.reply_to
        return next((i for i in range(at) if self.lines[i].message.id == wanted), None) if wanted else None

    def answered(self, at: int) -> int | None:
        """The line that this one answers: its target, or the one before unless that was another's exchange."""
        me, before = self.lines[at].message.sender, next(self.context(at), None)
        if before is None or (said := self.lines[before].message).sender.id == me.id:
            return None
        if said.forwarded_from or self.lines[at].message.forwarded_from or said.sender.role != "user":
            return None
        others = (self.lines[i].message.sender for i in self.recent(before))
        partner = next((sender for sender in others if sender.id != said.sender.id), me)
        return before if partner.id == me.id or self.reply_target(at) == before else None

    def recent(self, at: int) -> Iterator[int]:
        """The lines before this one that are at most a day older, latest first."""
        now = self.lines[at].message.sent_at
        for i in range(at - 1, self.first_in_order - 1, -1):
            if now - self.lines[i].message.sent_at > _MAX_GAP:
                return
            if self.lines[i].message.sender.role != "system":
                yield i

    def context(self, at: int) -> Iterator[int]:
        """Where to look for what a line refers to: what it replies to, then what came before."""
        if (target := self.reply_target(at)) is not None:
            yield target
        yield from (i for i in self.recent(at) if i != target)
