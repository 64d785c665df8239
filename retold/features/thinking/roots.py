"""The roots that a session may be bound to, and whether its caller may touch the files there."""

import os
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from retold.features.operation import Access
from retold.features.thinking import records
from retold.features.thinking.peer import Root, peer
from retold.schemas.errors import Ambiguous, Conflict, Forbidden, InvalidInput, NotFound
from retold.system import System


def _resolved(path: str | Path) -> Path:
    return Path(os.path.realpath(path))


def _allowed(system: System) -> list[Path]:
    return [_resolved(root.expanduser()) for root in system.settings.roots]


def _path_of(uri: str) -> Path | None:
    """None for what is no folder of this machine."""
    try:
        parts = urlsplit(uri)
        path = url2pathname(parts.path)
        local = parts.scheme == "file" and parts.netloc in ("", "localhost") and Path(path).is_absolute()
        return _resolved(path) if local else None
    except (ValueError, OSError):
        return None


def offered(system: System) -> list[Root]:
    """The client's, then the operator's."""
    return [*peer().roots(), *(Root(uri=folder.as_uri(), name=folder.name) for folder in _allowed(system))]


def chosen(system: System, access: Access, given: str) -> Root:
    """By name, URI or absolute path. Where any are on offer, it is one of them or lies inside one."""
    roots = offered(system)
    named = {root.uri: root for root in roots if given in (root.uri, root.name)}
    if len(named) > 1:
        raise Ambiguous(f"several roots have that name; give one of these: {', '.join(named)}")
    if named:
        return next(iter(named.values()))
    uri = Path(given).as_uri() if Path(given).is_absolute() else given
    if (path := _path_of(uri)) is None:
        raise InvalidInput("a root is a name from list_roots, a file:// URI or an absolute path")
    if roots and not any(path.is_relative_to(top) for root in roots if (top := _path_of(root.uri))):
        raise Forbidden(f"that folder is outside the roots on offer: {', '.join(root.uri for root in roots)}")
    if refusal := _refusal(system, access, path):
        if not (roots or access.key_id):
            raise Forbidden(refusal)
        return Root(uri=uri, name=Path(url2pathname(urlsplit(uri).path)).name)  # tells nothing of our disk
    if not os.path.isdir(path):  # noqa: PTH112  Path.is_dir raises on a name that is too long
        raise NotFound(f"{given!r:.200} is not a folder")
    return Root(uri=path.as_uri(), name=path.name)


def _refusal(system: System, access: Access, path: Path) -> str | None:
    """A server's caller may be anyone, anywhere, so its word for a root opens none of this machine's files."""
    if allowed := _allowed(system):
        inside = any(path.is_relative_to(folder) for folder in allowed)
        return None if inside else "the session's root is outside RETOLD_ROOTS, so its files are out of reach"
    if access.remote or access.key_id:
        return "a server's caller reaches files only in the folders that the operator lists in RETOLD_ROOTS"
    return None


def folder_of(system: System, space: str, access: Access, session_id: str) -> Path:
    """The session's root with its links resolved, if this caller may read and write there."""
    if (root := records.read_progress(system, space, session_id).state.root) is None:
        raise Conflict("the session is bound to no root, so it has no files; call bind_root first")
    if (path := _path_of(root)) is None:
        raise Forbidden("the session's root is not a folder of the machine that Retold runs on")
    if refusal := _refusal(system, access, path):
        raise Forbidden(refusal)
    if not os.path.isdir(path):  # noqa: PTH112
        raise NotFound("the session's root is not a folder here; call bind_root with another")
    return path
