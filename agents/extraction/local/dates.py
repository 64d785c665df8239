"""Turns the parts of "since March last year" or "two weeks ago" into a partial date."""

import re
from collections.abc import Mapping
from datetime import date, timedelta

Parts = Mapping[str, str]
"""`day`, `month`, `year`, `weekday`, `numeric`; or `unit` with `shift`, or with `count` and maybe `ahead`."""


def when(parts: Parts, today: date, *, ahead: bool) -> str | None:
    """`ahead` picks the coming March or Monday rather than the last one."""
    try:
        return _when(_spelled_out(parts), today, ahead)
    except (ValueError, OverflowError):
        return None


def birthday(parts: Parts, today: date, *, born: bool) -> str | None:
    """Only a birth has the year of "yesterday"; a birthday just has its day."""
    parts = _spelled_out(parts)
    if "month" in parts and "day" in parts:
        return f"{parts.get('year', '-')}-{number(parts['month']):02}-{number(parts['day']):02}"
    day = when(parts, today, ahead=not born) if parts.get("unit", "day") == "day" else None
    if day and len(day) == len("2000-01-01"):
        return day if born else f"-{day[4:]}"
    return day if born and "year" in parts else None


def number(text: str) -> int:
    return int(re.sub(r"\D", "", text) or 0)


def _spelled_out(parts: Parts) -> Parts:
    """14.06.1991 is day first. With slashes the order is only known if one number is over 12."""
    if not (numeric := parts.get("numeric")):
        return parts
    numbers = re.split(r"[./-]", numeric)
    if "-" in numeric:
        numbers.reverse()
    elif int(numbers[1]) > 12:
        numbers[:2] = numbers[1], numbers[0]
    elif "/" in numeric and 12 >= int(numbers[0]) != int(numbers[1]):
        return {}
    named = dict(zip(("day", "month", "year"), numbers, strict=False))
    return {name: digits for name, digits in named.items() if name != "year" or len(digits) == 4}


def _when(parts: Parts, today: date, ahead: bool) -> str | None:
    shift = int(parts.get("shift", 0))
    if "count" in parts:
        shift = number(parts["count"]) * (1 if "ahead" in parts else -1)
    ahead = shift > 0 if shift else ahead
    if "month" in parts:
        month, day = number(parts["month"]), number(parts.get("day", ""))
        year = today.year
        if "year" in parts:
            year = number(parts["year"])
        elif parts.get("unit") == "year":
            year += shift
        elif ahead:
            year += (month, day or 31) < (today.month, today.day)
        else:
            year -= (month, day) > (today.month, today.day) or (shift < 0 and month == today.month)
        return date(year, month, day or 1).isoformat()[: 10 if day else 7]
    if "year" in parts:
        year = number(parts["year"])
        return str(year if year > 99 else today.year - (today.year - year) % 100)
    if "weekday" in parts:
        days = (number(parts["weekday"]) - today.isoweekday()) % 7
        return (today + timedelta((days or 7) if ahead else days - 7 if days or shift else 0)).isoformat()
    match parts.get("unit"):
        case "year":
            return date(today.year + shift, 1, 1).isoformat()[:4]
        case "month":
            year, month = divmod(today.year * 12 + today.month - 1 + shift, 12)
            return date(year, month + 1, 1).isoformat()[:7]
        case "week" if shift:
            return (today + timedelta(weeks=shift)).isoformat()
        case "day":
            return (today + timedelta(shift)).isoformat()
    return None
