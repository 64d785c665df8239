"""Which homes `.env` may name. Postgres runs what its data folder tells it to, so that folder must be the user's."""

import os
import secrets
import shlex
from contextlib import suppress
from pathlib import Path

from retold.schemas import ids
from retold.schemas.errors import Misconfigured
from retold.settings import Settings


def check_home(settings: Settings) -> None:
    if settings.environment.from_file("HOME") and _has_data(settings.home) and not _is_known(settings):
        raise Misconfigured(
            ".env names a home that Retold does not know as yours, and a database can run programs;"
            f" if you trust it, run this once: RETOLD_HOME={shlex.quote(str(settings.home))} retold status"
        )


def claim_home(settings: Settings) -> None:
    """A home that is new, or named in the shell, gets a random mark, which the cache notes along with its path."""
    check_home(settings)
    if not _is_known(settings):
        mark = settings.home / f"known-{secrets.token_hex(8)}"
        with suppress(OSError):  # only `.env` needs it, and starting the database explains a bad home
            for path in (_note(settings, mark), mark):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.touch()


def _has_data(home: Path) -> bool:
    try:
        return any(path.name.casefold().startswith("postgres") for path in home.iterdir())
    except OSError as error:
        return isinstance(error, PermissionError)


def _is_known(settings: Settings) -> bool:
    with suppress(OSError):
        return any(_note(settings, mark).exists() for mark in settings.home.glob("known-*"))
    return False


def _note(settings: Settings, mark: Path) -> Path:
    return settings.cache / "homes" / ids.digest(ascii(os.path.realpath(settings.home)), ascii(mark.name))
