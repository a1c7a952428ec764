"""Judges one case by its suite's function, and says what to add to the tallies."""

from collections.abc import Callable, Sequence
from inspect import iscoroutinefunction
from typing import Any

import numpy as np
from msgspec import Struct, to_builtins

from loadeval.core.case import Case
from loadeval.core.conversation import Reply, is_set
from loadeval.core.errors import InputError
from loadeval.core.text import fold
from loadeval.scenario.hooks import load_hook
from loadeval.scenario.root import Scenario
from loadeval.scenario.suite import Suite
from loadeval.workloads.suite.ranking import first_rank, ndcg
from loadeval.workloads.suite.spans import Spans
from loadeval.workloads.suite.text_judge import wording_fault
from loadeval.workloads.suite.values import listed, name, number

EXTRACTIONS = ("entities", "keywords", "triples")
TOP_RANKS = (1, 3, 5, 10)
REJECTED, FAILED, NO_LABEL, STRANGER = "(rejected)", "(failed)", "(none)", "(other)"
_MAX_STRANGERS = 100  # names from the target that no case has; the rest are counted as one
_MAX_NAME = 100
_LOST = Reply()  # stands in for the reply to a failed turn


class Judgement(Struct, eq=False):
    kind: str = "valid"  # or invalid; for sensitive text, sensitive or harmless
    outcome: str = "right"  # or wrong, failed, or rejected: a valid text that was refused
    reason: str = ""
    cells: list[tuple[tuple[str, ...], float]] = []  # (counter, *labels), and how much to add

    def add(self, *key: str, amount: float = 1) -> None:
        self.cells.append((key, amount))

    def share(self, part: str, right: bool) -> None:
        self.cells.append((("scores", part, "right" if right else "wrong"), 1))


class Judge:
    def __init__(self, scenario: Scenario, suite: Suite, cases: Sequence[Case]) -> None:
        self._suite = suite
        self._spans = Spans(suite, scenario.synonyms)
        self._reject_intents = {*map(fold, suite.reject_intents)}
        self._sensitive_intents = {*map(fold, suite.sensitive_intents)}
        self._rule: Callable[[Case, list[Reply], Judgement], str] = {
            "intent": self._intent,
            "entities": self._entities,
            "rejection": lambda *_: "",
            "retrieval": self._retrieval,
            "similarity": self._similarity,
        }.get(suite.function, self._conversation)
        if suite.judge:
            self._hook = load_hook(suite.judge, scenario.folder)
            self._rule = self._own
            if iscoroutinefunction(self._hook):
                raise InputError(f"judge {suite.judge} must be a plain function, not async")
        # A mapping names what the system has, so labels for anything else cannot be judged.
        mapping = scenario.reply_paths(suite)
        self._unread = {part for part in EXTRACTIONS if mapping and part not in mapping}
        self._names: dict[str, str] = {}
        if suite.function in ("intent", "entities"):
            labels = {label for case in cases for label in listed(case.intent)}
            labels |= {entity.entity for case in cases for entity in case.entities or ()}
            self._names = {fold(label): label[:_MAX_NAME] for label in sorted(map(name, labels))}
        self._max_names = len(self._names) + _MAX_STRANGERS
        grades = [case.score for case in cases if case.score is not None] or [0]
        low, high = min(grades), max(grades)
        middle = 0.5 if 0 <= low <= high <= 1 else (low + high) / 2
        self._similar_from = middle if suite.label_threshold is None else suite.label_threshold

    def __call__(self, case: Case, replies: list[Reply] | None) -> Judgement:
        """`replies` has one for each turn, or is None after a failed turn."""
        try:
            return self._judgement(case, replies)
        except RecursionError:  # a value nested nearly as deep as the JSON decoder allows
            return self._judgement(case, None)

    def _judgement(self, case: Case, replies: list[Reply] | None) -> Judgement:
        result = Judgement()
        last = replies[-1] if replies else _LOST
        if self._suite.function == "sensitive":
            sensitive = case.reject if case.sensitive is None else case.sensitive
            result.kind = "sensitive" if sensitive else "harmless"
            if self._flagged(last) != sensitive:
                result.reason = "not flagged" if sensitive else "flagged"
        elif self.is_invalid(case):
            result.kind = "invalid"
            if not self._rejected(last):
                result.reason = "not rejected"
                if self._suite.function == "intent":
                    self._count_labels([], last, result)
            elif case.turns and replies:
                result.reason = self._conversation(case, replies, result)
            if self._suite.function == "entities" and result.reason:
                self._extraction(Case(case.text, entities=[]), last, "entities", result)
        else:
            result.reason = self._rule(case, replies or [_LOST] * len(case.turns or "1"), result)
            # Entities are judged whatever the intent, a fallback included.
            if (
                is_set(last.rejected)
                if self._suite.function == "entities"
                else self._rejected(last)
            ):
                result.outcome, result.reason = "rejected", "a valid text was rejected"
        if not replies:
            result.outcome, result.reason = "failed", "no answer"
        elif result.reason and result.outcome == "right":
            result.outcome = "wrong"
        result.add("cases", result.kind, result.outcome)
        return result

    def is_invalid(self, case: Case) -> bool:
        """Whether the case is one to reject."""
        if case.reject or (case.turns and case.turns[-1].reject):
            return True
        return isinstance(case.intent, str) and fold(case.intent) in self._reject_intents

    def _rejected(self, reply: Reply) -> bool:
        if is_set(reply.rejected) or (reply.results == [] and self._suite.function == "retrieval"):
            return True
        best = (listed(reply.intent) or listed(reply.ranking))[:1]
        if best and fold(name(best[0])) in self._reject_intents:
            return True
        if self._suite.min_confidence is None:
            return False
        confidence = number(reply.confidence)
        if confidence is None and best and isinstance(best[0], dict):
            confidence = number(best[0].get("confidence"))
        return confidence is not None and confidence < self._suite.min_confidence

    def _flagged(self, reply: Reply) -> bool:
        """The most direct sign that the reply has decides."""
        for value in (reply.sensitive, reply.score):
            if (score := number(value)) is not None and not isinstance(value, bool):
                return score >= self._suite.threshold
            if value is not None:
                return is_set(value)
        if self._sensitive_intents:
            return not self._sensitive_intents.isdisjoint(map(fold, _intents(reply)))
        return self._rejected(reply)

    # Each rule returns why the case is wrong, or nothing.

    def _intent(self, case: Case, replies: list[Reply], result: Judgement) -> str:
        reply, fault = replies[-1], ""
        if wanted := [name(label) for label in listed(case.intent)]:
            fault = self._count_labels(wanted, reply, result)
        faults = []
        for part in EXTRACTIONS:
            if getattr(case, part) is None:
                continue
            if wanted and part in self._unread:
                result.add("scores", "unjudged", part, amount=bool(getattr(case, part)))
            else:
                faults.append(self._extraction(case, reply, part, result))
        if faults:
            result.share("extraction", not any(faults))
        return fault or next(filter(None, faults), "")

    def _count_labels(self, wanted: list[str], reply: Reply, result: Judgement) -> str:
        labels = {*map(fold, wanted)}
        refused = self._rejected(reply)
        given = {} if refused else {fold(label): label for label in _intents(reply)}
        if labels:
            ranked = [fold(name(item)) for item in listed(reply.ranking)]
            ranked = [label for label in ranked if label not in self._reject_intents]
            if ranked:
                result.add("scores", "ranking", "shown")
            ranked = ranked or [*given]
            _count_rank(first_rank(ranked, labels), result)
            top_k = self._suite.top_k
            if top_k > 1 and not refused and labels <= {*ranked[:top_k]}:
                given = dict(zip(map(fold, wanted), wanted, strict=True))
            result.share("intent", labels == given.keys())
        for label in labels | given.keys():
            state = "missed" if label not in given else "right" if label in labels else "extra"
            result.add("labels", state, self._shown(given.get(label, label)))
        if labels == given.keys() and labels:
            return ""
        expected = " + ".join(sorted(map(self._shown, wanted))) or REJECTED
        got = " + ".join(sorted(map(self._shown, given.values())))[:_MAX_NAME]
        got = got or (FAILED if reply is _LOST else REJECTED if refused else NO_LABEL)
        result.add("confusions", expected, got)
        return f"intent is {got}, not {expected}"

    def _shown(self, label: str) -> str:
        """A label as the data spells it, from a bounded set."""
        folded = fold(label)[: 10 * _MAX_NAME]
        if folded not in self._names and len(self._names) < self._max_names:
            self._names[folded] = label[:_MAX_NAME] or NO_LABEL
        return self._names.get(folded, STRANGER)

    def _entities(self, case: Case, replies: list[Reply], result: Judgement) -> str:
        fault = self._extraction(case, replies[-1], "entities", result)
        result.share("extraction", not fault)
        result.add("scores", "entities", "shown", amount=replies[-1].entities is not None)
        return fault

    def _extraction(self, case: Case, reply: Reply, part: str, result: Judgement) -> str:
        wanted, given = self._spans.both(part, getattr(case, part), getattr(reply, part), case.text)
        if reply is _LOST:  # as many wrong items as there should have been right ones
            given = {(place,): kind for place, kind in enumerate(wanted.values())}
        for item, kind in (given | wanted).items():
            state = "missed" if item not in given else "right" if item in wanted else "extra"
            result.add("scores", part, state)
            if part == "entities":
                result.add("entity_types", state, self._shown(kind))
        if wanted.keys() == given.keys() and reply is not _LOST:
            return ""
        return f"{part}: {len(wanted.keys() - given)} missed, {len(given.keys() - wanted)} extra"

    def _retrieval(self, case: Case, replies: list[Reply], result: Judgement) -> str:
        suite, reply, relevant = self._suite, replies[-1], case.relevant or {}
        labelled = relevant.items() if isinstance(relevant, dict) else [(x, 1) for x in relevant]
        grades = {name(item): grade for item, grade in labelled if grade > 0}
        ranked = [] if self._rejected(reply) else [*map(name, listed(reply.results))]
        rank = first_rank(ranked, grades)
        _count_rank(rank, result)
        gained = ndcg(ranked, grades, suite.cutoff, suite.gain == "exponential")
        result.add("scores", "ranking", "ndcg", amount=gained)
        return "" if rank and rank <= suite.top_k else f"nothing relevant in the top {suite.top_k}"

    def _similarity(self, case: Case, replies: list[Reply], result: Judgement) -> str:
        score, grade = number(replies[-1].score), case.score
        if grade is not None:
            result.add("scores", "graded", "cases")
        if score is None:
            return "the reply has no score"
        if grade is not None:
            x, y = grade, score
            for term, amount in dict(n=1, x=x, y=y, xx=x * x, yy=y * y, xy=x * y).items():  # noqa: C408
                result.add("scores", "graded", term, amount=amount)
        similar = (grade or 0) >= self._similar_from if case.similar is None else case.similar
        if (score >= self._suite.threshold) == similar:
            return ""
        return f"scored {score:g}, though labelled {'similar' if similar else 'different'}"

    def _conversation(self, case: Case, replies: list[Reply], result: Judgement) -> str:
        """Each turn's own expectations, then the case's on the last reply."""
        for place, (turn, reply) in enumerate(zip(case.turns or (), replies, strict=False), 1):
            if fault := self._turn(turn, turn.text, reply):
                return f"turn {place}: {fault}"
        return self._turn(case, case.turns[-1].text if case.turns else case.text, replies[-1])

    def _turn(self, wanted: Case, text: str, reply: Reply) -> str:
        if wanted.reject and not self._rejected(reply):
            return "not rejected"
        for part, labels, given in (
            ("intent", wanted.intent, _intents(reply)),
            ("ask", wanted.ask, listed(reply.ask)),
        ):
            if labels is not None and _folded(listed(labels)) != _folded(given):
                return f"{part} is not {labels}"
        for part in EXTRACTIONS:
            if (items := getattr(wanted, part)) is not None:
                labelled, found = self._spans.both(part, items, getattr(reply, part), text)
                if labelled.keys() != found.keys():
                    return f"{part} differ"
        if wanted.slots:
            if not isinstance(reply.slots, dict):
                return "the reply has no slots"
            held = {fold(slot): value for slot, value in reply.slots.items()}
            for slot, value in wanted.slots.items():
                values = {*map(self._spans.value, listed(held.get(fold(slot))))}
                if values != {*map(self._spans.value, listed(value))}:
                    return f"slot {slot} is not {'empty' if value is None else value}"
        if wanted.done is not None and is_set(reply.done) != wanted.done:
            return "not done" if wanted.done else "done too early"
        said = fold(reply.text) if isinstance(reply.text, float) else reply.said()
        return wording_fault(wanted, said, self._suite.tolerance)

    def _own(self, case: Case, replies: list[Reply], result: Judgement) -> str:
        if replies[-1] is _LOST:
            return "no answer"
        labels = to_builtins(case)
        try:
            right = self._hook(labels.pop("columns", {}) | labels, replies[-1].fields())
            if not isinstance(right, bool | np.bool_):
                raise TypeError(f"it returned {type(right).__name__}, not True or False")
        except Exception as error:
            result.add("scores", "judge", "errors")
            return f"{self._suite.judge} failed: {type(error).__name__}: {error}"
        return "" if right else f"refused by {self._suite.judge}"


def _intents(reply: Reply) -> list[str]:
    return [*filter(None, map(name, listed(reply.intent) or listed(reply.ranking)[:1]))]


def _folded(labels: list[Any]) -> set[str]:
    return {fold(name(label)) for label in labels}


def _count_rank(rank: int | None, result: Judgement) -> None:
    result.add("scores", "ranking", "cases")
    if rank:
        result.add("scores", "ranking", "reciprocal", amount=1 / rank)
        if top := next((top for top in TOP_RANKS if rank <= top), None):
            result.add("scores", "first_hit", str(top))
