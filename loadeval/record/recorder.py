"""Takes each window into the record, and keeps the verdict on the run so far."""

from collections.abc import Mapping, Sequence
from itertools import groupby

from loadeval.analysis.drill_periods import drill_periods
from loadeval.analysis.figures import Figures, figures_of
from loadeval.analysis.live import LiveVerdict
from loadeval.analysis.period_gates import PeriodGates
from loadeval.analysis.run import Run
from loadeval.analysis.series import Series
from loadeval.analysis.summary import Summary, summarize
from loadeval.analysis.verdict import Status
from loadeval.core.log import carrying_on
from loadeval.core.progress import Ended, Event, Gap, Progress
from loadeval.core.resources import LOAD
from loadeval.core.transcript import Transcript
from loadeval.core.window import Window
from loadeval.messages.phrase import Text, phrase
from loadeval.record.intervals import IntervalWriter
from loadeval.record.load import read_run
from loadeval.record.series import SeriesWriter
from loadeval.record.store import MINUTES, RAW, Writer
from loadeval.scenario.gate import Gate
from loadeval.scenario.timeline import Phase

# From this length on, a live run's resources are judged by the minute, which is far quicker.
_BY_THE_MINUTE_S = 3600


class Recorder:
    def __init__(self, writer: Writer, judges_live: bool = True) -> None:
        """Starts from whatever the record holds, so a new run and a resumed one are alike."""
        progress, total = writer.state("progress", Progress), writer.total()
        total.details.clear()  # Nothing live shows them.
        no_series = Series({}, {}, [])
        self.run = Run(
            writer.manifest, writer.scenario, progress, writer, total, no_series, live=True
        )
        self.stop_reason: Text = ""  # This is set when a gate says that the run should stop.
        # What was watched or went unseen before a resume still bears on the verdict.
        self._watched_before = dict(writer.manifest.watched) if total.loaded_s else {}
        self._unseen_before = list(writer.manifest.unseen) if total.loaded_s else []
        self._writer, self._series = writer, SeriesWriter(writer)
        self._intervals = IntervalWriter(writer)
        self._live = LiveVerdict(self.run) if judges_live else None
        gates = sorted((g for g in writer.scenario.gates if g.period_s), key=_period_s)
        self._period_gates = [
            PeriodGates(list(alike), progress.worst, self._figures)
            for _, alike in groupby(gates, _period_s)
        ]
        if gates:  # A period may span the resume.
            for window in writer.windows(RAW, writer.end_s() - _period_s(gates[-1])):
                self._feed_period_gates(window)
            self.stop_reason = ""

    @property
    def summary(self) -> Summary | None:
        """The latest verdict on the run so far."""
        return self._live.summary if self._live else None

    def add(self, window: Window, transcripts: Sequence[Transcript] = ()) -> list[Event]:
        """Returns the events to announce."""
        run = self.run
        run.timeline.stamp(window)
        if window.loaded_s:
            window.observe(LOAD, "users", window.total("user_s") / window.loaded_s)
            if run.scenario.load.rate and run.scenario.load.profile:
                arrived = window.total("started") + window.total("turns", None, "dropped")
                window.observe(LOAD, "arrivals", arrived / window.loaded_s)
        if drill_periods(run, window.start_s, window.end_s):
            window.items = {}  # Cases and users are kept by era, and cannot be taken out later.
        self._feed_period_gates(window)
        self._writer.write({"progress": run.progress}, window, transcripts)
        window.details, window.items = {}, {}
        run.total.extend(window)
        self._series.catch_up(run.total)
        self._intervals.catch_up()
        return self._judge(self._live) if self._live and self._live.is_due(window) else []

    def note_watched(self, watched: Mapping[str, Text], unseen: Sequence[Text]) -> None:
        manifest = self.run.manifest
        now = {**watched, **self._watched_before}, self._unseen_before or list(unseen)
        if now != (manifest.watched, manifest.unseen):
            manifest.watched, manifest.unseen = now
            self._writer.write({"manifest": manifest})

    def add_gap(self, start_s: float, end_s: float, cause: Text) -> None:
        gaps = self.run.progress.gaps
        if gaps and start_s < gaps[-1].end_s + 1e-6:  # No load came between the two.
            gaps[-1].end_s = round(end_s, 3)
        else:
            gaps.append(Gap(round(start_s, 3), round(end_s, 3), cause))

    def mark(self, ended: Ended, note: Text = "") -> None:
        progress = self.run.progress
        progress.ended, progress.note = ended, note
        if ended:
            for gates in self._period_gates:
                gates.judge()
        self._writer.write({"progress": progress})

    def _judge(self, live: LiveVerdict) -> list[Event]:
        summary = None
        # The load is worth more than the live view. A fault here will show again in the report.
        with carrying_on("judge the run so far", Exception):
            level = MINUTES if self.run.total.loaded_s > _BY_THE_MINUTE_S else RAW
            summary = summarize(read_run(self._writer, level))
        if summary:
            # The scenario's own gates come first in a summary, and the default ones after them.
            for result, gate in zip(summary.gates, self.run.scenario.gates, strict=False):
                if result.status is Status.FAIL:
                    self._stop_for(gate)
        return live.update(summary)

    def _figures(self, period: Window) -> Figures:
        # The first period is not yet in the total, and is itself all that there is.
        whole = self.run.total if self.run.total.loaded_s else period
        return figures_of(period, self.run.scenario, self.run.manifest, whole)

    def _feed_period_gates(self, window: Window) -> None:
        drills = drill_periods(self.run, window.start_s, window.end_s)
        if Phase.MAINTENANCE not in window.phases and not drills:
            for gates in self._period_gates:
                for gate in gates.feed(window):
                    self._stop_for(gate)

    def _stop_for(self, gate: Gate) -> None:
        if gate.stops:
            self.stop_reason = phrase("finding_part.stopped_by_gate", gate=gate.text)


def _period_s(gate: Gate) -> float:
    return float(gate.period_s or 0)
