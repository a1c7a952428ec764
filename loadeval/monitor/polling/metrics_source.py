"""A Prometheus metrics page as a source."""

from loadeval.core.clock import Clock
from loadeval.messages.phrase import phrase
from loadeval.monitor.polling.endpoint import Endpoint
from loadeval.monitor.polling.page_source import PageSource
from loadeval.scenario.watch import Watch


class MetricsSource(PageSource):
    def __init__(self, watch: Watch, clock: Clock, folder: str) -> None:
        self._endpoint = Endpoint(watch.url or "", watch.headers, "text/plain")
        description = phrase("watched.metrics", address=self._endpoint.address)
        super().__init__(watch, description, clock, folder)

    def fetch(self) -> bytes:
        return self._endpoint.get()
