"""Takes each window through the folds and into the record."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby

from loadeval.analysis.events.detector import Detector, DetectorState
from loadeval.analysis.figures import figures_of
from loadeval.analysis.period_gates import PeriodGates
from loadeval.analysis.run import Run
from loadeval.core.progress import Ended, Event, Gap, Progress
from loadeval.core.transcript import Transcript
from loadeval.core.window import Window
from loadeval.messages.phrase import Text, phrase
from loadeval.record.store import Writer
from loadeval.scenario.timeline import Phase


class Recorder:
    def __init__(self, writer: Writer) -> None:
        """Starts from whatever the record holds, so a new run and a resumed one are alike."""
        manifest, scenario = writer.manifest, writer.scenario
        progress, findings = (
            writer.state("progress", Progress),
            writer.state("findings", DetectorState),
        )
        self.run = run = Run(manifest, scenario, progress, findings, writer.total(), live=True)
        run.total.details.clear()  # nothing live shows them
        self.stop_reason: Text = ""  # set when a gate says that the run should stop
        self._writer = writer
        trial_ms = manifest.trial.get("median_ms", 0.0)
        self._detector = Detector(scenario, findings, trial_ms=trial_ms, started=run.started)
        figures = partial(figures_of, scenario=scenario, manifest=manifest)
        gates = sorted((g for g in scenario.gates if g.period_s), key=lambda g: g.period_s or 0)
        self._sliding = [
            PeriodGates(list(alike), progress.worst, figures)
            for _, alike in groupby(gates, lambda gate: gate.period_s)
        ]
        if gates:  # so that a period may span the resume
            for window in writer.since(writer.end_s() - float(gates[-1].period_s or 0)):
                self._slide(window)
            self.stop_reason = ""

    def add(self, window: Window, transcripts: Sequence[Transcript] = ()) -> list[Event]:
        """Returns the events to announce."""
        run, stalled_s = self.run, self.run.findings.stalled_s
        run.timeline.stamp(window)
        if window.loaded_s:
            window.observe("load", "users", window.total("user_s") / window.loaded_s)
        events = self._detector.feed(window)
        window.count("stalled_s", (), run.findings.stalled_s - stalled_s)
        self._slide(window)
        self._writer.write(
            {"progress": run.progress, "findings": run.findings}, window, transcripts
        )
        window.details = {}
        run.total.extend(window)
        return events

    def add_gap(self, start_s: float, end_s: float, cause: Text) -> None:
        gaps = self.run.progress.gaps
        if gaps and start_s < gaps[-1].end_s + 1e-6:  # no load came between the two
            gaps[-1].end_s = round(end_s, 3)
        else:
            gaps.append(Gap(round(start_s, 3), round(end_s, 3), cause))

    def mark(self, ended: Ended, note: Text = "") -> None:
        progress = self.run.progress
        progress.ended, progress.note = ended, note
        for sliding in self._sliding if ended else ():
            sliding.judge()
        self._writer.write({"progress": progress})

    def _slide(self, window: Window) -> None:
        if self._sliding and Phase.MAINTENANCE not in window.phases:
            for gate in (gate for sliding in self._sliding for gate in sliding.feed(window)):
                if gate.stops:
                    self.stop_reason = phrase("finding_part.stopped_by_gate", gate=gate.text)
