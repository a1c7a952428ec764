"""What a run shows of each clause of GB/T 41813.2. Weak evidence is `not_tested`, never `met`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from loadeval.analysis.findings import CONTEXT
from loadeval.scenario.gate import Gate
from loadeval.workloads.suite.figures import REQUIRED

Summary = Mapping[str, Any]
# Distinct cases behind a `met`: table 1's figures, or else table 2's for one business.
LEAST_CASES = {"sensitive": 1000, "entities": 1000}
USUAL_LEAST = 200


@dataclass
class Clause:
    number: str
    name: str
    status: str
    why: list[str]  # names in the `why` table of words
    figures: list[tuple[str, str, float | None]] = field(default_factory=list)  # of, name, value

    @property
    def least(self) -> int:
        return LEAST_CASES.get(self.name, USUAL_LEAST)


def judge_clauses(summary: Summary) -> list[Clause]:
    functions = [
        _function(summary, f"6.{place}", function) for place, function in enumerate(REQUIRED, 1)
    ]
    clauses = [
        Clause("5.1", "data", "not_tested", ["audit"]),
        _tool(summary),
        _results(summary),
        *functions,
        _effect([clause for clause in functions if clause.figures]),
        _efficiency(summary),
        _stability(summary),
        Clause("A", "subjective", "not_tested", ["rated" if "ratings" in summary else "optional"]),
    ]
    for clause in clauses if summary["run"]["demo"] else ():
        if clause.status != "not_tested":
            clause.status, clause.why = "not_tested", ["real_target"]
    return clauses


def _judged(summary: Summary, gates: list[Summary], doubts: list[str]) -> tuple[str, list[str]]:
    statuses = {gate["status"] for gate in gates}
    if "fail" in statuses:
        return "not_met", ["gate_failed"]
    if "inconclusive" in statuses:
        doubts.append("gate_undecided")
    if summary["coverage"]["ended"] != "finished":
        doubts.append("incomplete")
    return ("not_tested", list(dict.fromkeys(doubts))) if doubts else ("met", ["gates_hold"])


def _function(summary: Summary, number: str, function: str) -> Clause:
    gates: list[Summary] = []
    doubts, figures = [], []
    for path, workload, required, size, done in _workloads(summary, function):
        own = [gate for gate in summary["gates"] if tuple(gate["path"][: len(path)]) == path]
        own = [gate for gate in own if "latency" not in gate["path"][len(path) :]]
        gates += own
        shown = required or ["accuracy"]
        figures += [(path[-1], name, workload[name]) for name in shown]
        floors = {gate["path"][-1] for gate in own if _is_floor(gate, len(path))}
        if not floors >= set(shown):
            doubts.append("no_requirement")
        if min(size, done) < LEAST_CASES.get(function, USUAL_LEAST):
            doubts.append("few_cases")
        if any(workload.get("unjudged", {}).values()):
            doubts.append("unjudged")
    if not figures:
        return Clause(number, function, "not_tested", ["no_cases"])
    return Clause(number, function, *_judged(summary, gates, doubts), figures)


def _workloads(
    summary: Summary, function: str
) -> Iterator[tuple[tuple[str, ...], Summary, list[str], int, int]]:
    """For each that was exercised: its path, figures, required ones, size, and cases judged."""
    for name, suite in summary["suites"].items():
        if suite["function"] == function and suite["cases"]:
            yield ("suites", name), suite, suite["required"], suite["size"], suite["cases"]
    if function == "multi_turn" and (dialogues := summary["dialogues"]) and dialogues["ended"]:
        size = next(
            file["rows"] for file in summary["run"]["data"] if file["stream"] == "dialogues"
        )
        yield ("dialogues",), dialogues, ["success_rate"], size, dialogues["ended"]


def _is_floor(gate: Summary, depth: int) -> bool:
    """Our default gates only catch a broken system; they are nobody's requirement."""
    own = not gate["default"] and len(gate["path"]) == depth + 1
    return own and not Gate(gate["gate"]).holds(1e-9)


def _effect(exercised: list[Clause]) -> Clause:
    statuses = {clause.status for clause in exercised}
    status = "not_met" if "not_met" in statuses else "met" if statuses == {"met"} else "not_tested"
    return Clause("7.1", "effect", status, [f"functions_{status}"])


def _efficiency(summary: Summary) -> Clause:
    timed = [gate for gate in summary["gates"] if {"latency", "throughput"} & {*gate["path"]}]
    doubts = [] if timed else ["no_requirement"]
    # Turns that fail fast, or never start during a stall, flatter the times.
    others = (gate for gate in summary["gates"] if gate["path"][0] in ("turns", "coverage"))
    if any(gate["status"] != "pass" for gate in others):
        doubts.append("failed_turns")
    figures = [
        ("", "mean_ms", summary["latency"]["mean_ms"]),
        ("", "text_kb_per_s", summary["throughput"]["text_kb_per_s"]),
    ]
    return Clause("7.2", "efficiency", *_judged(summary, timed, doubts), figures)


def _stability(summary: Summary) -> Clause:
    stability = summary["stability"]
    if stability["meets_standard"]:
        return Clause("7.3", "stability", "met", ["steady"])
    if faults := sorted({found["code"] for found in summary["findings"]} & {"event", "growing"}):
        return Clause("7.3", "stability", "not_met", faults)
    return Clause("7.3", "stability", "not_tested", stability["unmet"] or ["no_pass"])


def _tool(summary: Summary) -> Clause:
    resources = summary["stability"]["resources"]
    watched = any(
        trends.keys() >= {"rss", "cpu", "handles"}
        for owner, trends in resources.items()
        if owner not in CONTEXT
    )
    if watched and summary["stability"]["functions"]:
        return Clause("5.2", "tool", "met", ["tool"])
    return Clause("5.2", "tool", "not_tested", ["unwatched"])


def _results(summary: Summary) -> Clause:
    doubts = [] if any(not gate["default"] for gate in summary["gates"]) else ["no_requirement"]
    if summary["verdict"] == "inconclusive":
        doubts.append("no_verdict")
    return Clause("5.5", "results", "not_tested" if doubts else "met", doubts or ["results"])
