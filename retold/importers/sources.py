"""Files, zips and folders, as things that can be read more than once."""

import io
import os
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

from retold.importers.limits import MAX_MEMBERS, MAX_PACKING, MAX_UNPACKED, MIB, PACKING_MATTERS_FROM
from retold.schemas.errors import InvalidInput

Progress = Callable[[int], None]
_TEXT_SUFFIXES = (".json", ".jsonl", ".ndjson", ".txt", ".csv", ".tsv", ".html", ".htm")


@dataclass
class Source:
    """One file. `titles` are its own name and those of what holds it, innermost first."""

    name: str
    size: int
    opener: Callable[[], IO[bytes]]
    titles: tuple[str, ...] = ()
    progress: Progress = lambda left: None
    encoding: str = "utf-8"

    @classmethod
    def of_path(cls, path: Path, name: str) -> "Source":
        return cls(name, path.stat().st_size, lambda: path.open("rb"), (path.name, path.absolute().parent.name))

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix.lower()

    def head(self, size: int) -> bytes:
        with io.BufferedReader(_Watched(self, lambda left: None)) as file:
            return file.read(size)

    def open(self) -> io.BufferedReader:
        return io.BufferedReader(_Watched(self, self.progress), MIB // 4)

    def text(self, errors: str = "replace") -> io.TextIOWrapper:
        return io.TextIOWrapper(self.open(), "utf-8-sig" if self.encoding == "utf-8" else self.encoding, errors)


class _Watched(io.RawIOBase):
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


@contextmanager
def opened(name: str, given: Path | IO[bytes]) -> Iterator[Source | Bundle]:
    if isinstance(given, Path) and given.is_dir():
        yield _folder(name, given)
        return
    with _rereadable(name, given) as source:
        if source.head(4) not in (b"PK\3\4", b"PK\5\6"):
            yield source
            return
        with source.opener() as file:
            try:
                archive = zipfile.ZipFile(file)
            except (zipfile.BadZipFile, NotImplementedError, ValueError):
                raise InvalidInput(f"{name}: the zip is cut off or damaged; download or export it again") from None
            yield _zip(source, archive)


@contextmanager
def _rereadable(name: str, given: Path | IO[bytes]) -> Iterator[Source]:
    """A pipe is copied, since the encoding and the order of dates are told from the whole file."""
    if isinstance(given, Path) and given.is_file():
        yield Source.of_path(given, name)
        return
    # It has no name on disk, so even a killed import leaves no chats behind.
    with tempfile.TemporaryFile() as copy:
        if isinstance(given, Path):
            with given.open("rb") as pipe:
                shutil.copyfileobj(pipe, copy)
        else:
            shutil.copyfileobj(given, copy)
        yield Source(name, copy.tell(), lambda: io.BufferedReader(_View(copy)), (name,))


class _View(io.RawIOBase):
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


def _wanted(path: PurePosixPath) -> bool:
    hidden = any(part.startswith(".") or part == "__MACOSX" for part in path.parts)
    return path.suffix.lower() in _TEXT_SUFFIXES and not hidden


def _folder(name: str, root: Path) -> Bundle:
    files = {}
    for count, path in enumerate(root.rglob("*")):
        if count > MAX_MEMBERS:
            raise InvalidInput(f"{name}: more than {MAX_MEMBERS:,} files; name the export's own folder")
        inside = PurePosixPath(path.relative_to(root).as_posix())
        if _wanted(inside) and path.is_file():
            files[inside] = Source.of_path(path, f"{name.rstrip('/')}/{os.fsencode(inside).decode(errors='replace')}")
    return Bundle(name, dict(sorted(files.items())))


def _zip(source: Source, archive: zipfile.ZipFile) -> Bundle:
    name, members = source.name, archive.infolist()
    if len(members) > MAX_MEMBERS:
        raise InvalidInput(f"{name}: more than {MAX_MEMBERS:,} files; export a shorter period")
    if any(each.filename in ("xl/workbook.xml", "content.xml") for each in members):
        raise InvalidInput(f"{name}: a spreadsheet or a document; save it as CSV")
    wanted = {path: each for each in members if _wanted(path := _path_of(each)) and not each.is_dir()}
    # zipfile reads no more than a member declares, so the declared sizes bound the work.
    unpacked = sum(each.file_size for each in wanted.values())
    packed = min(source.size, sum(each.compress_size for each in wanted.values()))
    if unpacked > MAX_UNPACKED or unpacked > max(PACKING_MATTERS_FROM, packed * MAX_PACKING):
        raise InvalidInput(
            f"{name}: it unpacks to {unpacked // MIB:,} MiB, and the limit is {MAX_PACKING} times the packed size or"
            f" {MAX_UNPACKED // MIB // 1024} GiB; if you trust it, unzip it and name the folder"
        )
    # zipfile unpacks bzip2 and LZMA with no bound on a single read.
    if any(each.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for each in wanted.values()):
        raise InvalidInput(f"{name}: packed in a way that no chat app uses; unzip it and name the folder")
    files = {}
    for path, member in sorted(wanted.items(), key=lambda pair: pair[0]):
        titles = (*reversed(path.parts), *source.titles[:1])
        files[path] = Source(f"{name}/{path}", member.file_size, partial(archive.open, member), titles)
    return Bundle(name, files)


def _path_of(member: zipfile.ZipInfo) -> PurePosixPath:
    name = member.filename
    if not member.flag_bits & 0x800:  # Slack and macOS write UTF-8 names without saying so
        try:
            name = name.encode("cp437").decode()
        except UnicodeError:
            name = member.filename
    return PurePosixPath(name.replace("\\", "/"))
