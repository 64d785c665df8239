"""What an extractor is given, and what it gives back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Protocol

from pydantic import JsonValue

from retold.agents.memory import Memory
from retold.schemas.claims import Claim
from retold.schemas.ontology import Ontology
from retold.schemas.people import Attachment, Named, Sender
from retold.schemas.usage import Usage

LOOKBACK = 12
"""How many messages before a window come with it."""

UNSHARED_CHATS = ("default", "chat")
"""Where everything lands that names no chat. Writing there puts a person in nobody's company."""


@dataclass(frozen=True, slots=True)
class Message:
    """One revision of a message. `sent_at` is in the sender's own offset."""

    id: str
    sender: Sender
    sent_at: datetime
    text: str
    reply_to: str | None = None
    mentions: tuple[Named, ...] = ()
    forwarded_from: Named | None = None
    revision: int = 0
    attachments: tuple[Attachment, ...] = ()  # shown to a model, and never quoted


@dataclass(frozen=True, slots=True)
class Window:
    """Consecutive messages of one chat, oldest first. Only `messages` may be quoted."""

    space: str
    chat: str
    ontology: Ontology
    messages: tuple[Message, ...]
    earlier: tuple[Message, ...] = ()
    replied_to: Mapping[str, Message] = field(default_factory=dict)  # targets outside the two above
    roster: tuple[Sender, ...] = ()  # who wrote in the chat before the window


@dataclass(frozen=True, slots=True)
class ModelCall:
    provider: str
    model: str
    usage: Usage
    stop_reason: str
    batched: bool = False


@dataclass(frozen=True, slots=True)
class ToolCall:
    """`message_ids` and `entity_ids` name whose words it holds, so that erasure finds it."""

    tool: str
    arguments: JsonValue
    result: JsonValue = None
    error: str | None = None
    message_ids: tuple[str, ...] = ()
    entity_ids: tuple[str, ...] = ()


@dataclass(slots=True)
class Extraction:
    """Filled as an extractor works, so that calls which were paid for are logged even if it raises."""

    claims: dict[str, list[Claim]] = field(default_factory=dict)  # by message id
    failures: dict[str, str] = field(default_factory=dict)  # message id, and why it becomes a dead letter
    audiences: dict[str, tuple[str, ...]] = field(default_factory=dict)  # by message id, for `Origin.audience`
    used_items: dict[str, bool] = field(default_factory=dict)  # by message id, for `Read.used_items`
    model_calls: list[ModelCall] = field(default_factory=list)
    tool_calls: list[ToolCall] = field(default_factory=list)


class Extractor(Protocol):
    """Called from several threads at once, up to `concurrency`."""

    @property
    def name(self) -> str: ...
    @property
    def model(self) -> str | None: ...
    @property
    def window_size(self) -> int: ...
    @property
    def concurrency(self) -> int: ...

    def extract(self, window: Window, memory: Memory, into: Extraction) -> None:
        """Raises `Unavailable` for a passing failure, and `Misconfigured` for a wrong key or model."""
