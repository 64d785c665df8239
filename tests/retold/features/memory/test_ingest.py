"""An import counts the messages that the extractor failed on without holding all of them in memory."""

import tempfile
import tracemalloc

from retold.features.memory import ingest
from tests.events import edit, post
from tests.fakes.anthropic_server import FakeAnthropic
from tests.fakes.script import Answer


def test_failures_are_counted_once_each_when_the_sources_come_back_in_parts(retold, monkeypatch):
    monkeypatch.setattr(ingest, "_SOURCES_IN_MEMORY", 2)
    events = [*(post(n, "Ann", f"I like tea number {n}") for n in range(1, 6)), edit(1, "I like coffee")]
    with FakeAnthropic(respond=lambda asked: Answer(stop="refusal")) as model:
        retold.use_model(model)
        done = retold.run("ingest", retold.write(events), "--extractor", "claude")

    assert done.code == 1 and "5 not read" in done.out and "could read none" in done.err


def test_the_sources_of_an_import_take_no_memory():
    with tempfile.TemporaryFile() as file:
        sources = ingest._Sources(file)
        tracemalloc.start()
        for number in range(50_000):
            sources.add("default", f"{number:024x}")
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert peak < 500_000  # a set of them takes ten times that
