"""Tells a prompt that a provider rejects from a setting that makes it reject them all."""

from collections.abc import Callable
from dataclasses import replace

from retold.agents.models.failures import BadRequest
from retold.agents.models.interface import Reply, Request, Stop, UserTurn

HARMLESS = (UserTurn('There is no input this time. Answer "none".'),)


def complete_or_reject(complete: Callable[[Request], Reply], request: Request) -> Reply:
    """After an unexplained error, sends the same instructions and tools without anybody's words.

    If that fails too, it raises. If the request then fails again, it stops as `REJECTED`.
    """
    try:
        return complete(request)
    except BadRequest:
        complete(replace(request, turns=HARMLESS))
    try:
        return complete(request)
    except BadRequest:
        return Reply(stop=Stop.REJECTED)
