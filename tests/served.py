"""Runs a product's server on a free loopback port, on threads of the test's process."""

from concurrent.futures import Future, ThreadPoolExecutor, wait
from threading import Event

import httpx2

from retold.api.server import serve


class Served:
    """`with Served(product) as server:` gives `server.url`, and `server.http`, a client of it."""

    def __init__(self, product):
        self.product, self._stop, self._pool = product, Event(), ThreadPoolExecutor(1)

    def __enter__(self):
        ready = Future()
        self._running = self._pool.submit(serve, self.product.system, "127.0.0.1", 0, (), self._stop, ready.set_result)
        wait([ready, self._running], 120, "FIRST_COMPLETED")
        self.url = ready.result(0) if ready.done() else self._running.result(0)
        self.http = httpx2.Client(base_url=self.url, timeout=120, trust_env=False)
        return self

    def __exit__(self, *_):
        self.http.close()
        self._stop.set()
        self._running.result()
        self._pool.shutdown()

    def key(self, scope="admin", space=None):
        return self.product.json("keys", "create", "--scope", scope, *(["--space", space] if space else []))["key"]

    def get(self, path, **parameters):
        return ok(self.http.get(path, params=parameters))

    def post(self, path, body=None, **parameters):
        return ok(self.http.post(path, json=body, params=parameters))


def ok(response):
    assert response.status_code == 200, response.text
    return response.json()


def bearer(key):
    return {"Authorization": f"Bearer {key}"}
