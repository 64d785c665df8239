"""Reads and writes notebook files, inside a root and nowhere else."""

import codecs
import os
import secrets
import shutil
from pathlib import Path

from retold.adapters.notebook_formats import exchange
from retold.schemas.errors import Conflict, Forbidden, InvalidInput, NotFound, TooLarge

MAX_BYTES = 32 * 1024 * 1024


def _inside(root: Path, path: str) -> Path:
    """With its links and `..` resolved. The refusal is the same whether or not the file exists."""
    resolved = Path(os.path.realpath(root / path))
    if not resolved.is_relative_to(root):
        raise Forbidden(f"the path {path!r:.200} leads out of the session's root")
    exchange.format_of(resolved.name)  # a link may have one name and its target another
    return resolved


def read(root: Path, path: str) -> str:
    file = _inside(root, path)
    try:
        if not file.is_file():
            raise NotFound(f"the session's root has no file {path!r:.200}")
        if file.stat().st_size > MAX_BYTES:
            raise TooLarge(f"{path!r:.200} is over {MAX_BYTES // 2**20} MiB; clear its outputs")
        data = file.read_bytes()
        text = data.decode("utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8")
    except OSError as error:
        raise InvalidInput(f"cannot read {path!r:.200}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InvalidInput(f"line {line} of {path!r:.200} is not UTF-8; save the file as UTF-8") from None
    if "\0" in text:
        raise InvalidInput(f"{path!r:.200} holds NUL bytes, so it is not UTF-8 text; save it as UTF-8")
    return text


def write(root: Path, path: str, text: str, *, overwrite: bool) -> Path:
    """Whole or not at all."""
    file = _inside(root, path)
    draft = file.with_name(f".retold-{secrets.token_hex(8)}")
    try:
        if (existed := file.exists()) and not overwrite:
            raise Conflict(f"{path!r:.200} exists; give another path, or overwrite")
        file.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(text.encode())
            if existed:
                shutil.copymode(file, draft)
            draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InvalidInput(f"cannot write {path!r:.200}: {error.strerror}") from None
    return file
