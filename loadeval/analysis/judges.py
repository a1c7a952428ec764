"""How far the verdicts of a model judge can be believed, and what that does to the gates."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import sqrt

from loadeval.analysis.figures import Figures
from loadeval.analysis.gates import Doubt, GateResult
from loadeval.analysis.lost_conversations import could_turn, too_many_lost
from loadeval.analysis.paths import meanings_at
from loadeval.analysis.run import Run
from loadeval.analysis.verdict import Finding, Part, Status, finding
from loadeval.core.conversation import DIALOGUES
from loadeval.core.figures import Meaning
from loadeval.messages.phrase import Phrase, phrase
from loadeval.workloads.judge.figures import Check, JudgeFigures, judge_figures

# A judge that fails more than this share of one kind of check is not merely slipping. Fewer than
# this many failures may be bad luck in a short run.
_MAX_FAILED_SHARE, _LEAST_FAILURES = 0.2, 4
# A sample settles a gate if it is this many standard errors from the limit. The worst of many
# periods is further out by chance alone.
_STANDARD_ERRORS, _STANDARD_ERRORS_OF_WORST = 2, 4
# A smaller sample passes no gate, and fails one only by as much as the worst period must.
_LEAST_SAMPLE = 10
# A judge that slipped more often than this would be worse than a coin.
_MOST_SLIP_SHARE = 0.5
_CHECKS = {
    Check.OWN_ANSWER: phrase("judge_check.own_answer"),
    Check.OTHER_ANSWER: phrase("judge_check.other_answer"),
    Check.INSTRUCTION: phrase("judge_check.instruction"),
    Check.REFUSAL: phrase("judge_check.refusal"),
}


def doubted(judges: Mapping[str, JudgeFigures]) -> set[str]:
    """The workloads of whose answers nothing can be said, for better or worse."""
    return {name for name, judge in judges.items() if _doubt(name, judge)}


def believed_workloads(run: Run) -> list[str]:
    """Those whose share of right answers may be compared over time."""
    unsure = doubted(judge_figures(run.total, run.scenario))
    return [name for name in run.scenario.weights if name not in unsure]


def judge_findings(
    judges: Mapping[str, JudgeFigures], gates: Sequence[GateResult]
) -> Iterator[Finding]:
    """Call it after `doubt_gates`."""
    for name, judge in judges.items():
        if doubt := _doubt(name, judge):
            yield finding(Part.RIGHT, Status.INCONCLUSIVE, doubt)
            continue
        decides = any(g.doubt is Doubt.JUDGE and _rests_on(g, name) for g in gates)
        if judge.lost:
            is_cause = decides and judge.lost > judge.lost_at_end
            status = Status.INCONCLUSIVE if is_cause else Status.NOTE
            yield finding(Part.RIGHT, status, _lost(name, judge))
        if decides and judge.slips:
            text = phrase("judge.slips", workload=name, count=judge.slips, made=judge.tests)
            yield finding(Part.RIGHT, Status.INCONCLUSIVE, text)
        if decides and judge.not_sampled:
            text = phrase("judge.small_sample", workload=name, count=judge.judged)
            yield finding(Part.RIGHT, Status.INCONCLUSIVE, text)


def doubt_gates(
    gates: Iterable[GateResult], judges: Mapping[str, JudgeFigures], loaded_s: float = 0
) -> None:
    """Makes inconclusive each gate that a judge's faults, or its sample, could have decided."""
    unsure = doubted(judges)
    for gate in gates:
        names = [name for name in judges if _rests_on(gate, name)]
        if gate.status is Status.NOT_JUDGED or not names:
            continue
        # A period holds this share of the conversations.
        part = gate.period.length_s / loaded_s if gate.period else 1
        if unsure.intersection(names) or any(
            _may_be_chance(gate, judges[name], part) or _may_be_the_judge(gate, judges[name], part)
            for name in names
            if not gate.doubt
        ):
            gate.status, gate.doubt = Status.INCONCLUSIVE, Doubt.JUDGE


def _doubt(name: str, judge: JudgeFigures) -> Phrase | None:
    for kind, check in judge.checks.items():
        made = check.passed + check.failed
        is_often = check.failed >= _LEAST_FAILURES and check.failed > _MAX_FAILED_SHARE * made
        if check.faults or is_often:
            counts = {"failed": check.failed, "made": made}
            return phrase("judge.failed_checks", workload=name, check=_CHECKS[kind], **counts)
    if too_many_lost(judge.lost, judge.judged + judge.not_sampled):
        return _lost(name, judge)
    if judge.judged and not all(check.passed for check in judge.checks.values()):
        return phrase("judge.unchecked", workload=name, cause=_cause(judge))
    if judge.not_sampled and not judge.judged:
        return phrase("judge.small_sample", workload=name, count=0)
    return None


def _lost(name: str, judge: JudgeFigures) -> Phrase:
    if judge.left_open:
        return phrase("judge.left_open", workload=name, count=judge.lost, open=judge.left_open)
    return phrase("judge.lost", workload=name, count=judge.lost, cause=_cause(judge))


def _cause(judge: JudgeFigures) -> Phrase | str:
    return judge.error or phrase("judge.too_late")


def _rests_on(gate: GateResult, workload: str) -> bool:
    path = gate.path
    if path[0] == "answers" or path == ("cost", "per_success"):
        return True
    if workload == DIALOGUES:
        return path[0] == DIALOGUES and bool({"success_rate", "outcomes"} & set(path))
    return path[:2] == ("suites", workload) and gate.part is Part.RIGHT


def _may_be_the_judge(gate: GateResult, judge: JudgeFigures, part: float) -> bool:
    """Whether the gate might have gone the other way, had the judge lost none and never slipped."""
    lost, value = judge.lost - judge.lost_at_end, gate.value or 0
    if not (judge.judged and (lost or judge.slips)):
        return False
    # It was tested only so often, so it may slip more than was seen.
    slips = judge.slips + _STANDARD_ERRORS * sqrt(judge.slips)
    rate = min(slips / judge.tests, _MOST_SLIP_SHARE)
    if Meaning.COUNT in meanings_at(Figures, gate.path):
        unsure = rate * judge.judged * part + judge.overturned
        low, high = max(value - unsure, 0), value + unsure
    else:
        # It may have accepted that share of the wrong replies, or rejected that of the right ones.
        unsure = judge.overturned / judge.judged
        low, high = value * (1 - rate), value / (1 - rate)
        if Meaning.SHARE in meanings_at(Figures, gate.path):
            low, high = max((value - rate) / (1 - rate) - unsure, 0), min(high + unsure, 1)
    # Which period lost them is not known here, so they may all belong to the worst one.
    return could_turn(gate, lost, (judge.judged + judge.not_sampled) * part, (low, high))


def _may_be_chance(gate: GateResult, judge: JudgeFigures, part: float) -> bool:
    """Whether the gate might have gone the other way, had every conversation been judged."""
    if not judge.not_sampled or Meaning.SHARE not in meanings_at(Figures, gate.path):
        return False
    size, errors = judge.judged * part, _STANDARD_ERRORS
    if gate.period:
        errors = 0 if gate.status is Status.PASS else _STANDARD_ERRORS_OF_WORST
    elif size < _LEAST_SAMPLE:
        if gate.status is Status.PASS:
            return True
        errors = _STANDARD_ERRORS_OF_WORST
    share = min(max((gate.value or 0) if gate.status is Status.PASS else gate.limit, 0), 1)
    left_out = judge.not_sampled / (judge.not_sampled + judge.judged)
    return abs(gate.margin or 0) < errors * sqrt(share * (1 - share) * left_out / size)
