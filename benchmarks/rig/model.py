"""The tests' fake Claude in a process of its own, giving one new fact for each message."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from multiprocessing import get_context
from multiprocessing.connection import Connection


def settings_for(url: str, key: str = "dummy") -> dict[str, str]:
    waits = {"RETOLD_MODEL_TIMEOUT": "3000", "RETOLD_PATIENCE": "3000"}  # a stand-in model takes minutes
    return {"RETOLD_EXTRACTOR": "claude", "RETOLD_MODEL_URL": url, "ANTHROPIC_API_KEY": key, **waits}


@dataclass(frozen=True)
class FakeModel:
    settings: dict[str, str]
    _pipe: Connection

    def calls(self) -> int:
        self._pipe.send(True)
        return int(self._pipe.recv())


@contextmanager
def fake_model(delay: float = 0, respond: str = "one_fact_each") -> Iterator[FakeModel]:
    context = get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(theirs, delay, respond))
    process.start()
    theirs.close()
    try:
        yield FakeModel(settings_for(*ours.recv()), ours)
    finally:
        process.kill()
        process.join()


def _serve(pipe: Connection, delay: float, respond: str) -> None:
    # By name, since the fakes are not typed.
    server, script = import_module("tests.fakes.anthropic_server"), import_module("tests.fakes.script")
    with server.FakeAnthropic(respond=getattr(script, respond), delay=delay, keep=False) as fake:
        pipe.send((fake.url, fake.key))
        while pipe.recv():
            pipe.send(fake.calls)
