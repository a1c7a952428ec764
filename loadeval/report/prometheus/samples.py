"""Collects the samples of one scrape into Prometheus's families."""

from prometheus_client.core import Metric

from loadeval.core.histogram import Histogram


class Samples:
    """Names lack their prefix, and a value of None is left out."""

    def __init__(self, run: str) -> None:
        self.families: dict[str, Metric] = {}
        self._run = run

    def gauge(self, name: str, about: str, value: float | None, /, **labels: str) -> None:
        if value is not None:
            self._add(name, "gauge", about, "", value, labels)

    def counter(self, name: str, about: str, value: float, /, **labels: str) -> None:
        self._add(name, "counter", about, "_total", value, labels)

    def histogram(
        self, name: str, about: str, times: Histogram, bounds_ms: list[float], /, **labels: str
    ) -> None:
        buckets = {str(round(ms / 1000, 9)): times.count_up_to(ms) for ms in bounds_ms}
        for bound, count in (buckets | {"+Inf": times.count}).items():
            self._add(name, "histogram", about, "_bucket", count, labels | {"le": bound})
        self._add(name, "histogram", about, "_count", times.count, labels)
        self._add(name, "histogram", about, "_sum", times.sum_ns / 1e9, labels)

    def _add(
        self, name: str, kind: str, about: str, suffix: str, value: float, labels: dict[str, str]
    ) -> None:
        if name not in self.families:
            self.families[name] = Metric(f"loadeval_{name}", about, kind)
        family = self.families[name]
        family.add_sample(family.name + suffix, labels | {"run": self._run}, float(value))
