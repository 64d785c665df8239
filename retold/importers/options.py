"""What the user says about an import, and what the import says back."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from typing import Literal

Format = Literal[
    "telegram", "whatsapp", "slack", "discord", "chatgpt", "claude", "messenger", "signal", "imazing", "mail", "zoom",
    "webvtt", "vcard", "csv", "jsonl", "json",
]  # fmt: skip
DateOrder = Literal["dmy", "mdy", "ymd"]


@dataclass(frozen=True)
class ImportOptions:
    format: Format | None = None
    encoding: str | None = None
    zone: tzinfo | None = None
    date_order: DateOrder | None = None
    me: tuple[str, ...] = ()  # the owner's name, then other names and ids that the owner has in the exports
    chat_id: str | None = None
    since: datetime | None = None  # both ends are inclusive; one with no offset is compared with the sender's clock
    until: datetime | None = None
    chats: tuple[str, ...] = ()
    channels: bool = False
    bots: bool = False
    newest: bool = False  # its texts replace stored ones, in exports that give an edit no time
    meeting_start: datetime | None = None
    now: datetime = field(default_factory=lambda: datetime.now(UTC))  # when an undated contact list was stated


@dataclass
class Tally:
    """What never reached intake. `on_notice` hears of each guess and each refusal as it is made."""

    on_notice: Callable[[str], None] = lambda line: None
    skipped: Counter[str] = field(default_factory=Counter)
    repeated: int = 0
    erased: int = 0
    failures: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def warn(self, line: str) -> None:
        if line not in self.warnings:
            self.warnings.append(line)
            self.on_notice(f"warning: {line}")

    def fail(self, line: str) -> None:
        self.failures.append(line)
        self.on_notice(line)
