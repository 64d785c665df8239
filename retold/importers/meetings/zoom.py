"""Reads a Zoom meeting's chat, as the app saves it or as a cloud recording has it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, time, timedelta
from typing import NamedTuple

from retold.importers.columns import word_list
from retold.importers.meetings.meeting import speaker, start_of, title_of
from retold.importers.options import Tally
from retold.importers.reading import Reading
from retold.importers.records import Chat, DerivedIds, Kind, Person, Post, Record, Skip, fingerprint, folded
from retold.importers.sources import Source
from retold.importers.whatsapp.reader import read_whatsapp
from retold.schemas.errors import InvalidInput

_WORDS = {key: "|".join(words) for key, words in word_list("zoom").items()}
_STAMP = r"(?:(?P<day>\d{4}-\d\d-\d\d) )?(?P<clock>\d\d?:\d\d:\d\d)(?: (?P<half>[AP])M)?"
_SAVED = re.compile(rf"{_STAMP}\s+(?:{_WORDS['from']})\s+(?P<who>.{{1,300}}?) ?[:：](?:\s+|$)")
_RECORDED = re.compile(rf"{_STAMP}\t(?P<who>[^\t]{{1,300}}?):(?:\s+|$)")
_ADDRESSED = re.compile(rf"(.+)\s(?:{_WORDS['to']})\s(.+)")
_EVERYONE = re.compile(rf"(?i)(?:{_WORDS['everyone']})(?: \(.*\))?")
_PRIVATE = re.compile(rf"(?i) ?[(（](?:{_WORDS['private']})[)）]$")
_REACTION = re.compile(r'(?s)Reacted to ["“].*["”] with \S+|Removed an? \S+ reaction from ["“].*["”]')
_REPLY = re.compile(r'(?s)Replying to ["“](.{0,200}?)(?:\.\.\.|…)?["”]:?[ \t]*(?:\n\s*|$)')


class _Entry(NamedTuple):
    location: str
    header: re.Match[str]
    lines: list[str]


def is_zoom(line: str) -> bool:
    found = _SAVED.match(line)
    # WhatsApp has such dates too, and "De" can begin a name.
    return bool(_ADDRESSED.match(found["who"]) or not found["day"]) if found else bool(_RECORDED.match(line))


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
    for number, line in enumerate(source.lines(reading.tally), 1):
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
    who = " ".join(header["who"].split())
    found = _ADDRESSED.fullmatch(who) if header.re is _SAVED else None
    sender, recipient = speaker(found[1] if found else _PRIVATE.sub("", who)), found[2] if found else ""
    sender = sender._replace(owner=sender.name == "Me")
    if not _PRIVATE.search(who) and (not found or _EVERYONE.fullmatch(recipient)):
        return sender, meeting
    names = [str(speaker(_PRIVATE.sub("", recipient)).name)]
    if not re.search(rf"(?i){_WORDS['groups']}", recipient):
        names = sorted(filter(None, [*names, sender.name]))
    return sender, Chat(f"{meeting.id}:{fingerprint(*map(folded, names))}", " and ".join(names))


def _times(entries: list[_Entry], source: Source, reading: Reading) -> list[datetime]:
    start = None if all(entry.header["day"] for entry in entries) else start_of(source, reading)
    times: list[datetime] = []
    for location, header, _ in entries:
        hour, minute, second = map(int, header["clock"].split(":"))
        hour = hour % 12 + 12 * (header["half"] == "P") if header["half"] else hour
        try:
            if header["day"] or not start:
                at = datetime.fromisoformat(f"{header['day']} {time(hour, minute, second)}")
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
