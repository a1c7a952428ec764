"""A run, read from its record: all that the summary and the reports are made from."""

from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from loadeval.analysis.events.detector import DetectorState
from loadeval.analysis.ratings import Ratings
from loadeval.analysis.series import Series
from loadeval.core.manifest import Manifest
from loadeval.core.progress import Progress
from loadeval.core.transcript import Transcript
from loadeval.core.window import Window
from loadeval.scenario.root import Scenario
from loadeval.scenario.timeline import Timeline


@dataclass
class Run:
    manifest: Manifest
    scenario: Scenario  # Its secrets are masked.
    progress: Progress = field(default_factory=Progress)
    findings: DetectorState = field(default_factory=DetectorState)
    total: Window = field(default_factory=Window)
    gated: Window | None = None  # This is the total outside maintenance, if any is declared.
    series: Series = field(default_factory=lambda: Series({}, {}, []))
    transcripts: list[Transcript] = field(default_factory=list)
    ratings: Ratings | None = None
    live: bool = False

    @property
    def started(self) -> datetime:
        return datetime.fromisoformat(self.manifest.started)

    @cached_property
    def timeline(self) -> Timeline:
        return Timeline(self.scenario, self.started)
