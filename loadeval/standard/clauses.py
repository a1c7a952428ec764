"""The clause table of GB/T 41813.2, from one run or from a campaign of them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial

from loadeval.core.audit import DataFindings, DataStatus
from loadeval.messages.phrase import Phrase, phrase
from loadeval.scenario.gate import Gate
from loadeval.standard.data_needs import pooled, shortfalls
from loadeval.standard.evidence import RunEvidence
from loadeval.standard.items import Figure
from loadeval.standard.run_results import Compliance, RunJudge, RunResult
from loadeval.standard.systems import by_mode, differing_versions
from loadeval.workloads.suite.figures import REQUIRED

_OF_UNMET_DATA = {
    DataStatus.SHORT: Compliance.NOT_MET,
    DataStatus.NOT_DECLARED: Compliance.NOT_JUDGED,
}


@dataclass
class ModeResult:
    """A clause for the online system, or for the offline one."""

    mode: str
    status: Compliance
    why: list[Phrase] = field(default_factory=list)  # These are not about any one run.
    runs: list[RunResult] = field(default_factory=list)
    is_disputed: bool = False

    @property
    def bystanders(self) -> list[RunResult]:
        """The runs that only measured a clause which others decided, and do not contradict it."""
        if self.status not in (Compliance.MET, Compliance.NOT_MET):
            return []
        return [
            result
            for result in self.runs
            if result.status is Compliance.NOT_JUDGED and result.run.is_real
            if result.items and not any(item.status for item in result.items)
        ]


@dataclass
class Clause:
    number: str
    name: str
    modes: list[ModeResult]

    @property
    def is_optional(self) -> bool:
        """A system need not have every function, and the subjective test may be left out."""
        return self.name in REQUIRED or self.name == "subjective"

    @property
    def status(self) -> Compliance:
        statuses = {result.status for result in self.modes}
        tested = statuses - {Compliance.NOT_TESTED}
        if not tested:
            return Compliance.NOT_TESTED
        if tested != statuses and not self.is_optional:
            tested.add(Compliance.NOT_JUDGED)
        return _worst(tested)


def judge_clauses(runs: Sequence[RunEvidence]) -> list[Clause]:
    """The online and the offline system are judged apart, and a clause needs both."""
    clauses: dict[str, Clause] = {}
    for mode, its_runs in by_mode(runs).items():
        for number, name, result in _SystemJudge(mode, its_runs).results():
            clauses.setdefault(number, Clause(number, name, [])).modes.append(result)
    return list(clauses.values())


def data_of(runs: Iterable[RunEvidence]) -> DataFindings | None:
    """The audit of all that these runs had for a real system."""
    found = [run.audit.whole for run in runs if run.audit and run.sent and run.is_real]
    return pooled(found) if found else None


class _SystemJudge:
    def __init__(self, mode: str, runs: Sequence[RunEvidence]) -> None:
        # Beside a real system, the built-in bot must not even leave a clause in doubt.
        runs = [run for run in runs if not run.summary.run.demo] or runs
        self._mode, self._runs = mode, runs
        self._data = self._judge_data()
        doubts = [phrase("why.other_systems")] if differing_versions(runs) else []
        if self._data.status in (Compliance.NOT_MET, Compliance.NOT_JUDGED):
            doubts.append(phrase("why.data"))
        self._judges = [RunJudge(run, doubts) for run in runs]

    def results(self) -> list[tuple[str, str, ModeResult]]:
        functions = [
            (f"6.{place}", name, self._function(name)) for place, name in enumerate(REQUIRED, 1)
        ]
        tested = [name for name in REQUIRED if any(name in run.functions for run in self._real)]
        return [
            ("5.1", "data", self._data),
            ("5.2", "tool", self._by_any(RunJudge.tool)),
            ("5.3", "environment", self._by_all(RunJudge.environment)),
            ("5.4", "execution", self._by_all(RunJudge.execution)),
            ("5.5", "results", self._by_any(RunJudge.results)),
            *functions,
            ("7.1", "effect", self._effect([result for _, _, result in functions])),
            ("7.2", "efficiency", self._by_any(RunJudge.efficiency)),
            ("7.3", "stability", self._by_any(partial(RunJudge.stability, functions=tested))),
            ("A", "subjective", self._by_any(RunJudge.subjective)),
        ]

    @property
    def _real(self) -> list[RunEvidence]:
        return [run for run in self._runs if run.is_real]

    def _judge_data(self) -> ModeResult:
        if not (found := data_of(self._runs)):
            if not self._real:
                why = self._runs[0].why_not_real
            elif any(run.sent for run in self._real):
                why = phrase("why.no_audit")
            else:
                why = phrase("why.no_suites")
            return ModeResult(self._mode, Compliance.NOT_TESTED, [why])
        if found.status is not DataStatus.MET:
            return ModeResult(self._mode, _OF_UNMET_DATA[found.status], shortfalls(found))
        whole = (run for run in self._runs if not run.sent_in_part and not run.is_altered)
        if not (used := data_of(whole)) or used.status is not DataStatus.MET:
            return ModeResult(self._mode, Compliance.NOT_JUDGED, [phrase("why.data_unused")])
        return ModeResult(self._mode, Compliance.MET, [phrase("why.data_met")])

    def _each(self, judge: Callable[[RunJudge], RunResult]) -> list[RunResult]:
        """The runs that bear on a clause. If none does, they all say why not."""
        results = [judge(run) for run in self._judges]
        return [its for its in results if its.status is not Compliance.NOT_TESTED] or results

    def _by_all(self, judge: Callable[[RunJudge], RunResult]) -> ModeResult:
        results = self._each(judge)
        return ModeResult(self._mode, _worst(its.status for its in results), runs=results)

    def _by_any(self, judge: Callable[[RunJudge], RunResult]) -> ModeResult:
        """One run can meet a clause, unless another fails it."""
        result = self._by_all(judge)
        if any(its.status is Compliance.MET for its in result.runs):
            if result.status is Compliance.NOT_MET:
                result.why, result.is_disputed = [phrase("why.disagree")], True
            else:
                result.status = Compliance.MET
        return result

    def _function(self, name: str) -> ModeResult:
        """A run with no gate of its own must not hide a figure that misses another run's."""
        result = self._by_any(partial(RunJudge.function, function=name))
        if result.status is Compliance.MET and (missing := _missing_others_limits(result.runs)):
            result.status, result.is_disputed = Compliance.NOT_JUDGED, True
            result.why = [phrase("why.missed_elsewhere", runs=[*missing])]
        return result

    def _effect(self, functions: list[ModeResult]) -> ModeResult:
        statuses = {result.status for result in functions} - {Compliance.NOT_TESTED}
        status = _worst(statuses) if statuses else Compliance.NOT_TESTED
        return ModeResult(self._mode, status, [Phrase(f"why.functions_{status}")])


def _missing_others_limits(results: list[RunResult]) -> list[str]:
    """The ids of the runs with a figure that misses the limit which another run met."""

    def figures(result: RunResult) -> list[tuple[tuple[str, ...], Figure]]:
        """Each suite's figures, named so that any run's, of any suite, can be matched."""
        return [
            (tuple(part for part in item.path[2:] if part != "table_3"), item)
            for item in result.items
            if isinstance(item, Figure) and item.path[0] == "suites"
        ]

    limits = [
        (name, gate)
        for result in results
        if result.status is Compliance.MET
        for name, item in figures(result)
        if item.gate and (gate := Gate(item.gate.gate)).is_whole_run
    ]
    return [
        result.run.id
        for result in results
        if result.run.is_real and result.status is not Compliance.MET
        if any(
            name == limited and item.value is not None and not gate.holds(item.value)
            for name, item in figures(result)
            for limited, gate in limits
        )
    ]


def _worst(statuses: Iterable[Compliance]) -> Compliance:
    return min(statuses, key=list(Compliance).index)
