"""Reads a WhatsApp chat, and gives it and its messages the ids that the export lacks."""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from retold.importers.dates import DateOrders
from retold.importers.earlier import Overlap
from retold.importers.edits import Edits
from retold.importers.options import DateOrder
from retold.importers.reading import Reading
from retold.importers.records import Chat, DerivedIds, Kind, Post, Record, Skip, fingerprint
from retold.importers.sources import MAX_LINE, MIB, Source
from retold.importers.whatsapp import bodies
from retold.importers.whatsapp.bodies import MessageBody
from retold.importers.whatsapp.headers import Header, header_of
from retold.schemas.errors import InvalidInput
from retold.streams.stages.intake import Arrival

_SAMPLED = 400
_NOTICE = 30
_MINUTE = "%Y%m%dT%H%M"


class _Entry(NamedTuple):
    location: str
    header: Header
    written: str
    body: str


class _Line(NamedTuple):
    entry: _Entry
    at: datetime | None
    content: MessageBody | Kind
    id: str = ""


def read_whatsapp(source: Source, reading: Reading) -> Iterator[Record]:
    export = _Export(source, reading)
    chat = export.chat()
    yield from Edits(reading, source, needs_mark=True).of(_record(chat, line) for line in export.lines())


class _Export:
    def __init__(self, source: Source, reading: Reading) -> None:
        self._source, self._reading = source, reading
        self._styles = self._own_styles()
        self._orders = DateOrders(reading.options, reading.tally, chronological=True)
        self._listed, self._first_sender, self._count = False, None, 0
        for location, header, written, body in self._entries():
            self._orders.see(header.shape, header.dates, location, written)
            self._listed = self._listed or bodies.in_a_listed_language(body)
            parts = None if self._count else bodies.split_sender(body)
            # iOS files its long opening notice, on encryption, under the chat's name.
            if parts and len(parts[1]) > _NOTICE and self._read(header, body) is Kind.SERVICE:
                name = bodies.unmarked(parts[0])
                self._first_sender = None if header.style == "dash" or name in parts[1] else name
            self._count += 1
        # With the Japanese calendar the month comes first, unless the file shows otherwise.
        self._orders.settle(lambda shape: "mdy" if isinstance(shape, tuple) and shape[0] else None)

    def _own_styles(self) -> set[str]:
        """A header in another style than the first is part of a message: someone pasted a chat."""
        headers = (header_of(line) for line in self._source.lines(self._reading.tally))
        shapes = Counter((header.style, header.mark) for header in headers if header and header.dates)
        if not shapes:
            raise InvalidInput(f"{self._source.name}: no line opens with a date and a time; export the chat again")
        mixed = len(shapes) > 3 and max(shapes.values()) * 2 < shapes.total()
        return {style for style, _ in shapes} if mixed else {next(iter(shapes))[0]}

    def _entries(self) -> Iterator[_Entry]:
        name, tally = self._source.name, self._reading.tally
        entry, parts, size, opening = None, list[str](), 0, ""
        for number, line in enumerate(self._source.lines(tally), 1):
            header = header_of(line)
            if header and header.style in self._styles:
                if entry:
                    yield entry._replace(body="".join(parts))
                entry = _Entry(f"{name}:{number}", header, bodies.unmarked(line[: header.end]).strip("[] -:"), "")
                parts, size, opening = [line[header.end :]], len(line), line[: header.end]
            elif entry and _is_cut_header(line, opening):
                cut = f"{name}:{number}: the file is cut off; export it again. What came before was read"
                if cut not in tally.failures:
                    tally.fail(cut)
            elif entry:
                parts.append(line)
                if (size := size + len(line)) > MAX_LINE:
                    raise InvalidInput(f"{entry.location}: a message is longer than {MAX_LINE // MIB} MiB; shorten it")
                if header and (header.mark, header.style) != (entry.header.mark, entry.header.style):
                    tally.warn(f"{name}: lines dated in another style were read as text pasted into a message")
            elif bodies.unmarked(line):
                tally.warn(f"{name}: the text above the first dated line was left out")
        if entry:
            yield entry._replace(body="".join(parts))

    def _read(self, header: Header, body: str) -> MessageBody | Kind:
        return bodies.read_body(body, ios=not header.style.startswith("dash"), listed=self._listed)

    def lines(self) -> Iterator[_Line]:
        ids = DerivedIds()
        for entry in self._entries():
            day, clock = self._orders.pick(entry.header.shape, entry.header.dates), entry.header.clock
            at = datetime.combine(day, clock) if day and clock else None
            content = self._read(entry.header, entry.body)
            # No seconds, which Android lacks, and no sender, whose name changes with the phone's contacts.
            own_id = ""
            if at and isinstance(content, MessageBody):
                own_id = ids.id_of(f"{at:{_MINUTE}}", *content.text.split() or ("", content.attachments[0].name))
            yield _Line(entry, at, content, own_id)

    def chat(self) -> Chat:
        title = next(filter(None, map(bodies.title_in, self._source.titles)), None) or self._first_sender
        stride, sample, senders = self._count // _SAMPLED + 1, list[_Line](), set[str | None]()
        for number, line in enumerate(self.lines()):
            if isinstance(line.content, MessageBody) and line.content.text:
                senders.add(line.content.sender.id)
                sample += [line] * bool(line.id and (number % stride == 0 or number < _SAMPLED))
        chat_id = self._reading.options.chat_id
        own = chat_id or (f"wa:{title[:200]}" if title else f"wa:~{fingerprint(*sorted(map(str, senders)))}")
        self._refuse_another_date_order(sample, own, title)
        same = None if chat_id else self._same_chat([line.id for line in sample], own, title)
        if same and same.chat != own:
            self._reading.tally.warn(f"{self._source.name}: it continues {same.chat!r}; if not, give --chat-id")
        return Chat(same.chat if same else own, title)

    def _refuse_another_date_order(self, sample: list[_Line], own: str, title: str | None) -> None:
        """A message's id holds its date, so with day and month swapped the chat would be stored twice."""
        swapped = defaultdict[DateOrder, dict[str, str]](dict)
        for line in sample:
            for order, day in line.entry.header.dates.items():
                if line.at and day != line.at.date():
                    swapped[order][line.id] = f"{day:%Y%m%d}{line.id[8:]}"
        for order, ids in swapped.items():
            same = self._same_chat(list(ids.values()), own, title)
            if same and not self._same_chat(list(ids), own, title):
                raise InvalidInput(
                    f"{self._source.name}: {same.chat!r} already has these messages, with their dates read as {order}."
                    f" If that is right, give --date-order {order}. If not, run `retold erase --chat"
                    f" {shlex.quote(same.chat)}`, and import this again with --chat-id {shlex.quote(same.chat + ' 2')},"
                    " since an erased chat takes no old messages"
                )

    def _same_chat(self, sample: list[str], own: str, title: str | None) -> Overlap | None:
        chat_id = self._reading.options.chat_id
        found = self._reading.earlier.overlaps(chat_id or "wa:", sample)
        overlaps = [overlap for overlap in found if not chat_id or overlap.chat == chat_id]
        for overlap in sorted(overlaps, key=lambda overlap: (overlap.chat != own, -overlap.shared, overlap.chat)):
            # A few forwards reach two chats in one minute. Only the same chat agrees all through the common period.
            common = sum(overlap.first_id[:13] <= one[:13] <= overlap.last_id[:13] for one in sample)
            enough = 1 if overlap.chat == own else 5 if title and not overlap.chat.startswith("wa:~") else 2
            if overlap.shared >= max(enough, 0.6 * common):
                return overlap
        return None


def _is_cut_header(line: str, opening: str) -> bool:
    """Whether the file ends within a date and time that are spelled as in `opening`."""
    if line.endswith("\n") or not re.search(r"\d, ?$|\d,? \d|^\[\d", line[:40]):
        return False
    return re.sub(r"\d+", "0", opening).startswith(re.sub(r"\d+", "0", line))


def _record(chat: Chat, line: _Line) -> Record:
    entry, at, said, own_id = line
    if isinstance(said, Kind):
        return Skip(said, chat, sent_at=at if said is Kind.DELETED else None)
    if at is None:
        problem = f"{entry.written!r} is no date and time that Retold knows; mend it, or export with a 24-hour clock"
        return Arrival(entry.location, f"{entry.written} {entry.body}".encode(errors="replace"), problem)
    post = Post(entry.location, chat, own_id, said.sender, at, said.text, mentions=said.mentions, marked=said.edited)
    return post._replace(rendered=True, attachments=said.attachments)  # the id ignores changes to its spaces
