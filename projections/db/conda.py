"""Fetches programs and models from conda-forge, once, into the cache."""

import asyncio
import logging
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from retold.schemas.errors import Unavailable

log = logging.getLogger(__name__)


@contextmanager
def file_lock(path: Path) -> Iterator[None]:
    import fcntl  # Windows has none, and needs no lock with a database of its own

    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        try:
            yield
        finally:
            fcntl.flock(file, fcntl.LOCK_UN)  # closing would not release it, if a child was forked meanwhile


def fetch(
    cache: Path, name: str, specs: Sequence[str], *, dependencies: bool = True, for_all_users: bool = False
) -> Path:
    """The folder in which `specs` are installed. A noarch package's files are under `site-packages`."""
    prefix = cache / name
    complete = prefix / ".complete"
    if not complete.exists():
        if for_all_users:
            for folder in reversed([folder for folder in (cache, *cache.parents) if not folder.exists()]):
                folder.mkdir(exist_ok=True)
                folder.chmod(0o755)
        with file_lock(cache / f"{name}.lock"):
            if not complete.exists():
                log.info("Fetching %s from conda-forge into %s (once)", name, cache)
                try:
                    with ThreadPoolExecutor(1) as thread:  # the caller may be inside an event loop
                        thread.submit(asyncio.run, _install(prefix, specs, dependencies)).result()
                except Exception as error:  # rattler's errors share no base class
                    cause = " ".join(str(error).split())[:300]
                    raise Unavailable(f"cannot fetch {name} from conda-forge: {cause}") from error
                if for_all_users:
                    _open_to_all(prefix)
                complete.touch()
    return prefix


def _open_to_all(prefix: Path) -> None:
    """Whatever the umask, which belongs to the whole process and is not ours to change."""
    for path in (prefix, *prefix.rglob("*")):
        if not path.is_symlink():
            mode = path.stat().st_mode
            path.chmod(mode | (0o055 if mode & 0o100 else 0o044))


async def _install(prefix: Path, specs: Sequence[str], dependencies: bool) -> None:
    from rattler import Gateway, VirtualPackage, install, solve
    from rattler.networking import Client
    from rattler.package_streaming import download_and_extract

    downloads = prefix.parent / "conda"
    gateway = Gateway(cache_dir=downloads / "index")
    if dependencies:
        records = await solve(["conda-forge"], specs, gateway=gateway, virtual_packages=VirtualPackage.detect())
        await install(records, prefix, cache_dir=downloads / "packages", show_progress=False)
        return
    for spec in specs:
        found = await gateway.query(["conda-forge"], ["noarch"], [spec], recursive=False)
        record = max((record for group in found for record in group), key=lambda r: (r.version, r.build_number))
        await download_and_extract(Client(), record.url, prefix, record.sha256)
