"""Where a run shows itself while it lasts: the terminal, the metrics port and the webhook."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from loadeval.analysis.run import Run
from loadeval.analysis.summary import Summary
from loadeval.core.log import log
from loadeval.core.progress import Event
from loadeval.core.window import Window
from loadeval.record.recorder import Recorder
from loadeval.report.lines import describe_event
from loadeval.report.live_page.maker import PageMaker
from loadeval.report.prometheus.exporter import Exporter
from loadeval.report.standing import standing_of
from loadeval.report.terminal.live import Screen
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
        self.exporter.update(run, Window(), None)  # A scrape may come before the first window.
        for note in notes:
            log.info(note)
        with ExitStack() as shown:
            if page := self.exporter.page:
                shown.enter_context(page.made_by(PageMaker(folder)))
                notes = [*notes, f"The report so far is at {page.url}"]  # It may hold a token.
            shown.enter_context(self.screen.running(run, folder, notes))
            yield

    def update(self, recorder: Recorder, window: Window, events: list[Event]) -> None:
        run, summary = recorder.run, recorder.summary
        standing = standing_of(summary) if summary else None
        self.exporter.update(run, window, summary)
        for event in events:
            assert standing  # Events come from the summary.
            news = f"Event {describe_event(event, run.calendar, is_live=True)}"
            log.warning(news)
            self.screen.say(news)
            self.webhook.tell_event(event, run.calendar, standing)
        self.screen.update(run, window, standing)

    def conclude(self, summary: Summary) -> None:
        """Takes the verdict on the whole run."""
        self.exporter.conclude(summary)
        self.webhook.tell_verdict(summary)


@contextmanager
def live_outputs(
    plan: Plan, folder: Path, screen: Screen, metrics_host: str, metrics_port: int | None
) -> Iterator[LiveOutputs]:
    run_names = {"name": plan.scenario.name, "id": plan.manifest.id, "folder": str(folder)}
    serves_by_default = plan.manifest.command != "eval"
    with (
        closing(Exporter(metrics_host, metrics_port, serves_by_default, screen.say)) as exporter,
        closing(Webhook(plan.scenario.events, run_names, screen.say)) as webhook,
    ):
        yield LiveOutputs(screen, exporter, webhook)
