"""A worker's small HTTP server: `/healthz`, `/readyz` and `/metrics`."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from retold.features.admin.metrics import exposition
from retold.features.operation import Call
from retold.schemas.errors import Misconfigured
from retold.schemas.topics import ALL_SPACES
from retold.system import System


def _answer(system: System, path: str) -> tuple[int, str]:
    health = system.health
    if path in ("/healthz", "/readyz"):
        problem = health.stuck() if path == "/healthz" else health.unready()
        return (503, f"{problem}\n") if problem else (200, "ok\n")
    if path not in ("/metrics", "/"):
        return 404, "a worker serves /healthz, /readyz and /metrics\n"
    return (200, exposition(Call(system, ALL_SPACES))) if health.running else (503, f"{health.unready()}\n")


@contextmanager
def serving(system: System, host: str, port: int) -> Iterator[None]:
    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            status, text = _answer(system, self.path.partition("?")[0])
            self.send_response(status)
            self.send_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(text.encode())

        def do_HEAD(self) -> None:
            self.do_GET()

        def handle(self) -> None:
            with suppress(OSError):  # the prober has gone
                super().handle()

        def log_message(self, *_: object) -> None:
            pass

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

    try:
        server = Server((host, port), Handler)
    except OSError as error:
        raise Misconfigured(f"cannot serve metrics on {host}:{port}: {error.strerror}") from None
    with server:
        Thread(target=server.serve_forever, args=(0.1,), name="probes", daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
