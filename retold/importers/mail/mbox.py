"""Splits a file into emails as it streams, dropping the bytes of attachments, and decodes their parts."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message
from email.parser import Parser
from email.policy import Compat32
from functools import partial
from typing import NamedTuple

from retold.importers.sources import MAX_LINE, Source, encoding_of
from retold.schemas.errors import InvalidInput

_SEPARATOR = re.compile(r"From (?:(?=.*\b\d{4}\b).*\d:\d\d.*|-?\s*)$")
_HEADER = re.compile(r"[A-Za-z][\w.-]*:")
_ESCAPED = re.compile(">+From ")
_BINARY_PART = re.compile(r"(?i)content-type:\s*(?!text/|multipart/|message/)\w|content-disposition:\s*attachment")
_MAX_MESSAGE = 2 * MAX_LINE
_SUPERSETS = {
    "ascii": "utf-8",
    "iso8859-1": "cp1252",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "euc_kr": "cp949",
    "shift_jis": "cp932",
}


class _RawHeaders(Compat32):
    """The default policy is several times slower, and raises on some headers that real mail has."""

    def header_fetch_parse(self, name: str, value: str) -> str:
        return value


_PARSER = Parser(policy=_RawHeaders())


class Mail(NamedTuple):
    location: str
    message: Message
    envelope: str  # an mbox's "From " line
    whole: bool


def is_mail(head: bytes) -> bool:
    """Told from the bytes, since each message has its own encoding."""
    text = head.decode(_encoding(head), "replace").lstrip("\ufeff \r\n").replace("\r\n", "\n").replace("\r", "\n")
    lines = text.partition("\n\n")[0].split("\n")
    if _SEPARATOR.match(lines[0]):
        lines = text.partition("\n")[2].lstrip("\n").partition("\n\n")[0].split("\n")
    names = {line.partition(":")[0].lower() for line in lines if _HEADER.match(line)}
    known = names & {"date", "message-id", "received", "mime-version", "subject", "to"}
    addressed = any(re.match(r"(?i)from:.*@", line) for line in lines)
    return bool(_HEADER.match(lines[0])) and "from" in names and len(known) + addressed > 1


def _encoding(head: bytes) -> str:
    return "utf-16" if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8"


def mails_in(source: Source, *, headers_only: bool = False) -> Iterator[Mail]:
    """`mailbox.mbox` needs a path, which a zip's member lacks, and holds each message whole."""
    source.encoding = _encoding(source.head(2))
    lines: list[str] = []
    envelope = pending = ""
    start = size = 0
    in_headers, skipping, binary = True, False, False

    def mail() -> Mail:
        # The parser wants each byte outside ASCII as a surrogate.
        text = "".join(lines).encode(errors="surrogateescape").decode("ascii", "surrogateescape")
        whole = size <= _MAX_MESSAGE
        try:
            message = _PARSER.parsestr(text, headers_only)
        except RecursionError:
            message, whole = _PARSER.parsestr(text, headersonly=True), False
        return Mail(f"{source.name}:{start}", message, envelope, whole)

    with source.text(keep_bad_bytes=True) as file:
        for number, line in enumerate(iter(partial(file.readline, MAX_LINE), ""), 1):
            if pending and line != "\n":
                if _HEADER.match(line):
                    if lines:
                        yield mail()
                    lines, envelope, start, size = [], pending, number - 1, 0
                    in_headers, skipping, binary = True, False, False
                elif not skipping:
                    lines.append(pending)
                pending = ""
            if line[0] == "F" and (envelope or not lines) and _SEPARATOR.match(line):
                pending = line
                continue
            if line.startswith("--") and not headers_only:  # a boundary, or only text that looks like one
                in_headers, skipping, binary = True, False, False
            elif skipping or (not lines and not line.strip()):
                continue
            elif in_headers and line == "\n":
                in_headers, skipping = False, binary or headers_only
            elif in_headers:
                binary = binary or bool(_BINARY_PART.match(line))
            if (size := size + len(line)) <= _MAX_MESSAGE:
                start = start or number
                lines.append(line[1:] if envelope and line[0] == ">" and _ESCAPED.match(line) else line)
    if lines:
        yield mail()


def text_of(data: bytes, charset: str | None) -> str:
    """Valid UTF-8 is UTF-8 whatever its label says: an editor converts the bytes and leaves the label."""
    names = ["utf-8"] * (not data.isascii())
    with suppress(LookupError, ValueError):
        name = codecs.lookup((charset or "ascii").replace("ks_c_5601-1987", "cp949").partition("*")[0]).name
        names.append(_SUPERSETS.get(name, name))
    for name in names:
        with suppress(ValueError, LookupError):
            return data.decode(name)
    with suppress(InvalidInput):
        return data.decode(encoding_of("", data), "replace")
    return data.decode(errors="replace")


def decoded_header(value: object, charset: str | None = None) -> str:
    text = " ".join(text_of(str(value or "").encode(errors="surrogateescape"), charset).split())

    def words(found: re.Match[str]) -> str:
        with suppress(HeaderParseError, ValueError):
            return "".join(
                part if isinstance(part, str) else text_of(part, name) for part, name in decode_header(found[0])
            )
        return found[0]

    word = r"=\?[^?\s]+\?[bBqQ]\?[^?]*\?="
    return re.sub(rf"{word}(?: ?{word})*", words, text).strip() if "=?" in text else text
