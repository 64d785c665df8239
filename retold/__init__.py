"""Retold: an event-sourced memory for chats and agents."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from retold.client.memory import AsyncRetold, Retold
    from retold.client.producer import Producer
    from retold.projections.projection import Projection
    from retold.schemas.errors import RetoldError
    from retold.schemas.events.envelope import Event

__all__ = ["AsyncRetold", "Event", "Producer", "Projection", "Retold", "RetoldError"]

_HOMES = {"AsyncRetold": "client.memory", "Retold": "client.memory", "Producer": "client.producer"}
_HOMES |= {"Projection": "projections.projection", "Event": "schemas.events.envelope"}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Imports each on first use, so that the command line and a producer start fast."""
        if name not in __all__:
            raise AttributeError(f"module 'retold' has no attribute {name!r}")
        return getattr(import_module(f"retold.{_HOMES.get(name, 'schemas.errors')}"), name)
