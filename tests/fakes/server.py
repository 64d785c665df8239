"""A scripted model server on loopback: all that the fakes of both providers share."""

import itertools
import threading
from collections import deque
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import orjson

from tests.fakes.script import Failure, Garbage, Hangup, Slow, nothing


class Broken(Exception):
    """A request that the real API would reject."""


def require(holds, rule):
    if not holds:
        raise Broken(rule)


def size(value):
    return len(orjson.dumps(value).decode())


class FakeServer:
    """Answers with each step of the script in turn, and then with `respond`.

    A step is an Answer, Failure, Garbage, Slow or Hangup, or a function from `Asked` to one.
    `calls` and `characters` count requests for a reply; the characters are those of the whole JSON body.
    """

    key = "dummy-key"
    path = ""

    def __init__(self, *script, respond=nothing, delay=0.0, keep=True):
        self.script = deque(script)
        self.respond, self.delay, self._keep = respond, delay, keep
        self.requests, self.violations = [], []
        self.calls = self.characters = self.most_at_once = self._at_once = 0
        self._ids = itertools.count(1)
        self._lock, self._closing = threading.Lock(), threading.Event()

    def __enter__(self):
        self._http = _Http(("127.0.0.1", 0), _Handler)
        self._http.fake = self
        self.url = f"http://127.0.0.1:{self._http.server_port}{self.path}"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._http.shutdown()
        self._http.server_close()

    def route(self, method, path, headers, body):
        """A Failure, Garbage or Hangup, or the JSON to answer with."""
        raise NotImplementedError

    def error_body(self, failure):
        raise NotImplementedError

    def next_id(self, prefix):
        return f"{prefix}_{next(self._ids)}"

    def step_for(self, asked):
        with self._lock:
            self.calls += 1
            self.characters += asked.characters
            self._at_once += 1
            self.most_at_once = max(self.most_at_once, self._at_once)
            if self._keep:
                self.requests.append(asked)
            step = self.script.popleft() if self.script else self.respond
        try:
            self._closing.wait(self.delay)
            while callable(step) or isinstance(step, Slow):
                if isinstance(step, Slow):
                    self._closing.wait(step.seconds)
                step = step(asked) if callable(step) else step.then
            return step
        finally:
            with self._lock:
                self._at_once -= 1


class _Http(ThreadingHTTPServer):
    request_queue_size = 256


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):  # the client timed out or was killed
            super().handle()

    def do_POST(self):
        fake, length = self.server.fake, int(self.headers.get("content-length", 0))
        raw = self.rfile.read(length)
        if len(raw) < length or fake._closing.is_set():
            outcome = Hangup()
        else:
            try:
                outcome = fake.route(self.command, self.path, self.headers, orjson.loads(raw) if raw else None)
            except Broken as broken:
                fake.violations.append(str(broken))
                outcome = Failure(400, str(broken))
        match outcome:
            case Hangup():
                self.close_connection = True
            case Garbage(body):
                self._send(200, body)
            case Failure():
                self._send(outcome.status, orjson.dumps(fake.error_body(outcome)), outcome.retry_after)
            case _:
                self._send(200, orjson.dumps(outcome))

    do_GET = do_POST

    def _send(self, status, body, retry_after=None):
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        if retry_after is not None:
            self.send_header("retry-after", str(retry_after))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
