"""Which gates apply, and whether each holds."""

import re
from collections.abc import Iterable, Iterator, Mapping
from enum import StrEnum

from msgspec import Struct

from loadeval.analysis.figures import Figures
from loadeval.analysis.paths import Path, meanings_at, value_at
from loadeval.analysis.verdict import Finding, Status, finding
from loadeval.core.errors import OVERDUE, TESTER_LIMIT
from loadeval.core.figures import Meaning
from loadeval.core.progress import Period, WorstPeriod
from loadeval.messages.phrase import phrase
from loadeval.scenario.gate import Gate
from loadeval.scenario.root import Scenario
from loadeval.scenario.suite import Suite
from loadeval.workloads.suite.figures import REQUIRED

MAX_ERROR_RATE = 0.01
MAX_STALLED_SHARE = 0.01
# The default gates on correctness only catch a broken system. They are nobody's requirement.
LEAST_RIGHT_SHARE = 0.5
# Timers are this late on any host, so a smaller lag excuses no miss.
_USUAL_LAG_MS = 5.0
_ROUNDING = 1e-12


class Doubt(StrEnum):
    """Why a gate is neither a pass nor a failure."""

    NO_DATA = "no_data"
    CUT_OFF = "cut_off"
    TESTER = "tester"


class GateResult(Struct, kw_only=True):
    """A default gate with no data is `not_judged`, and one of the scenario's is inconclusive."""

    gate: str
    path: Path
    default: bool
    status: Status
    doubt: Doubt | None
    value: float | None
    limit: float
    margin: float | None
    period: Period | None  # This is the worst one, for a gate that is held over every period.


def default_gates(scenario: Scenario) -> list[Gate]:
    texts = [
        f"turns.error_rate <= {MAX_ERROR_RATE}",
        f"coverage.stalled_share <= {MAX_STALLED_SHARE}",
    ]
    if scenario.dialogues:
        texts.append(f"dialogues.success_rate >= {LEAST_RIGHT_SHARE}")
    for suite in scenario.suites:
        name = _quoted(suite.name)
        texts += [f"suites.{name}.{figure} >= {LEAST_RIGHT_SHARE}" for figure in _held_to(suite)]
    own = {gate.path for gate in scenario.gates}
    return [gate for gate in map(Gate, texts) if gate.path not in own]


def _quoted(name: str) -> str:
    if re.fullmatch(r"[\w-]+", name):
        return name
    return f"'{name}'" if '"' in name else f'"{name}"'


def _held_to(suite: Suite) -> tuple[str, ...]:
    """The standard's figures alone would pass a target that rejects everything.

    For some functions the standard names none, which would pass one that is always wrong.
    """
    figures = REQUIRED[suite.function] or ("accuracy",)
    return (*figures, "recall") if suite.function == "rejection" else figures


def judge_gates(
    scenario: Scenario, results: Struct, worst: Mapping[str, WorstPeriod]
) -> list[GateResult]:
    """`results` is the figures of a run, or the scores of saved results."""
    own = [_judge(gate, results, worst.get(gate.text), default=False) for gate in scenario.gates]
    return own + [_judge(gate, results, None, default=True) for gate in default_gates(scenario)]


def gate_findings(gates: Iterable[GateResult]) -> Iterator[Finding]:
    for result in gates:
        gate, value, period = result.gate, result.value or 0, result.period
        if result.status is Status.PASS:
            continue
        if result.status is Status.NOT_JUDGED:
            text = phrase("finding.default_no_data", path=".".join(result.path))
        elif result.doubt is Doubt.NO_DATA:
            text = phrase("finding.gate_no_data", gate=gate)
        elif result.doubt is Doubt.CUT_OFF:
            text = phrase("finding.gate_cut_off", gate=gate)
        elif result.doubt is Doubt.TESTER:
            text = phrase("finding.gate_tester", gate=gate)
        elif period:
            span = {"start": period.start_s, "end": period.end_s}
            text = phrase("finding.period_failed", gate=gate, value=value, **span)
        else:
            text = phrase("finding.gate_failed", gate=gate, value=value)
        yield finding(result.status, text)


def gates_latency(scenario: Scenario) -> bool:
    """Whether any of the scenario's gates limits how long a user waits."""
    return any({"latency", "first_token"} & set(gate.path) for gate in scenario.gates)


def _judge(gate: Gate, results: Struct, worst: WorstPeriod | None, default: bool) -> GateResult:
    value = (worst.value if worst else None) if gate.period_s else value_at(results, gate.path)
    doubt: Doubt | None = Doubt.NO_DATA
    status = Status.NOT_JUDGED if default else Status.INCONCLUSIVE
    if value is not None:
        doubt = _doubt(gate, value, results) if isinstance(results, Figures) else None
        status = Status.INCONCLUSIVE if doubt else Status.PASS if gate.holds(value) else Status.FAIL
    return GateResult(
        gate=gate.text,
        path=gate.path,
        default=default,
        status=status,
        doubt=doubt,
        value=value,
        limit=gate.limit,
        margin=None if value is None else gate.margin(value),
        period=Period(worst.start_s, worst.end_s) if worst else None,
    )


def _doubt(gate: Gate, value: float, figures: Figures) -> Doubt | None:
    meanings, tester = meanings_at(type(figures), gate.path), figures.generator
    counts_overdue_turns = gate.path in [("turns", "errors", kind) for kind in OVERDUE]
    if tester.saturated and (Meaning.TIMED in meanings or counts_overdue_turns):
        return Doubt.TESTER
    if gate.holds(value):
        flattered = Meaning.OMITS_CUT_OFF in meanings and not gate.period_s
        holds = not flattered or gate.holds(_with_cut_off_as_failures(gate, value, figures))
        return None if holds else Doubt.CUT_OFF
    miss = -gate.margin(value)
    if Meaning.TAIL in meanings and max(_USUAL_LAG_MS, miss) < (tester.lag_p99_ms or 0):
        return Doubt.TESTER  # Its own lag could be all of the miss.
    return Doubt.TESTER if _lost_turns_explain(gate, miss, meanings, figures) else None


def _with_cut_off_as_failures(gate: Gate, rate: float, figures: Figures) -> float:
    ended = value_at(figures, (*gate.path[:-1], "ended")) or 0
    cut_off = value_at(figures, (*gate.path[:-1], "cut_off")) or 0
    return rate * ended / (ended + cut_off)


def _lost_turns_explain(gate: Gate, miss: float, meanings: set[Meaning], figures: Figures) -> bool:
    """A gate that fails only by the turns which the tester may have lost proves nothing."""
    kinds = {TESTER_LIMIT, *(OVERDUE if figures.generator.saturated else ())}
    lost = sum(count for kind, count in figures.turns.errors.items() if kind in kinds)
    wholes = {
        "turns": ("turns", "total"),
        "dialogues": ("dialogues", "ended"),
        "suites": (*gate.path[:2], "cases"),
    }
    whole = value_at(figures, wholes[gate.path[0]]) if gate.path[0] in wholes else None
    if not (lost and whole):
        return False
    slack = lost if Meaning.COUNT in meanings else lost / whole
    # The record does not say in which period they were lost, so it may have been the worst one.
    return bool(gate.period_s) or miss <= slack + _ROUNDING
