"""How far the verdicts of a model judge can be believed, and what that does to the gates."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import sqrt

from loadeval.analysis.figures import Figures
from loadeval.analysis.gates import Doubt, GateResult
from loadeval.analysis.paths import meanings_at
from loadeval.analysis.run import Run
from loadeval.analysis.verdict import Finding, Part, Status, finding
from loadeval.core.conversation import DIALOGUES
from loadeval.core.figures import Meaning
from loadeval.messages.phrase import Phrase, phrase
from loadeval.workloads.judge.figures import Check, JudgeFigures, judge_figures

# Where more conversations than this were lost to the scenario's own hooks or judges, the rest may
# not speak for them.
MAX_LOST_SHARE = 0.1
# A judge that fails more than this share of one kind of check is not merely slipping. Fewer than
# this many failures may be bad luck in a short run.
_MAX_FAILED_SHARE, _LEAST_FAILURES = 0.2, 4
# A sample settles a gate if it is this many standard errors from the limit. The worst of many
# periods is further out by chance alone.
_STANDARD_ERRORS, _STANDARD_ERRORS_OF_WORST = 2, 4
# A smaller sample passes no gate.
_LEAST_SAMPLE = 10
_CHECKS = {
    Check.OWN_ANSWER: phrase("judge_check.own_answer"),
    Check.OTHER_ANSWER: phrase("judge_check.other_answer"),
    Check.INSTRUCTION: phrase("judge_check.instruction"),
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
        if judge.not_sampled and any(g.doubt is Doubt.JUDGE and _rests_on(g, name) for g in gates):
            text = phrase("judge.small_sample", workload=name, count=judge.judged)
            yield finding(Part.RIGHT, Status.INCONCLUSIVE, text)
        if judge.lost:
            yield finding(Part.RIGHT, Status.NOTE, _lost(name, judge))


def doubt_gates(
    gates: Iterable[GateResult], judges: Mapping[str, JudgeFigures], loaded_s: float = 0
) -> None:
    """Makes inconclusive each gate that rests on a doubted judge, or on too small a sample."""
    unsure = doubted(judges)
    for gate in gates:
        names = [name for name in judges if _rests_on(gate, name)]
        if gate.value is None or not names:
            continue
        by_chance = any(_may_be_chance(gate, judges[n], loaded_s) for n in names if n not in unsure)
        if unsure.intersection(names) or (by_chance and not gate.doubt):
            gate.status, gate.doubt = Status.INCONCLUSIVE, Doubt.JUDGE


def _doubt(name: str, judge: JudgeFigures) -> Phrase | None:
    for kind, check in judge.checks.items():
        made = check.passed + check.failed
        is_often = check.failed >= _LEAST_FAILURES and check.failed > _MAX_FAILED_SHARE * made
        if check.faults or is_often:
            counts = {"failed": check.failed, "made": made}
            return phrase("judge.failed_checks", workload=name, check=_CHECKS[kind], **counts)
    if judge.lost > MAX_LOST_SHARE * (judge.lost + judge.judged + judge.not_sampled):
        return _lost(name, judge)
    if judge.judged and not all(check.passed for check in judge.checks.values()):
        return phrase("judge.unchecked", workload=name, cause=_cause(judge))
    if judge.not_sampled and not judge.judged:
        return phrase("judge.small_sample", workload=name, count=0)
    return None


def _lost(name: str, judge: JudgeFigures) -> Phrase:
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


def _may_be_chance(gate: GateResult, judge: JudgeFigures, loaded_s: float) -> bool:
    """Whether the gate might have gone the other way, had every conversation been judged."""
    if not judge.not_sampled or Meaning.SHARE not in meanings_at(Figures, gate.path):
        return False
    size, errors = float(judge.judged), _STANDARD_ERRORS
    if gate.period:
        size *= (gate.period.end_s - gate.period.start_s) / loaded_s
        errors = 0 if gate.status is Status.PASS else _STANDARD_ERRORS_OF_WORST
    elif gate.status is Status.PASS and size < _LEAST_SAMPLE:
        return True
    share = min(max((gate.value or 0) if gate.status is Status.PASS else gate.limit, 0), 1)
    left_out = judge.not_sampled / (judge.not_sampled + judge.judged)
    return abs(gate.margin or 0) < errors * sqrt(share * (1 - share) * left_out / size)
