"""A run, read from its record: all that the summary and the reports are made from."""

from dataclasses import dataclass, field
from datetime import datetime

from loadeval.analysis.events.detector import DetectorState
from loadeval.analysis.series import Series, build_series
from loadeval.core.manifest import Manifest
from loadeval.core.progress import Progress
from loadeval.core.transcript import Transcript
from loadeval.core.window import Window
from loadeval.scenario.events import Maintenance
from loadeval.scenario.root import Scenario


@dataclass
class Run:
    manifest: Manifest
    scenario: Scenario  # with its secrets masked
    progress: Progress = field(default_factory=Progress)
    findings: DetectorState = field(default_factory=DetectorState)
    total: Window = field(default_factory=Window)
    gated: Window | None = None  # the total outside maintenance, where the scenario declares any
    series: Series = field(default_factory=lambda: build_series([]))
    transcripts: list[Transcript] = field(default_factory=list)
    live: bool = False

    @property
    def started(self) -> datetime:
        return datetime.fromisoformat(self.manifest.started)

    @property
    def maintenance(self) -> Maintenance:
        return Maintenance(self.scenario.events, self.started)
