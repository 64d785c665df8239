"""Moves embedded data into its home from the system folder, where release 0.1.0 put it under root."""

import os
import shutil
from pathlib import Path


def is_outside(home: Path, system_data: Path) -> bool:
    """A link that the user made leads elsewhere, and is left alone."""
    link = home / "postgres"
    return (home / "postgres.old").is_symlink() or (link.is_symlink() and link.readlink().parent == system_data)


def move_home(home: Path) -> None:
    """With the server stopped. If it is cut short at any step, the next call finishes it."""
    data, copy, old_link = home / "postgres", home / "postgres.moving", home / "postgres.old"
    if data.is_symlink():
        shutil.rmtree(copy, ignore_errors=True)
        if data.exists():
            _copy(data.resolve(), copy)
        data.rename(old_link)
    if copy.exists():
        copy.rename(data)
    _sync(home)
    if old_link.exists():
        shutil.rmtree(old_link.resolve())
    old_link.unlink()


def _copy(source: Path, copy: Path) -> None:
    try:
        shutil.copytree(source, copy, symlinks=True, ignore=shutil.ignore_patterns(".s.PGSQL.*"))
        owner = source.stat()
        for path in (copy, *copy.rglob("*")):
            os.chown(path, owner.st_uid, owner.st_gid, follow_symlinks=False)
            if not path.is_symlink():
                _sync(path)
    except BaseException:
        shutil.rmtree(copy, ignore_errors=True)
        raise


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
