"""The server shows its stages' process in its probes and metrics, and neither outlives the other."""

import json
import os
import signal
import subprocess

import httpx2
import pytest

from tests.events import post
from tests.fakes.anthropic_server import FakeAnthropic
from tests.product import eventually

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
pytestmark = pytest.mark.skipif(CORES == 1, reason="with one core, the stages run in the server")


def started(retold, **environment):
    server = retold.spawn("serve", "--port", "0", "--json", **environment)
    eventually(lambda: all(said in server.log.read_text() for said in ('"url"', "Running intake")))
    [url] = (json.loads(line)["url"] for line in server.log.read_text().splitlines() if line.startswith("{"))
    listed = subprocess.check_output(["ps", "-A", "-o", "ppid=,pid="], text=True).splitlines()
    [child] = (int(pid) for parent, pid in map(str.split, listed) if int(parent) == server.pid)
    return server, child, httpx2.Client(base_url=url, trust_env=False, timeout=60)


def test_the_server_counts_the_stages_commits_fails_its_probe_while_they_are_frozen_and_ends_with_them(retold):
    server, child, http = started(retold, RETOLD_STUCK_SECONDS="3")
    with http:
        http.post("/v1/events", json=[post(1, "Ann Lee", "I live in Riga")])
        eventually(lambda: 'retold_batch_seconds_count{stage="fusion"}' in http.get("/metrics").text)
        os.kill(child, signal.SIGSTOP)
        try:
            eventually(lambda: "no progress in 3 s" in http.get("/healthz").text)
        finally:
            os.kill(child, signal.SIGKILL)
    assert server.wait() == 1
    assert "the stages' process ended" in server.log.read_text()


def test_the_stages_end_when_the_server_is_killed(retold):
    server, _, http = started(retold)
    http.close()
    eventually(lambda: retold.json("status")["workers"]["fusion"])
    server.kill()
    eventually(lambda: not retold.json("status")["workers"]["fusion"])


def test_what_both_processes_have_to_say_of_the_settings_is_said_once(retold):
    with FakeAnthropic() as model:
        chosen = f"RETOLD_EXTRACTOR=claude\nRETOLD_MODEL_URL={model.url}\nANTHROPIC_API_KEY={model.key}\n"
        (retold.folder / ".env").write_text(chosen)
        unspoken = {"OTEL_EXPORTER_OTLP_ENDPOINT": model.url, "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}
        server, _, http = started(retold, **unspoken)
        eventually(lambda: "sends text to a model" in server.log.read_text())
        with http:
            http.post("/v1/events?wait=true", json=[post(1, "Ann Lee", "I live in Riga")])
            assert http.post("/v1/ask", json={"question": "Who lives in Riga?"}).status_code != 422
    said = server.log.read_text()
    assert (said.count("sends text to a model"), said.count("No spans are exported")) == (1, 1)


@pytest.mark.long
def test_a_server_that_stops_during_an_import_leaves_no_copy_of_the_upload_and_no_traceback(retold, tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    with FakeAnthropic(delay=600) as model:
        retold.use_model(model)
        server, _, http = started(retold, RETOLD_EXTRACTOR="claude", RETOLD_WINDOW_WAIT="0", TMPDIR=str(temporary))
        with http, http.stream("POST", "/v1/imports", json=post(1, "Ann Lee", "I live in Riga")):
            eventually(lambda: model.calls)
            server.terminate()
            assert server.wait() == 0
    assert (list(temporary.iterdir()), 'File "' in server.log.read_text()) == ([], False)
