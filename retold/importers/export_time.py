"""The day on which an export was made, by the names that copying and zipping leave as they are."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from retold.importers.sources import Source

_DATE = re.compile(r"(?<![^\W_])(20\d\d)([-_.]?)(\d\d)\2(\d\d)(?!\d)")
_META_DOWNLOAD = re.compile(r"(facebook|instagram)-.+-20\d\d-\d\d-\d\d-[^\W_]{8}\b")
_ANY_ZONE = timedelta(days=2)


def export_time(source: Source, now: datetime) -> datetime | None:
    """Any other zip or folder may be a backup, whose name and times are those of the copying."""
    for title in (*source.titles[:1], *filter(_META_DOWNLOAD.match, (*source.titles[1:], source.folder))):
        for year, _, month, day in _DATE.findall(title):
            with suppress(ValueError):
                if (named := datetime(int(year), int(month), int(day), tzinfo=UTC)) < now + _ANY_ZONE:
                    return named
    return None
