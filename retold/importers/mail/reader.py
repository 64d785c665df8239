"""Reads emails as messages, with each thread as a chat."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from datetime import UTC, datetime
from email.message import Message
from email.utils import parsedate_to_datetime

from retold.importers.mail.bodies import FORWARD_SUBJECT, SUBJECT_PREFIXES, content_of, own_words
from retold.importers.mail.mbox import Mail, decoded_header, mails_in
from retold.importers.mail.threads import Threads
from retold.importers.reading import Reading, refused
from retold.importers.records import Chat, Kind, Person, Post, Record, Skip, fingerprint, folded, worth_keeping
from retold.importers.sources import Source

_ADDRESS = re.compile(r"""[^\s<>()\[\]",;:]{1,100}@[^\s<>()\[\]",;:]{1,100}""")
_ROBOT = re.compile(r"(?i)mail:(.*\b(no|do.?not).?reply\b.*|mailer-daemon|postmaster|notifications?|bounces?)@")
_CLOCK = re.compile(
    r"(?i)\b(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d)?)(?:\s*(?P<period>[AP])M\b)?"
    r"(?:\s*(?:GMT|UTC)?\s*(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?\b|\s+(?P<zone>[A-Z]{3,4})\b)?"
)
_ZONES = {"CET": "+0100", "CEST": "+0200", "MET": "+0100", "MEST": "+0200", "EET": "+0200", "EEST": "+0300"}
_ZONES |= {"BST": "+0100", "JST": "+0900", "KST": "+0900", "HKT": "+0800", "AEST": "+1000", "AEDT": "+1100"}
_BULK_HEADERS = ("list-id", "list-unsubscribe", "x-autoreply", "x-autorespond", "x-campaign", "x-campaignid")


def read_mail(sources: Sequence[Source], reading: Reading) -> Iterator[Record]:
    """Reads the files together, since a thread runs across them."""
    with closing(Threads()) as threads:
        for source in sources:
            for mail in mails_in(source, headers_only=True):
                threads.add(*_identity(mail.message), _ancestors(mail.message))
        threads.continue_stored(reading.earlier)
        for source in sources:
            for mail in mails_in(source):
                yield from _records(mail, threads, reading)


def _ids_in(value: object) -> list[str]:
    text = "".join(str(value or "").split())
    found = re.findall(r"<([^<>]+)>", text) or [text] * ("@" in text)
    return [one if len(one) <= 200 and one.isascii() and one.isprintable() else f"~{fingerprint(one)}" for one in found]


def _identity(message: Message) -> tuple[str, str]:
    """Its id, and what tells it from another email that has the same."""
    stamp = fingerprint(*(decoded_header(message[name]) for name in ("date", "from")))
    own = _ids_in(message["message-id"]) or [
        f"~{fingerprint(stamp, *(decoded_header(message[name]) for name in ('subject', 'to')))}"
    ]
    return own[0], stamp


def _ancestors(message: Message) -> list[str]:
    """Oldest first. A forward goes to other people, and starts a thread."""
    if FORWARD_SUBJECT.match(decoded_header(message["subject"])):
        return []
    return _ids_in(message["references"]) + _ids_in(message["in-reply-to"])[:1]


def _person(written: str) -> Person | None:
    """`email.utils.parseaddr` refuses "Lee, Ann <a@b.c>" and Outlook's "Ann [mailto:a@b.c]"."""
    found = _ADDRESS.findall(written[:1000])
    address = (re.findall(rf"<({_ADDRESS.pattern})>", written[:1000]) or found or [""])[-1].lower()
    name = re.sub(r"<[^<>]*>+|\[mailto:.*\]|\\", "", written[:1000]).strip(" *\"'")
    name = _ADDRESS.sub("", name).strip(" *\"'")
    name = name[1:-1] if name.startswith("(") and name.endswith(")") else name
    if (parts := re.fullmatch(r"([^\s,]+), ([^,.()]+)", name)) and not parts[2].isupper():
        name = f"{parts[2]} {parts[1]}"
    return Person(f"mail:{address or folded(name)[:200]}", name or address) if address or name else None


def _header_time(written: str) -> datetime:
    """`parsedate_to_datetime` passes over "PM", "+02:00", "GMT+2" and "CET" in silence."""
    if not (found := _CLOCK.search(written)):
        return parsedate_to_datetime(written)
    hour = int(found["hour"])
    if found["period"] and hour <= 12:
        hour = hour % 12 + 12 * (found["period"].upper() == "P")
    zone = _ZONES.get((found["zone"] or "").upper(), found["zone"] or "")
    if found["sign"]:
        zone = f"{found['sign']}{found['hours']:0>2}{found['minutes'] or '00'}"
    return parsedate_to_datetime(f"{written[: found.start()]}{hour:02}{found['rest']} {zone} {written[found.end() :]}")


def _time(mail: Mail) -> datetime | None:
    received = str(mail.message["received"] or "").rpartition(";")[2]
    for written in (str(mail.message["date"] or ""), received, " ".join(mail.envelope.split()[2:])):
        for parse in (_header_time, datetime.fromisoformat):
            with suppress(ValueError, OverflowError):
                at = parse(written.strip())
                return at if at.tzinfo or "-0000" not in written else at.replace(tzinfo=UTC)
    return None


def _left_out(message: Message, sender: Person | None, reading: Reading) -> Kind | None:
    def header(name: str) -> str:
        return decoded_header(message[name]).lower()

    labels = {label.strip() for label in header("x-gmail-labels").split(",")}
    if labels & {"draft", "drafts"} or header("x-unsent") == "1":
        return Kind.HIDDEN
    if "trash" in labels or re.fullmatch(r"\w{3}[89a-f]", header("x-mozilla-status")):  # Thunderbird's "expunged"
        return Kind.DELETED
    if "spam" in labels or header("x-spam-flag") == "yes":
        return Kind.BULK
    bulk = (
        any(name in message for name in _BULK_HEADERS)
        or header("precedence") in ("bulk", "list", "junk", "auto_reply")
        or header("auto-submitted") not in ("", "no")
        or message.get_content_type() == "multipart/report"
        or "category promotions" in labels
        or (sender and _ROBOT.match(sender.id or ""))
    )
    return Kind.BULK if bulk and not reading.options.channels else None


def _records(mail: Mail, threads: Threads, reading: Reading) -> Iterator[Record]:
    location, message = mail.location, mail.message
    charset = message.get_content_charset()
    sender = _person(decoded_header(message["from"] or message["sender"], charset))
    subject = decoded_header(message["subject"], charset)
    message_id, stamp = _identity(message)
    title = SUBJECT_PREFIXES.sub("", subject, count=1)
    chat = Chat(threads.chat_of(message_id), title or None)
    if kind := _left_out(message, sender, reading):
        yield Skip(kind, chat)
        return
    if not (own_id := threads.unique_id(message_id, stamp)):
        reading.tally.repeated += 1
        return
    sent_at = _time(mail)
    if not (sender and sent_at and mail.whole):
        problem = "it has no From header; add one" if not sender else "it has no Date that can be read; add one"
        problem = problem if mail.whole else "its text is larger than 8 MiB, or nested too deep; shorten it"
        yield refused(location, {"chat": chat.id, "id": own_id}, problem)
        return
    if message.get_content_type() in ("multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime"):
        yield Skip(Kind.UNSUPPORTED, chat, location)
        return
    text, attachments = content_of(message)
    ancestors = _ancestors(message)
    body = own_words(text, forward=bool(FORWARD_SUBJECT.match(subject)), reply=bool(ancestors) or title != subject)
    words = body.text or (subject if title == subject and not ancestors and not text.strip() else "")
    post = Post(location, chat, own_id, sender, sent_at, words, rendered=True, attachments=attachments)
    if words or worth_keeping(attachments):
        yield post._replace(reply_to=ancestors[-1] if ancestors else None)
    elif not body.forwarded:
        yield Skip(Kind.MEDIA if attachments else Kind.EMPTY, chat)
    if body.forwarded:
        author = _person(body.forwarded_from) or Person(f"mail:~{fingerprint(own_id)}", "Unknown author")
        yield post._replace(id=f"{own_id}-forwarded", text=body.forwarded, forwarded_from=author, attachments=())
