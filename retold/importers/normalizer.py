"""Turns rows and objects with other names and other date spellings into the contract's events."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date, datetime, time
from pathlib import PurePosixPath

from retold.agents.inbound.cloud_events import is_cloud_event, unwrapped
from retold.agents.inbound.field_names import renames, with_own_names
from retold.agents.inbound.shapes import source_needed
from retold.importers.dates import DateCell, DateOrders, dotted_is_day_first, parse_cell
from retold.importers.reading import Reading, refused
from retold.importers.records import DerivedIds, Event, Json, Kind, Record, Skip, attached_file
from retold.importers.sources import Source
from retold.schemas.errors import InvalidInput

_TIMES = ("sent_at", "edited_at", "deleted_at", "stated_at", "at")
_DAYS = ("valid_from", "valid_until", "date")
_STANDARD = re.compile(
    r"[0-9]{4}-[0-9]{2}-[0-9]{2}([T ][0-9]{2}:[0-9]{2}[0-9:.]*(Z|[+-][0-9:]+)?)?|[0-9]{9,13}(\.[0-9]+)?"
)


class Normalizer:
    """`again` reads the file's records anew, for the one time that the order of day and month must be found."""

    def __init__(
        self, source: Source, reading: Reading, again: Callable[[], Iterator[tuple[str, Json]]], *, table: bool = False
    ) -> None:
        self._source, self._reading, self._again, self._table = source, reading, again, table
        self._orders: DateOrders | None = None
        self._ambiguous = False
        self._ids = DerivedIds()

    def settle_dates(self) -> DateOrders:
        if not self._orders:
            self._orders = DateOrders(self._reading.options, self._reading.tally)
            for location, record in self._again():
                for _, value in _nonstandard_dates(self._named(record)):
                    if found := parse_cell(value):
                        self._orders.see(found.shape, found.found, location, value)
            self._orders.settle(dotted_is_day_first)
        return self._orders

    def _day(self, found: DateCell) -> date | None:
        """In JSON an ambiguous date costs only its own event, as any other fault does."""
        days = {
            day for order, day in found.found.items() if order != "ymd" or self._reading.options.date_order == order
        }
        if len(days) < 2:
            return next(iter(days), None)
        if not self._ambiguous:
            try:
                return self.settle_dates().pick(found.shape, found.found)
            except InvalidInput:
                self._ambiguous = True
        raise InvalidInput("the order of day and month is unknown")

    def event(self, location: str, record: Json, body: bytes | None = None) -> Record:
        fields = self._named(record)
        for key, value in list(_nonstandard_dates(fields)):
            found = parse_cell(value)
            try:
                day = self._day(found) if found and found.year else None
            except InvalidInput:
                problem = f"{key} {value!r} could be day-first or month-first; give --date-order dmy or mdy"
                return refused(location, record, problem)
            if found and day:
                at = day if key in _DAYS else datetime.combine(day, found.clock or time())
                fields = fields | {key: at.isoformat()}
        foreign = self._table or not fields.keys() & {"sender", "sent_at", "text"} <= record.keys()
        if foreign and not self._table and "text" not in fields and source_needed(record):
            return Event(location, record, body)  # as it is, for intake to say so
        if foreign and fields.get("type", "message.posted") == "message.posted" and not is_cloud_event(record):
            if self._table and not fields.keys() & {"text", "attachments"} and fields.keys() >= {"sender", "sent_at"}:
                return Skip(Kind.EMPTY)
            fields = self._completed(fields, record)
        if self._table and re.fullmatch(r"\d[.,]\d+E\+\d+", str(fields.get("id"))):
            return refused(
                location, fields, "a spreadsheet has rounded the id; format the column as text, and save again"
            )
        return Event(location, fields, body if fields is record else None)

    def _named(self, record: Json) -> Json:
        fields = with_own_names(unwrapped(record), cells=self._table)
        if self._table:
            _unflatten(fields := dict(fields))
        if "attachments" in fields:
            fields = fields | {"attachments": _attachments(fields["attachments"])}
        return record if fields == record else fields

    def _completed(self, fields: Json, record: Json) -> Json:
        had = renames(tuple(record)).values()
        if "id" not in had:
            sender = fields.get("sender")
            own = sender.get("id") if isinstance(sender, dict) else sender
            stamp = re.sub(r"\D", "", str(fields.get("sent_at")))[:14].ljust(14, "0")
            fields = fields | {"id": self._ids.id_of(stamp, own, fields.get("text"))}
        if "chat" not in had and not self._reading.options.chat_id:
            stem = re.sub(r" ?\(\d+\)$", "", PurePosixPath(self._source.name).stem)
            self._reading.tally.warn(f"{self._source.name}: it names no chat, so that is {stem!r}; or give --chat-id")
            fields = fields | {"chat": stem}
        return fields


def _unflatten(fields: Json) -> None:
    if mentions := fields.get("mentions"):
        fields["mentions"] = [name.strip() for name in re.split("[,;]", mentions) if name.strip()]
    for key in fields.keys() & {"attachments", "properties"}:
        with suppress(ValueError, RecursionError):
            fields[key] = json.loads(fields[key])
    if "metadata" in fields:
        fields["metadata"] = {"metadata": fields["metadata"]}
    if str(fields.get("edited_at")).lower() in ("true", "false", "yes", "no", "0", "1"):
        del fields["edited_at"]
    for key in ("id", "reply_to"):  # a column of numbers with gaps comes back from pandas as floats
        if re.fullmatch(r"\d+\.0", fields.get(key, "")):
            fields[key] = fields[key][:-2]


def _attachments(given: object) -> list[Json]:
    """Scripts and other apps list paths, links or objects of their own. A count or a flag names nothing."""
    if isinstance(given, str):
        given = [part for part in re.split(r"[;\n]|,(?= ?\w+://)", given) if "." in part]
    listed = given if isinstance(given, list) else [given]
    return [_attachment(file) for file in listed if file and isinstance(file, str | dict)]


def _attachment(file: str | Json) -> Json:
    own = file if isinstance(file, dict) else {"path": file}
    if own.keys() <= {"kind", "name", "description"}:
        return own
    spelled = {re.sub(r"[\W_]", "", key.casefold()): value for key, value in own.items() if isinstance(value, str)}
    name = next(filter(None, map(spelled.get, ("name", "filename", "path", "url"))), None)
    media_type = next(filter(None, map(spelled.get, ("mimetype", "contenttype", "type"))), None)
    found = attached_file(name, media_type, spelled.get("description"))
    fields = {"kind": spelled.get("kind") or found.kind, "name": found.name, "description": found.description}
    return {key: value for key, value in fields.items() if value}


def _nonstandard_dates(fields: Json) -> Iterator[tuple[str, str]]:
    for key in (*_TIMES, *_DAYS):
        value = fields.get(key) if key != "date" or fields.get("type") == "item.stated" else None
        if isinstance(value, str) and not _STANDARD.fullmatch(value) and not re.fullmatch(r"\d{4}(-\d\d)?", value):
            yield key, value
