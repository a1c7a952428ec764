"""Which gates apply, and whether each holds."""

import re
from collections.abc import Iterable, Iterator, Mapping
from enum import StrEnum

from msgspec import Struct

from loadeval.analysis.cost import AMOUNTS, COST, bounds
from loadeval.analysis.figures import Figures
from loadeval.analysis.gate_units import Unit, unit_of, written
from loadeval.analysis.paths import Path, meanings_at, value_at
from loadeval.analysis.run import Run
from loadeval.analysis.tokens import Cost
from loadeval.analysis.verdict import Finding, Part, Status, finding
from loadeval.core.conversation import DIALOGUES
from loadeval.core.errors import OVERDUE, TESTER_LIMIT
from loadeval.core.figures import Meaning
from loadeval.core.progress import Period, WorstPeriod
from loadeval.messages.formatting import number
from loadeval.messages.phrase import Phrase, Value, phrase
from loadeval.scenario.gate import Gate
from loadeval.scenario.root import Scenario
from loadeval.scenario.suite import Suite
from loadeval.workloads.suite.figures import REQUIRED

STALLED_SHARE = ("coverage", "stalled_share")
# Timers are this late on any host, so a smaller lag excuses no miss.
_USUAL_LAG_MS = 5.0
_ROUNDING = 1e-12
# A suite's latency is among its figures, so being timed comes first.
_PARTS = (
    (Meaning.TIMED, Part.FAST),
    (Meaning.OF_ANSWERS, Part.RIGHT),
    (Meaning.OF_RESOURCES, Part.STEADY),
)
_ADVICE = {
    Part.UP: phrase("advice.errors"),
    Part.FAST: phrase("advice.slow"),
    Part.RIGHT: phrase("advice.less_right"),
    Part.STEADY: phrase("advice.leak"),
}


class Doubt(StrEnum):
    """Why a gate is neither a pass nor a failure."""

    NO_DATA = "no_data"
    CUT_OFF = "cut_off"
    TESTER = "tester"
    JUDGE = "judge"
    ESTIMATED = "estimated"
    # It is a default gate, and the figure is neither plainly broken nor plainly good.
    NO_REQUIREMENT = "no_requirement"


class GateResult(Struct, kw_only=True):
    """A default gate with no data is `not_judged`, and one of the scenario's is inconclusive."""

    gate: str
    path: Path
    part: Part
    default: bool
    status: Status
    doubt: Doubt | None
    value: float | None
    # Where the gate leaves periods out and that moves the figure, this is the one with them in.
    whole_run_value: float | None = None
    limit: float
    unit: Unit = Unit.NUMBER
    margin: float | None
    phase: str | None = None
    period: Period | None  # This is the worst one, for a gate that is held over every period.


def own_limit(scenario: Scenario, path: Path) -> float | None:
    """The tightest upper limit that the scenario's gates put on a figure over the whole run."""
    gates = (gate for gate in scenario.gates if gate.path == path and gate.is_whole_run)
    return min((gate.limit for gate in gates if gate.sign in ("<", "<=", "==")), default=None)


def default_gates(scenario: Scenario, pooled: bool = False) -> list[Gate]:
    """With `pooled`, the answers of all workloads are held to one gate together."""
    paths = []
    if scenario.dialogues and DIALOGUES not in scenario.unjudged:
        paths.append("dialogues.success_rate")
    for suite in scenario.suites:
        if suite.name not in scenario.unjudged:
            paths += [f"suites.{_quoted(suite.name)}.{figure}" for figure in _held_to(suite)]
    limits = scenario.stability
    texts = [f"turns.error_rate <= {limits.error_rate:g}"]
    texts += [
        f"{path} >= {limits.wrong_under:g}"
        for path in (["answers.right_share"] if pooled and paths else paths)
    ]
    # A gate over each period is often a loose kill switch, and says nothing of the whole run.
    own = {gate.path for gate in scenario.gates if gate.is_whole_run}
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
    scenario: Scenario,
    results: Struct,
    worst: Mapping[str, WorstPeriod],
    pooled: bool = False,
    phases: Mapping[str, Figures] | None = None,
) -> list[GateResult]:
    """`results` is the figures of a run, or the scores of saved results."""
    judged = []
    for gate in scenario.gates:
        figures = (phases or {}).get(gate.phase) if gate.phase else results
        judged.append(_judge(gate, figures, worst.get(gate.text), default=False))
    stated = {_requirement_of(gate) for gate in scenario.gates}
    for gate in default_gates(scenario, pooled):
        result = _judge(gate, results, None, default=True)
        unstated = result.part is Part.RIGHT and not stated & {gate.path[:-1], ("answers",)}
        middling = (result.value or 0) <= scenario.stability.right_above
        if unstated and middling and result.status is Status.PASS:
            result.status, result.doubt = Status.INCONCLUSIVE, Doubt.NO_REQUIREMENT
        judged.append(result)
    return judged


def _requirement_of(gate: Gate) -> Path | None:
    """The path of the workload of which this gate says how right it must be, if it does."""
    meanings = meanings_at(Figures, gate.path)
    on_a_share = {Meaning.OF_ANSWERS, Meaning.SHARE} <= meanings
    states = on_a_share and Meaning.USER_SIDE_ONLY not in meanings and gate.is_whole_run
    return gate.path[:-1] if states else None


def gate_findings(gates: Iterable[GateResult], run: Run | None = None) -> Iterator[Finding]:
    """Saved results are scored with no `run`, and so with no times."""
    for result in gates:
        gate, value = result.gate, result.value or 0
        if result.status is Status.PASS:
            continue
        if result.status is Status.NOT_JUDGED:
            text = phrase("finding.default_no_data", path=".".join(result.path))
        elif result.doubt is Doubt.NO_DATA and result.phase:
            text = phrase("phases.gate_no_data", gate=gate)
        elif result.doubt is Doubt.NO_DATA and result.path[0] == COST:
            text = phrase("cost.gate_no_data", gate=gate)
        elif result.doubt is Doubt.CUT_OFF and result.path[0] == COST:
            text = phrase("cost.gate_cut_off", gate=gate)
        elif result.doubt is Doubt.ESTIMATED:
            text = phrase("cost.gate_estimated", gate=gate)
        elif result.doubt is Doubt.NO_DATA:
            text = phrase("finding.gate_no_data", gate=gate)
        elif result.doubt is Doubt.CUT_OFF:
            text = phrase("finding.gate_cut_off", gate=gate)
        elif result.doubt is Doubt.JUDGE:
            text = phrase("finding.gate_judge", gate=gate)
        elif result.doubt is Doubt.TESTER:
            text = phrase("finding.gate_tester", gate=gate)
        elif result.doubt is Doubt.NO_REQUIREMENT:
            text = phrase("finding.no_requirement", path=gate.rsplit(maxsplit=2)[0], value=value)
        else:
            text = _failure(result, run)
        yield finding(result.part, result.status, text)


def _failure(result: GateResult, run: Run | None) -> Phrase:
    value, unit, limit = result.value or 0, result.unit, result.limit
    # People read `shown`, and scripts read `value`.
    about: dict[str, Value] = {"gate": result.gate, "value": number(value)}
    about["shown"] = written(value, unit, limit)
    about["advice"] = phrase("cost.advice") if result.path[0] == COST else _ADVICE[result.part]
    if not run:
        return phrase("finding.gate_failed", when=phrase("finding_part.in_results"), **about)
    if period := result.period:
        when = run.moment(period.start_s)
        return phrase("finding.period_failed", when=when, length=period.length_s, **about)
    when = phrase("phases.during") if result.phase else run.whole_span()
    if result.whole_run_value is not None:
        whole = written(result.whole_run_value, unit, limit)
        when = phrase("finding_part.less_excused", span=when, value=whole)
    return phrase("finding.gate_failed", when=when, **about)


def gates_latency(scenario: Scenario) -> bool:
    """Whether any of the scenario's gates limits how long a user waits."""
    return any({"latency", "first_token"} & set(gate.path) for gate in scenario.gates)


def _judge(
    gate: Gate, results: Struct | None, worst: WorstPeriod | None, default: bool
) -> GateResult:
    value = (worst.value if worst else None) if gate.period_s else value_at(results, gate.path)
    doubt: Doubt | None = Doubt.NO_DATA
    status = Status.NOT_JUDGED if default else Status.INCONCLUSIVE
    if value is not None:
        doubt = _doubt(gate, value, results) if isinstance(results, Figures) else None
        status = Status.INCONCLUSIVE if doubt else Status.PASS if gate.holds(value) else Status.FAIL
    meanings = meanings_at(type(results), gate.path) | meanings_at(Figures, gate.path)
    return GateResult(
        gate=gate.text,
        path=gate.path,
        part=_part_of(meanings),
        default=default,
        status=status,
        doubt=doubt,
        value=value,
        limit=gate.limit,
        unit=unit_of(gate.path, meanings),
        phase=gate.phase,
        margin=None if value is None else gate.margin(value),
        period=Period(worst.start_s, worst.end_s) if worst else None,
    )


def _part_of(meanings: set[Meaning]) -> Part:
    return next((part for meaning, part in _PARTS if meaning in meanings), Part.UP)


def _doubt(gate: Gate, value: float, figures: Figures) -> Doubt | None:
    if gate.path[0] == COST and gate.path[1] in AMOUNTS:
        return _cost_doubt(gate, value, figures.cost)
    meanings, tester = meanings_at(type(figures), gate.path), figures.generator
    counts_overdue_turns = gate.path in [("turns", "errors", kind) for kind in OVERDUE]
    if tester.saturated and (Meaning.TIMED in meanings or counts_overdue_turns):
        return Doubt.TESTER
    if gate.holds(value):
        flattered = Meaning.OMITS_CUT_OFF in meanings and not gate.period_s
        holds = not flattered or gate.holds(_with_cut_off_as_failures(gate, value, figures))
        return None if holds else Doubt.CUT_OFF
    suite = figures.suites.get(str(gate.path[1])) if gate.path[0] == "suites" else None
    # Failed turns never reach a judge, so they weigh too much among the cases that are left.
    if suite and suite.failed and suite.judge_errors > suite.cases and Meaning.SHARE in meanings:
        return Doubt.JUDGE
    miss = -gate.margin(value)
    if Meaning.TAIL in meanings and max(_USUAL_LAG_MS, miss) < (tester.lag_p99_ms or 0):
        return Doubt.TESTER  # Its own lag could be all of the miss.
    return Doubt.TESTER if _lost_turns_explain(gate, miss, meanings, figures) else None


def _cost_doubt(gate: Gate, value: float, cost: Cost) -> Doubt | None:
    if any(gate.holds(bound) != gate.holds(value) for bound in bounds(cost, value)):
        return Doubt.ESTIMATED
    if gate.path[1] == "total" or gate.period_s or gate.holds(value):
        return None
    # Those that were cut off might have ended well, at no further cost.
    least = value * cost.conversations / max(cost.conversations + cost.cut_off, 1)
    return Doubt.CUT_OFF if gate.holds(least) else None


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
