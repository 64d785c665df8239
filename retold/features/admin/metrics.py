"""Prometheus metrics: the status, which is the same in every process, and this process's histograms."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from retold.features.admin.status import status
from retold.features.operation import Call, local
from retold.schemas.errors import RetoldError
from retold.schemas.topics import ALL_SPACES
from retold.system import System


class _StatusCollector(Collector):
    def __init__(self, system: System) -> None:
        self._system = system

    def collect(self) -> Iterator[Metric]:
        try:
            now = status(Call(self._system, ALL_SPACES))
        except RetoldError:
            now = None
        yield GaugeMetricFamily("retold_up", "Whether Postgres and the log answer", value=now is not None)
        if now is None:
            return
        paused = {stage: sum(pause.stage == stage for pause in now.paused) for stage in now.lag}
        for name, meaning, values in (
            ("lag", "Records that a stage has yet to apply", now.lag),
            ("workers", "Workers that run a stage", now.workers),
            ("paused", "Causes for which a stage's work waits; `retold status` names them", paused),
        ):
            by_stage = GaugeMetricFamily(f"retold_{name}", meaning, labels=["stage"])
            for stage, value in values.items():
                by_stage.add_metric([stage], value)
            yield by_stage
        yield GaugeMetricFamily("retold_outbox", "Events that wait for the relay", now.outbox)
        waited = now.oldest_unread_seconds
        yield GaugeMetricFamily("retold_oldest_unread_seconds", "The longest wait for extraction", waited)
        yield GaugeMetricFamily("retold_dead_letters", "Open dead letters", now.dead_letters)
        yield GaugeMetricFamily("retold_open_reviews", "Questions that wait for a person", now.open_reviews)
        yield GaugeMetricFamily("retold_unfinished_erasures", "Erasures still in the log", now.unfinished_erasures)
        yield CounterMetricFamily("retold_events", "Events appended to the log", now.events)
        yield CounterMetricFamily("retold_messages", "Messages taken in", now.messages)
        yield CounterMetricFamily("retold_model_calls", "Calls to hosted models", now.spend.calls)
        yield CounterMetricFamily("retold_model_cost_dollars", "What they cost", now.spend.cost)
        tokens = CounterMetricFamily("retold_model_tokens", "Tokens of hosted models", labels=["kind"])
        for kind in ("input", "output", "cache_read", "cache_write"):
            tokens.add_metric([kind], getattr(now.spend, f"{kind}_tokens"))
        yield tokens


def _registry(system: System) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(_StatusCollector(system))
    for histogram in system.telemetry.histograms if system.telemetry else ():
        registry.register(histogram)
    return registry


@local
def exposition(call: Call) -> str:
    """Write the metrics in Prometheus' text format."""
    return generate_latest(_registry(call.system)).decode()
