"""A meeting's start, title and speakers, which its files mostly leave unsaid."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone
from pathlib import PurePosixPath

from retold.importers.reading import Reading
from retold.importers.records import Person, folded
from retold.importers.sources import Source

_DATED = re.compile(
    r"(GMT)?(?<!\d)(20\d\d)([-_.]?)(\d\d)\3(\d\d)(?:[-_ T](\d\d)[-_.:]?(\d\d)(?:[-_.:]?(\d\d))?)?(?!\d)"
    r"(?: ?(GMT|UTC)(?:([+-]\d\d?)(?:[:_]?(\d\d))?)?(?![^\W_]))?"  # as Meet and Teams write the zone
)
_PRONOUNS = re.compile(r"(?i)\s*[(\[](he|she|they) ?/[a-z/ ]+[)\]]$")
_OWN_NAMES = re.compile(r"(?i)meeting_saved_\w+|(_?Recording\w*)?(\.transcript|\.cc)?$|^chat$| \d{9,11}$")


def lines_of(source: Source, reading: Reading) -> Iterator[str]:
    """Ids are made from the words, so an editor's way to write accents and spaces must not matter."""
    return (unicodedata.normalize("NFC", line).replace("\xa0", " ") for line in source.lines(reading.tally))


def start_of(source: Source, reading: Reading) -> datetime:
    if given := reading.options.meeting_start:
        return given
    for title in source.titles:
        if found := _DATED.search(title):
            with suppress(ValueError):
                year, month, day, hour, minute, second = (int(found[group] or 0) for group in (2, 4, 5, 6, 7, 8))
                start = datetime(year, month, day, hour, minute, second)
                if found[10]:
                    offset = timedelta(hours=int(found[10]), minutes=int(found[10][0] + (found[11] or "0")))
                    return start.replace(tzinfo=timezone(offset))
                in_utc = found[1] or found[9]
                return start.replace(tzinfo=UTC).astimezone(reading.options.zone or UTC) if in_utc else start
    saved = (source.modified or reading.options.now).astimezone(reading.options.zone or UTC).replace(microsecond=0)
    reading.tally.warn(
        f"{source.name}: it has no date, so the meeting is dated {saved:%Y-%m-%d %H:%M}, when the file was saved;"
        " give --meeting-start, or put the date in its name"
    )
    return saved


def title_of(source: Source) -> str | None:
    """Zoom's own folder is named by the meeting's start and topic."""
    folders = [title for title in source.titles[1:2] if _DATED.match(title)]
    names = (*folders, PurePosixPath(source.name).stem)
    return next(
        filter(None, (_OWN_NAMES.sub("", _DATED.sub("", name).replace("()", "")).strip(" -_") for name in names)), None
    )


def speaker(written: str) -> Person:
    name = _PRONOUNS.sub("", " ".join(written.split()))
    return Person(f"meeting:{folded(name)[:200]}", name)
