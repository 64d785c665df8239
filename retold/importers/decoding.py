"""Tells a file's encoding, and reads its lines."""

import codecs
import re
from collections.abc import Iterator

from retold.importers.limits import MAX_LINE, MIB
from retold.importers.options import ImportOptions, Tally
from retold.importers.sources import Source
from retold.schemas.errors import InvalidInput

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_LATIN = ["cp1252", "cp1250", "cp1254", "cp1257", "mac_roman"]
_OTHERS = ["cp1251", "koi8_r", "cp866", "cp1253", "cp1255", "cp1256", "cp874", "gb18030", "cp932", "cp949", "big5"]
_UNDECODED = re.compile("[\udc80-\udcff]")
_DECODED = re.compile("[^\0-\x7f\udc80-\udcff]")
_SAMPLE = 64 * 1024


def settle_encoding(source: Source, options: ImportOptions, tally: Tally) -> None:
    head = source.head(4096)
    marked = next((name for mark, name in _MARKS.items() if head.startswith(mark)), None)
    if known := marked or options.encoding or _unmarked_utf16(head):
        source.encoding = codecs.lookup(known).name
    elif sample := _not_utf8(source, json=head.lstrip()[:1] == b"{"):
        source.encoding = _code_page(sample)
        tally.warn(f"{source.name}: not UTF-8, so read as {source.encoding}; if that is wrong, give --encoding")


def _unmarked_utf16(head: bytes) -> str | None:
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 8 and min(even, odd) < max(even, odd) / 4:
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _not_utf8(source: Source, *, json: bool) -> bytes:
    """The lines that are in some code page. UTF-8 with a few damaged bytes has none."""
    decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
    bad: list[str] = []
    good = size = lines = 0
    with source.open() as file:
        while (chunk := file.read(MIB)) and size < _SAMPLE and good < _SAMPLE:
            text = decoder.decode(chunk)
            lines += text.count("\n")
            if not text.isascii():
                good += len(_DECODED.findall(text))
                found = [line[:_SAMPLE] for line in text.split("\n") if _UNDECODED.search(line)]
                bad += found
                size += sum(map(len, found))
    sample = "\n".join(bad)
    # JSON is UTF-8 by definition, so one odd line among many is a bad event and not a sign of a code page.
    if len(_UNDECODED.findall(sample)) <= good or (json and len(bad) == 1 and lines > 1 and not _has_words(sample)):
        return b""
    return sample.encode(errors="surrogateescape")[:_SAMPLE]


def _has_words(line: str) -> bool:
    return len(re.findall("[\udc80-\udcff]{3,} |[a-z][\udc80-\udcff][a-z]", line)) > 0


def _code_page(sample: bytes) -> str:
    from charset_normalizer import from_bytes

    runs = re.findall(rb"[\x80-\xff]+", sample)
    latin = sum(map(len, runs)) < 2 * len(runs)  # accents stand alone, and other scripts make whole words
    # Statistics are weak on a short file, so the commonest code pages win wherever they read well.
    if latin and b"\xfd" in sample and re.search(rb"[\xf0\xfe\xdd]", sample) and not re.search(rb"[\xe1\xed]", sample):
        return "cp1254"
    if latin and not re.search(
        rb"[\x81\x8d\x8f\x90\x9d]|[a-z][\x9c\x9f\xb3\xb9\xbf\xf0\xfd\xfe]|\xf8[\xed\xec]", sample
    ):
        return "cp1252"
    if not latin and _reads_as_cyrillic(sample.decode("cp1251", "replace")):
        return "cp1251"
    words = b" ".join(re.findall(rb"[^\s,;\"]*[\x80-\xff][^\s,;\"]*", sample)) if len(sample) < _SAMPLE // 4 else sample
    best = from_bytes(words, cp_isolation=_LATIN if latin else _OTHERS).best()
    return best.encoding if best else "cp1252" if latin else "cp1251"


def _reads_as_cyrillic(text: str) -> bool:
    letters = re.findall("[\u0400-\u04ff]", text)
    vowels = sum(each in "аеёиоуыэюяіїє" for each in "".join(letters).lower())
    mixed_case = len(re.findall("[а-я][А-Я]", text))
    signs = len(re.findall("[^\0-\x7fА-яЁёІіЇїЄєҐґЎўЈј«»„“”‘’–—…№\u00a0]", text))
    return 0.3 <= vowels / max(len(letters), 1) <= 0.6 and mixed_case + signs <= len(letters) / 100


def lines_of(source: Source, tally: Tally) -> Iterator[str]:
    """With their ends, each of which is a line feed."""
    with source.text("surrogateescape" if source.encoding == "utf-8" else "replace") as text:
        number, damaged = 0, False
        while line := text.readline(MAX_LINE + 1):
            number += 1
            if len(line) > MAX_LINE:
                raise InvalidInput(f"{source.name}:{number}: a line is longer than {MAX_LINE // MIB} MiB; shorten it")
            if not line.isascii() and _UNDECODED.search(line):
                if not damaged:
                    tally.warn(f"{source.name}:{number}: bytes that are not UTF-8 became U+FFFD; try --encoding")
                line, damaged = _UNDECODED.sub("\ufffd", line), True
            yield line
