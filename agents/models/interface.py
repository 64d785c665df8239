"""What an agent says to a hosted model and hears back, whoever the provider is."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal, Protocol, runtime_checkable

from pydantic import JsonValue

from retold.schemas.usage import Usage

Effort = Literal["low", "medium", "high"]

THINKING_ROOM = 12_000
"""Tokens added to a limit on output, since providers count a model's thinking against it."""
EXPECTED_THINKING: Mapping[Effort, int] = {"low": 200, "medium": 600, "high": 2000}
"""A guess at the tokens that one reply thinks for, for estimates of cost."""


class Stop(StrEnum):
    """Why a reply ended. Its tool uses are safe to run only after the first three."""

    END_TURN = "end_turn"
    TOOL_USE = "tool_use"
    PAUSE_TURN = "pause_turn"  # send the reply back as the last turn, and the model goes on
    MAX_TOKENS = "max_tokens"
    CONTEXT_EXCEEDED = "context_exceeded"  # also a prompt that was turned away as too long
    REFUSAL = "refusal"
    MALFORMED = "malformed"
    REJECTED = "rejected"  # the provider answered this prompt with an error, and takes others


@dataclass(frozen=True, slots=True)
class Tool:
    """`strict` asks the provider to hold the arguments to `schema` where it can. Check them anyway."""

    name: str
    description: str
    schema: Mapping[str, JsonValue]
    strict: bool = False


@dataclass(frozen=True, slots=True)
class ToolUse:
    id: str
    name: str
    arguments: JsonValue


@dataclass(frozen=True, slots=True)
class ToolResult:
    tool_use_id: str
    text: str
    is_error: bool = False


@dataclass(frozen=True, slots=True)
class UserTurn:
    """After a reply that used tools, `results` answers each of them."""

    text: str = ""
    results: tuple[ToolResult, ...] = ()


@dataclass(frozen=True, slots=True)
class Reply:
    """The model's turn. `native` is the provider's own form of it, which goes back to the provider intact."""

    text: str = ""
    tool_uses: tuple[ToolUse, ...] = ()
    stop: Stop = Stop.END_TURN
    usage: Usage = field(default_factory=Usage)
    thinking: str = ""
    native: JsonValue = None


Turn = UserTurn | Reply


@dataclass(frozen=True, slots=True)
class Request:
    """`system` and `tools` are cached by the provider, so put what varies in `turns`.

    Once a `Reply` of the model is among the turns, nothing before it may change: its thinking is signed with all that.
    """

    system: str
    turns: tuple[Turn, ...]
    tools: tuple[Tool, ...] = ()
    max_tokens: int | None = None  # of the answer, without the thinking
    effort: Effort = "medium"
    show_thinking: bool = False


class Model(Protocol):
    """Safe to call from several threads."""

    @property
    def provider(self) -> str: ...
    @property
    def name(self) -> str: ...

    def complete(self, request: Request) -> Reply:
        """Never retries. Raises `Unavailable` if that may help, and `Misconfigured` if it cannot."""

    def close(self) -> None: ...


@runtime_checkable
class BatchModel(Model, Protocol):
    """A model that also takes requests in bulk, and answers later."""

    def submit(self, requests: Mapping[str, Request]) -> str:
        """The batch's id. Each key is 1 to 64 ASCII letters, digits, `-` or `_`."""

    def results(self, batch_id: str) -> dict[str, Reply | None] | None:
        """None while the batch runs. Then each reply, or None for a request that failed or expired.

        Empty if the provider no longer has the batch or its results.
        """
