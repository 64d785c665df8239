"""What every reader is given, and how it refuses one record and goes on."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from retold.importers.earlier import Earlier
from retold.importers.options import ImportOptions, Tally
from retold.importers.records import Chat, Json, Person, Post, Record, folded
from retold.schemas.errors import InvalidInput
from retold.streams.stages.intake import Arrival


@dataclass(frozen=True)
class Reading:
    options: ImportOptions = field(default_factory=ImportOptions)
    tally: Tally = field(default_factory=Tally)
    earlier: Earlier = field(default_factory=Earlier)

    def choices_of(self, chat: Chat) -> list[str]:
        """The values of `--chat` that name it."""
        names = {folded(name) for name in (chat.id, chat.id.partition(":")[2], chat.name or "") if name}
        return [name for name in self.options.chats if {folded(name), folded(name).removeprefix("#")} & names]

    def expect_chats(self, name: str, chats: Sequence[Chat]) -> None:
        """Message ids are unique only within a chat, so one name cannot cover several."""
        chosen = {chat.id for chat in chats if not self.options.chats or self.choices_of(chat)}
        if self.options.chat_id and len(chosen) > 1:
            raise InvalidInput(f"{name}: --chat-id names one chat, and this has {len(chosen)}; choose one with --chat")

    def is_me(self, *names: str | None) -> bool:
        mine = {folded(name).removeprefix("@") for name in self.options.me}
        return any(isinstance(name, str) and folded(name) in mine for name in names)

    def ids_of(self, sender: Person) -> list[str]:
        """Those under which their messages may be stored."""
        mine = self.options.me and (sender.owner or self.is_me(sender.name, sender.id))
        return [own for own in (sender.id, self.my_id if mine else None) if own]

    @property
    def my_id(self) -> str:
        return f"me:{folded(self.options.me[0])}"


def refused(location: str, record: object, problem: str) -> Arrival:
    return Arrival(location, json.dumps(record, ensure_ascii=False).encode(errors="backslashreplace"), problem)


def read_or_refuse(location: str, record: Any, read: Callable[[str, Json], Record]) -> Record:
    """A record of an unexpected shape is one dead letter. Only its id and time are kept: the rest may hold tokens."""
    try:
        found = read(location, record)
        if isinstance(found, Post):
            people = (found.sender, found.forwarded_from or found.sender, *found.mentions)
            if not all(isinstance(name, str | None) for person in people for name in (person.name, person.handle)):
                raise TypeError
        return found
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError, OSError) as error:
        cause = f"{error.args[0]} is missing" if isinstance(error, KeyError) else "a field has an unexpected form"
        fields = record if isinstance(record, dict) else {}
        kept = {key: fields[key] for key in ("id", "uuid", "ts", "date", "timestamp") if key in fields}
        return refused(location, kept, f"not a message as this app exports it: {cause}; export it again")
