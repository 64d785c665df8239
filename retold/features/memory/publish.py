"""Appends events for the chat's log."""

from collections.abc import Sequence

from retold.features.memory.messages import Published, append
from retold.features.operation import Call
from retold.system import System


def publish(system: System, space: str, bodies: Sequence[bytes], *, wait: bool) -> Published:
    return append(Call(system, space), bodies, wait=wait)
