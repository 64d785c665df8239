"""The local broker's command line."""

import asyncio
import subprocess
import sys
from pathlib import Path

import pytest
from aiokafka.admin import AIOKafkaAdminClient

from infra.kafka import free_port
from infra.kafka.ports import is_free


def kafka(action, port, folder):
    command = [sys.executable, "-m", "infra.kafka", action, "--port", str(port), "--folder", folder]
    return subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)


async def brokers(port):
    admin = AIOKafkaAdminClient(bootstrap_servers=f"127.0.0.1:{port}")
    try:
        await admin.start()
        return [(broker["host"], broker["port"]) for broker in (await admin.describe_cluster())["brokers"]]
    finally:
        await admin.close()


@pytest.mark.long
def test_start_returns_when_kafka_is_ready_and_stop_ends_only_its_own(tmp_path):
    port, ours, other = free_port(), tmp_path / "наш kafka", tmp_path / "other"
    try:
        started = kafka("start", port, ours)
        assert started.returncode == 0, started.stderr
        assert asyncio.run(brokers(port)) == [("127.0.0.1", port)]

        pid = (ours / "kafka.pid").read_text()
        assert kafka("start", port, ours).returncode == 0
        assert (ours / "kafka.pid").read_text() == pid

        refused = kafka("start", port, other)
        assert (refused.returncode, refused.stderr.count("\n")) == (1, 1)
        assert f"127.0.0.1:{port} is taken" in refused.stderr

        (other / "kafka.pid").write_text(pid)  # a stale record, whose pid now belongs to another process
        assert "No Kafka runs" in kafka("stop", port, other).stdout
        assert not is_free(port)
    finally:
        stopped = kafka("stop", port, ours)
    assert stopped.returncode == 0
    assert is_free(port)
