"""The tests' fake Claude in a process of its own, giving one new fact for each message."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from multiprocessing import get_context
from multiprocessing.connection import Connection
from typing import NamedTuple


class Counts(NamedTuple):
    calls: int
    characters: int  # of whole request bodies: system prompt, tools and cached parts included


@dataclass(frozen=True)
class FakeModel:
    settings: dict[str, str]
    _pipe: Connection

    def counts(self) -> Counts:
        self._pipe.send(True)
        return Counts(*self._pipe.recv())


@contextmanager
def fake_model(delay: float = 0) -> Iterator[FakeModel]:
    context = get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(theirs, delay))
    process.start()
    theirs.close()
    try:
        url, key = ours.recv()
        yield FakeModel({"RETOLD_EXTRACTOR": "claude", "RETOLD_MODEL_URL": url, "ANTHROPIC_API_KEY": key}, ours)
    finally:
        process.kill()
        process.join()


def _serve(pipe: Connection, delay: float) -> None:
    # By name, since the fakes are not typed.
    server, script = import_module("tests.fakes.anthropic_server"), import_module("tests.fakes.script")
    with server.FakeAnthropic(respond=script.one_fact_each, delay=delay, keep=False) as fake:
        pipe.send((fake.url, fake.key))
        while pipe.recv():
            pipe.send((fake.calls, fake.characters))
