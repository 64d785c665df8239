"""What one long-lived process measures of itself: latency histograms and, if an endpoint is set, spans."""

import logging
import os
import time
from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from prometheus_client import Histogram

from retold.schemas.events.dead_letters import DeadLetterRecorded
from retold.streams.runtime.store import Commit

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import TracerProvider

log = logging.getLogger(__name__)

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800)


def _histogram(name: str, meaning: str, *labels: str) -> Histogram:
    return Histogram(f"retold_{name}_seconds", meaning, labels, registry=None, buckets=_SECONDS)


class Timing(NamedTuple):
    """Of one commit, in seconds."""

    stage: str
    batch: float
    latencies: list[float]


class Telemetry:
    def __init__(self) -> None:
        self._latency = _histogram("stage_latency", "From a record's arrival at a stage to its commit", "stage")
        self._batches = _histogram("batch", "How long a stage worked on one commit", "stage")
        self.requests = _histogram("request", "How long an HTTP request took", "method", "route", "status")
        self.histograms = self._latency, self._batches, self.requests
        self.count: Callable[[Timing], None] = self._count  # a server's child sends them to the server
        self._tracing = _tracing()

    def observe(self, commit: Commit) -> None:
        if not (commit.stage and commit.inputs):
            return
        now = time.time()
        latencies = [max(0, now - (since or commit.began)) for since, _ in commit.inputs]
        self.count(Timing(commit.stage, now - commit.began, latencies))
        if self._tracing:
            _record_spans(self._tracing, commit, now)

    def _count(self, timing: Timing) -> None:
        self._batches.labels(timing.stage).observe(timing.batch)
        latency = self._latency.labels(timing.stage)
        for seconds in timing.latencies:
            latency.observe(seconds)

    def close(self) -> None:
        if self._tracing:
            self._tracing.shutdown()


def _tracing() -> "TracerProvider | None":
    """A provider of our own, so that no library's spans, which may hold text, are exported with ours."""
    if not (os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT") or os.environ.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")):
        return None
    try:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
    except ImportError:
        log.warning("No spans are exported: that needs pip install '.[otel]' in Retold's folder")
        return None
    if (
        os.environ.get("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL") or os.environ.get("OTEL_EXPORTER_OTLP_PROTOCOL")
    ) == "grpc":
        log.warning(
            "No spans are exported: Retold speaks OTLP over HTTP; set OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf"
        )
        return None
    logging.getLogger("opentelemetry").handlers = logging.getLogger("retold").handlers  # says when an export fails
    resource = Resource.create({"service.name": os.environ.get("OTEL_SERVICE_NAME") or "retold"})
    provider = TracerProvider(resource=resource, shutdown_on_exit=False)
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    return provider


def _record_spans(provider: "TracerProvider", commit: Commit, now: float) -> None:
    """One under each producer's span that the commit worked for. It has counts, and nothing that a producer wrote."""
    from opentelemetry.trace import SpanKind, StatusCode
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    tracer = provider.get_tracer("retold")
    logged = Counter(draft.traceparent for draft in commit.drafts)
    failed = {draft.traceparent for draft in commit.drafts if isinstance(draft.data, DeadLetterRecorded)}
    for parent, count in Counter(taken.traceparent for taken in commit.inputs if taken.traceparent).items():
        span = tracer.start_span(
            f"retold {commit.stage}",
            TraceContextTextMapPropagator().extract({"traceparent": parent}),
            SpanKind.CONSUMER,
            {"retold.records": count, "retold.events": logged[parent], "retold.batch": len(commit.inputs)},
            start_time=int(commit.began * 1e9),
        )
        if parent in failed:
            span.set_status(StatusCode.ERROR, "dead letter")
        span.end(int(now * 1e9))
