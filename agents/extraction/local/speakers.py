"""Learns the names of senders who show only a number or a label, from how they are called and introduced."""

from functools import cached_property
from typing import NamedTuple

from retold.agents.extraction.local.history import History
from retold.agents.extraction.local.statements import Introduction, Name, Naming, Party, Referent, Relative
from retold.schemas.people import Sender

_GREETING_REACH = 2
_GREETING = 200  # characters


class Speaker(NamedTuple):
    """The sender of `line` is `who`, as spoken of in the line `source`."""

    line: int
    sender: Sender
    name: str | None
    source: int
    who: Referent


def nameless(sender: Sender) -> bool:
    """ "+44 7700 900123", "Speaker 2" and "user381" are nobody's names."""
    return sender.role == "user" and any(character.isdecimal() for character in sender.name)


class SpeakerNames:
    def __init__(self, history: History) -> None:
        self._history = history

    def called(self, name: str) -> Sender | None:
        senders = {speaker.sender.id: speaker.sender for speaker in self._speakers if speaker.name == name}
        return next(iter(senders.values())) if len(senders) == 1 else None

    def identified_at(self, line: int) -> Speaker | None:
        return next((speaker for speaker in self._speakers if speaker.line == line and speaker.source != line), None)

    @cached_property
    def _speakers(self) -> list[Speaker]:
        speakers: list[Speaker] = []
        for at in range(self._history.first_in_order, len(self._history.lines)):
            message = self._history.lines[at].message
            known = any(speaker.sender.id == message.sender.id and speaker.name for speaker in speakers)
            if known or message.forwarded_from or not nameless(message.sender):
                continue
            for source, who in (*self._announced(at), *self._introduced(at), *self._called_by_name(at)):
                name = who.name if isinstance(who, Relative) else who
                spelled = name.name if isinstance(name, Name) else None
                taken = any(v.name == spelled if spelled else v.who == who for v in speakers)
                if not taken and not (spelled and source != at and self._is_anothers(spelled, at)):
                    speakers.append(Speaker(at, message.sender, spelled, source, who))
                    break
        return speakers

    def _is_anothers(self, name: str, line: int) -> bool:
        """People don't say their own name, except to give it."""
        messages = [earlier.message for earlier in self._history.lines[: line + 1]]
        own = (message.text for message in messages if message.sender.id == messages[-1].sender.id)
        return bool(self._history.roster.called(name)) or any(name in text for text in own)

    def _announced(self, line: int) -> list[tuple[int, Referent]]:
        statements = self._history.lines[line].reader.utterance.statements
        return [(line, s.name) for s in statements if isinstance(s, Naming) and s.who is Party.SPEAKER and not s.asked]

    def _introduced(self, line: int) -> list[tuple[int, Referent]]:
        """Whoever first speaks up after "this is my sister Ann" is Ann."""
        lines, recent = self._history.lines, list(self._history.recent(line))
        spoke = any(lines[at].message.sender.id == lines[line].message.sender.id for at in recent)
        if spoke or len(lines[line].message.text) > _GREETING or lines[line].reader.utterance.vocative:
            return []
        for at in recent[:_GREETING_REACH]:
            if found := [s.who for s in lines[at].reader.utterance.statements if isinstance(s, Introduction)]:
                found = [who for who in found if isinstance(who, Relative)] or found
                return [(at, found[0])] if len(set(found)) == 1 else []
        return []

    def _called_by_name(self, line: int) -> list[tuple[int, Referent]]:
        """Whoever answers "Ann, are you there?" is Ann."""
        at = self._history.answered(line)
        name = None if at is None else self._history.lines[at].reader.utterance.vocative
        return [(at, name)] if at is not None and isinstance(name, Name) and name.personal else []
