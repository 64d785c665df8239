"""Prints results and progress. People's text stays text: nothing in it reaches the terminal as a command."""

import json
import logging
import re
import sys
import time
import traceback
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich import progress

# Control characters, and those that reorder what follows them.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_QUIET_SECONDS = 10


def inert(text: object) -> str:
    return _UNSAFE.sub(lambda found: found.group().encode("unicode_escape").decode(), str(text))


def say(*lines: str) -> None:
    for line in lines:
        print(inert(line))


def complain(line: str) -> None:
    print(inert(line), file=sys.stderr)


def as_json(value: object) -> str:
    import orjson

    return inert_json(orjson.dumps(value, default=_plain).decode())


def inert_json(text: str) -> str:
    return _UNSAFE.sub(lambda found: f"\\u{ord(found.group()):04x}", text)


def _plain(value: object) -> object:
    from decimal import Decimal

    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if hasattr(value, "_asdict"):
        return value._asdict()
    if isinstance(value, Decimal):
        return int(value) if value.is_finite() and value == int(value) and abs(value) < 2**63 else float(value)
    return f"\\x{value.hex()}" if isinstance(value, bytes) else str(value)


def answer(json: bool, value: object, *lines: str) -> None:
    """One JSON value, or the lines that say the same to a person."""
    if json:
        print(as_json(value))
    else:
        say(*lines)


def table(header: Sequence[str], rows: Iterable[Sequence[object]], indent: str = "") -> list[str]:
    """Aligned lines. Nothing is cut, so a long cell only pushes its own row out."""
    from rich.cells import cell_len

    cells = [["" if cell is None else inert(cell) for cell in row] for row in ([header] if header else []) + list(rows)]
    widths = [min(60, max(map(cell_len, column))) for column in zip(*cells, strict=True)]
    padded = ([cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)] for row in cells)
    return [(indent + "  ".join(row)).rstrip() for row in padded]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


class _LogLines(logging.Handler):
    """A failure is logged with its type and its frames. Its message is left out: it may quote a chat."""

    def __init__(self, stamped: bool) -> None:
        super().__init__()
        self.setFormatter(logging.Formatter())
        self._stamped = stamped

    def emit(self, record: logging.LogRecord) -> None:
        stamp = f"{time.strftime('%Y-%m-%dT%H:%M:%S%z')} {record.levelname} " if self._stamped else ""
        warning = "warning: " if record.levelno >= logging.WARNING and not stamp else ""
        complain(f"{stamp}{warning}{record.getMessage()}")
        if record.exc_info and (error := record.exc_info[1]):
            print(*traceback.format_tb(error.__traceback__), type(error).__name__, sep="", file=sys.stderr)


class _JsonLines(logging.Handler):
    """The same, as one JSON object a line."""

    def emit(self, record: logging.LogRecord) -> None:
        line: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info and (error := record.exc_info[1]):
            line |= {"error": type(error).__name__, "frames": traceback.format_tb(error.__traceback__)}
        sys.stderr.write(f"{json.dumps(line)}\n")


def report_failure(error: Exception) -> None:
    """What ends a command goes where its log does."""
    logger = logging.getLogger("retold")
    if any(isinstance(handler, _JsonLines) for handler in logger.handlers):
        logger.error("%s", error)
    else:
        complain(f"retold: {error}")


def log_to_stderr(*, stamped: bool = False, log_format: str = "text") -> None:
    """Only our own lines: the libraries' repeat ours, and some of theirs hold records."""
    logging.getLogger().handlers = [logging.NullHandler()]
    logger = logging.getLogger("retold")
    logger.handlers, logger.propagate = [_JsonLines() if log_format == "json" else _LogLines(stamped)], False
    logger.setLevel(logging.INFO)


class Progress(ExitStack):
    """A bar for each stage on a terminal. Elsewhere, a line now and then."""

    def __init__(self) -> None:
        super().__init__()
        self._tasks: dict[str, tuple[progress.TaskID, int]] = {}
        self._spoke_at = time.monotonic()

    @cached_property
    def _bars(self) -> "progress.Progress":
        from rich import console, progress

        stderr = console.Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
        return self.enter_context(progress.Progress(console=stderr, transient=True, redirect_stdout=False))

    def report(self, stage: str, left: int) -> None:
        if not sys.stderr.isatty():
            if left and time.monotonic() > self._spoke_at + _QUIET_SECONDS:
                self._spoke_at = time.monotonic()
                complain(f"{stage}: {left:,} left")
        elif left or stage in self._tasks:
            task, total = self._tasks.get(stage) or (self._bars.add_task(stage), 0)
            self._tasks[stage] = task, (total := max(total, left))
            self._bars.update(task, total=total, completed=total - left)
