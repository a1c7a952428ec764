"""What one run shows of each clause of GB/T 41813.2. Weak evidence is never `met`."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from loadeval.analysis.verdict import Part, Status
from loadeval.core.audit import DataFindings
from loadeval.core.conversation import DIALOGUES
from loadeval.messages.phrase import Phrase, Text, phrase
from loadeval.standard.data_needs import needed_for, shortfalls
from loadeval.standard.evidence import RunEvidence
from loadeval.standard.items import (
    Item,
    dialogue_items,
    efficiency_items,
    has_each_floor,
    rating_items,
    stability_items,
    suite_items,
)

# Clause 5.2 asks that the tool monitors these.
_MONITORED = {"rss", "cpu", "handles"}
_SHOWN_BY_A_LOG = ("efficiency", "stability")


class Compliance(StrEnum):
    """These are in order, the worst first."""

    NOT_MET = "not_met"
    NOT_JUDGED = "not_judged"  # Something was measured, but it cannot show that the clause is met.
    NOT_TESTED = "not_tested"
    FOR_LAB = "for_lab"  # The record holds the facts, and only the lab can judge them.
    MET = "met"


@dataclass(eq=False)
class RunResult:
    run: RunEvidence
    status: Compliance
    why: list[Phrase]
    items: Sequence[Item] = ()
    is_sound: bool = False  # Nothing keeps an item that holds from being met.

    def judgement(self, item: Item) -> Compliance:
        if item.status is Status.FAIL and self.status is Compliance.NOT_MET:
            return Compliance.NOT_MET
        is_met = item.status is Status.PASS and self.is_sound
        return Compliance.MET if is_met else Compliance.NOT_JUDGED


class RunJudge:
    """`doubts` come from the campaign, and keep any clause on the system from being met."""

    def __init__(self, run: RunEvidence, doubts: Sequence[Phrase]) -> None:
        self._run, self._summary, self._doubts = run, run.summary, list(doubts)

    def tool(self) -> RunResult:
        summary = self._summary
        resources = summary.stability.of_target().values()
        if any(trends.keys() >= _MONITORED for trends in resources) and summary.answers.judged:
            return self._result("tool", [], [], phrase("why.tool"))
        return self._untested(phrase("why.unwatched"))

    def environment(self) -> RunResult:
        doubts = [] if self._run.scenario.system else [phrase("why.no_system")]
        return self._result("environment", [], doubts, phrase("why.stated"), Compliance.FOR_LAB)

    def execution(self) -> RunResult:
        doubts = self._unfinished()
        if self._summary.generator.distorts_load:
            doubts.append(phrase("why.tester"))
        return self._result("execution", [], doubts, phrase("why.executed"), Compliance.FOR_LAB)

    def results(self) -> RunResult:
        doubts = []
        if all(gate.default for gate in self._summary.gates):
            doubts.append(phrase("why.no_gate"))
        if self._summary.verdict is Status.INCONCLUSIVE:
            doubts.append(phrase("why.no_verdict"))
        return self._result("results", [], doubts, phrase("why.results"))

    def function(self, function: str) -> RunResult:
        run, summary = self._run, self._summary
        named = [name for name in run.sent if summary.suites[name].function == function]
        suites = [name for name in named if name not in run.scenario.unjudged]
        items: list[Item] = []
        doubts = []
        for name in suites:
            suite, its = summary.suites[name], suite_items(summary, name)
            items += its
            if not has_each_floor(summary, name, its):
                doubts.append(phrase("why.no_requirement", suite=name))
            if suite.cases < suite.size:
                doubts.append(
                    phrase("why.few_cases", suite=name, cases=suite.cases, size=suite.size)
                )
            if any((*suite.unjudged.values(), suite.judge_errors, suite.pattern_timeouts)):
                doubts.append(phrase("why.unjudged"))
        if suites:
            found = run.audit.by_function.get(function) if run.audit else None
            doubts += self._lacks(function, found) + self._doubts_of_answers()
            if suites != named:
                # The audit counted the cases of the unjudged suites too, which prove nothing.
                doubts.append(phrase("why.judge_none"))
        if function == "multi_turn" and self._judged_dialogues():
            items += dialogue_items(summary)
            if not suites:
                doubts.append(phrase("why.simulated"))
        if not items:
            return self._untested(phrase("why.judge_none") if named else phrase("why.no_cases"))
        return self._on_gates(function, items, doubts)

    def efficiency(self) -> RunResult:
        summary = self._summary
        items = efficiency_items(summary)
        gated = [item for item in items if item.gate]
        doubts = [] if gated else [phrase("why.no_time_limit")]
        if gated and all(item.note for item in gated):
            doubts.append(phrase("why.twins"))
        # Turns that fail fast, or never start during a stall, flatter the times.
        if summary.parts[Part.UP] is not Status.PASS and not self._unfinished():
            doubts.append(phrase("why.failed_turns"))
        doubts += self._lacks_in_all("efficiency")
        if self._run.has_finding("gate_by_user"):
            return self._failed("efficiency", items, [phrase("why.gate_by_user")], doubts)
        return self._on_gates("efficiency", items, doubts)

    def stability(self, functions: Sequence[str]) -> RunResult:
        """`functions` are all that the system was tested for, which a soak must exercise."""
        run, summary = self._run, self._summary
        is_soak = summary.run.command == "soak"
        items = [*stability_items(run)] if is_soak else []
        unmet = [
            name for name in summary.stability.unmet if name not in ("real_target", "imported")
        ]
        doubts = [Phrase(f"why.{name}", {"time": run.scenario.standard_s}) for name in unmet]
        if not (summary.stability.meets_standard or unmet):
            doubts.append(phrase("why.no_pass"))
        left_out: list[Text] = [name for name in functions if name not in run.functions]
        if left_out:
            doubts.append(phrase("why.functions_left_out", names=left_out))
        doubts += self._lacks_in_all("stability") + self._doubts
        faults = []
        if any(found.event for found in summary.findings):
            faults.append(phrase("why.event"))
        if run.has_finding("growing"):
            faults.append(phrase("why.growing"))
        if faults:
            return self._failed("stability", items, faults, doubts)
        if not is_soak:
            return self._untested(phrase("why.no_soak", time=run.scenario.standard_s))
        steady = phrase("why.steady", time=run.scenario.standard_s)
        return self._result("stability", items, doubts, steady)

    def subjective(self) -> RunResult:
        if items := [*rating_items(self._summary)]:
            return RunResult(self._run, Compliance.NOT_JUDGED, [phrase("why.rated")], items)
        return self._untested(phrase("why.optional"))

    def _judged_dialogues(self) -> bool:
        dialogues = self._summary.dialogues
        return bool(dialogues and dialogues.ended) and DIALOGUES not in self._run.scenario.unjudged

    def _on_gates(self, clause: str, items: Sequence[Item], doubts: list[Phrase]) -> RunResult:
        statuses = {item.status for item in items}
        if Status.INCONCLUSIVE in statuses:
            doubts.append(phrase("why.gate_undecided"))
        doubts += self._unfinished() + self._doubts
        if Status.FAIL in statuses:
            return self._failed(clause, items, [phrase("why.gate_failed")], doubts)
        return self._result(clause, items, doubts, phrase("why.gates_hold"))

    def _failed(
        self, clause: str, items: Sequence[Item], faults: list[Phrase], doubts: list[Phrase]
    ) -> RunResult:
        """Poor data or a short run can hide a fault, but does not excuse one that was seen."""
        facts = self._summary.run
        result = self._result(clause, items, doubts, faults[0])
        if not facts.demo and (clause in _SHOWN_BY_A_LOG or not facts.imported_from):
            result.status, result.why, result.items = Compliance.NOT_MET, faults, items
        return result

    def _result(
        self,
        clause: str,
        items: Sequence[Item],
        doubts: list[Phrase],
        evidence: Phrase,
        status: Compliance = Compliance.MET,
    ) -> RunResult:
        if not self._run.is_real:
            why = [self._run.why_not_real]
            if items and (self._summary.run.demo or clause == "efficiency"):
                return RunResult(self._run, Compliance.NOT_JUDGED, why, items)
            return RunResult(self._run, Compliance.NOT_TESTED, why)
        if self._run.is_altered:
            doubts = [phrase("why.altered")]
        if doubts:
            distinct = {str(doubt): doubt for doubt in doubts}
            return RunResult(self._run, Compliance.NOT_JUDGED, [*distinct.values()], items)
        return RunResult(self._run, status, [evidence], items, is_sound=True)

    def _untested(self, why: Phrase) -> RunResult:
        if self._summary.run.imported_from:
            why = self._run.why_not_real
        return RunResult(self._run, Compliance.NOT_TESTED, [why])

    def _unfinished(self) -> list[Phrase]:
        ended = self._summary.coverage.ended
        if ended == "finished":
            return []
        return [phrase("why.live") if ended == "live" else phrase("why.incomplete")]

    def _doubts_of_answers(self) -> list[Phrase]:
        """The gates speak for themselves, each under its own clause."""
        is_in_doubt = any(
            (found.part, found.status) == (Part.RIGHT, Status.INCONCLUSIVE)
            and not found.code.startswith(("gate_", "no_requirement"))
            for found in self._summary.findings
        )
        return [phrase("why.answers_in_doubt")] if is_in_doubt else []

    def _lacks(self, clause: str, found: DataFindings | None) -> list[Phrase]:
        if found is None:
            return [phrase("why.no_audit")]
        return shortfalls(needed_for(clause, found))

    def _lacks_in_all(self, clause: str) -> list[Phrase]:
        run = self._run
        if not run.sent:
            return [phrase("why.no_suites")]
        lacks = self._lacks(clause, run.audit.whole if run.audit else None)
        if names := run.sent_in_part:
            lacks.append(phrase("why.sent_in_part", suites=[*names]))
        return lacks
