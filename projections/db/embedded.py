"""A private Postgres in Retold's home folder, started on demand."""

import logging
import os
import secrets
import shutil
import socket
import stat
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING

from psycopg.conninfo import make_conninfo

from retold.projections.db.conda import fetch, file_lock
from retold.projections.db.embedded_move import is_outside, move_home
from retold.schemas import ids
from retold.schemas.errors import Misconfigured, Unavailable

if TYPE_CHECKING:
    import pwd

log = logging.getLogger(__name__)

PACKAGES = ("postgresql 18.*", "pgvector >=0.8,<1")
_SOCKET_PORT = 5432  # with no TCP, it only names the socket
_PORT_FILE, _ID_FILE, _ERASED_FILE = "loopback.port", "retold.id", "retold.erased"
# Postgres's own C.UTF-8, since older macOS has none.
_LOCALE = ("--locale=C", "--locale-provider=builtin", "--builtin-locale=C.UTF-8")
_MAX_SOCKET_FOLDER = 85  # a Unix socket's path holds about 100 bytes

# Postgres refuses to run as root, and the user that it runs as instead cannot enter /root.
_SYSTEM_CACHE, _SYSTEM_DATA = Path("/var/cache/retold"), Path("/var/lib/retold")
_WORKING_FOLDER = Path("/proc/self/cwd")  # leads to the folder without passing through its parents

_SETTINGS = """
listen_addresses = ''
unix_socket_permissions = 0700
shared_buffers = 256MB
work_mem = 16MB
max_wal_size = 2GB
max_connections = 200
jit = off
timezone = 'UTC'
# Statements and the details of errors would put people's text in the server's log.
log_min_error_statement = panic
log_error_verbosity = terse
log_checkpoints = off
"""


@dataclass(frozen=True)
class EmbeddedPostgres:
    home: Path
    cache: Path

    @property
    def data(self) -> Path:
        return (self.home / "postgres").resolve()

    @property
    def conninfo(self) -> str:
        return make_conninfo(
            host=str(self._socket_folder()), port=self._port() or _SOCKET_PORT, user="retold", dbname="postgres"
        )

    def start(self) -> None:
        try:
            self.home.mkdir(parents=True, exist_ok=True)
            with file_lock(self.home / "postgres.lock"):
                self._move_home()
                if not (self.data / "PG_VERSION").exists():
                    self._create()
                self._launch()
        except OSError as error:
            raise Misconfigured(f"cannot use {error.filename}: {error.strerror}; check RETOLD_HOME") from error

    def adopt(self) -> None:
        """Brings in data that lies outside the home, also from under a server that is running."""
        if _account() and is_outside(self.home, _SYSTEM_DATA):
            self.start()

    def _move_home(self) -> None:
        if not (_account() and is_outside(self.home, _SYSTEM_DATA)):
            return
        outside = self.data
        if (outside / "postmaster.pid").exists() and not self._stop() and self._control("status").returncode == 0:
            raise Unavailable(f"the embedded database in {outside} did not stop to be moved; try again")
        log.warning("Moving the embedded database from %s into %s (once)", outside, self.home)
        try:
            move_home(self.home)
        except OSError as error:
            if not (self.data / "PG_VERSION").exists():
                raise
            log.warning("Its files are still in %s, and would outlive the home: %.200s", outside, error)

    def _control(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        return self._run("pg_ctl", *arguments, folder=self.data)

    def _stop(self) -> bool:
        return self._control("stop", "--mode=fast").returncode == 0

    def stop(self) -> bool:
        """Whether it was running."""
        if not (self.data / "postmaster.pid").exists():
            return False
        with file_lock(self.home / "postgres.lock"):
            return self._stop()

    def note_erasure(self) -> None:
        (self.data / _ERASED_FILE).touch()

    def remove_erased_bytes(self) -> bool:
        """Stops it and rewrites its files, if anything was erased since the last time. Returns whether it did."""
        if not (mark := self.data / _ERASED_FILE).exists():
            return False
        log.warning("Rewriting the database's files, to remove what was erased")
        with file_lock(self.home / "postgres.lock"):
            self._stop()
            # With no other session, no snapshot can keep a dead row.
            alone = ("--single", "-j", "-c", "exit_on_error=on", "-c", "wal_recycle=off", "postgres")
            script = files(__package__).joinpath("remove_erased_bytes.sql").read_text("utf-8")
            if (done := self._run("postgres", *alone, folder=self.data, script=script)).returncode:
                cause = _last_line(done.stdout)
                raise Unavailable(f"the erased bytes are still in {self.data}: {cause}; run `retold stop` again")
            mark.unlink(missing_ok=True)
        return True

    def listen(self, port: int | None) -> int:
        """Restarts it to listen on loopback too, from now on: on this port, or the one it has, or a free one."""
        if (now := self._port()) and port in (None, now) and _free(now) is None:
            return now
        if (free := _free(port or now or 0)) is None:
            raise Misconfigured(f"the port {port} is in use; choose another")
        self._restart(free)
        return free

    def stop_listening(self) -> None:
        if self._port():
            self._restart(None)

    def _restart(self, port: int | None) -> None:
        with file_lock(self.home / "postgres.lock"):
            self._stop()
            (self.data / _PORT_FILE).write_text(str(port or 0))
            self._launch()

    def _port(self) -> int:
        try:
            return int((self.data / _PORT_FILE).read_text())
        except (OSError, ValueError):
            return 0

    def _create(self) -> None:
        self._programs()  # so that a failed download leaves nothing behind
        target = self.data
        draft = target.with_name(target.name + ".new")  # an interrupted initdb must not look like a database
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(mode=0o700)
        self._give_away(draft)
        options = ("-E", "UTF8", "-U", "retold", "--auth-local=trust", "--auth-host=scram-sha-256")
        done = self._run("initdb", *options, *_LOCALE, folder=draft)
        if done.returncode:
            raise Unavailable(f"cannot create the embedded database in {target}: {_last_line(done.stdout)}")
        with (draft / "postgresql.conf").open("a") as file:
            file.write(_SETTINGS)
        (draft / _ID_FILE).write_text(secrets.token_hex(8))
        self._give_away(draft / _ID_FILE)
        draft.rename(target)

    def _launch(self) -> None:
        if _account() and self.data.stat().st_uid == 0:  # root copied it here
            self._give_away(self.data, *self.data.rglob("*"))
        sockets, server_log = self._socket_folder(), self.data / "server.log"
        if not sockets.exists():
            sockets.mkdir(mode=0o700)
            self._give_away(sockets)
        if sockets.lstat().st_uid != self.data.stat().st_uid:
            raise Misconfigured(f"{sockets} belongs to another user; remove it, or choose a shorter RETOLD_HOME")
        # pg_ctl hands its arguments to a shell, which would expand what is in a path. So it is given no path of ours.
        environment = {"PGHOST": str(self._way_to(sockets) if sockets == self.data else sockets)}
        # Relative, or the server of a deleted home would remove its successor's socket as it ends.
        environment["SOCKETS"] = "." if sockets == self.data else str(sockets).replace('"', '""')
        environment["PGPORT"] = str((port := self._port()) or _SOCKET_PORT)
        # If another program has taken the port, the memory must still open.
        options = r'-k "\"$SOCKETS\""' + (" -h 127.0.0.1" if port and _free(port) else "")
        start = ("start", "-t", "300", "-l", server_log.name, "-o", options)
        for _ in range(40):  # after kill -9, the old server's children take a moment to notice
            ready = self._run("pg_isready", "-U", "retold", "-d", "postgres", environment=environment, folder=self.data)
            if ready.returncode == 0:
                return
            if self._run("pg_ctl", *start, environment=environment, folder=self.data).returncode == 0:
                return
            text = server_log.read_text(errors="replace")[-1000:] if server_log.exists() else ""
            if "already exists" not in text and "still in use" not in text:
                break
            time.sleep(0.25)
        raise Unavailable(f"the embedded database did not start; see {server_log}")

    def _socket_folder(self) -> Path:
        path = str(self.data)
        if len(os.fsencode(path)) <= _MAX_SOCKET_FOLDER and "," not in path:
            return self.data
        if not (self.data / "PG_VERSION").exists():
            return Path(os.devnull)  # holds no socket, while a deleted home's server may still answer on its own
        with suppress(OSError):
            path += (self.data / _ID_FILE).read_text()
        return Path("/tmp" if Path("/tmp").is_dir() else tempfile.gettempdir(), f"retold-{ids.digest(path)[:16]}")

    def _programs(self) -> Path:
        cache = self.cache if self._can_enter(self.cache) else _SYSTEM_CACHE
        return fetch(cache, "postgres-18", PACKAGES, for_all_users=bool(_account())) / "bin"

    def _way_to(self, folder: Path) -> Path:
        """The path by which a program that was started in this folder reaches it."""
        if self._can_enter(folder.parent):
            return folder
        if not _WORKING_FOLDER.exists():
            raise Misconfigured(
                f"Postgres cannot run as root, nor enter {self.home}; choose another user or RETOLD_HOME"
            )
        return _WORKING_FOLDER

    def _run(
        self,
        program: str,
        *arguments: str | Path,
        folder: Path,
        environment: dict[str, str] | None = None,
        script: str = "",
    ) -> subprocess.CompletedProcess[str]:
        """`folder` is the data's. It is entered before root's rights are given up."""
        account = _account()
        return subprocess.run(
            [self._programs() / program, *arguments],
            input=script,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            cwd=folder,
            env={"PATH": os.defpath, "LC_ALL": "C", "PGDATA": str(self._way_to(folder)), **(environment or {})},
            start_new_session=True,
            user=account.pw_uid if account else None,
            group=account.pw_gid if account else None,
            extra_groups=[] if account else None,
        )

    @staticmethod
    def _can_enter(folder: Path) -> bool:
        account = _account()
        found = [path.stat() for path in (folder.resolve(), *folder.resolve().parents) if path.exists()]
        return not account or all(status.st_mode & stat.S_IXOTH or status.st_uid == account.pw_uid for status in found)

    @staticmethod
    def _give_away(*paths: Path) -> None:
        if account := _account():
            for path in paths:
                os.chown(path, account.pw_uid, account.pw_gid, follow_symlinks=False)


def _free(port: int) -> int | None:
    """The port, if nothing listens on it. For 0, some free one."""
    try:
        with socket.create_server(("127.0.0.1", port)) as probe:
            return int(probe.getsockname()[1])
    except OSError:
        return None


def _account() -> "pwd.struct_passwd | None":
    """Whom the server runs as, if not as ourselves."""
    if sys.platform == "win32":
        raise Misconfigured("the embedded database does not run on Windows; set RETOLD_DATABASE_URL, or use WSL")
    import pwd

    return pwd.getpwnam("nobody") if os.geteuid() == 0 else None


def _last_line(text: str) -> str:
    errors = [line for line in text.splitlines() if "error" in line.lower() or "FATAL" in line]
    return (errors or text.strip().splitlines() or ["no output"])[-1]
