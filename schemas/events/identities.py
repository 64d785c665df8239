"""The hashes by which intake knows an event again, and erasure finds it."""

from datetime import datetime

from retold.schemas import ids
from retold.schemas.events.payload import Payload, Receipt


def call_identity(space: str, session: str, call_id: str) -> str:
    return ids.digest(space, "tool", session, call_id)


def receipts_of(space: str, data: Payload) -> list[Receipt]:
    return data.receipts(space)


def identities_of(space: str, data: Payload) -> tuple[str, ...]:
    return data.subjects(space)


def bars_on(space: str, data: Payload) -> tuple[tuple[str, ...], datetime | None]:
    return data.blocklist_keys(space)
