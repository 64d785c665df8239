"""A notebook's own folder: its virtual environment, its files and its variables. The log holds none of these."""

import os
import shutil
import time
import venv
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from retold.projections.work.records import Reader
from retold.schemas import ids
from retold.schemas.errors import Conflict, Misconfigured
from retold.schemas.work.notebooks import Cell, Notebook
from retold.system import System


@dataclass(frozen=True)
class Folder:
    path: Path

    @property
    def files(self) -> Path:
        return self.path / "files"

    @property
    def python(self) -> Path:
        return self.path / "env" / "bin" / "python"

    @property
    def installed(self) -> Path:
        """Lists the specs that the environment was last given."""
        return self.path / "env" / "retold-installed.txt"

    @property
    def cells_run(self) -> Path:
        """Holds an empty file for each cell whose words may be in the variables or the files."""
        return self.path / "cells"

    def environment(self) -> dict[str, str]:
        """All that a cell is told. Nothing in it comes from the server's own."""
        return {
            "PATH": f"{self.python.parent}:/usr/local/bin:/usr/bin:/bin",
            "VIRTUAL_ENV": str(self.path / "env"),
            "HOME": str(self.files),
            "TMPDIR": str(self.path / "tmp"),
            "LANG": "C.UTF-8",
            "MPLBACKEND": "Agg",
            # Each thread reserves memory, which counts against the limit.
            "OMP_NUM_THREADS": "1",
            "OPENBLAS_NUM_THREADS": "1",
            "MALLOC_ARENA_MAX": "2",
        }

    def prepare(self) -> None:
        for folder in (self.files, self.cells_run, self.path / "tmp"):
            folder.mkdir(exist_ok=True)
        if not self.python.exists():
            venv.EnvBuilder(clear=True, symlinks=True).create(self.path / "env")


def _of_space(system: System, space: str) -> Path:
    return system.settings.home / "notebooks" / ids.digest(space, "notebooks")


@contextmanager
def locked_folder(system: System, space: str, notebook: Notebook, patience: float) -> Iterator[Folder]:
    """One run or install at a time, also among processes. What is erased meanwhile goes afterwards."""
    folder = Folder(_of_space(system, space) / notebook.id)
    drop_erased(system, space, notebook.id)
    try:
        folder.path.mkdir(0o700, parents=True, exist_ok=True)
        lock = os.open(folder.path, os.O_RDONLY)
    except OSError as error:
        raise Misconfigured(f"cannot make the notebook's folder: {error.strerror}; check RETOLD_HOME") from None
    try:
        _lock(lock, patience)
        folder.prepare()
        yield folder
    finally:
        _unlock(lock)
        drop_erased(system, space, notebook.id)


def _lock(descriptor: int, patience: float) -> None:
    import fcntl  # Windows has none, and must still import the catalogue

    deadline = time.monotonic() + patience
    while time.monotonic() < deadline:
        with suppress(BlockingIOError):
            return fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        time.sleep(0.02)
    raise Conflict("the notebook is busy with another run or an install; try again when that has ended")


def _unlock(descriptor: int) -> None:
    import fcntl

    fcntl.flock(descriptor, fcntl.LOCK_UN)  # closing would not release it, if a child was forked meanwhile
    os.close(descriptor)


def drop_erased(system: System, space: str, notebook_id: str = "*") -> None:
    """Removes the folder of each notebook that was erased, or has run a cell that was."""
    for folder in [Folder(path) for path in _of_space(system, space).glob(notebook_id)]:
        ran = [marker.name for marker in folder.cells_run.glob("[0-9a-f]" * 24)]
        with system.database.connection() as connection:
            reader = Reader(connection, space)
            stands = reader.get_or_none(Notebook, folder.path.name) and reader.existing(Cell, ran) == set(ran)
        if not stands:
            _remove(folder.path)


def _remove(path: Path) -> None:
    """A cell may have left folders that cannot be written to."""
    for parent, names, _ in os.walk(path):
        for inner in (Path(parent, name) for name in names):
            with suppress(OSError):
                if not inner.is_symlink():
                    inner.chmod(0o700)
    shutil.rmtree(path, ignore_errors=True)
