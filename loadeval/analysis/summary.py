"""`summary.json`, from a run's record alone."""

from msgspec import UNSET, Struct, UnsetType, structs

from loadeval.analysis.figures import Coverage, Figures, figures_of
from loadeval.analysis.findings import find_all
from loadeval.analysis.gates import GateResult, judge_gates
from loadeval.analysis.ratings import RatingFigures, rating_figures
from loadeval.analysis.run import Run
from loadeval.analysis.stability import Stability, judge_stability
from loadeval.analysis.verdict import Finding, Status, not_judged_of, reasons_of, verdict_of
from loadeval.core.manifest import FORMAT, Command, DataFile
from loadeval.core.progress import Gap
from loadeval.messages.phrase import Phrase, Text


class RunCoverage(Coverage, kw_only=True):
    planned_s: float
    gaps: list[Gap]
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
    rate: float | None
    workers: int
    trial: dict[str, float]
    data: list[DataFile]
    watched: dict[str, Text]
    hardware: dict[str, str | int | list[str] | None]
    versions: dict[str, str]


class Measurements(Figures, kw_only=True):
    """All that a gate on the whole run can name."""

    coverage: RunCoverage
    stability: Stability


class Summary(Measurements, kw_only=True):
    format: int
    verdict: Status
    reasons: list[Phrase]
    not_judged: list[Phrase]
    run: RunFacts
    gates: list[GateResult]
    findings: list[Finding]
    ratings: RatingFigures | UnsetType = UNSET


def summarize(run: Run) -> Summary:
    measured = measure(run)
    gates = judge_gates(run.scenario, _outside_maintenance(run, measured), run.progress.worst)
    findings = find_all(run, measured, measured.stability, gates)
    verdict = verdict_of(findings)
    measured.stability.meets_standard &= verdict is Status.PASS
    return Summary(
        format=FORMAT,
        verdict=verdict,
        reasons=reasons_of(findings),
        not_judged=not_judged_of(findings),
        run=_facts(run),
        **structs.asdict(measured),
        gates=gates,
        findings=findings,
        ratings=rating_figures(run.ratings) if run.ratings and run.ratings.sheets else UNSET,
    )


def measure(run: Run) -> Measurements:
    figures = figures_of(run.total, run.scenario, run.manifest)
    coverage = RunCoverage(
        **structs.asdict(figures.coverage),
        planned_s=run.manifest.planned_s or figures.coverage.loaded_s,
        gaps=run.progress.gaps,
        ended="live" if run.live else run.progress.ended or "killed",
    )
    fields = structs.asdict(figures)
    fields["coverage"] = coverage
    return Measurements(**fields, stability=judge_stability(run, figures))


def _outside_maintenance(run: Run, measured: Measurements) -> Measurements:
    if not run.gated:
        return measured
    fields = structs.asdict(figures_of(run.gated, run.scenario, run.manifest))
    # The whole run's coverage already leaves out the stalls that were excused.
    return structs.replace(measured, **fields | {"coverage": measured.coverage})


def _facts(run: Run) -> RunFacts:
    manifest, scenario = run.manifest, run.scenario
    return RunFacts(
        name=scenario.name,
        id=manifest.id,
        command=manifest.command,
        started=manifest.started,
        demo=manifest.demo,
        mode=scenario.mode,
        seed=scenario.seed,
        users=scenario.load.users,
        rate=scenario.load.rate,
        workers=run.progress.workers,
        trial=manifest.trial,
        data=manifest.data,
        watched=manifest.watched,
        hardware=manifest.hardware,
        versions=manifest.versions,
    )
