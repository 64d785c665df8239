"""Tells what a person said from what WhatsApp wrote: by structure where there is one, else by word lists."""

import re
import tomllib
import unicodedata
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from retold.importers.records import Attachment, Kind, Person, attached_file, folded, worth_keeping
from retold.importers.whatsapp.headers import MARKS

_LRM = "\u200e"
_UNMARKED = str.maketrans(dict.fromkeys(MARKS))
_TIDY = str.maketrans(dict.fromkeys(MARKS.replace("\u200b", "")))
_SENDER = re.compile(r"([^\n]{1,100}?)(?::(?:\s|$)|：)|([^\n:]{1,60}):(?![/\d])")
_FILE = r"[^\n<>]{1,200}\.[A-Za-z][A-Za-z0-9]{1,4}"
_IOS_FILE = re.compile(
    rf"<\s?[^\n<>:]{{2,30}}: ?{_FILE}\s?>|<\d{{8}}-{_FILE} [^\n<>]{{2,30}}>|^{_FILE} <[^\n<>]{{2,30}}>$"
)
_ANDROID_FILE = re.compile(rf"({_FILE}) ?[(（]([^\n()\d]{{2,30}})[)）](?:\n|$)")
_OWN_FILE = re.compile(r"(?i)[A-Z]{3}-\d{8}-WA\d+|.*\.(vcf|opus|webp)$")
_ATTACHED = re.compile(
    "(?i)attach|angehängt|adjunt|anexad|joint|allegat|bijgevoegd|добавлен|вложен|ekli|załącz|terlampir"
)
_BRACKETED = re.compile(r"<([^\W\d][^\n<>=/\"]{2,60})>")
_LOCATION = re.compile(r"[^\n:]{2,30}: ?https://(maps\.google\.com/\?q=[-\d.,]+|foursquare\.com/v/\w+)")
_MENTION = re.compile(r"@\u2068([^\u2069\n]{1,100})\u2069|(?<![\w.])@(\d{8,15})\b")


class MessageBody(NamedTuple):
    sender: Person
    text: str
    edited: bool
    mentions: tuple[Person, ...]
    attachments: tuple[Attachment, ...] = ()


@cache
def _listed(key: str) -> list[str]:
    languages = sorted((files("retold.importers") / "words" / "whatsapp").iterdir(), key=lambda file: file.name)
    return [word for file in languages for word in tomllib.loads(file.read_text("utf-8")).get(key, ())]


def _either(phrases: Iterable[str], wildcard: str = ".{0,400}") -> str:
    return "|".join(re.escape(phrase).replace(r"\*", wildcard) for phrase in phrases)


@cache
def _words(key: str) -> re.Pattern[str]:
    return re.compile(f"(?:{_either(sorted(_listed(key), key=len, reverse=True))})[.。]?", re.I)


def title_in(file_name: str) -> str | None:
    """The chat's name, if this is a name that WhatsApp gave to a file."""
    stem = re.sub(r"(?i)(?: ?\(\d+\)| - copy| copy)*(?:\.txt|\.zip)*$", "", unmarked(file_name))
    for spelling in (stem, stem.replace("_", " ")):
        for title in _listed("titles"):
            if found := re.fullmatch(_either([title], "(.+)"), spelling, re.I):
                return found[1].strip()
    return None


def unmarked(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text.translate(_UNMARKED)).split())


def person(written: str) -> Person:
    name = unmarked(written).removeprefix("~").strip() or "~"
    if re.fullmatch(r"\+[\d\s()\u2010-\u2015.-]{6,}", name):
        return Person("wa:+" + "".join(str(int(digit)) for digit in name if digit.isdecimal()), name)
    return Person(f"wa:{folded(name)}", name)


def split_sender(body: str) -> tuple[str, str] | None:
    """None for a system line, whose colon, if it has one, is in a group's quoted name."""
    found = _SENDER.match(body)
    if not found:
        return None
    name = found[1] or found[2]
    in_quotes = sum(map(name.count, '"“”„«»「」')) % 2 and re.search(r"(^|\s)[\"“„«]|「", name)
    if in_quotes or _words("actions").search(name) or len(unmarked(name).split()) > 9:
        return None
    return name, body[found.end() :]


def in_a_listed_language(body: str) -> bool:
    """Then the lists know its placeholders, and other words in angle brackets are a person's."""
    found = _BRACKETED.search(body)
    return bool(_words("omitted").search(found[1]) if found else _words("notices").fullmatch(unmarked(body)))


def read_body(body: str, *, ios: bool, listed: bool) -> MessageBody | Kind:
    if not (parts := split_sender(body)):
        return Kind.SERVICE
    name, raw = parts
    raw, edited = _without_edited_mark(raw.strip(), listed)
    words = _without_media(raw, ios, listed)
    text = unicodedata.normalize("NFC", words.translate(_TIDY))
    text = "\n".join(line.rstrip() for line in text.strip().split("\n"))
    attachments = () if words == raw else (_attachment(raw, text),)
    if not text and worth_keeping(attachments):
        return MessageBody(person(name), "", edited, (), attachments)
    if not text:
        return Kind.MEDIA if attachments else Kind.EMPTY
    if len(text) < 900:
        if _words("deleted").fullmatch(text):
            return Kind.DELETED
        if text == "null" or _LOCATION.fullmatch(text) or ("\n" in text and _is_poll(text)):
            return Kind.MEDIA
        if _words("notices").fullmatch(text):
            return Kind.SERVICE
    # iOS opens all of its own lines with this mark, in every language.
    if ios and words.lstrip("\u200f ").startswith(_LRM) and not text.startswith("@"):
        return Kind.MEDIA if _words("omitted").search(text) else Kind.SERVICE
    mentions = (person(named or f"+{number}") for named, number in _MENTION.findall(words))
    return MessageBody(person(name), text, edited, tuple(dict.fromkeys(mentions)), attachments)


def _attachment(raw: str, caption: str) -> Attachment:
    """From what WhatsApp wrote beside the caption. iOS numbers its files anew in each export."""
    placeholder = unmarked(raw).replace(unmarked(caption), "", 1)[:500]
    for pattern in (rf"<[^<>:]*: ?({_FILE})\s?>", rf"<({_FILE}) ", rf"^\s*({_FILE})(?= ?[(（•<]| |$)"):
        if found := re.search(pattern, placeholder):
            return attached_file(re.sub(r"^\d{8}-", "", found[1]))
    kind = re.search(r"(?i)\b(image|video|audio|sticker)\b", placeholder)
    return Attachment(kind[1].lower() if kind else "file")


def _is_poll(text: str) -> bool:
    label, colon, _ = text.partition("\n")[0].partition(":")
    return bool(colon) and label.strip() in _listed("polls") and text.count("\n") > 1


def _looks_localised(words: str) -> bool:
    return " " in words or not words.isascii()


def _without_edited_mark(raw: str, listed: bool) -> tuple[str, bool]:
    start = raw.rfind("<")
    found = _BRACKETED.fullmatch(unmarked(raw[start:])) if start > 0 else None
    if not found or not unmarked(raw[:start]) or _words("omitted").search(found[1]) or _IOS_FILE.search(found[0]):
        return raw, False
    known = _words("edited").search(found[1]) and _looks_localised(found[1])
    unlisted = not listed and not found[1].isascii() and raw[start - 1] in MARKS + " "
    if known or unlisted or (raw[start - 1] == _LRM and _looks_localised(found[1])):
        return raw[:start].rstrip(MARKS + " "), True
    return raw, False


def _without_media(raw: str, ios: bool, listed: bool) -> str:
    """What is left is the caption."""
    plain = raw.translate(_UNMARKED).strip()
    first, _, rest = plain.partition("\n")
    if (found := _BRACKETED.fullmatch(first.strip())) and (
        _words("omitted").search(found[1]) or (not listed and _looks_localised(found[1]))
    ):
        return rest
    if (found := _ANDROID_FILE.match(plain)) and (
        _OWN_FILE.match(found[1]) or _ATTACHED.search(found[2]) or raw.startswith(tuple(MARKS))
    ):
        return rest.removeprefix(found[1])  # a document's name is repeated as its caption
    if "<" in plain and (found := _IOS_FILE.search(plain)) and "://" not in found[0]:
        return _caption(plain[: found.start()] + plain[found.end() :])
    if ios:
        caption, mark, tail = raw.replace("\u200f", _LRM).rpartition(_LRM)
        # With the mark lost, as some editors lose it, only the plainest placeholders are safe to drop.
        noun = _words("media").match(plain)
        bare = (
            noun
            and len(plain) < 40
            and re.fullmatch(rf" (?:{_words('omitted').pattern})\w{{0,3}}", plain[noun.end() :])
        )
        if bare or (mark and len(tail) < 40 and _words("omitted").search(tail)):
            return _caption(caption.translate(_UNMARKED))
    return raw


def _caption(text: str) -> str:
    return "" if re.fullmatch(rf"{_FILE}( • [^\n]{{1,30}})?", text.strip()) and "://" not in text else text
