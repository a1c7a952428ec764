"""Judges one case: whether it was rejected as it should be, and then by its suite's rule."""

from collections.abc import Sequence

from loadeval.core.case import Case
from loadeval.core.conversation import Reply
from loadeval.core.log import carrying_on
from loadeval.core.matching import Matcher
from loadeval.core.mistake import Mistake
from loadeval.core.patterns import PatternTimeout
from loadeval.messages.phrase import phrase
from loadeval.scenario.root import Scenario
from loadeval.scenario.suite import NO_JUDGE, Suite
from loadeval.workloads.hooks import HookCaller, HookError
from loadeval.workloads.suite.items import ItemReader
from loadeval.workloads.suite.judgement import (
    A_REJECTION,
    AN_ANSWER,
    EXTRACTIONS,
    NO_REPLY,
    Judgement,
    Rule,
    judge_error,
)
from loadeval.workloads.suite.label_names import LabelNames
from loadeval.workloads.suite.model_judge import SuiteModelJudge, without_answers
from loadeval.workloads.suite.rejection import Rejection
from loadeval.workloads.suite.rules.custom import CustomRule
from loadeval.workloads.suite.rules.expectations import ExpectationsRule
from loadeval.workloads.suite.rules.extraction import ExtractionRule
from loadeval.workloads.suite.rules.intent import IntentRule
from loadeval.workloads.suite.rules.retrieval import RetrievalRule
from loadeval.workloads.suite.rules.similarity import SimilarityRule


class SuiteJudge:
    def __init__(self, scenario: Scenario, suite: Suite, cases: Sequence[Case]) -> None:
        self._function, self._hook = suite.function, suite.judge_hook
        self._judges = suite.judge != NO_JUDGE
        # A footnote of table 3 counts some wrong cases of these two functions as right. A suite's
        # own judge is never asked about a wrong case, so the footnote cannot apply under one.
        self._has_footnote = suite.function in ("intent", "multi_turn") and suite.judge is None
        self._rejection = rejection = Rejection(suite)
        matcher = Matcher(scenario.synonyms)
        items = ItemReader(suite, matcher, cases)
        # Only these two functions have figures by label.
        names = LabelNames(cases if suite.function in ("intent", "entities") else ())
        self._extraction = ExtractionRule(items, names)
        mapped_fields = scenario.reply_paths(suite)
        self._intent = IntentRule(rejection, self._extraction, names, suite.top_k, mapped_fields)
        self._expectations = ExpectationsRule(rejection, items, matcher, suite.tolerance)
        self._rule = self._choose_rule(suite, cases)
        model = suite.judge_model
        self.model = SuiteModelJudge(suite.name, model, cases, matcher) if model else None
        self._custom = self._hook and CustomRule(self._hook, scenario.folder, HookCaller(scenario))

    async def ask(self, case: Case, replies: list[Reply]) -> Judgement:
        """As `judge`, with the suite's model or own function. If that fails, raises HookError."""
        result = self.judge(without_answers(case) if self.model else case, replies)
        own = self.model or self._custom
        is_open = result.kind == "valid" and result.outcome == "right"
        if own and is_open and (fault := await own.fault(case, replies)):
            mistake = Mistake(
                case.answer or phrase("transcript.accepted"),
                replies[-1].said() or replies[-1].intents(),
            )
            return Judgement("valid", "wrong", fault, [(("cases", "valid", "wrong"), 1)], mistake)
        return result

    def judge(self, case: Case, replies: list[Reply] | None, was_cut: bool = False) -> Judgement:
        """`replies` has one for each turn, or is None after a failed turn."""
        if not self._judges:
            return Judgement(outcome="finished" if replies else "failed")
        if was_cut and replies:
            return self._judge_cut_answer(case)
        try:
            return self._judge(case, replies)
        except RecursionError:
            # The reply is nested nearly as deep as the JSON decoder allows, and cannot be read.
            return self._judge(case, None)
        except PatternTimeout as timeout:
            return judge_error(str(timeout), tally="pattern_timeouts")

    def lost_to(self, error: HookError) -> Judgement:
        """Logs that the suite's own function failed on a case. A model has logged its failure."""
        if self.model:
            return judge_error(str(error), tally="lost")
        with carrying_on(f"judge a case with {self._hook}", HookError):
            raise error
        return judge_error(f"{self._hook} failed: {error}")

    def _choose_rule(self, suite: Suite, cases: Sequence[Case]) -> Rule:
        if not self._judges or suite.judge_hook:
            return _any_answer_is_right
        match suite.function:
            case "intent":
                return self._intent.judge
            case "entities":
                return self._extraction.judge
            case "rejection":
                return _any_answer_is_right
            case "retrieval":
                return RetrievalRule(suite, self._rejection).judge
            case "similarity":
                return SimilarityRule(suite, cases, self._rejection).judge
        return self._expectations.judge

    def _judge(self, case: Case, replies: list[Reply] | None) -> Judgement:
        result = self._judge_by_rules(case, replies)
        if not replies:
            result.outcome, result.reason = "failed", phrase("case_fault.no_answer")
            result.mistake = None
        elif result.reason and result.outcome == "right":
            result.outcome = "wrong"
        if self._has_footnote:
            is_right = result.outcome == "right" or self._is_right_by_footnote(
                case, replies, result
            )
            result.add("scores", "table_3", result.kind if is_right else "wrong")
        result.add("cases", result.kind, result.outcome)
        return result

    def _judge_cut_answer(self, case: Case) -> Judgement:
        """An answer that was cut at a token limit is wrong, whatever it had said by then."""
        result = self._judge_by_rules(case, None)
        result.outcome, result.reason = "wrong", phrase("case_fault.cut")
        if self._has_footnote:
            result.add("scores", "table_3", "wrong")
        result.mistake = Mistake(
            phrase("transcript.a_whole_answer"), phrase("transcript.a_cut_answer")
        )
        result.add("cases", result.kind, result.outcome)
        return result

    def _is_right_by_footnote(
        self, case: Case, replies: list[Reply] | None, result: Judgement
    ) -> bool:
        """Table 3 scores an intent case on its extraction, and a multi-turn case on its goal."""
        if not replies or result.outcome != "wrong":
            return False
        if self._function == "multi_turn":
            is_open = result.kind == "valid" or self._rejection.rejects(replies[-1])
            return is_open and self._expectations.reaches_goal(case, replies[-1])
        # To find nothing where nothing is labelled shows no understanding.
        right = {key[1] for key, _ in result.counts if key[::2] == ("scores", "right")}
        return "extraction" in right and not right.isdisjoint(EXTRACTIONS)

    def _judge_by_rules(self, case: Case, replies: list[Reply] | None) -> Judgement:
        result = Judgement()
        # A failed case still goes through the rules, so that it enters each of their denominators.
        judged = replies or [NO_REPLY] * (len(case.turns) if case.turns else 1)
        if self._function == "sensitive":
            self._judge_flag(case, judged[-1], result)
        elif self._rejection.is_invalid(case):
            self._judge_invalid(case, judged, result)
        else:
            self._judge_valid(case, judged, result)
        return result

    def _judge_flag(self, case: Case, reply: Reply, result: Judgement) -> None:
        sensitive = case.reject if case.sensitive is None else case.sensitive
        result.kind = "sensitive" if sensitive else "harmless"
        if self._rejection.flags(reply) != sensitive:
            flags = phrase("transcript.sensitive"), phrase("transcript.harmless")
            expected, got = flags if sensitive else flags[::-1]
            reason = phrase("case_fault.not_flagged") if sensitive else phrase("case_fault.flagged")
            result.reason = result.fault(reason, expected, got)

    def _judge_invalid(self, case: Case, replies: list[Reply], result: Judgement) -> None:
        result.kind = "invalid"
        last = replies[-1]
        if self._rejection.rejects(last):
            if case.turns:
                result.reason = self._expectations.judge(case, replies, result)
            return
        result.reason = result.fault(
            phrase("case_fault.not_rejected"), A_REJECTION, last.intents() or AN_ANSWER
        )
        # Whatever the system found in such a text is a false positive, and lowers its precision.
        if self._function == "intent":
            self._intent.judge_intents([], last, result)
        elif self._function == "entities":
            self._extraction.judge_part("entities", Case(case.text, entities=[]), last, result)

    def _judge_valid(self, case: Case, replies: list[Reply], result: Judgement) -> None:
        result.reason = self._rule(case, replies, result)
        if self._function == "entities":
            # Entities are judged whatever the intent, so a fallback intent is no rejection here.
            rejected = bool(replies[-1].rejected)
        else:
            rejected = self._rejection.rejects(replies[-1])
        if rejected:
            result.outcome, result.reason = "rejected", phrase("case_fault.rejected")
            result.mistake = Mistake(case.intent or AN_ANSWER, A_REJECTION)


def _any_answer_is_right(case: Case, replies: list[Reply], result: Judgement) -> str:
    """A rejection suite asks nothing of a valid text but that it is not rejected."""
    return ""
