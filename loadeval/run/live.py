"""Where a run shows itself while it lasts: the terminal, the metrics endpoint and the webhook."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from loadeval.analysis.run import Run
from loadeval.core.log import log
from loadeval.core.progress import Event
from loadeval.core.window import Window
from loadeval.report.prometheus.exporter import Exporter
from loadeval.report.terminal.live import Screen, describe_event
from loadeval.report.webhook import Webhook
from loadeval.run.plan import Plan


@dataclass
class LiveOutputs:
    screen: Screen
    exporter: Exporter
    webhook: Webhook

    @contextmanager
    def showing(self, run: Run, folder: Path, notes: list[str]) -> Iterator[None]:
        """Shows the run for as long as the block holds its load."""
        self.exporter.update(run, Window())  # A scrape may come before the first window does.
        for note in notes:
            log.info(note)
        with self.screen.running(run, folder, notes):
            yield

    def update(self, run: Run, window: Window, events: list[Event]) -> None:
        self.exporter.update(run, window)
        self.screen.update(run, window)
        for event in events:
            news = describe_event(event)
            log.warning(news)
            self.screen.say(news)
            self.webhook.tell_event(event)


@contextmanager
def live_outputs(
    plan: Plan, folder: Path, screen: Screen, metrics_host: str, metrics_port: int | None
) -> Iterator[LiveOutputs]:
    run_names = {"name": plan.scenario.name, "id": plan.manifest.id, "folder": str(folder)}
    serves_by_default = plan.manifest.command != "eval"
    with (
        closing(Exporter(metrics_host, metrics_port, serves_by_default)) as exporter,
        closing(Webhook(plan.scenario.events.webhook, run_names, screen.say)) as webhook,
    ):
        yield LiveOutputs(screen, exporter, webhook)
