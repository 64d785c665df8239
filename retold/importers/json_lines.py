"""Reads JSON Lines, one inbound event a line."""

import io
from collections.abc import Iterator
from typing import BinaryIO, TextIO

from retold.importers.sources import MIB, decoded, encoding_of
from retold.streams.runtime.dead_letters import MAX_PAYLOAD_BYTES
from retold.streams.stages.intake import Arrival


def read_json_lines(file: BinaryIO, name: str) -> Iterator[Arrival]:
    buffered = io.BufferedReader(file, MIB)  # type: ignore[type-var]
    return arrivals_in(decoded(buffered, encoding_of(name, buffered.peek()), keep_bad_bytes=True), name)


def arrivals_in(text: TextIO, name: str) -> Iterator[Arrival]:
    number = 0
    while line := text.readline(MAX_PAYLOAD_BYTES + 1):
        number, rest = number + 1, line
        while rest and not rest.endswith("\n"):  # a line past the limit is never held whole
            rest = text.readline(MAX_PAYLOAD_BYTES)
        if line := line.strip(" \t\n\ufeff\x1a\u00a0"):
            yield Arrival(f"{name}:{number}", line.encode(errors="surrogateescape"))
