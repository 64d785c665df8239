"""When an export was made, by what a copy keeps: a date in its name, or the time inside its zip."""

import re
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta

from retold.importers.sources import Source

_DATE = re.compile(r"(?<![^\W_])(20\d\d)([-_.]?)(\d\d)\2(\d\d)(?!\d)")
_ANY_ZONE = timedelta(days=2)


def export_time(source: Source, now: datetime) -> datetime | None:
    """Midnight stands for a whole day. A name goes first, since zipping a copy gives it a new time."""
    zipped = source.modified if source.packed is not None else None
    for title in (*source.titles, source.folder):
        for year, _, month, day in _DATE.findall(title):
            with suppress(ValueError):
                if (named := datetime(int(year), int(month), int(day), tzinfo=UTC)) < now + _ANY_ZONE:
                    return zipped if zipped and zipped.date() == named.date() else named
    return zipped if zipped and zipped < now + _ANY_ZONE else None


def is_later(one: datetime | None, other: datetime | None) -> bool | None:
    """None if they cannot be told apart."""
    if not (one and other):
        return None
    one, other = one.astimezone(UTC), other.astimezone(UTC)
    if one == other or (one.date() == other.date() and time.min in (one.time(), other.time())):
        return None
    return one > other
