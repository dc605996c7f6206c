"""Prometheus metrics. They carry no name of any dataset or item, since their port has no token."""

from collections.abc import Callable, Iterator

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from cotally_server.engine import Engine
from cotally_server.errors import StartError

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


class Metrics(Collector):
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)
        self._calls = Histogram(
            "cotally_call_seconds",
            "Calls, and how long they took.",
            ("method", "code"),
            buckets=_SECONDS,
            registry=self._registry,
        )

    def observe(self, method: str, code: str, seconds: float) -> None:
        self._calls.labels(method, code).observe(seconds)

    def serve(self, host: str, port: int) -> tuple[int, Callable[[], None]]:
        """Returns the port, and what stops serving."""
        try:
            server, _ = start_http_server(port, host, self._registry)
        except OSError as error:
            raise StartError(
                f"Metrics can't be served on {host}:{port}: {error.strerror}."
            ) from error
        return server.server_port, server.shutdown

    def collect(self) -> Iterator[Metric]:
        engine, datasets = self._engine, self._engine.catalog.all(allow_stale=True)
        gauges = {
            "datasets": ("Datasets.", len(datasets)),
            "transactions": (
                "Transactions held.",
                sum(each.head.transactions for each in datasets),
            ),
            "workers": ("Workers.", engine.pool.size),
            "ready": ("1 if every worker holds its shards.", engine.pool.whole.is_set()),
            "memory_budget_bytes": ("The memory budget.", engine.budget.limit),
            "memory_held_bytes": ("Held by data, live copies and watches.", engine.budget.held),
            "memory_reserved_bytes": ("Reserved by calls in progress.", engine.budget.reserved),
            "memory_lent_bytes": ("Lent to indexes that can be given up.", engine.budget.lent),
            "live_copy_bytes": ("Held by live copies.", engine.live_copies.live_bytes),
        }
        counters = {
            "commits": ("Commits to the store.", engine.writer.commits),
            "worker_rebuilds": ("Lost workers that were replaced.", engine.writer.rebuilds),
            "live_copy_reuses": ("Searches that ran on a live copy.", engine.live_copies.reuses),
        }
        for name, (meaning, value) in gauges.items():
            yield GaugeMetricFamily(f"cotally_{name}", meaning, value)
        for name, (meaning, value) in counters.items():
            yield CounterMetricFamily(f"cotally_{name}", meaning, value)
