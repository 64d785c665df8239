"""Brings the times that other systems write into a form that intake reads."""

import re
from contextlib import suppress
from email.utils import parsedate_to_datetime

_UNSET = re.compile(r"0?|(0001|1970)-01-01[T ]00:00:00(\.0+)?(Z|\+00:00)?")  # as Protobuf, Go and many tables have it
_FINE = re.compile(r"[0-9]{16}([0-9]{3})?")  # Unix microseconds or nanoseconds
_COMPACT = re.compile(r"([12][0-9]{7})([0-9]{6})")
_WITH_ZONE = re.compile(r"(.+(?:Z|[+-][0-9:]{5}))\[[^]]+\]")  # RFC 9557, as Java writes it
_OF_EMAIL = re.compile(r"(\w{3}, )?[0-9]{1,2} \w{3} [0-9]{4} [0-9:]{5,8} (GMT|UTC?|[+-][0-9]{4})")  # RFC 2822


def plain_time(value: object) -> object:
    if type(value) not in (str, int, float) or len(text := str(value).removesuffix(".0")) > 100:
        return value
    if _UNSET.fullmatch(text):
        return None
    if _FINE.fullmatch(text):
        return int(text[:16]) / 1e6
    if found := _COMPACT.fullmatch(text):
        return "T".join(found.groups())
    if found := _WITH_ZONE.fullmatch(text):
        return found[1]
    if _OF_EMAIL.fullmatch(text):
        with suppress(ValueError):
            return parsedate_to_datetime(text.replace("-0000", "+0000")).isoformat()
    # A small number is a date such as 20250304, or a count of days, and not a second of 1970.
    return text if isinstance(value, int | float) and value < 1e8 else value
