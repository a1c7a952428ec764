"""The metrics endpoint. Its series come from the same windows as the summary."""

from collections.abc import Iterator
from wsgiref.simple_server import WSGIServer

from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from loadeval.model.errors import InputError
from loadeval.model.window import Window
from loadeval.verdict.run import Run

USUAL_PORT = 9464


class Exporter:
    def __init__(self, host: str, port: int | None, usual: bool) -> None:
        """With no `port`, serves on the usual one if `usual`. Port 0 serves nothing."""
        self.notes: list[str] = []
        self._metrics: list[Metric] = []
        self._server: WSGIServer | None = None
        wanted = USUAL_PORT if port is None and usual else port
        if wanted:
            registry = CollectorRegistry()
            registry.register(self)
            try:
                self._server, _ = start_http_server(wanted, host, registry)
                self.notes.append(f"Metrics at http://{host}:{wanted}/metrics")
            except OSError as error:
                problem = f"cannot serve metrics on {host}:{wanted}: {error.strerror}"
                if port:
                    raise InputError(problem) from None
                self.notes.append(f"No metrics: {problem}. Choose another --metrics-port.")

    def update(self, run: Run, window: Window) -> None:
        if self._server:
            self._metrics = list(_metrics(run, window))

    def collect(self) -> list[Metric]:
        return self._metrics

    def close(self) -> None:
        if self._server:
            self._server.shutdown()
            self._server.server_close()


def _metrics(run: Run, window: Window) -> Iterator[Metric]:
    turns = CounterMetricFamily("loadeval_turns", "Turns.", labels=["stream", "result"])
    for labels, count in run.total.counters.get("turns", {}).items():
        turns.add_metric(labels, count)
    yield turns
    if users := window.gauges.get(("load", "users")):
        yield GaugeMetricFamily("loadeval_active_users", "Users at work.", users.mean)
