"""Walks a JSON document of any size, holding one value at a time.

The standard decoder parses each value. ijson 3.6 cannot replace this: it gives no line numbers, which errors and dead
letters name; of the lone surrogates in real exports it turns a high one into "?" and fails on a low one; and it stops
at a raw line break in a string.
"""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn, TextIO

from retold.importers.records import Json
from retold.importers.sources import MAX_JSON_VALUE, MAX_NESTING, MIB, Source
from retold.schemas.errors import InvalidInput

_BLANK = re.compile(r"[ \t\r\n\ufeff\x1a]*")
FENCES_AND_COMMENTS = re.compile(r"(?:\s*(?:```|//)[^\n]*)+")  # code fences and comments, around JSON that was pasted
_DECODER = json.JSONDecoder(strict=False)
_LONGEST_TOKEN = 16  # an error this near the end of the buffer may only mean that more is to come


class MalformedJson(InvalidInput):
    """The document stops being JSON. What came before is sound."""


class Cursor:
    def __init__(self, text: TextIO, name: str, chunk: int = MIB) -> None:
        self._text, self._name, self._chunk = text, name, chunk
        self._buffer, self._at, self._ended = "", 0, False
        self._line, self._counted = 1, 0
        self._depth = self._taken = 0

    @property
    def location(self) -> str:
        self.peek()
        return f"{self._name}:{self._line_at(self._at)}"

    def peek(self) -> str:
        """The next character that is not blank; empty at the end."""
        while True:
            self._at = _BLANK.match(self._buffer, self._at).end()  # type: ignore[union-attr]
            if self._at < len(self._buffer) or not self._fill():
                return self._buffer[self._at : self._at + 1]

    def value(self) -> Any:
        self.peek()
        while (found := self._buffered_value()) is None:
            if len(self._buffer) - self._at > MAX_JSON_VALUE:
                raise InvalidInput(f"{self.location}: one value is larger than {MAX_JSON_VALUE // MIB} MiB; remove it")
            self._fill()
        return found[0]

    def skip(self) -> None:
        opening = self.peek()
        if opening not in ("[", "{"):
            self.value()
        elif self._ended or self._buffered_value() is None:
            for _ in self.items() if opening == "[" else self.fields():
                pass

    def fields(self) -> Iterator[str]:
        """Stops before each value of an object. One that the caller leaves is skipped."""
        for _ in self._members("{", "}"):
            if self.peek() != '"':
                self._refuse("a key was expected")
            key = self.value()
            self._take(":")
            taken = self._taken
            yield key
            if taken == self._taken:
                self._pass_over()

    def items(self) -> Iterator[None]:
        """Stops before each item of an array. One that the caller leaves is skipped."""
        for _ in self._members("[", "]"):
            taken = self._taken
            yield
            if taken == self._taken:
                self._pass_over()

    def values(self) -> Iterator[tuple[str, Any]]:
        """An array's items, each with its location."""
        for _ in self.items():
            yield self.location, self.value()

    def documents(self) -> Iterator[None]:
        """Stops before each value at the top, since scripts append one document to another."""
        while self.peek():
            if skipped := FENCES_AND_COMMENTS.match(self._buffer, self._at):
                self._at = skipped.end()
                continue
            yield
            if self.peek() == ",":
                self._take(",")

    def _pass_over(self) -> None:
        if self.peek() not in ("[", "{"):
            self.value()
            return
        with suppress(MalformedJson):  # the walk below finds the same fault, at its exact place
            if self._buffered_value():
                return
        self.skip()

    def _members(self, opening: str, closing: str) -> Iterator[None]:
        self._take(opening)
        self._depth += 1
        if self._depth > MAX_NESTING:
            self._too_deep()
        while self.peek() != closing:
            yield
            if self.peek() != closing:
                self._take(",")
        self._take(closing)
        self._depth -= 1

    def _take(self, character: str) -> None:
        if self.peek() != character:
            self._refuse(f"{character} was expected")
        self._at += 1
        self._taken += 1

    def _buffered_value(self) -> tuple[Any] | None:
        buffer, start = self._buffer, self._at
        try:
            value, end = _DECODER.raw_decode(buffer, start)
        except json.JSONDecodeError as error:
            short = error.msg.startswith("Unterminated") or error.pos >= len(buffer) - _LONGEST_TOKEN
            if short and not self._ended:
                return None
            self._refuse(error.msg.removesuffix(" at").lower(), error.pos, cut=short)
        except RecursionError:
            self._too_deep()
        except ValueError:
            self._refuse("a number is too long")
        if end >= len(buffer) - 2 and isinstance(value, int | float) and not self._ended:
            return None
        room = MAX_NESTING - self._depth
        if buffer.count("{", start, end) + buffer.count("[", start, end) > room and _deeper_than(value, room):
            self._too_deep()
        self._at = end
        self._taken += 1
        return (value,)

    def _fill(self) -> bool:
        # Doubling keeps the work on a long value linear.
        held = len(self._buffer) - self._at
        more = "" if self._ended else self._text.read(max(self._chunk, min(held, MAX_JSON_VALUE + 1 - held)))
        self._line_at(self._at)
        self._buffer, self._at, self._counted, self._ended = self._buffer[self._at :] + more, 0, 0, not more
        return bool(more)

    def _line_at(self, position: int) -> int:
        self._line += self._buffer.count("\n", self._counted, position)
        self._counted = max(self._counted, position)
        return self._line

    def _too_deep(self) -> NoReturn:
        raise InvalidInput(f"{self.location}: nested more than {MAX_NESTING} deep, as no export is; check the file")

    def _refuse(self, cause: str, position: int | None = None, *, cut: bool = False) -> NoReturn:
        cut = cut or not self.peek()
        line = self._line + self._buffer.count("\n", self._counted, self._at if position is None else position)
        problem = "the file is cut off; export or copy it again" if cut else f"not valid JSON ({cause}); mend it"
        raise MalformedJson(f"{self._name}:{line}: {problem}. What came before was read, and won't be added twice")


def _deeper_than(value: object, room: int) -> bool:
    level = [value]
    for _ in range(room + 1):
        holders = [item.values() if isinstance(item, dict) else item for item in level if isinstance(item, dict | list)]
        if not holders:
            return False
        level = [item for holder in holders for item in holder]
    return True


@contextmanager
def cursor_on(source: Source) -> Iterator[Cursor]:
    with source.text() as text:
        yield Cursor(text, source.name)


def check_limits(source: Source) -> None:
    """So that a file past a limit is refused before any of it is stored."""
    with cursor_on(source) as cursor, suppress(MalformedJson):
        for _ in cursor.documents():
            cursor.skip()


def top_objects(source: Source) -> Iterator[tuple[str, Any]]:
    """The items of a document that is an array, or else the document itself."""
    with cursor_on(source) as cursor:
        for _ in cursor.documents():
            yield from cursor.values() if cursor.peek() == "[" else [(cursor.location, cursor.value())]


def read_header(cursor: Cursor, header: Json) -> None:
    """Fills `header` with a chat's fields except its messages, which may come before them."""
    for key in cursor.fields():
        if key != "messages":
            header[key] = cursor.value()


def read_messages(cursor: Cursor) -> Iterator[tuple[str, Any]]:
    for key in cursor.fields():
        if key == "messages" and cursor.peek() == "[":
            yield from cursor.values()
