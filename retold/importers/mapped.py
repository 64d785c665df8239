"""Reads a file of a source's records: JSON Lines, a JSON array, objects one after another, or one binary record."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from retold.agents.sources.expressions import Context
from retold.agents.sources.mapping import Mapper
from retold.importers import detection
from retold.importers.exports import Given
from retold.importers.json_stream import cursor_on
from retold.importers.options import ImportOptions, Tally
from retold.importers.sources import MIB, Source, opened
from retold.schemas.errors import InvalidInput
from retold.schemas.inbound import event_bytes
from retold.streams.stages.intake import Arrival
from retold.streams.stages.sources import arrivals_of

_BLANK = " \t\n\ufeff\x1a\u00a0"


def read_mapped(
    given: Iterable[Given], mapper: Mapper, space: str, options: ImportOptions, tally: Tally
) -> Iterator[Arrival]:
    """A file that fails is noted in the tally, and the rest go on."""
    now = int(options.now.timestamp() * 1000)
    for name, place in given:
        try:
            with opened(name, place) as export:
                for file in [export] if isinstance(export, Source) else export.files.values():
                    context = Context(timestamp=now, space=space, is_json=not _is_binary(file, mapper))
                    for where, body in _json_records(file, options, tally) if context.is_json else _whole(file):
                        arrivals = arrivals_of(mapper, f"source {mapper.source.name}: {where}", body, context)
                        tally.skipped.update(["unmapped"] * (not arrivals))
                        yield from arrivals
        except InvalidInput as error:
            tally.fail(str(error))
        except OSError as error:
            tally.fail(f"{name}: {error.strerror or error}")
        except UnicodeError:
            tally.fail(f"{name}: not in the encoding that it seems to be; give --encoding")


def _is_binary(file: Source, mapper: Mapper) -> bool:
    if mapper.source.format == "otlp":
        return bool(re.match(rb"\n.*[\x00-\x08\x0e-\x1f]", file.head(256), re.DOTALL))
    return mapper.source.format in ("avro", "protobuf", "json-schema") and file.head(2) == b"\0\0"


def _whole(file: Source) -> Iterator[tuple[str, bytes]]:
    if file.size > 64 * MIB:
        raise InvalidInput(f"{file.name}: a binary file is one record, of at most 64 MiB")
    yield file.name, file.head(file.size)


def _json_records(file: Source, options: ImportOptions, tally: Tally) -> Iterator[tuple[str, bytes]]:
    detection.refuse_binary(file)
    file.choose_encoding(options.encoding, tally)
    head = [line for _, line in islice(_lines(file, Tally()), 20)]
    if head and not any(line.startswith(("{", "[")) for line in head):
        raise InvalidInput(f"{file.name}: a source reads JSON Lines or a JSON array, and this is neither")
    # One a line, so that a damaged line costs only itself.
    whole_lines = sum(bool(re.fullmatch(r'\{\s*".*\},?', line)) for line in head)
    if whole_lines * 2 >= len(head) and not (head and (head[0] == "{" or head[0][0] == "[")):
        for number, line in _lines(file, tally):
            yield f"{file.name}:{number}", line.removesuffix(",").encode()
        return
    with cursor_on(file) as cursor:
        for _ in cursor.documents():
            if cursor.peek() == "[":
                for number, (location, value) in enumerate(cursor.values(), 1):
                    yield f"{location} (item {number})", event_bytes(value)
            else:
                yield cursor.location, event_bytes(cursor.value())


def _lines(file: Source, tally: Tally) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(file.lines(tally), 1):
        if (bare := line.strip(_BLANK)) and not bare.startswith(("```", "//")):
            yield number, bare
