"""The stored form of numbers and sums of money, as people write them."""

import re
from decimal import Decimal

from retold.schemas.errors import InvalidInput

_SCALES = {"k": 3, "thousand": 3, "тыс": 3, "m": 6, "million": 6, "млн": 6, "bn": 9, "billion": 9, "млрд": 9}
_CURRENCIES = {
    "USD": r"(us)?\$|dollars?|bucks|доллар\w*",
    "CAD": r"ca?\$",
    "AUD": r"au?\$",
    "BRL": r"r\$",
    "EUR": r"€|euros?|евро",
    "GBP": r"£|pounds?|фунт\w*",
    "RUB": r"₽|р|руб\w*|ro?ubles?",
    "JPY": r"yen",
    "INR": r"₹|rupees?",
    "UAH": r"₴|грн",
    "KZT": r"₸|тенге",
}
_NUMBER = re.compile(
    r"(?P<sign>[-−+]?)(?:"
    r"(?P<grouped>[1-9][0-9]{0,2}(?P<by>[, ’'])[0-9]{3}(?:(?P=by)[0-9]{3})*|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"
    r"|[1-9][0-9]{0,2}(?:\.[0-9]{3})+(?=,[0-9])|[1-9][0-9]{0,2}(?:\.[0-9]{3}){2,})|(?P<plain>[0-9]{1,18})|(?=\.[0-9]))"
    rf"(?:[.,](?P<fraction>[0-9]{{1,18}}))?(?: ?(?P<scale>{'|'.join(_SCALES)})\b\.?)?",
    re.IGNORECASE,
)


def _amount(found: re.Match[str]) -> Decimal:
    whole = re.sub(r"\D", "", found["grouped"] or found["plain"] or "0")
    amount = Decimal(f"{whole}.{found['fraction'] or 0}").scaleb(_SCALES.get((found["scale"] or "").lower(), 0))
    return (-amount if found["sign"] in ("-", "−") else amount).normalize()


def number(value: str) -> str:
    """`1200.5` for "1,200.50" and for "1 200,5"."""
    if not (found := _NUMBER.fullmatch(value)):
        raise InvalidInput("value is not a number; write it in digits and with no unit, as 1200 or 2.5")
    return f"{_amount(found):f}"


def money(value: str) -> str:
    """`249.00 USD` for "$249". With no currency given, the sum alone."""
    if found := _NUMBER.search(value := re.sub(r"^([-−])(\D+)", r"\2\1", value)):
        units = [unit for side in (value[: found.start()], value[found.end() :]) if (unit := side.strip(" ."))]
        codes = [_currency(unit) for unit in units]
        if all(codes) and (len(set(codes)) < 2 or units[0] == "$"):
            amount = _amount(found)
            return " ".join([f"{amount:.2f}" if amount * 100 % 1 == 0 else f"{amount:f}", *codes[-1:]])
    raise InvalidInput("value is not a sum of money; write it as 249.50 USD, with the currency's three letters")


def _currency(unit: str) -> str:
    known = (code for code, names in _CURRENCIES.items() if re.fullmatch(names, unit.lower()) or unit.upper() == code)
    return next(known, unit if re.fullmatch("[A-Z]{3}", unit) else "")
