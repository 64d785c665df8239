"""Learns the names of senders who show only a number or a label, from how they are called and introduced."""

from functools import cached_property
from typing import NamedTuple

from retold.agents.extraction.local.scene import Scene
from retold.agents.extraction.local.statements import Introduction, Name, Naming, Party, Referent, Relative
from retold.schemas.people import Sender

_GREETING_REACH = 2
_GREETING = 200  # characters


class Voice(NamedTuple):
    """The sender of `line` is `who`, as spoken of in the line `source`."""

    line: int
    sender: Sender
    name: str | None
    source: int
    who: Referent


def nameless(sender: Sender) -> bool:
    """ "+44 7700 900123", "Speaker 2" and "user381" are nobody's names."""
    return sender.role == "user" and any(character.isdecimal() for character in sender.name)


class Voices:
    def __init__(self, scene: Scene) -> None:
        self._scene = scene

    def called(self, name: str) -> Sender | None:
        senders = {voice.sender.id: voice.sender for voice in self._voices if voice.name == name}
        return next(iter(senders.values())) if len(senders) == 1 else None

    def first_heard(self, line: int) -> Voice | None:
        return next((voice for voice in self._voices if voice.line == line and voice.source != line), None)

    @cached_property
    def _voices(self) -> list[Voice]:
        voices: list[Voice] = []
        for at in range(self._scene.first_in_order, len(self._scene.lines)):
            message = self._scene.lines[at].message
            known = any(voice.sender.id == message.sender.id and voice.name for voice in voices)
            if known or message.forwarded_from or not nameless(message.sender):
                continue
            for source, who in (*self._announced(at), *self._introduced(at), *self._hailed(at)):
                name = who.name if isinstance(who, Relative) else who
                spelled = name.name if isinstance(name, Name) else None
                taken = any(v.name == spelled if spelled else v.who == who for v in voices)
                if not taken and not (spelled and source != at and self._is_anothers(spelled, at)):
                    voices.append(Voice(at, message.sender, spelled, source, who))
                    break
        return voices

    def _is_anothers(self, name: str, line: int) -> bool:
        """People don't say their own name, except to give it."""
        messages = [each.message for each in self._scene.lines[: line + 1]]
        own = (message.text for message in messages if message.sender.id == messages[-1].sender.id)
        return bool(self._scene.roster.called(name)) or any(name in text for text in own)

    def _announced(self, line: int) -> list[tuple[int, Referent]]:
        statements = self._scene.lines[line].reader.utterance.statements
        return [(line, s.name) for s in statements if isinstance(s, Naming) and s.who is Party.SPEAKER and not s.asked]

    def _introduced(self, line: int) -> list[tuple[int, Referent]]:
        """Whoever first speaks up after "this is my sister Ann" is Ann."""
        lines, recent = self._scene.lines, list(self._scene.recent(line))
        spoke = any(lines[at].message.sender.id == lines[line].message.sender.id for at in recent)
        if spoke or len(lines[line].message.text) > _GREETING or lines[line].reader.utterance.vocative:
            return []
        for at in recent[:_GREETING_REACH]:
            if found := [s.who for s in lines[at].reader.utterance.statements if isinstance(s, Introduction)]:
                found = [who for who in found if isinstance(who, Relative)] or found
                return [(at, found[0])] if len(set(found)) == 1 else []
        return []

    def _hailed(self, line: int) -> list[tuple[int, Referent]]:
        """Whoever answers "Ann, are you there?" is Ann."""
        at = self._scene.answered(line)
        name = None if at is None else self._scene.lines[at].reader.utterance.vocative
        return [(at, name)] if at is not None and isinstance(name, Name) and name.personal else []
