"""Makes the event that keeps what failed."""

from base64 import b64decode, b64encode
from collections.abc import Iterable

import orjson

from retold.schemas import ids
from retold.schemas.events.claims import ErasureRequested
from retold.schemas.events.dead_letters import DeadLetterRecorded, as_text
from retold.schemas.events.envelope import MAX_STORED_BYTES, Draft, Event, encode
from retold.schemas.inbound import DEFAULT_SPACE
from retold.schemas.storable import storable

LOG_STAGE = "log"
"""The stage of a dead letter about the log itself: what it has lost, or a record that a replay cannot read."""

MAX_PAYLOAD_BYTES = 600 * 1024
"""What is always kept whole: it fits in Base64, and is more than any event that intake could take on a retry."""

_ROOM = MAX_STORED_BYTES - 160 * 1024  # the rest is for the reason, the location, the context and the identities
MAX_TEXT, _MAX_IDENTITIES = 4000, 2000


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
    context: str | None = None,
) -> Draft:
    payload, reason = as_text(body), reason[:MAX_TEXT]
    content, original = ids.digest(space, "payload", as_text(body[: 1024 * 1024])), None
    if len(body) > MAX_PAYLOAD_BYTES or payload.encode() != body or len(orjson.dumps(payload)) > _ROOM:
        if len(body) > MAX_PAYLOAD_BYTES:
            body = body[:MAX_PAYLOAD_BYTES]
            reason = f"{reason} (only its first {MAX_PAYLOAD_BYTES // 1024} KiB are kept here)"
        payload, original = payload[:MAX_TEXT], b64encode(body).decode()
    letter = DeadLetterRecorded(
        stage=stage,
        reason=storable(reason),
        location=storable(location[-MAX_TEXT:]),
        payload=payload,
        original=original,
        zone=zone,
        run=run,
        context=context,
        identities=(content, *list(identities)[:_MAX_IDENTITIES]),
    )
    return Draft(space, ids.digest(space, "dead letter", letter.location, content), letter)


def location_of(event: Event) -> str:
    """The same on every log, so that a replay after a restore finds the dead letter that it already has."""
    return f"{event.topic} stream {event.stream} seq {event.seq}"


def failed_event(event: Event, stage: str, reason: str) -> Draft:
    """A retry reads the event from the log. The copy is for people, and is left out if erasure could not find it."""
    identities = event.data.subjects(event.space)
    body = encode(event) if identities else location_of(event).encode()
    if isinstance(event.data, ErasureRequested):
        identities = (event.data.erasure_id,)
    return dead_letter(event.space, stage, location_of(event), reason, body, identities)


def lost_records(location: str, reason: str, space: str = DEFAULT_SPACE) -> Draft:
    return dead_letter(space, LOG_STAGE, location, reason, location.encode())


def original_bytes(letter: DeadLetterRecorded) -> bytes:
    return b64decode(letter.original) if letter.original else letter.payload.encode()
