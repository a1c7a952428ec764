"""A run, read from its record: all that the summary and the reports are made from."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Self

from loadeval.analysis.by_second import BySecond
from loadeval.analysis.history import History, WindowList, total_of
from loadeval.analysis.leaks.resources import warm_up_of
from loadeval.analysis.load_shape import LoadShape, observed_shape, planned_shape
from loadeval.analysis.ratings import Ratings
from loadeval.analysis.series import Series, build_series
from loadeval.core.manifest import Manifest
from loadeval.core.progress import Ended, Progress, RecordedEvents
from loadeval.core.seal import Digests
from loadeval.core.transcript import Transcript
from loadeval.core.window import Window
from loadeval.messages.phrase import Phrase, phrase
from loadeval.messages.times import Calendar
from loadeval.scenario.root import Scenario
from loadeval.scenario.timeline import Timeline


@dataclass
class Run:
    manifest: Manifest
    scenario: Scenario  # Its secrets are masked.
    progress: Progress
    history: History
    total: Window
    series: Series
    recorded_events: RecordedEvents = field(default_factory=RecordedEvents)
    transcripts: list[Transcript] = field(default_factory=list)
    ratings: Ratings | None = None
    live: bool = False
    digests: Digests = field(default_factory=Digests)

    @classmethod
    def of_windows(
        cls, manifest: Manifest, scenario: Scenario, windows: Sequence[Window], ended: Ended
    ) -> Self:
        """A run that is held in memory and has no record."""
        history, total = WindowList(windows, manifest), total_of(windows)
        series = build_series(windows, scenario, total)
        return cls(manifest, scenario, Progress(ended), history, total, series)

    @property
    def started(self) -> datetime:
        return datetime.fromisoformat(self.manifest.started)

    @property
    def is_soak(self) -> bool:
        return self.manifest.command == "soak"

    @cached_property
    def timeline(self) -> Timeline:
        return Timeline(self.scenario, self.started)

    @cached_property
    def shape(self) -> LoadShape | None:
        """It is None under a flat load. It is kept, like `by_second`, so it does not grow."""
        if not len(self.series):
            return None
        is_replay = self.scenario.is_timed_replay
        if is_replay or self.manifest.imported_from:
            return observed_shape(self.series, self.total, is_replay)
        return planned_shape(self.timeline, self.total) if self.scenario.load.profile else None

    @cached_property
    def by_second(self) -> BySecond:
        return BySecond(self.history.hours(), self.total.end_s)

    @property
    def warm_up_s(self) -> float:
        """It follows the planned length, so that it does not move while the run is live."""
        return warm_up_of(self.scenario, self.manifest.planned_s)

    @property
    def calendar(self) -> Calendar:
        return Calendar(self.started, self.manifest.zone)

    def moment(self, at_s: float) -> Phrase:
        """A run time, for a sentence: how far into the run, and when by the calendar."""
        return phrase("finding_part.moment", at=at_s, calendar=self.calendar.phrase(at_s))

    def first_at(self, at_s: float | None) -> Phrase:
        """When something first happened, or the whole run if that is not known."""
        if at_s is None:
            return self.whole_span()
        return phrase("finding_part.first", when=self.moment(at_s))

    def whole_span(self) -> Phrase:
        start, end = self.calendar.phrase(0), self.calendar.phrase(self.total.end_s)
        return phrase("finding_part.whole_run", start=start, end=end)
