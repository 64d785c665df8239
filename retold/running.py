"""Which commands are using an embedded home. Each would start its database again if that were stopped."""

import os
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from retold.projections.db.conda import file_lock

_PREFIX = "running-"


@contextmanager
def noted(home: Path, command: str) -> Iterator[None]:
    """In a file whose lock ends with the process, however that ends."""
    note = home / f"{_PREFIX}{secrets.token_hex(8)}"
    with ExitStack() as stack:
        with suppress(OSError):  # starting the database explains a bad home
            stack.enter_context(file_lock(note))
            stack.callback(note.unlink, missing_ok=True)
            note.write_text(f"`retold {command}` (process {os.getpid()})", "utf-8")
        yield


def commands_using(home: Path) -> list[str]:
    """Also removes the notes of those that were killed."""
    found = []
    for note in home.glob(f"{_PREFIX}*"):
        import fcntl  # Windows has none, and no embedded home

        with suppress(OSError), note.open(encoding="utf-8") as file:
            if command := file.read():  # else it may not be locked yet
                try:
                    fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                    note.unlink()
                except BlockingIOError:
                    found.append(command)
    return sorted(found)
