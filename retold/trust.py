"""The `.env` files that the user has allowed to send text off this machine."""

import shlex
from pathlib import Path

from retold.schemas import ids
from retold.schemas.errors import Misconfigured, NotFound
from retold.settings import Settings


def require_trust(settings: Settings, deed: str) -> None:
    if not _note(settings).exists():
        raise Misconfigured(
            f".env would {deed}, and is new or has changed; read it, and if you agree, run `retold trust` in"
            f" {shlex.quote(settings.environment.folder)}"
        )


def trust(settings: Settings) -> Path:
    if not settings.environment.file:
        raise NotFound("the working folder has no .env that sets anything; run this in the folder that has it")
    note = _note(settings)
    try:
        note.parent.mkdir(parents=True, exist_ok=True)
        note.touch()
    except OSError as error:
        raise Misconfigured(f"cannot write to {note.parent}: {error.strerror}; set RETOLD_CACHE") from None
    return Path(settings.environment.folder, ".env")


def _note(settings: Settings) -> Path:
    """By all its values, since another key sends the text to another account."""
    environment = settings.environment
    return settings.cache / "trusted" / ids.digest(ascii(environment.folder), ascii(sorted(environment.file.items())))
