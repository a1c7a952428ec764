"""What a run shows of each clause of GB/T 41813.2. Weak evidence is `not_tested`, never `met`."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from loadeval.analysis.gates import GateResult
from loadeval.analysis.paths import Path, value_at
from loadeval.analysis.summary import Summary
from loadeval.analysis.verdict import Part, Status
from loadeval.core.conversation import DIALOGUES
from loadeval.scenario.gate import Gate
from loadeval.workloads.suite.figures import REQUIRED

# A clause is met only on this many distinct cases: table 1's figures, or else table 2's for one
# business.
LEAST_CASES = {"sensitive": 1000, "entities": 1000}
USUAL_LEAST = 200
# Clause 5.2 asks that the tool monitors these.
_MONITORED = {"rss", "cpu", "handles"}
_SHOWN_BY_A_LOG = ("efficiency", "stability")
_NEARLY_ZERO = 1e-9


class Compliance(StrEnum):
    MET = "met"
    NOT_MET = "not_met"
    NOT_TESTED = "not_tested"


class ShownFigure(NamedTuple):
    workload: str
    name: str
    value: float | None


@dataclass
class Clause:
    number: str
    name: str
    status: Compliance
    why: list[str]  # These name entries of the catalogue's `why` table.
    figures: list[ShownFigure] = field(default_factory=list)

    @property
    def least(self) -> int:
        return LEAST_CASES.get(self.name, USUAL_LEAST)


class _Exercise(NamedTuple):
    """A workload that exercised one of the standard's functions."""

    path: Path
    required: list[str]
    distinct_cases: int
    has_unjudged_labels: bool


def judge_clauses(summary: Summary) -> list[Clause]:
    functions = [
        _function(summary, f"6.{place}", function) for place, function in enumerate(REQUIRED, 1)
    ]
    rated = "rated" if summary.ratings else "optional"
    clauses = [
        Clause("5.1", "data", Compliance.NOT_TESTED, ["audit"]),
        _tool(summary),
        _results(summary),
        *functions,
        _effect([clause for clause in functions if clause.figures]),
        _efficiency(summary),
        _stability(summary),
        Clause("A", "subjective", Compliance.NOT_TESTED, [rated]),
    ]
    for clause in clauses:
        if summary.run.demo and clause.status is not Compliance.NOT_TESTED:
            clause.status, clause.why = Compliance.NOT_TESTED, ["real_target"]
        elif summary.run.imported_from:
            _limit_to_log(clause)
    return clauses


def _limit_to_log(clause: Clause) -> None:
    """A log holds no texts and names no function. It can only show a target slow or unstable."""
    shows_fault = clause.name in _SHOWN_BY_A_LOG and clause.status is Compliance.NOT_MET
    clause.figures = [figure for figure in clause.figures if figure.name == "mean_ms"]
    if not shows_fault:
        clause.status, clause.why = Compliance.NOT_TESTED, ["imported"]


def _judged(
    summary: Summary, gates: list[GateResult], doubts: list[str]
) -> tuple[Compliance, list[str]]:
    statuses = {gate.status for gate in gates}
    if Status.FAIL in statuses:
        return Compliance.NOT_MET, ["gate_failed"]
    if Status.INCONCLUSIVE in statuses:
        doubts.append("gate_undecided")
    if summary.coverage.ended != "finished":
        doubts.append("incomplete")
    if doubts:
        return Compliance.NOT_TESTED, list(dict.fromkeys(doubts))
    return Compliance.MET, ["gates_hold"]


def _function(summary: Summary, number: str, function: str) -> Clause:
    gates: list[GateResult] = []
    doubts, figures = [], []
    for path, required, distinct_cases, has_unjudged_labels in _exercises(summary, function):
        depth = len(path)
        own = [
            g for g in summary.gates if g.path[:depth] == path and "latency" not in g.path[depth:]
        ]
        gates += own
        figures += [ShownFigure(path[-1], n, value_at(summary, (*path, n))) for n in required]
        if not {gate.path[-1] for gate in own if _is_requirement(gate, depth)} >= set(required):
            doubts.append("no_requirement")
        if distinct_cases < LEAST_CASES.get(function, USUAL_LEAST):
            doubts.append("few_cases")
        if has_unjudged_labels:
            doubts.append("unjudged")
    if not figures:
        return Clause(number, function, Compliance.NOT_TESTED, ["no_cases"])
    if not gates and all(figure.value is None for figure in figures):
        return Clause(number, function, Compliance.NOT_TESTED, ["judge_none"])
    return Clause(number, function, *_judged(summary, gates, doubts), figures)


def _exercises(summary: Summary, function: str) -> Iterator[_Exercise]:
    for name, suite in summary.suites.items():
        if suite.function == function and suite.cases:
            required, distinct = suite.required or ["accuracy"], min(suite.size, suite.cases)
            has_unjudged = any(
                (*suite.unjudged.values(), suite.judge_errors, suite.pattern_timeouts)
            )
            yield _Exercise(("suites", name), required, distinct, has_unjudged)
    if function == "multi_turn" and summary.dialogues and summary.dialogues.ended:
        tasks = next(file.rows for file in summary.run.data if file.workload == DIALOGUES)
        yield _Exercise((DIALOGUES,), ["success_rate"], min(tasks, summary.dialogues.ended), False)


def _is_requirement(gate: GateResult, depth: int) -> bool:
    """Our default gates are nobody's requirement, and nor is a gate that 0% would pass."""
    own = not gate.default and len(gate.path) == depth + 1
    return own and not Gate(gate.gate).holds(_NEARLY_ZERO)


def _effect(exercised: list[Clause]) -> Clause:
    statuses = {clause.status for clause in exercised}
    status = Compliance.MET if statuses == {Compliance.MET} else Compliance.NOT_TESTED
    if Compliance.NOT_MET in statuses:
        status = Compliance.NOT_MET
    return Clause("7.1", "effect", status, [f"functions_{status}"])


def _efficiency(summary: Summary) -> Clause:
    timed = [gate for gate in summary.gates if {"latency", "throughput"} & {*gate.path}]
    doubts = [] if timed else ["no_requirement"]
    # Turns that fail fast, or never start during a stall, flatter the times.
    if summary.parts[Part.UP] is not Status.PASS:
        doubts.append("failed_turns")
    figures = [
        ShownFigure("", "mean_ms", summary.latency.mean_ms),
        ShownFigure("", "text_kb_per_s", summary.throughput.text_kb_per_s),
    ]
    if any(found.code == "gate_by_user" for found in summary.findings):
        return Clause("7.2", "efficiency", Compliance.NOT_MET, ["gate_failed"], figures)
    return Clause("7.2", "efficiency", *_judged(summary, timed, doubts), figures)


def _stability(summary: Summary) -> Clause:
    stability = summary.stability
    if stability.meets_standard:
        return Clause("7.3", "stability", Compliance.MET, ["steady"])
    faults = ["event"] * any(found.event for found in summary.findings)
    faults += ["growing"] * any(found.code == "growing" for found in summary.findings)
    if faults:
        return Clause("7.3", "stability", Compliance.NOT_MET, faults)
    return Clause("7.3", "stability", Compliance.NOT_TESTED, stability.unmet or ["no_pass"])


def _tool(summary: Summary) -> Clause:
    watched = any(trends.keys() >= _MONITORED for trends in summary.stability.of_target().values())
    if watched and summary.answers.judged:
        return Clause("5.2", "tool", Compliance.MET, ["tool"])
    return Clause("5.2", "tool", Compliance.NOT_TESTED, ["unwatched"])


def _results(summary: Summary) -> Clause:
    doubts = [] if any(not gate.default for gate in summary.gates) else ["no_requirement"]
    if summary.verdict is Status.INCONCLUSIVE:
        doubts.append("no_verdict")
    status = Compliance.NOT_TESTED if doubts else Compliance.MET
    return Clause("5.5", "results", status, doubts or ["results"])
