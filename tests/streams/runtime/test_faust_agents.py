"""Faust is used through its public API, assigns the partitions, and commits no offset."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest
from confluent_kafka import ConsumerGroupTopicPartitions

from tests.events import post
from tests.streams.log.clients import STAGES, abort, admin, members, named, publish_with_confluent
from tests.streams.runtime.workers import start, stop, until

ROOT = Path(__file__).parents[3]
PUBLIC_MODULES = {"faust", "faust.types", "faust.contrib.asgi", "mode.threads"}


def private_uses(source):
    """In a module that imports Faust: its other modules, and private names that the module's own classes lack."""
    nodes = list(ast.walk(ast.parse(source)))
    imported = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    imported |= {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    if not (modules := {name for name in imported if name.split(".")[0] in ("faust", "mode")}):
        return set()
    own = {inner for node in nodes if isinstance(node, ast.ClassDef) and not node.bases for inner in ast.walk(node)}
    names = {node.name for node in nodes if isinstance(node, ast.alias)}
    for node in nodes:
        if isinstance(node, ast.Attribute) and not (node in own and ast.unparse(node.value) == "self"):
            names.add(node.attr)
        elif isinstance(node, ast.ClassDef) and node.bases:
            names.update(getattr(member, "name", "") for member in node.body)
    return (modules - PUBLIC_MODULES) | {name for name in names if name.startswith("_") and not name.endswith("__")}


def test_no_source_file_uses_a_private_name_of_faust():
    files = [file for folder in ("streams", "retold") for file in (ROOT / folder).rglob("*.py")]
    sources = {file.name: text for file in files if "faust" in (text := file.read_text())}
    assert "faust_agents.py" in sources
    assert {name: uses for name, text in sources.items() if (uses := private_uses(text))} == {}


@pytest.mark.parametrize(
    "use",
    [
        "from faust.transport.drivers import aiokafka",
        "from faust import _private",
        "app.consumer._thread",
        "class App(faust.App):\n def _stop_fetcher(self): ...",
        "class App(faust.App):\n def stop(self): self._fetcher",
    ],
)
def test_a_private_name_would_be_noticed(use):
    assert private_uses(f"import faust\n{use}")


_WITHOUT_WATCHDOG = """
from retold.cli.main import main
from retold.streams.runtime.faust_agents import GroupMember

assert GroupMember.watch
GroupMember.watch = lambda self: False
main()
"""


def test_assigned_partitions_carry_every_compression_skip_aborted_records_and_commit_nothing(new_product, monkeypatch):
    cluster = new_product("kafka")
    cluster.json("status")
    abort(cluster, [post(9, "Eve Fox", "I live in Rome")])
    popen = subprocess.Popen
    with monkeypatch.context() as patch:
        command = [sys.executable, "-c", _WITHOUT_WATCHDOG, "worker"]
        patch.setattr(subprocess, "Popen", lambda _, **options: popen(command, **options))
        worker = start(cluster)
    until(lambda: set(members(cluster).values()) == {1}, worker)
    codecs = ("none", "gzip", "snappy", "lz4", "zstd")
    for number, codec in enumerate(codecs):
        event = post(number, f"Ann {codec}", "I live in Berlin", chat=codec, metadata={"compressible": "x" * 999})
        publish_with_confluent(cluster, [event], key="key", compression_type=codec)
    until(lambda: len(cluster.values("SELECT kind FROM fact_decisions")) >= len(codecs), worker)
    assert cluster.values("SELECT chat FROM messages") == sorted(codecs)

    assert "failed with" not in stop(worker)
    client = admin(cluster)
    for stage in STAGES:
        [asked] = client.list_consumer_group_offsets([ConsumerGroupTopicPartitions(named(cluster, stage))]).values()
        assert asked.result(90).topic_partitions == []
