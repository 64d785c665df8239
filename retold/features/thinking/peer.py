"""What an operation may ask of the MCP client that called it. Other interfaces have no such client."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from retold.agents.models.interface import Request
from retold.schemas.base import Frozen


class Root(Frozen):
    uri: str
    name: str | None = None


class Peer:
    """Asking may end the call, which the client then repeats with its answer. So ask before writing anything."""

    def roots(self) -> list[Root]:
        return []

    def sample(self, request: Request) -> str | None:
        """What the client's own model answers, or None if it lends none."""
        return None


_current = ContextVar[Peer | None]("peer", default=None)


def peer() -> Peer:
    return _current.get() or Peer()


@contextmanager
def called_by(client: Peer) -> Iterator[None]:
    token = _current.set(client)
    try:
        yield
    finally:
        _current.reset(token)
