"""What an operator sees of a worker or a server: probes, histograms, spans and its log."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import httpx2
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.trace import TracerProvider

from infra.kafka import free_port
from retold import Producer
from retold.projections.db.database import Lock
from retold.schemas.tracing import traceparent_in
from retold.streams.runtime.health import Progress
from tests.events import fact, post
from tests.streams.log import clients
from tests.streams.runtime.workers import is_idle, start, stop, until

PARENT = "00f067aa0ba902b7"


def traceparent(number):
    return f"00-{number:032x}-{PARENT}-01"


@pytest.fixture
def collector():
    """Takes OTLP over HTTP, and keeps each request's body."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.bodies = f"http://127.0.0.1:{server.server_port}", []
        Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def spans_in(bodies):
    resources = (resource for body in bodies for resource in ExportTraceServiceRequest.FromString(body).resource_spans)
    return [span for resource in resources for scope in resource.scope_spans for span in scope.spans]


def test_a_worker_tells_when_it_is_stuck_and_traces_a_message_without_its_words(new_product, collector):
    def get(path):
        return httpx2.get(f"http://127.0.0.1:{port}{path}", trust_env=False, timeout=90)

    def both_name(part):
        return all(answer.status_code == 503 and part in answer.text for answer in map(get, ("/healthz", "/readyz")))

    retold, port = new_product("kafka"), free_port()
    watching = {"RETOLD_STUCK_SECONDS": "1", "RETOLD_LOG_FORMAT": "json", "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url}
    retold.json("status")
    producer = clients.producer(retold)
    for number, event in enumerate([post(1, "Ann Zorblat", "I live in Oslo"), post(2, "Ann Zorblat", None)], 1):
        producer.produce(
            clients.named(retold, "inbox"), clients.body(event), headers={"traceparent": traceparent(number)}
        )
    producer.flush(90)
    with retold.system.database.holding(Lock.RELAY):  # as a pooler's leftover session would
        with retold.system.database.transaction() as connection:
            connection.execute("LOCK retold_state.messages IN SHARE MODE")
            worker = start(retold, "--metrics-port", port, **watching)
            until(lambda: both_name("intake"), worker)
        until(lambda: both_name("the outbox"), worker)
    until(lambda: retold.facts() and is_idle(retold), worker)
    until(lambda: (get("/healthz").status_code, get("/readyz").status_code) == (200, 200), worker)

    metrics = get("/metrics").text
    assert 'retold_stage_latency_seconds_count{stage="intake"} 2.0' in metrics
    assert 'retold_stage_latency_seconds_bucket{le="1.0",stage="intake"} 0.0' in metrics  # both waited for the lock
    assert 'retold_batch_seconds_count{stage="reading"} 1.0' in metrics
    lines = [json.loads(line) for line in stop(worker).splitlines()]
    assert any(line["level"] == "WARNING" and "text is missing" in line["message"] for line in lines)

    spans = spans_in(collector.bodies)
    stages = ("intake", "extraction", "reading", "fusion", "projection", "consolidation")
    assert {span.name for span in spans if span.trace_id[-1] == 1} == {f"retold {stage}" for stage in stages}
    assert {(span.name, span.trace_id[-1]) for span in spans if span.status.code} == {("retold intake", 2)}
    assert {span.parent_span_id.hex() for span in spans} == {PARENT}
    assert not any(word in body for body in collector.bodies for word in (b"Zorblat", b"Oslo"))
    decisions = map(json.loads, retold.run("events", "--topic", "decisions").out.splitlines())
    assert [one.get("traceparent") for one in decisions if one["data"].get("kind") == "CREATE"] == [traceparent(1)]


def test_a_trace_comes_by_header_field_cloud_event_or_producer_and_goes_with_an_erasure(served, space):
    def traces():
        events = map(json.loads, served.product.run("events", "--space", space).out.splitlines())
        return {(event["type"].split(".")[1], event["traceparent"]) for event in events if "traceparent" in event}

    cloud = {"specversion": "1.0", "type": "x", "traceparent": traceparent(3), "data": post(3, "Ann", "hm")}
    events = [post(1, "Ann", "hello"), fact(2, "Bob", "city", "Oslo", traceparent=traceparent(2)), cloud]
    answer = served.http.post(
        f"/v1/events?space={space}&wait=true", json=events, headers={"traceparent": traceparent(1)}
    )
    assert [result["warnings"] for result in answer.json()["results"]] == [[]] * 3
    assert traces() == {
        (kind, traceparent(n)) for kind, n in [("message", 1), ("claims", 2), ("decision", 2), ("message", 3)]
    }
    with (
        Producer(served.url, space=space) as producer,
        TracerProvider().get_tracer("app").start_as_current_span("send") as span,
    ):
        producer.publish([post(4, "Ann", "bye")])
    assert any(f"{span.context.trace_id:032x}" in trace for _, trace in traces())
    timed = 'retold_request_seconds_count{method="POST",route="/v1/events",status="200"}'
    assert timed in served.http.get("/metrics").text
    served.product.json("erase", "--space", space, "--all", "--yes")
    assert traces() == set() and not served.product.sql("SELECT FROM retold_state.traces WHERE space = %s", space)


@pytest.mark.parametrize("value", ["Ann lives in Oslo", traceparent(0), f"{traceparent(1)}-more", b"\xff", 7, None])
def test_what_is_no_traceparent_is_ignored(value):
    assert (traceparent_in(value), traceparent_in(value, traceparent(1).encode())) == (None, traceparent(1))


def test_work_waits_only_while_some_is_left_and_it_stands_still(monkeypatch):
    now, positions = [0], iter([None, None, 5, 5, 5, 6, None])
    monkeypatch.setattr("retold.streams.runtime.health.time", type("Clock", (), {"monotonic": lambda: now[0]}))
    progress, waits = Progress(positions.__next__), []
    for now[0] in range(10, 80, 10):
        progress.look()
        waits.append(progress.waited())
    assert waits == [0, 0, 0, 10, 20, 0, 0]
