"""Producers and readers at once against `retold serve`: nothing may be lost, and nothing may fail."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field

import httpx2
import numpy as np
import orjson

from benchmarks import Figure, Run
from benchmarks.rig import talk
from benchmarks.rig.scratch import Scratch, scratch, wait_until

CLIENTS, SPACES, EVENTS_A_POST = 32, 4, 5
_READS = ("entities", "recall?query=email", f"entities/{talk.name(0)}", f"context?entity={talk.name(0)}", "reviews")


@dataclass
class _Client:
    http: httpx2.Client
    number: int
    seconds: list[float] = field(default_factory=list)
    acknowledged: list[str] = field(default_factory=list)
    failures: int = 0

    def _timed(self, method: str, path: str, body: object = None) -> bool:
        began = time.perf_counter()
        url = httpx2.URL(f"/v1/{path}").copy_add_param("space", f"space {self.number // 2 % SPACES}")
        answered = self.http.request(method, url, json=body).is_success
        self.seconds.append(time.perf_counter() - began)
        self.failures += not answered
        return answered

    def post(self, sender: str, wait: bool) -> None:
        start = len(self.seconds) * EVENTS_A_POST
        emails = {n: f"p{self.number}n{n}@example.org" for n in range(start, start + EVENTS_A_POST)}
        where = {"chat": f"chat {self.number}", "sender": sender}
        events = [
            where | {"id": n, "sent_at": talk.sent_at(n).isoformat(), "text": f"My email is {email}"}
            for n, email in emails.items()
        ]
        if self._timed("POST", f"events?wait={wait}", events):
            self.acknowledged += emails.values()

    def work(self, until: float) -> None:
        """Even clients produce, and every fourth of those waits for the projection. Odd ones read."""
        while time.monotonic() < until:
            if self.number % 2:
                self._timed("GET", _READS[len(self.seconds) % len(_READS)])
            else:
                self.post(talk.name(1 + len(self.seconds) % 50), wait=self.number % 8 == 0)


@contextmanager
def _server(retold: Scratch) -> Iterator[str]:
    command, environment = [sys.executable, "-m", "retold", "serve", "--port", "0", "--json"], retold.environment
    with subprocess.Popen(command, cwd=retold.folder, env=os.environ | environment, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout
            yield orjson.loads(process.stdout.readline())["url"]
        finally:
            process.terminate()


def measure(run: Run) -> Iterator[Figure]:
    seconds = run.size(30, 3)
    with scratch() as retold, _server(retold) as url, httpx2.Client(base_url=url, timeout=120, trust_env=False) as http:
        clients = [_Client(http, number) for number in range(CLIENTS)]
        for client in clients[: 2 * SPACES : 2]:
            client.post(talk.name(0), wait=True)
        until = time.monotonic() + seconds
        with ThreadPoolExecutor(CLIENTS) as pool:
            list(pool.map(lambda caller: caller.work(until), clients))
        wait_until(
            lambda: not any(http.get("/v1/status").json()["lag"].values()), "the stages never caught up", every=1
        )
        kept = set(retold.scalar("SELECT array_agg(value) FROM retold.current_facts"))
    sent = {email for client in clients for email in client.acknowledged}
    reads = [1000 * took for client in clients[1::2] for took in client.seconds]
    requests = sum(len(client.seconds) for client in clients)
    yield Figure(f"Lost, of {len(sent):,} messages from {CLIENTS} HTTP clients", len(sent - kept), "facts", at_most=0)
    yield Figure(f"Failed, of {requests:,} requests", sum(client.failures for client in clients), "requests", at_most=0)
    yield Figure("Requests answered meanwhile", requests / seconds, "a second", at_least=250)
    yield Figure("A read under that load, p95", float(np.percentile(reads, 95)), "ms", at_most=150)
