"""Reads thinking sessions with the deciders' own code, and writes nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from retold.agents.thinking.sessions import standing_of
from retold.agents.thinking.stages import Standing
from retold.agents.work.unit_of_work import UnitOfWork
from retold.projections.work.records import Reader
from retold.system import System

_REVEAL_SECONDS = 600
_LONGEST_REVEAL = 365 * 86400


class _Unlocked(Reader):
    def lock(self, name: str) -> None:
        """A snapshot doesn't change."""


@contextmanager
def rehearsal(system: System, space: str) -> Iterator[UnitOfWork]:
    """A desk over one snapshot. What is put on it is thrown away."""
    with system.database.snapshot() as connection:
        yield UnitOfWork(space, _Unlocked(connection, space), "rehearsal")


def standing(system: System, space: str, session_id: str) -> Standing:
    with rehearsal(system, space) as unit:
        return standing_of(unit, session_id)


def reveal_span(system: System) -> timedelta:
    seconds = system.settings.values.number("REVEAL_SECONDS", above_zero=True) or _REVEAL_SECONDS
    return timedelta(seconds=min(seconds, _LONGEST_REVEAL))
