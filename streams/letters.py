"""Makes the event that keeps what failed."""

from base64 import b64decode, b64encode
from collections.abc import Iterable

from retold.schemas import ids
from retold.schemas.events.dead_letters import DeadLetterRecorded
from retold.schemas.events.envelope import Draft

MAX_PAYLOAD_BYTES = 1024 * 1024
"""Kafka's default limit for a record, so all that came through the inbox is kept whole."""


def dead_letter(
    space: str,
    stage: str,
    location: str,
    reason: str,
    body: bytes,
    identities: Iterable[str] = (),
    *,
    zone: str | None = None,
    run: str | None = None,
) -> Draft:
    if len(body) > MAX_PAYLOAD_BYTES:
        body, reason = body[:MAX_PAYLOAD_BYTES], f"{reason} (only its first MiB is kept here)"
    payload = body.decode(errors="replace").replace("\0", "\ufffd")
    content = ids.digest(space, "payload", payload)
    letter = DeadLetterRecorded(
        stage=stage,
        reason=_storable(reason),
        location=_storable(location),
        payload=payload,
        original=None if payload.encode() == body else b64encode(body).decode(),
        zone=zone,
        run=run,
        identities=(content, *identities),
    )
    return Draft(space, ids.digest(space, "dead letter", letter.location, content), letter)


def original_bytes(letter: DeadLetterRecorded) -> bytes:
    return b64decode(letter.original) if letter.original else letter.payload.encode()


def _storable(text: str) -> str:
    return text.encode(errors="replace").decode().replace("\0", "\ufffd")
