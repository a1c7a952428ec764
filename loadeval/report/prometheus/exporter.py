"""The server on the metrics port. Scrapes come on other threads, and get finished snapshots."""

import socket
import time
from collections.abc import Callable
from contextlib import suppress
from threading import Event
from wsgiref.simple_server import WSGIServer

from prometheus_client import CollectorRegistry, make_wsgi_app, start_http_server
from prometheus_client.core import Metric

from loadeval.analysis.run import Run
from loadeval.analysis.summary import Summary
from loadeval.core.addresses import Address
from loadeval.core.errors import InputError
from loadeval.core.log import log
from loadeval.core.window import Window
from loadeval.report.live_page.access import chosen_token
from loadeval.report.live_page.app import LivePage
from loadeval.report.prometheus.metrics import Gauges, snapshot

USUAL_PORT = 9464
USUAL_INTERVAL_S = 5.0  # This is the interval in grafana/prometheus.yml.
# By default Prometheus scrapes once a minute. If it misses the end, it takes the tester for lost.
MAX_WAIT_S = 70.0
_NOTICEABLE_WAIT_S = 10.0


class Exporter:
    def __init__(
        self, host: str, port: int | None, usual: bool, say: Callable[[str], None] = log.info
    ) -> None:
        """With no `port`, serves on the usual one if `usual`. Port 0 serves nothing."""
        self.notes: list[str] = []
        self.page: LivePage | None = None
        self._say = say
        self._metrics: list[Metric] = []
        self._server: WSGIServer | None = None
        self._run: Run | None = None
        self._gauges = Gauges()
        self._final_summary: Summary | None = None
        self._scraped_s, self._interval_s = 0.0, USUAL_INTERVAL_S
        self._final: list[Metric] | None = None
        self._final_taken = Event()
        wanted = USUAL_PORT if port is None and usual else port
        if wanted:
            registry, token = CollectorRegistry(), chosen_token()
            registry.register(self)
            try:
                self._server, _ = start_http_server(wanted, host, registry)
                self.notes.append(f"Metrics at http://{Address(host, wanted)}/metrics")
            except OSError as error:
                problem = f"cannot serve metrics on {Address(host, wanted)}: {error.strerror}"
                if port:
                    raise InputError(problem) from None
                self.notes.append(f"No metrics: {problem}. Choose another --metrics-port.")
            else:
                address = str(self._server.server_address[0])
                self.page = LivePage(make_wsgi_app(registry), address, wanted, token)
                self._server.set_app(self.page)
                # Its queue holds five connections, and a scrape that finds it full loses a second.
                self._server.socket.listen(socket.SOMAXCONN)

    def update(self, run: Run, window: Window, summary: Summary | None) -> None:
        """`summary` is the latest verdict on the run so far, once there is one."""
        if self._server:
            self._run = run
            self._gauges.add(run, window)
            self._metrics = snapshot(run, self._gauges, summary, ended=False)

    def conclude(self, summary: Summary) -> None:
        """Takes the summary of the whole run, for the last scrape."""
        self._final_summary = summary

    def collect(self) -> list[Metric]:
        now_s = time.monotonic()
        self._interval_s = now_s - self._scraped_s if self._scraped_s else USUAL_INTERVAL_S
        self._scraped_s = now_s
        if self._final:
            self._final_taken.set()
            return self._final
        return self._metrics

    def close(self) -> None:
        if self._server:
            with suppress(KeyboardInterrupt):  # It skips the wait, and nothing else.
                self._await_last_scrape()
            self._server.shutdown()
            self._server.server_close()

    def _await_last_scrape(self) -> None:
        """So that a scraper ends with the summary's figures. Waits only if one is soon due."""
        due_s = self._scraped_s + 1.1 * self._interval_s + 1 - time.monotonic()
        if self._run and self._scraped_s and 0 < due_s <= MAX_WAIT_S:
            self._final = snapshot(self._run, self._gauges, self._final_summary, ended=True)
            if due_s > _NOTICEABLE_WAIT_S:
                self._say(f"Waiting up to {due_s:.0f}s for the last scrape. Ctrl-C skips that.")
            if self._final_taken.wait(due_s):
                time.sleep(0.2)  # The reply is still being written.
