"""The stored form of a value, and when two values are the same."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from datetime import date

from retold.agents import quantities
from retold.schemas.dates import Moment
from retold.schemas.errors import InvalidInput
from retold.schemas.ontology import Predicate

MAX_VALUE_LENGTH = 1000
_BIRTHDAY = re.compile(r"(?:([0-9]{4})|-)-([0-9]{1,2})-([0-9]{1,2})(?:[T ][0-9:.+Z-]+)?")


def tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def value_key(value: str) -> str:
    """Equal for values that differ only in case or spacing."""
    return "".join(unicodedata.normalize("NFKC", value).casefold().split()).replace("ё", "е")


def words(value: str) -> frozenset[str]:
    return frozenset(re.findall(r"[\w+#]+", value.casefold().replace("ё", "е")))


def normalise(value: str, predicate: Predicate) -> str:
    """The value as it is stored. Raises `InvalidInput` if it cannot be one of this predicate."""
    value = tidy(value)
    if not value:
        raise InvalidInput("value is empty")
    if len(value) > MAX_VALUE_LENGTH:
        raise InvalidInput(f"value is longer than {MAX_VALUE_LENGTH} characters; state one fact at a time")
    match predicate.format:
        case "phone":
            return _phone(value)
        case "email":
            if not re.fullmatch(r"[^@\s]+@[^@\s]+", value):
                raise InvalidInput("value is not an email address")
            return value.lower()
        case "birthday":
            return _birthday(value)
        case "choice":
            return one_of(value, predicate.values, "value")
        case "number":
            return quantities.number(value)
        case "money":
            return quantities.money(value)
        case "date":
            return _date(value)
        case "text":
            return value


def one_of(value: str, allowed: Sequence[str], what: str) -> str:
    """The allowed spelling of a value."""
    if found := next((choice for choice in allowed if value_key(choice) == value_key(value)), None):
        return found
    raise InvalidInput(f"{what} {value[:64]!r} is not one of {', '.join(allowed)}")


def item_key(key: str) -> str:
    """Equal for "#48213", "No. 48213" and "48213", and for "ab-12" and "AB 12". "1.10" and "11.0" differ."""
    bare = re.sub(r"^\W*(?:no\b\.?|№|#)?", "", key.casefold())
    parts = re.findall(r"\d+|[^\W\d_]+|(?<=\w)[+#]+", unicodedata.normalize("NFKC", bare).replace("ё", "е"))
    return " ".join(parts) or value_key(key)


def _date(value: str) -> str:
    if found := re.fullmatch(r"([0-9]{4}(?:-[0-9]{2}){0,2})(?:[T ][0-9]{2}:[0-9:.+Z-]+)?", value):
        with suppress(ValueError):
            return str(Moment.of(found[1]))
    raise InvalidInput("value is not a date; write 2025, 2025-03 or 2025-03-04")


def _phone(value: str) -> str:
    import phonenumbers  # slow to import, and most batches hold no phone

    digits = re.sub(r"\D", "", value)
    if len(digits) < 3:
        raise InvalidInput("value is not a phone number")
    with suppress(phonenumbers.NumberParseException):
        number = phonenumbers.parse(re.sub(r"^00", "+", value))
        if phonenumbers.is_possible_number(number):
            return phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)
    return "+" + digits if value.startswith("+") else digits


def _birthday(value: str) -> str:
    if re.fullmatch(r"[0-9]{4}(-(0[1-9]|1[0-2]))?", value):
        return value
    if found := _BIRTHDAY.fullmatch(value):
        year, month, day = found.groups()
        with suppress(ValueError):
            born = date(int(year or 2000), int(month), int(day))  # a leap year admits --02-29
            return born.isoformat() if year else f"--{born:%m-%d}"
    raise InvalidInput("value is not a birthday; write 1985-03-15, or --03-15 without the year")


def is_fuller(full: str, part: str, predicate: Predicate) -> bool:
    """Whether the format alone shows `full` to be a more exact form of `part`."""
    if len(full) <= len(part):
        return False
    if predicate.format == "birthday":
        return full[4:] == part[1:] if part.startswith("--") else full.startswith(part)
    if predicate.format == "phone" and full.startswith("+") and not part.startswith("+"):
        national = part[1:] if part[0] in "08" else part  # without the trunk prefix
        return len(national) >= 7 and full.endswith(national)
    return False


def base_forms(name: str) -> list[str]:
    """The name, then what else it could have been: "в Фортелике" doesn't show if it is Фортелик or Фортелика."""
    if not re.fullmatch(r"[А-ЯЁа-яё]{5,}", name):
        return [name]
    stem = name.rstrip("аяь")
    return list(dict.fromkeys([name, stem, *(stem + ending for ending in "аяь")]))
