"""Keeps an upload on disk for as long as its import runs, and no longer: erasure would not find it there."""

import shutil
import tempfile
import weakref
from collections.abc import AsyncIterable
from contextlib import suppress
from pathlib import Path, PurePosixPath

import anyio
from filelock import FileLock

_PREFIX, _LOCK = "retold-upload-", ".lock"


class Upload:
    """`remove` is also called when the process exits."""

    def __init__(self, filename: str) -> None:
        name = PurePosixPath(filename).name.encode()[-200:].decode(errors="ignore").lstrip(".") or "upload"
        self.path = Path(tempfile.mkdtemp(prefix=_PREFIX), name)
        self._in_use = FileLock(self.path.with_name(_LOCK), thread_local=False)
        self._in_use.acquire()
        self.remove = weakref.finalize(self, shutil.rmtree, self.path.parent, ignore_errors=True)

    async def save(self, chunks: AsyncIterable[bytes]) -> None:
        try:
            async with await anyio.open_file(self.path, "wb") as file:
                async for chunk in chunks:
                    await file.write(chunk)
        except BaseException:
            self.remove()
            raise


def remove_abandoned() -> None:
    """Those of servers that were killed."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError):  # it is in use, or another user's
            if not folder.is_symlink() and (folder / _LOCK).exists():
                with FileLock(folder / _LOCK, timeout=0):
                    shutil.rmtree(folder)
