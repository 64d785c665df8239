"""Knows the agents that a system is running for its callers, so that they stop when it does."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Lock
from weakref import WeakKeyDictionary

from retold.features.chat.tool_servers import servers_of
from retold.system import System

_RUNNING = WeakKeyDictionary[System, set[Event]]()
_keeping = Lock()


@contextmanager
def stopping_with(system: System) -> Iterator[Event]:
    """Gives an event that `stop_agents`, or the system's end, sets."""
    servers_of(system)  # they are then closed after the stop is asked for, not before
    stop = Event()
    with _keeping:
        if system not in _RUNNING:
            system.exits.callback(stop_agents, system)
        (running := _RUNNING.setdefault(system, set())).add(stop)
    try:
        yield stop
    finally:
        with _keeping:
            running.remove(stop)


def stop_agents(system: System) -> None:
    with _keeping:
        for stop in _RUNNING.get(system, ()):
            stop.set()
