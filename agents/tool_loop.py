"""The loop that extraction, the chat and the goal loop share: the model speaks, its tools run, and it speaks again."""

from dataclasses import replace
from typing import Protocol

from retold.agents.models.interface import Reply, Request, Stop, ToolResult, UserTurn

USABLE = (Stop.END_TURN, Stop.TOOL_USE, Stop.PAUSE_TURN)


class Dialogue(Protocol):
    """Our side of a dialogue with a model."""

    def ask(self, request: Request) -> Reply: ...

    def follow(self, request: Request, reply: Reply, left: int) -> Request | None:
        """Runs the reply's tools, and gives the next request, or None if the work is done. `left` turns remain."""


def run_loop(dialogue: Dialogue, request: Request, max_turns: int) -> Stop:
    """`END_TURN` when the work is done, `PAUSE_TURN` if it ran out of turns, or else what went wrong."""
    for left in reversed(range(max_turns)):
        reply = dialogue.ask(request)
        if reply.stop not in USABLE:
            return reply.stop
        if (following := dialogue.follow(request, reply, left)) is None:
            return Stop.END_TURN
        request = following
    return Stop.PAUSE_TURN


def continued(request: Request, reply: Reply, results: tuple[ToolResult, ...], notice: str = "") -> Request:
    """The request with the reply, and the results of its tools."""
    answer = (UserTurn(notice, results),) if results else ()
    return replace(request, turns=(*request.turns, reply, *answer))


def backoff(failures: int, first: float, asked: float | None = None) -> float:
    """Seconds to wait after so many failures in a row. What the server asked for wins."""
    return asked if asked is not None else min(first * 2.0 ** min(failures - 1, 16), 60)
