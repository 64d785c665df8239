"""What earlier imports stored. It is asked only where an export's own ids and times say too little."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple


class Stored(NamedTuple):
    id: str
    sender_id: str
    text: str
    edited_at: datetime | None
    cleared: bool = False  # redacted or expired, so its text cannot be compared
    marked: bool | None = None
    exported_at: datetime | None = None


class Overlap(NamedTuple):
    chat: str
    first_id: str
    last_id: str
    shared: int


class Earlier:
    """Knows of nothing. A subclass answers from one space of the store."""

    def messages(self, keys: Sequence[tuple[str, str]]) -> dict[tuple[str, str], Stored]:
        """By chat and id."""
        return {}

    def stamped(self, chat: str, first: datetime, last: datetime, stamps: Sequence[str]) -> list[Stored]:
        """Those whose id is one of `stamps` up to its first hyphen, in order of arrival."""
        return []

    def last(self, chat: str) -> tuple[datetime | None, datetime | None]:
        """When its last message was sent, and exported."""
        return None, None

    def has_had(self, chat: str, message_id: str, text: str) -> bool:
        """In any revision."""
        return False

    def overlaps(self, chat_prefix: str, ids: Sequence[str]) -> list[Overlap]:
        """Each chat with that prefix, and how many of these messages it has."""
        return []

    def chats_of(self, chat_prefix: str, ids: Sequence[str]) -> dict[str, str]:
        """The chat of each of these messages, where ids are unique across chats."""
        return {}

    def erased_messages(self, keys: Sequence[tuple[str, str]]) -> set[tuple[str, str]]:
        return set()

    def has_erasures(self) -> bool:
        return False

    def erased_texts(self, chat: str, keys: Sequence[tuple[str, str]]) -> set[tuple[str, str]]:
        """Each is a stamp, and a text that an erased message with that stamp got in an edit."""
        return set()

    def erased_moments(self, chat: str, keys: Sequence[tuple[str, str, bool]]) -> set[tuple[str, str, bool]]:
        """Each is the stamp and the sender's id of an erased message, and whether it may have had the edited mark."""
        return set()

    def erased_statements(self, statement_ids: Sequence[str]) -> set[str]:
        return set()

    def statements(self, statement_ids: Sequence[str]) -> set[str]:
        return set()
