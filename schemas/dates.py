"""Dates that keep the precision with which they were said."""

import re
from datetime import UTC, datetime, timedelta, timezone
from enum import StrEnum
from typing import Annotated, NamedTuple

from pydantic import AfterValidator, AwareDatetime, StringConstraints


class Precision(StrEnum):
    YEAR = "year"
    MONTH = "month"
    DAY = "day"
    OBSERVED = "observed"  # no date was said: this is when it was said


CALENDAR = timezone(timedelta(0), "calendar")
"""The zone of a time that was given as a date. It stands for that day wherever a speaker is."""


def is_date(at: datetime) -> bool:
    return at.tzname() == CALENDAR.tzname(None)


def on_clock_of(said: datetime, at: datetime) -> datetime:
    """`said` in the form in which it compares with `at`: against a date, as the speaker's clock showed it."""
    return said.replace(tzinfo=UTC) if is_date(at) else said


def _offset(said: datetime | None) -> int:
    return int(offset.total_seconds()) if said and (offset := said.utcoffset()) else 0


class Moment(NamedTuple):
    """The first instant of a date in UTC, or the time at which something was said, and how exact that is."""

    at: datetime
    precision: Precision
    offset: int = 0  # seconds by which the speaker's clock was ahead of UTC

    @classmethod
    def of(cls, date: str, said: datetime | None = None) -> "Moment":
        parts = [int(part) for part in date.split("-")]
        year, month, day = [*parts, 1, 1][:3]
        precision = (Precision.YEAR, Precision.MONTH, Precision.DAY)[len(parts) - 1]
        return cls(datetime(year, month, day, tzinfo=UTC), precision, _offset(said))

    @classmethod
    def observed(cls, at: datetime) -> "Moment":
        return cls(at.astimezone(UTC), Precision.OBSERVED, _offset(at))

    @property
    def local(self) -> datetime:
        """What the speaker's clock showed, written as if in UTC."""
        return (self.at + timedelta(seconds=self.offset * (self.precision is Precision.OBSERVED))).astimezone(UTC)

    def holds_from(self, at: datetime) -> bool:
        """Whether it has come by then. A day begins when it does for the speaker."""
        return self.local - at <= timedelta(seconds=0 if is_date(at) else self.offset)

    @property
    def end(self) -> datetime:
        """The first instant after the period."""
        if self.precision is Precision.OBSERVED:
            return self.at
        days = {Precision.YEAR: 366, Precision.MONTH: 31, Precision.DAY: 1}[self.precision]
        try:
            after = self.at + timedelta(days=days)
        except OverflowError:  # databases write 9999-12-31 for "never"
            return datetime.max.replace(tzinfo=UTC)
        return after if self.precision is Precision.DAY else after.replace(day=1)

    def __str__(self) -> str:
        length = {Precision.YEAR: 4, Precision.MONTH: 7}.get(self.precision, 10)
        return self.local.isoformat()[:length]


def instant(text: str, *, closing: bool = False) -> datetime:
    """A time, or a whole or partial date. A date stands for its first instant, or with `closing` its last."""
    try:
        if re.fullmatch(r"[0-9]{4}(-[0-9]{2}){0,2}", text):
            period = Moment.of(text)
            time = (period.end - timedelta.resolution if closing else period.at).replace(tzinfo=CALENDAR)
        else:
            time = datetime.fromisoformat(text)
    except ValueError:
        raise ValueError("is not a date or a time; write 2025, 2025-03-04 or 2025-03-04T10:15:00Z") from None
    # A day's margin keeps every offset, and the instant after, within the calendar.
    within = min(max(time.replace(tzinfo=None), datetime(1, 1, 3)), datetime(9999, 12, 29))
    return within.replace(tzinfo=time.tzinfo or UTC)


MAX_OFFSET = timedelta(hours=15, minutes=59)
"""Postgres refuses a time whose offset from UTC is larger. No place has one."""

StoredTime = Annotated[
    AwareDatetime, AfterValidator(lambda time: time if abs(time.utcoffset()) <= MAX_OFFSET else time.astimezone(UTC))
]
"""A producer's time in a stored event. Logs of 0.1.0 may hold any offset."""


def _real(date: str) -> str:
    Moment.of(date)
    return date


PartialDate = Annotated[str, StringConstraints(pattern=r"^[0-9]{4}(-[0-9]{2}(-[0-9]{2})?)?$"), AfterValidator(_real)]
"""`2019`, `2025-03` or `2025-03-04`, in the speaker's own calendar day."""
