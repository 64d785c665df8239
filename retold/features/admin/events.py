"""Reads the log."""

from collections.abc import Callable, Sequence
from datetime import datetime
from threading import Event

from retold.features.operation import Call, local
from retold.schemas.errors import InvalidInput
from retold.schemas.events.envelope import encode
from retold.schemas.topics import PERMANENT
from retold.streams.admin.browsing import Selection, browse


@local
def read_events(
    call: Call,
    show: Callable[[bytes], None],
    *,
    topics: Sequence[str],
    since: datetime | None,
    until: datetime | None,
    follow_until: Event | None,
) -> None:
    """Hand over the stored events, each as its JSON. A topic may be named with or without its prefix."""
    names = {name.removeprefix(f"{call.system.settings.topic_prefix}.") for name in topics}
    if unknown := names.difference(PERMANENT):
        raise InvalidInput(f"{min(unknown)!r} is not a topic of stored events; use {', '.join(PERMANENT)}")
    wanted = Selection([topic for topic in PERMANENT if topic in names or not names], call.space_filter, since, until)
    browse(call.system.store, wanted, lambda event: show(encode(event)), follow_until)
