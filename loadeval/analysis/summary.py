"""`summary.json`, from a run's record alone."""

from datetime import datetime

from msgspec import UNSET, Struct, UnsetType, structs

from loadeval.analysis.cost import cost_findings
from loadeval.analysis.deaths import worker_findings
from loadeval.analysis.drills.result import DrillResult
from loadeval.analysis.figures import Coverage, Figures, figures_of
from loadeval.analysis.findings import load_not_proved, other_findings
from loadeval.analysis.gates import STALLED_SHARE, GateResult, gate_findings, judge_gates
from loadeval.analysis.incidents.judge import most_stalled, stalled_s
from loadeval.analysis.judges import doubt_gates, judge_findings
from loadeval.analysis.last_against_first import last_against_first
from loadeval.analysis.over_time import OverTime, judge_over_time
from loadeval.analysis.paths import value_at
from loadeval.analysis.pattern_timeouts import timeout_findings
from loadeval.analysis.periods import PeriodFigures, period_figures, period_windows
from loadeval.analysis.ratings import RatingFigures, rating_figures
from loadeval.analysis.rests import Rest, rests_of
from loadeval.analysis.run import Run
from loadeval.analysis.spikes import SpikeResult, judge_spikes
from loadeval.analysis.stability import (
    Stability,
    judge_stability,
    resource_findings,
    watches_resources,
)
from loadeval.analysis.user_model import held_back_share, load_held_back, off_task_findings
from loadeval.analysis.users import gates_by_user, load_short, parked_share, users_parked
from loadeval.analysis.verdict import Finding, Part, Status, parts_of, texts_of, verdict_of
from loadeval.core.figures import Share
from loadeval.core.manifest import FORMAT, Command, DataFile
from loadeval.core.progress import Gap, Period
from loadeval.core.reading import Reading
from loadeval.core.seal import Seal
from loadeval.core.window import Window, ratio
from loadeval.messages.formatting import Language
from loadeval.messages.phrase import Phrase, Text
from loadeval.messages.times import Calendar
from loadeval.workloads.judge.figures import JudgeFigures, judge_figures

MAX_LEFT_OUT = 200
# Among a live run's first hundred turns, one failure breaks the default gate and means nothing yet.
_LEAST_LIVE_FAILURES = 10


class RunCoverage(Coverage, kw_only=True):
    parked_share: Share
    held_back_share: Share
    planned_s: float
    gaps: list[Gap]
    # Gates leave these periods out: maintenance, and incidents that an allowance excuses.
    left_out: list[Period]
    ended: str


class RunFacts(Struct, kw_only=True):
    name: str
    id: str
    command: Command
    started: str
    demo: bool
    mode: str
    seed: int
    users: int
    # Under a profile, `users` or `rate` is its 100%, and these are the most that was planned.
    peak_users: int | None = None
    peak_rate: float | None = None
    rate: float | None
    workers: int
    trial: dict[str, float]
    data: list[DataFile]
    readings: list[Reading]
    watched: dict[str, Text]
    hardware: dict[str, str | int | list[str] | None]
    versions: dict[str, str]
    imported_from: str | None
    lang: Language = "en"
    zone: str = "UTC"

    @property
    def calendar(self) -> Calendar:
        return Calendar(datetime.fromisoformat(self.started), self.zone)


class Measurements(Figures, kw_only=True):
    """All that a gate on the whole run can name."""

    coverage: RunCoverage
    stability: Stability


class Summary(Measurements, kw_only=True):
    format: int
    verdict: Status
    parts: dict[Part, Status]
    reasons: list[Phrase]
    notes: list[Phrase]
    not_judged: list[Phrase]
    digest: str
    seal: Seal
    run: RunFacts
    gates: list[GateResult]
    findings: list[Finding]
    periods: list[PeriodFigures] = []
    last_against_first: Phrase | None = None
    phases: dict[str, Figures] = {}  # These are the profile's named phases that came.
    spikes: list[SpikeResult] = []
    rests: list[Rest] = []
    drills: list[DrillResult] = []
    judges: dict[str, JudgeFigures] = {}
    ratings: RatingFigures | UnsetType = UNSET


def summarize(run: Run) -> Summary:
    """The verdict is a pure function of the run. A live run is judged by this same function."""
    measured, over_time = measure(run)
    gates = _judge_gates(run, measured, over_time)
    judges = judge_figures(run.total, run.scenario)
    doubt_gates(gates, judges, run.total.loaded_s)
    unproved = [
        *load_short(run, over_time.counted),
        *load_not_proved(run, measured),
        *load_held_back(run),
    ]
    was_limit = measured.generator.distorts_load
    spikes, spike_findings = judge_spikes(run, over_time.left_out, was_limit)
    findings = [
        *spike_findings,
        *gate_findings(gates, run),
        *gates_by_user(run, gates, over_time.eras),
        *over_time.findings,
        *worker_findings(run, measured, over_time.incidents),
        *users_parked(run, over_time.counted),
        *unproved,
        *resource_findings(run, measured.stability),
        *other_findings(run, measured),
        *judge_findings(judges, gates),
        *cost_findings(run.scenario, measured),
        *off_task_findings(run, measured, gates),
        *timeout_findings(run.total, measured, gates),
    ]
    findings.sort(key=lambda found: (found.status.rank, list(Part).index(found.part)))
    verdict = verdict_of(findings)
    measured.stability.meets_standard &= verdict is Status.PASS
    windows = period_windows(run)
    periods = period_figures(run, windows, [*run.recorded_events.events, *over_time.events])
    return Summary(
        format=FORMAT,
        verdict=verdict,
        parts=parts_of(findings, _asked(run, gates), proved=not unproved),
        reasons=texts_of(findings, Status.FAIL, Status.INCONCLUSIVE),
        notes=texts_of(findings, Status.NOTE),
        not_judged=texts_of(findings, Status.NOT_JUDGED),
        digest=run.digests.with_ratings,
        seal=run.digests.seal,
        run=_facts(run),
        **structs.asdict(measured),
        gates=gates,
        findings=findings,
        periods=periods,
        last_against_first=last_against_first(run, windows, periods, findings),
        phases=_phase_figures(run, run.total),
        spikes=spikes,
        rests=rests_of(run),
        drills=over_time.drills,
        judges=judges,
        ratings=rating_figures(run.ratings) if run.ratings and run.ratings.sheets else UNSET,
    )


def measure(run: Run) -> tuple[Measurements, OverTime]:
    figures = figures_of(run.total, run.scenario, run.manifest)
    over_time = judge_over_time(run, figures)
    stalled = ratio(stalled_s(run, over_time.incidents), run.total.loaded_s)
    if stalled is not None:  # A record in format 1 counted its stalls window by window.
        stalled = min(stalled + (figures.coverage.stalled_share or 0), 1)
    fields = structs.asdict(figures)
    fields["coverage"] = RunCoverage(
        loaded_s=figures.coverage.loaded_s,
        stalled_share=stalled,
        parked_share=parked_share(run, run.total),
        held_back_share=held_back_share(run),
        planned_s=run.manifest.planned_s or figures.coverage.loaded_s,
        gaps=run.progress.gaps,
        left_out=over_time.left_out[:MAX_LEFT_OUT],
        ended="live" if run.live else run.progress.ended or "killed",
    )
    stability = judge_stability(run, figures, over_time.events)
    return Measurements(**fields, stability=stability), over_time


def _judge_gates(run: Run, measured: Measurements, over_time: OverTime) -> list[GateResult]:
    counted, worst = measured, dict(run.progress.worst)
    if over_time.left_out:
        fields = structs.asdict(
            figures_of(over_time.counted, run.scenario, run.manifest, run.total)
        )
        # The whole run's coverage already leaves out the stalls that were excused.
        fields["coverage"] = measured.coverage
        # What was spent in an excused period is still spent.
        fields["cost"].total = measured.cost.total
        counted = structs.replace(measured, **fields)
    for gate in run.scenario.gates:
        # Stalls are found only afterwards, so the periods that were folded as they came lack them.
        if gate.period_s and gate.path == STALLED_SHARE:
            found = most_stalled(run, over_time.incidents, gate.period_s)
            if periods := [period for period in (found, worst.get(gate.text)) if period]:
                worst[gate.text] = min(periods, key=lambda period: gate.margin(period.value))
    pooled, phases = bool(run.manifest.imported_from), _phase_figures(run, over_time.counted)
    gates = judge_gates(run.scenario, counted, worst, pooled, phases)
    if run.live and measured.turns.failed < _LEAST_LIVE_FAILURES:
        gates = [
            g for g in gates if not (g.default and g.part is Part.UP and g.status is Status.FAIL)
        ]
    whole_phases = _phase_figures(run, run.total) if over_time.left_out else phases
    for result in gates:
        figures = whole_phases.get(result.phase) if result.phase else measured
        # A gate on periods leaves out those of drills, and so needs the whole run's figure too.
        is_comparable = not result.period or any(one.ran for one in over_time.drills)
        if is_comparable and (whole := value_at(figures, result.path)) != result.value:
            result.whole_run_value = whole
    return gates


def _phase_figures(run: Run, total: Window) -> dict[str, Figures]:
    return {
        name: figures_of(total.during[name], run.scenario, run.manifest, run.total)
        for name in run.timeline.names
        if name in total.during
    }


def _asked(run: Run, gates: list[GateResult]) -> set[Part]:
    """A part is left out only by the user's own choice."""
    asked = {Part.UP, *(gate.part for gate in gates)}
    if run.is_soak:
        asked.add(Part.FAST)
    if run.scenario.invariants:
        asked.add(Part.RIGHT)
    if watches_resources(run):
        asked.add(Part.STEADY)
    return asked


def _facts(run: Run) -> RunFacts:
    manifest, scenario, load = run.manifest, run.scenario, run.scenario.load
    peak = run.timeline.peak_level(0, run.total.end_s)
    return RunFacts(
        name=scenario.name,
        id=manifest.id,
        command=manifest.command,
        started=manifest.started,
        demo=manifest.demo,
        mode=scenario.mode,
        seed=scenario.seed,
        users=load.users,
        peak_users=load.users_at(peak) if load.profile and not load.rate else None,
        peak_rate=peak * load.rate if load.profile and load.rate else None,
        rate=load.rate,
        workers=run.progress.workers,
        trial=manifest.trial,
        data=manifest.data,
        readings=manifest.readings,
        watched=manifest.watched,
        hardware=manifest.hardware,
        versions=manifest.versions,
        imported_from=manifest.imported_from,
        lang=manifest.lang,
        zone=manifest.zone,
    )
