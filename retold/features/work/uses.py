"""Gives each system its count of uses, which is flushed when the system closes or the program ends."""

import atexit
from threading import Lock

from retold.streams.stages.work.uses import Uses
from retold.system import System

_OPEN: dict[System, Uses] = {}
_OPENING = Lock()


def uses_of(system: System) -> Uses:
    with _OPENING:
        if system not in _OPEN:
            _OPEN[system] = Uses(lambda: system.store)
            system.exits.callback(_close, system)
        return _OPEN[system]


def _close(system: System) -> None:
    if not system.is_inherited and (uses := _OPEN.pop(system, None)):  # a parent logs its own
        uses.close()


@atexit.register
def _close_all() -> None:
    for system in list(_OPEN):
        _close(system)
