"""Turns any export, as a file, a folder or a stream, into inbound events."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO

from retold.importers import detection
from retold.importers.assistants import read_chatgpt, read_claude
from retold.importers.discord import read_discord
from retold.importers.json_events import read_array, read_lines
from retold.importers.options import Format, Tally
from retold.importers.reading import Reading
from retold.importers.records import Record
from retold.importers.slack import is_slack, read_slack
from retold.importers.sources import Bundle, Progress, Source, opened
from retold.importers.tables import read_table
from retold.importers.telegram import read_telegram
from retold.importers.translation import Translator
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
    "csv": read_table,
    "jsonl": read_lines,
    "json": read_array,
}
_APPS = ("telegram", "whatsapp", "discord", "chatgpt", "claude")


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
                _share_progress(members := _exports_in(export, reading), progress)
                for member in members:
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
    source.choose_encoding(reading.options.encoding, reading.tally)
    asked = reading.options.format
    try:
        found = detection.format_of(source)
    except InvalidInput:
        if asked not in ("json", "jsonl"):
            raise
        found = None
    if asked == "slack":
        raise InvalidInput(f"{source.name}: a Slack export is a zip or a folder; name that")
    if asked in _APPS and found and found != asked and (found in _APPS or asked != "whatsapp"):
        raise InvalidInput(f"{source.name}: this looks like {found}, not {asked}; leave out --format")
    if asked == "json" and found in _APPS:
        asked = None  # the apps call their exports JSON too
    chosen = asked or found or ("jsonl" if source.name == STDIN and source.size < 4096 else None)
    if not chosen:
        raise InvalidInput(f"{source.name}: unknown format. {detection.KNOWN}; if it is one of these, give --format")
    if chosen in ("chatgpt", "claude") and reading.options.chat_id:
        reading.tally.warn(f"{source.name}: --chat-id makes one chat of all the conversations that are read")
    empty = True
    for record in _READERS[chosen](source, reading):
        empty = False
        yield record
    if empty:
        reading.tally.warn(f"{source.name}: read as {chosen}, it holds no messages or events")


def _exports_in(bundle: Bundle, reading: Reading) -> list[Source]:
    """An app's export comes with attachments and account files, which are no chats."""
    found: dict[Format | None, list[Source]] = {}
    for source in bundle.files.values():
        try:
            if source.size and source.suffix not in (".html", ".htm"):
                source.choose_encoding(reading.options.encoding, Tally())  # it warns when the file is read
                found.setdefault(detection.format_of(source), []).append(source)
        except InvalidInput:
            if len(bundle.files) == 1:
                raise
            found.setdefault(None, []).append(source)
    unknown = found.pop(None, [])
    asked = reading.options.format
    kinds = [asked] if asked else [kind for kind in found if kind in _APPS] or [kind for kind in found if kind]
    members = [source for kind in kinds for source in found.get(kind, ())]
    # Someone may have sent another export as an attachment.
    main = [file for file in members if file.titles[0] in ("result.json", "_chat.txt")]
    if len(main) == 1 and any(file is main[0] and len(path.parts) == 1 for path, file in bundle.files.items()):
        members = main
    if not members:
        html = any(source.suffix in (".html", ".htm") for source in bundle.files.values())
        raise InvalidInput(f"{bundle.name}: {detection.HTML if html else f'no export is in it. {detection.KNOWN}'}")
    taken = {file.name for file in members}
    others = [file.name for kind in found.values() for file in kind if file.name not in taken]
    others += [file.name for file in unknown if file.name.lower().endswith(".txt") or not set(kinds) & set(_APPS)]
    if others:
        reading.tally.warn(f"left out, as no part of the export: {', '.join(others[:5])}{', …' * (len(others) > 5)}")
    if reading.options.chat_id and len(members) > 1 and not reading.options.chats:
        raise InvalidInput(f"{bundle.name}: --chat-id names one chat, and this has {len(members)} files; name one")
    return members
