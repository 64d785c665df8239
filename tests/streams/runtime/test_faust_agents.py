"""Faust is used through its public API, and assigns the partitions. Only applied offsets reach the groups."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest
from confluent_kafka import ConsumerGroupTopicPartitions

from retold.streams.runtime.worker import all_stages
from tests.events import fact, post
from tests.streams.log.clients import STAGES, abort, admin, members, named, publish_with_confluent
from tests.streams.runtime.workers import is_idle, start, stop, until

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


@pytest.mark.long
def test_assigned_partitions_carry_every_compression_and_skip_aborted_records(new_product, monkeypatch):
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

    client = admin(cluster)
    for stage in STAGES:
        [asked] = client.list_consumer_group_offsets([ConsumerGroupTopicPartitions(named(cluster, stage))]).values()
        assert asked.result(90).topic_partitions == []  # Faust commits none, and the watchdog that would is off
    assert "failed with" not in stop(worker)


@pytest.mark.long
def test_apaches_own_tool_shows_each_groups_lag_fall_to_zero(new_product, kafka):
    def lags():
        groups = [word for stage in STAGES for word in ("--group", named(cluster, stage))]
        command = kafka.tool("consumer.group.ConsumerGroupCommand", "--describe", *groups)
        shown = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        rows = [row for row in map(str.split, shown.splitlines()) if row and row[0] in groups]
        return {stage: [int(row[5]) for row in rows if row[0] == named(cluster, stage)] for stage in STAGES}

    def committed(stage):
        [asked] = client.list_consumer_group_offsets([ConsumerGroupTopicPartitions(named(cluster, stage))]).values()
        return [partition.offset for partition in asked.result(90).topic_partitions]

    def logged(stage):
        return sum(cluster.system.store.log.ends(all_stages()[stage].topics).values())

    cluster = new_product("kafka")
    client = admin(cluster)
    cluster.json("status")
    with cluster.system.database.transaction() as connection:
        connection.execute("LOCK retold_state.messages IN SHARE MODE")
        publish_with_confluent(cluster, [post(number, "Ann Lee", "I live in Rome") for number in range(5)])
        worker = start(cluster)
        until(lambda: all(map(committed, STAGES)), worker)
        assert sum(lags()["intake"]) == 5
    until(lambda: is_idle(cluster) and all(sum(committed(stage)) == logged(stage) for stage in STAGES), worker)
    assert {stage: set(lag) for stage, lag in lags().items()} == {stage: {0} for stage in STAGES}
    stop(worker)

    until(lambda: set(members(cluster).values()) == {0})
    before = logged("fusion")
    cluster.ingest(fact(9, "Bob Ray", "city", "Oslo"))  # it stands in for the workers, and commits as it ends
    assert before < sum(committed("fusion")) == logged("fusion")
