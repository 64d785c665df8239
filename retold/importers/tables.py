"""Reads CSV as spreadsheets and scripts save it: messages, other events, or contacts."""

import io
import re
from collections.abc import Iterable, Iterator
from importlib.util import find_spec, module_from_spec
from itertools import islice, zip_longest
from types import ModuleType
from typing import NamedTuple

from retold.importers import columns
from retold.importers.contacts import contact_in, read_contacts
from retold.importers.normalizer import Normalizer
from retold.importers.reading import Reading, refused
from retold.importers.records import Json, Record
from retold.importers.sources import MAX_LINE, MIB, Source
from retold.schemas.errors import InvalidInput
from retold.streams.stages.intake import Arrival

_DELIMITERS = ",;\t|"
_TITLE_LINES = 30


def _own_csv_module() -> ModuleType:
    """The limit on a cell is the module's state, so the instance that the program's `csv` uses is left alone."""
    spec = find_spec("_csv")
    assert spec and spec.loader
    spec.loader.exec_module(module := module_from_spec(spec))
    module.field_size_limit(MAX_LINE)
    return module


csv = _own_csv_module()


class Layout(NamedTuple):
    above: int  # lines before the header
    delimiter: str
    contacts: bool
    imazing: bool = False


def layout_of(head: str) -> Layout | None:
    for above, line in enumerate(islice(io.StringIO(head), _TITLE_LINES)):
        for delimiter in sorted(_DELIMITERS, key=line.count, reverse=True):
            cells = csv.reader([line.strip("\n\ufeff")], delimiter=delimiter, skipinitialspace=True)
            names: list[str] = next(cells, [])[:500]
            if columns.are_messages(names) or {"type", "id", "predicate"} <= {name.strip().lower() for name in names}:
                imazing = {"chatsession", "messagedate"} <= {re.sub(r"[\W_]", "", name.lower()) for name in names}
                return Layout(above, delimiter, contacts=False, imazing=imazing)
            if columns.are_contacts(names):
                return Layout(above, delimiter, contacts=True)
    return None


def _layout(source: Source) -> Layout:
    with source.text() as text:
        layout = layout_of(text.read(MIB // 4))
    if not layout:
        raise InvalidInput(
            f"{source.name}: no header row that Retold knows; name the columns sender, sent_at and text for messages,"
            " or name with any of company, position, city, phone, email and birthday for contacts"
        )
    return layout


def rows_of(source: Source, reading: Reading) -> Iterator[tuple[str, Json] | Arrival]:
    return _rows(source, _layout(source), reading)


def read_table(source: Source, reading: Reading) -> Iterator[Record]:
    layout = _layout(source)

    def valid_rows() -> Iterator[tuple[str, Json]]:
        return (row for row in _rows(source, layout, reading) if not isinstance(row, Arrival))

    if layout.contacts:
        yield from read_contacts(lambda: ((at, contact_in(row)) for at, row in valid_rows()), reading)
        yield from (row for row in _rows(source, layout, reading) if isinstance(row, Arrival))
        return
    normalizer = Normalizer(source, reading, valid_rows, table=True)
    normalizer.settle_dates()
    for row in _rows(source, layout, reading):
        yield row if isinstance(row, Arrival) else normalizer.event(*row)


class _TrackedLines:
    """The csv module takes a file that ends inside quotes for a whole one. This tells them apart."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._lines, self.ended, self.last = lines, False, ""

    def __iter__(self) -> Iterator[str]:
        for line in self._lines:
            self.last = line
            yield line.lstrip("\ufeff").removesuffix("\x1a")
        self.ended = True


def _rows(source: Source, layout: Layout, reading: Reading) -> Iterator[tuple[str, Json] | Arrival]:
    lines = _TrackedLines(islice(source.lines(reading.tally), layout.above, None))
    rows = csv.reader(lines, delimiter=layout.delimiter)
    header, read, padded = list[str](), 0, False
    try:
        first = next(rows)
        if padded := len(first) > 1 and all(cell.startswith(" ") for cell in first[1:]):
            first = [cell.strip().strip('"') for cell in first]
        read, above = 0, layout.above + rows.line_num
        rows = csv.reader(lines, delimiter=layout.delimiter, skipinitialspace=padded)
        while not first[-1].strip():
            first.pop()
        for name in map(str.strip, first):
            header.append(name if name not in header else f"{name} {len(header)}")
        for cells in rows:
            location, read = f"{source.name}:{above + read + 1}", rows.line_num
            filled = [cell for cell in cells if cell.strip()]
            if not filled or [cell.strip() for cell in cells[: len(first)]] == [name.strip() for name in first]:
                continue
            row = {name: _unescaped(cell) for name, cell in zip_longest(header, cells[: len(header)], fillvalue="")}
            if lines.ended:
                yield refused(
                    location, row, "a quote is never closed; close it, or save the file again if it is cut off"
                )
            elif any(cell.strip() for cell in cells[len(header) :]):
                problem = f"more cells than the header has; put quotes around text with {layout.delimiter!r} in it"
                yield refused(location, row | {"": cells[len(header) :]}, problem)
            elif len(filled) == 1 and cells[0].strip() and len(header) > 2 and not layout.contacts:
                reading.tally.warn(f"{location}: a row with one cell was taken for a note, and left out")
            else:
                yield location, row
    except csv.Error:
        where = f"{source.name}:{layout.above + read + 2}"
        raise InvalidInput(
            f"{where}: a cell is longer than {MAX_LINE // MIB} MiB; look for an unclosed quote"
        ) from None


def _unescaped(cell: str) -> str:
    """Undoes the two ways to keep a spreadsheet from computing a cell."""
    if found := re.fullmatch(r'="([^"]*)"', cell):
        return found[1]
    return cell[1:] if re.match(r"'[-+=@]", cell) else cell
