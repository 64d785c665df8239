"""Turns any export, as a file, a folder or a stream, into inbound events."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO

from retold.importers import detection
from retold.importers.assistants import read_chatgpt, read_claude
from retold.importers.bundles import APPS, exports_in
from retold.importers.discord import read_discord
from retold.importers.json_events import read_array, read_lines
from retold.importers.mail.reader import read_mail
from retold.importers.meetings.webvtt import read_webvtt
from retold.importers.meetings.zoom import read_zoom
from retold.importers.messenger import read_messenger
from retold.importers.options import Format
from retold.importers.phones import read_imazing, read_signal
from retold.importers.reading import Reading
from retold.importers.records import Record
from retold.importers.slack import is_slack, read_slack
from retold.importers.sources import Progress, Source, opened
from retold.importers.tables import read_table
from retold.importers.telegram import read_telegram
from retold.importers.translation import Translator
from retold.importers.unsupported import Unsupported
from retold.importers.vcard import read_vcard
from retold.importers.whatsapp.reader import read_whatsapp
from retold.schemas.errors import InvalidInput
from retold.streams.stages.intake import Arrival

STDIN = "stdin"
Given = tuple[str, Path | IO[bytes]]

_READERS: dict[Format, Callable[[Source, Reading], Iterator[Record]]] = {
    "telegram": read_telegram,
    "whatsapp": read_whatsapp,
    "discord": read_discord,
    "chatgpt": read_chatgpt,
    "claude": read_claude,
    "messenger": read_messenger,
    "signal": read_signal,
    "imazing": read_imazing,
    "mail": lambda source, reading: read_mail([source], reading),
    "zoom": read_zoom,
    "webvtt": read_webvtt,
    "vcard": read_vcard,
    "csv": read_table,
    "jsonl": read_lines,
    "json": read_array,
}
_TABLES = ("csv", "jsonl", "json")
_TEXTS = ("whatsapp", "zoom", "mail", "webvtt", "vcard")  # a line of their text can make them look like a table


def read_exports(given: Iterable[Given], reading: Reading, progress: Progress = lambda left: None) -> Iterator[Arrival]:
    """Each is a name for messages, and a path or a stream. One that fails is noted in the tally, and the rest go on."""
    translator = Translator(reading)

    def noting_failures(name: str, arrivals: Iterator[Arrival]) -> Iterator[Arrival]:
        try:
            yield from arrivals
        except InvalidInput as error:
            reading.tally.fail(str(error))
        except OSError as error:
            reading.tally.fail(f"{name}: {error.strerror or error}")
        except UnicodeError:
            reading.tally.fail(f"{name}: not in the encoding that it seems to be; give --encoding")

    def read(name: str, place: Path | IO[bytes]) -> Iterator[Arrival]:
        with opened(name, place) as export:
            if isinstance(export, Source):
                export.progress = progress
                yield from translator.arrivals(_file(export, reading))
            elif reading.options.format == "slack" or (not reading.options.format and is_slack(export)):
                _share_progress(list(export.files.values()), progress)
                yield from translator.arrivals(read_slack(export, reading))
            else:
                with exports_in(export, reading) as members:
                    _share_progress([source for _, source in members], progress)
                    if mail := [source for kind, source in members if kind == "mail"]:
                        yield from noting_failures(name, translator.arrivals(read_mail(mail, reading)))
                    for member in (source for kind, source in members if kind != "mail"):
                        yield from noting_failures(member.name, translator.arrivals(_file(member, reading)))

    for name, place in given:
        yield from noting_failures(name, read(name, place))
        progress(0)
    translator.finish()


def _share_progress(sources: list[Source], progress: Progress) -> None:
    def ahead_of(later: int) -> Progress:
        return lambda left: progress(left + later)

    later = 0
    for source in reversed(sources):
        source.progress, later = ahead_of(later), later + source.size


def _file(source: Source, reading: Reading) -> Iterator[Record]:
    detection.refuse_binary(source)
    asked = reading.options.format
    try:
        found = detection.format_of(source, reading.options.encoding, reading.tally)
    except InvalidInput as error:
        if asked not in ("json", "jsonl") and not (asked and isinstance(error, Unsupported)):
            raise
        found = None
    if asked == "slack":
        raise InvalidInput(f"{source.name}: a Slack export is a zip or a folder; name that")
    if asked not in (None, found, *_TABLES) and found and (found not in _TABLES or asked not in _TEXTS):
        raise InvalidInput(f"{source.name}: this looks like {found}, not {asked}; leave out --format")
    if asked == "json" and found in APPS:
        asked = None  # the apps call their exports JSON too
    chosen = asked or found or ("jsonl" if source.name == STDIN and source.size < 4096 else None)
    if not chosen:
        raise InvalidInput(f"{source.name}: unknown format. {detection.KNOWN}; if it is one of these, give --format")
    if chosen in ("chatgpt", "claude", "mail") and reading.options.chat_id:
        reading.tally.warn(f"{source.name}: --chat-id makes one chat of all the conversations that are read")
    empty = True
    for record in _READERS[chosen](source, reading):
        empty = False
        yield record
    if empty:
        reading.tally.warn(f"{source.name}: read as {chosen}, it holds no messages or events")
