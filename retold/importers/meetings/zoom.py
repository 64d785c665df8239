"""Reads a Zoom meeting's chat, as the app saves it or as a cloud recording has it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, time, timedelta
from typing import NamedTuple

from retold.importers.columns import word_list
from retold.importers.dates import DateOrders, readings
from retold.importers.meetings.meeting import lines_of, speaker, start_of, title_of
from retold.importers.options import Tally
from retold.importers.reading import Reading
from retold.importers.records import Chat, DerivedIds, Kind, Person, Post, Record, Skip, fingerprint, folded
from retold.importers.sources import Source
from retold.importers.whatsapp.reader import read_whatsapp
from retold.schemas.errors import InvalidInput

_WORDS = {key: "|".join(words) for key, words in word_list("zoom").items()}
_TO: dict[str, list[str]] = word_list("zoom")["to"] | {"": word_list("zoom")["to_alone"]}
_DAY = r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}"
_STAMP = rf"(?:(?P<day>{_DAY}),? )?(?P<clock>\d\d?:\d\d(?(day)(?::\d\d)?|:\d\d))(?:\s(?P<half>[AP])M)?"
_FROM = rf"(?P<from>(?:{_WORDS['to']})(?=\s)|(?=[^:]{{1,100}}\s(?:{_WORDS['to_alone']})\s))"
# A name can have a colon, as in "Host: Ann", where the words are on the next line.
_WHO = r"(?:(?! : | [Tt]o ).){1,150} [Tt]o [^:]{1,150}(?=:\s*$)|.{1,300}?"
_SAVED = re.compile(rf"{_STAMP}\s+{_FROM}\s*(?P<who>{_WHO}) ?[:：](?:\s+|$)")
_RECORDED = re.compile(rf"{_STAMP}\t(?P<who>[^\t]{{1,300}}?):(?:\s+|$)")
_IN_ANY_LANGUAGE = re.compile(rf"{_STAMP}\s+\w+ \S+ \S[^\n:]{{1,200}}[:：] *\n\t\S")
_EVERYONE = re.compile(rf"(?i)(?:{_WORDS['everyone']})(?: \(.*\))?")
_PRIVATE = re.compile(rf"(?i) ?[(（](?:{_WORDS['private']})[)）]$")
_REACTION = re.compile(r'(?s)Reacted to ["“].*["”] with \S+|Removed an? \S+ reaction from ["“].*["”]')
_REPLY = re.compile(r'(?s)Replying to ["“](.{0,200}?)(?:\.\.\.|…)?["”]:?[ \t]*(?:\n\s*|$)')


class _Entry(NamedTuple):
    location: str
    header: re.Match[str]
    lines: list[str]


def is_zoom(line: str) -> bool:
    found = _SAVED.match(line.replace("\xa0", " "))
    # WhatsApp has such dates too, and "De" can begin a name.
    if found:
        return not found["day"] or bool(_parties(found)[1]) or found["from"] == "From"
    return bool((found := _RECORDED.match(line)) and not found["day"])


def refuse_other_languages(name: str, head: str) -> None:
    """Its lines would pass for WhatsApp's, with "From Ann to Everyone" as the sender."""
    if _IN_ANY_LANGUAGE.match(head):
        raise InvalidInput(
            f"{name}: a Zoom chat in a language that Retold does not know; reword the lines that have a time as"
            ' "10:00:05 From Ann to Everyone:", or set Zoom to English for the next meeting'
        )


def _parties(header: re.Match[str]) -> tuple[str, str]:
    """The sender, and the recipient if it names one."""
    who = " ".join(header["who"].split())
    for word in _TO[header["from"]] if header.re is _SAVED else ():
        if f" {word} " in who:
            return who.rpartition(f" {word} ")[::2]
    return who, ""


def read_zoom(source: Source, reading: Reading) -> Iterator[Record]:
    entries = list(_entries(source, reading))
    if not entries:
        raise InvalidInput(f"{source.name}: no line opens as Zoom's do, with a time and a sender; save the chat again")
    opening = entries[0].header
    first_words = " ".join(entries[0].lines).split()
    meeting = Chat(f"zoom:~{fingerprint(opening['day'], opening['clock'], *first_words)}", title_of(source))
    addressed = [_addressed(meeting, entry.header) for entry in entries]
    reading.expect_chats(source.name, [chat for _, chat in addressed])
    former = _read_as_whatsapp(source, reading) if opening["day"] else {}
    ids, posts = DerivedIds(), list[Post]()
    for entry, (sender, chat), sent_at in zip(entries, addressed, _times(entries, source, reading), strict=True):
        text, reply_to = "\n".join(entry.lines).strip(), None
        if reply := _REPLY.match(text):  # the quote is someone else's words
            text, quote = text[reply.end() :], " ".join(reply[1].split())
            quoted = (
                post for post in reversed(posts) if post.chat == chat and " ".join(post.text.split()).startswith(quote)
            )
            reply_to = next((post.id for post in quoted), None)
        if not text or _REACTION.fullmatch(text):
            yield Skip(Kind.SERVICE if text else Kind.EMPTY, chat)
            continue
        own_id = ids.id_of(entry.header["clock"].replace(":", ""), *text.split())
        post = Post(entry.location, chat, own_id, sender, sent_at, text, reply_to=reply_to, rendered=True)
        posts.append(post._replace(former=former.get(entry.location)))
    yield from posts


def _entries(source: Source, reading: Reading) -> Iterator[_Entry]:
    entry = None
    for number, line in enumerate(lines_of(source, reading), 1):
        line = line.rstrip().lstrip("\ufeff")
        if header := _SAVED.match(line) or _RECORDED.match(line):
            yield from [entry] if entry else ()
            entry = _Entry(f"{source.name}:{number}", header, [line[header.end() :]])
        elif entry:
            entry.lines.append(re.sub(r"^(\t| {1,8})", "", line))
        elif line:
            reading.tally.warn(f"{source.name}: the text above the first message was left out")
    yield from [entry] if entry else ()


def _addressed(meeting: Chat, header: re.Match[str]) -> tuple[Person, Chat]:
    """Whatever was not sent to everyone is a chat of its own, so that the others' context never shows it."""
    name, recipient = _parties(header)
    sender = speaker(_PRIVATE.sub("", name))
    sender = sender._replace(owner=sender.name == "Me")
    if not _PRIVATE.search(recipient or name) and (not recipient or _EVERYONE.fullmatch(recipient)):
        return sender, meeting
    names = [str(speaker(_PRIVATE.sub("", recipient)).name)]
    if not re.search(rf"(?i){_WORDS['groups']}", recipient):
        names = sorted(filter(None, [*names, sender.name]))
    return sender, Chat(f"{meeting.id}:{fingerprint(*map(folded, names))}", " and ".join(names))


def _times(entries: list[_Entry], source: Source, reading: Reading) -> list[datetime]:
    start = None if all(entry.header["day"] for entry in entries) else start_of(source, reading)
    orders, times = DateOrders(reading.options, reading.tally, chronological=True), list[datetime]()
    days = {day: readings(tuple(re.split("[-/.]", day))) for entry in entries if (day := entry.header["day"])}  # type: ignore[arg-type]
    for location, header, _ in entries:
        orders.see("", days.get(header["day"], {}), location, header["day"])
    orders.settle()
    for location, header, _ in entries:
        hour, minute, second = map(int, f"{header['clock']}:0".split(":")[:3])
        hour = hour % 12 + 12 * (header["half"] == "P") if header["half"] else hour
        try:
            if header["day"] or not start:
                at = datetime.fromisoformat(f"{orders.pick('', days[header['day']])} {time(hour, minute, second)}")
            elif header.re is _RECORDED:  # counted from the recording's start
                at = start + timedelta(hours=hour, minutes=minute, seconds=second)
            else:
                last = (times[-1] if times else start).replace(tzinfo=None)
                at = datetime.combine(last, time(hour, minute, second))
                at += timedelta(days=bool(times) and last - at > timedelta(hours=12))  # past midnight
        except ValueError:
            raise InvalidInput(f"{location}: this is no date and time; mend it") from None
        times.append(at)
    return times


def _read_as_whatsapp(source: Source, reading: Reading) -> dict[str, tuple[str, str]]:
    """By location, the chat and id that 0.1.0 gave each line."""
    with suppress(InvalidInput):
        records = read_whatsapp(source, replace(reading, tally=Tally()))
        return {post.location: (post.chat.id, post.id) for post in records if isinstance(post, Post)}
    return {}
