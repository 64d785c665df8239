"""Files, zips and folders, as text that can be read more than once."""

import codecs
import io
import os
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

import chardet

from retold.importers.options import Tally
from retold.schemas.errors import InvalidInput

MIB = 1024 * 1024

# A file past one of these limits is refused. Each is far above what a real export needs.
MAX_NESTING = 200
MAX_LINE = 4 * MIB  # characters in a line, a CSV cell or a WhatsApp message
MAX_JSON_VALUE = 128 * MIB  # characters in what is held whole: a message, or a conversation with an assistant
MAX_UNPACKED = 32 * 1024 * MIB
MAX_PACKING = 200  # chat text packs 5 to 30 times, and a zip bomb 1,000 times
PACKING_MATTERS_FROM = 32 * MIB
MAX_MEMBERS = 1_000_000


Progress = Callable[[int], None]
_TEXT_SUFFIXES = (
    ".json",
    ".jsonl",
    ".ndjson",
    ".txt",
    ".csv",
    ".tsv",
    ".html",
    ".htm",
    ".mbox",
    ".eml",
    ".vtt",
    ".vcf",
    ".vcard",
)
_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
_WINDOWS = ("cp874", "cp932", "gb18030", "cp949", "big5", *(f"cp{number}" for number in range(1250, 1259)))
_UNDECODED = re.compile("[\udc80-\udcff]")


def encoding_of(name: str, head: bytes) -> str:
    # For one bad byte chardet rules UTF-8 out, and a code page would garble all the rest.
    as_utf_8 = head.decode(errors="replace")
    if 0 < 3 * as_utf_8.count("\ufffd") < len(as_utf_8) - len(as_utf_8.encode("ascii", "ignore")):
        return "utf-8"
    found = chardet.detect(head, max_bytes=MIB, include_encodings=_UNICODE + _WINDOWS, compat_names=False)["encoding"]
    if not found:
        raise InvalidInput(f"{name}: it does not look like text; if it is, give --encoding")
    return "utf-8" if found in ("ascii", "utf-8-sig") else found  # `decoded` reads all three alike


def decoded(file: IO[bytes], encoding: str, *, keep_bad_bytes: bool) -> io.TextIOWrapper:
    """A bad byte becomes U+FFFD. In UTF-8 it can be kept as a surrogate instead, for the reader to report."""
    if encoding == "utf-8":
        return io.TextIOWrapper(file, "utf-8-sig", "surrogateescape" if keep_bad_bytes else "replace")
    return io.TextIOWrapper(file, encoding, "replace")


@dataclass
class Source:
    """One file. `titles` are its own name and those of what holds it, innermost first."""

    name: str
    size: int
    opener: Callable[[], IO[bytes]]
    titles: tuple[str, ...] = ()
    progress: Progress = lambda left: None
    encoding: str = "utf-8"
    modified: datetime | None = None
    packed: int | None = None  # its size in the zip that holds it
    folder: str = ""  # the name of the folder that was given, if it was found in one

    @classmethod
    def of_path(cls, path: Path, name: str) -> "Source":
        titles, status = (path.name, path.absolute().parent.name), path.stat()
        modified = datetime.fromtimestamp(status.st_mtime, UTC)
        return cls(name, status.st_size, lambda: path.open("rb"), titles, modified=modified)

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix.lower()

    def head(self, size: int) -> bytes:
        with io.BufferedReader(_ProgressReader(self, lambda left: None)) as file:
            return file.read(size)

    def choose_encoding(self, given: str | None, tally: Tally) -> None:
        self.encoding = codecs.lookup(given or encoding_of(self.name, self.head(MIB))).name
        if not given and not self.encoding.startswith("utf"):
            tally.warn(f"{self.name}: not UTF-8, so read as {self.encoding}; if that is wrong, give --encoding")

    def text(self, *, keep_bad_bytes: bool = False) -> io.TextIOWrapper:
        file = io.BufferedReader(_ProgressReader(self, self.progress), MIB // 4)
        return decoded(file, self.encoding, keep_bad_bytes=keep_bad_bytes)

    def lines(self, tally: Tally) -> Iterator[str]:
        """With their ends, each of which is a line feed."""
        with self.text(keep_bad_bytes=True) as text:
            damaged = False
            for number, line in enumerate(iter(partial(text.readline, MAX_LINE + 1), ""), 1):
                if len(line) > MAX_LINE:
                    raise InvalidInput(f"{self.name}:{number}: a line is longer than {MAX_LINE // MIB} MiB; shorten it")
                if not line.isascii() and _UNDECODED.search(line):
                    if not damaged:
                        tally.warn(f"{self.name}:{number}: bytes that are not UTF-8 became U+FFFD; try --encoding")
                    line, damaged = _UNDECODED.sub("\ufffd", line), True
                yield line


class _ProgressReader(io.RawIOBase):
    """Reports progress, and names the file when a zip turns out to be damaged."""

    def __init__(self, source: Source, progress: Progress) -> None:
        self._name, self._left, self._progress = source.name, source.size, progress
        self._file: IO[bytes] = io.BytesIO()
        try:
            self._file = source.opener()
        except (zipfile.BadZipFile, NotImplementedError, RuntimeError, ValueError):
            raise InvalidInput(f"{source.name}: locked, damaged or packed in an unknown way; unzip it first") from None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            data = self._file.read(len(buffer))
        except (zipfile.BadZipFile, zlib.error, EOFError):
            raise InvalidInput(f"{self._name}: the zip is damaged; download or export it again") from None
        buffer[: len(data)] = data
        self._left -= len(data)
        self._progress(max(self._left, 0))
        return len(data)

    def close(self) -> None:
        self._file.close()
        super().close()


@dataclass
class Bundle:
    """The text files of a zip or a folder, by their paths inside it."""

    name: str
    files: dict[PurePosixPath, Source]
    zips: list[Source]


@contextmanager
def opened(name: str, given: Path | IO[bytes]) -> Iterator[Source | Bundle]:
    if isinstance(given, Path) and given.is_dir():
        yield _folder(name, given)
        return
    with _rereadable(name, given) as source:
        if source.head(4) not in (b"PK\3\4", b"PK\5\6"):
            yield source
            return
        with _unzipped(source) as bundle:
            yield bundle


@contextmanager
def _unzipped(source: Source) -> Iterator[Bundle]:
    with source.opener() as file:
        try:
            archive = zipfile.ZipFile(file)
        except (zipfile.BadZipFile, NotImplementedError, ValueError):
            raise InvalidInput(f"{source.name}: the zip is cut off or damaged; download or export it again") from None
        yield _zip(source, archive)


@contextmanager
def inner_zip(source: Source) -> Iterator[Bundle]:
    """One inside another is copied out first, since a zip is read from its end."""
    if source.packed is None:
        with _unzipped(source) as bundle:
            yield bundle
        return
    _check_packing(source.name, source.size, source.packed)
    with io.BufferedReader(_ProgressReader(source, lambda left: None)) as file, _rereadable(source.name, file) as copy:
        copy.titles, copy.packed = source.titles, source.packed
        with _unzipped(copy) as bundle:
            yield bundle


@contextmanager
def _rereadable(name: str, given: Path | IO[bytes]) -> Iterator[Source]:
    """A pipe is copied, since the order of dates is told from the whole file."""
    if isinstance(given, Path) and given.is_file():
        yield Source.of_path(given, name)
        return
    if isinstance(given, io.BufferedRandom):  # an upload, which is such a copy already
        yield _of_copy(name, given)
        return
    # It has no name on disk, so even a killed import leaves no chats behind.
    with tempfile.TemporaryFile() as copy:
        if isinstance(given, Path):
            with given.open("rb") as pipe:
                shutil.copyfileobj(pipe, copy)
        else:
            shutil.copyfileobj(given, copy)
        yield _of_copy(name, copy)


def _of_copy(name: str, copy: IO[bytes]) -> Source:
    return Source(name, copy.seek(0, os.SEEK_END), lambda: io.BufferedReader(_SharedFileReader(copy)), (name,))


class _SharedFileReader(io.RawIOBase):
    """A position of its own in a shared file."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._at = file, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._file.seek(self._at)
        self._at = self._file.seek(offset, whence)
        return self._at

    def readinto(self, buffer: Any) -> int:
        self._file.seek(self._at)
        data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        self._at += len(data)
        return len(data)


def _wanted(path: PurePosixPath, exists: Callable[[str], bool]) -> bool:
    hidden = any(part.startswith(".") or part == "__MACOSX" for part in path.parts)
    by_name = path.suffix.lower() in (*_TEXT_SUFFIXES, ".zip") or path.name == "mbox"
    return not hidden and (by_name or exists(f"{path}.msf"))  # Thunderbird's mbox has no suffix, but such an index


def _bundle(name: str, files: dict[PurePosixPath, Source]) -> Bundle:
    zips = [files.pop(path) for path in sorted(files) if path.suffix.lower() == ".zip"]
    return Bundle(name, dict(sorted(files.items())), zips)


def _check_packing(name: str, unpacked: int, packed: int) -> None:
    if unpacked > MAX_UNPACKED or unpacked > max(PACKING_MATTERS_FROM, packed * MAX_PACKING):
        raise InvalidInput(
            f"{name}: it unpacks to {unpacked // MIB:,} MiB, and the limit is {MAX_PACKING} times the packed size or"
            f" {MAX_UNPACKED // MIB // 1024} GiB; if you trust it, unzip it and name the folder"
        )


def _folder(name: str, root: Path) -> Bundle:
    files = {}
    for count, path in enumerate(root.rglob("*")):
        if count > MAX_MEMBERS:
            raise InvalidInput(f"{name}: more than {MAX_MEMBERS:,} files; name the export's own folder")
        inside = PurePosixPath(path.relative_to(root).as_posix())
        if _wanted(inside, lambda other: os.path.lexists(root / other)) and path.is_file():
            files[inside] = Source.of_path(path, f"{name.rstrip('/')}/{os.fsencode(inside).decode(errors='replace')}")
            files[inside].folder = root.absolute().name
    return _bundle(name, files)


def _zip(source: Source, archive: zipfile.ZipFile) -> Bundle:
    name, members = source.name, archive.infolist()
    if len(members) > MAX_MEMBERS:
        raise InvalidInput(f"{name}: more than {MAX_MEMBERS:,} files; export a shorter period")
    if any(member.filename in ("xl/workbook.xml", "content.xml") for member in members):
        raise InvalidInput(f"{name}: a spreadsheet or a document; save it as CSV")
    by_path = {_path_of(member): member for member in members if not member.is_dir()}
    wanted = {path: member for path, member in by_path.items() if _wanted(path, lambda n: PurePosixPath(n) in by_path)}
    # zipfile reads no more than a member declares, so the declared sizes bound the work.
    texts = [member for path, member in wanted.items() if path.suffix.lower() != ".zip"]
    packed = min(source.packed or source.size, sum(member.compress_size for member in texts))
    _check_packing(name, sum(member.file_size for member in texts), packed)
    # zipfile unpacks bzip2 and LZMA with no bound on a single read.
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in wanted.values()):
        raise InvalidInput(f"{name}: packed in a way that no chat app uses; unzip it and name the folder")
    files = {}
    for path, member in sorted(wanted.items(), key=lambda pair: pair[0]):
        titles = (*reversed(path.parts), *source.titles[:1])
        files[path] = Source(f"{name}/{path}", member.file_size, partial(archive.open, member), titles)
        files[path].packed = min(member.compress_size, source.size)
        with suppress(ValueError):
            files[path].modified = datetime(*member.date_time, tzinfo=UTC)
    return _bundle(name, files)


def _path_of(member: zipfile.ZipInfo) -> PurePosixPath:
    name = member.filename
    if not member.flag_bits & 0x800:  # Slack and macOS write UTF-8 names without saying so
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    return PurePosixPath(name.replace("\\", "/"))
