"""Pairs saved results with one suite's cases, and adds up their judgements."""

import filecmp
from collections import defaultdict
from typing import Any

from msgspec import UNSET, Struct, UnsetType, structs, to_builtins

from loadeval.core.case import Case
from loadeval.core.conversation import Reply
from loadeval.core.errors import InputError
from loadeval.core.matching import comparable
from loadeval.core.redaction import MASK
from loadeval.core.window import Window
from loadeval.datasets.tables.header import name_key
from loadeval.run.plan import Plan
from loadeval.scenario.suite import Suite
from loadeval.studies.score.answers import Answers
from loadeval.studies.score.saved import Saved, SavedResults
from loadeval.studies.score.verdicts import Agreement, Result, Verdicts
from loadeval.targets.reply.needs import fields_called_for, main_field
from loadeval.workloads.suite.figures import SuiteScores, suite_scores
from loadeval.workloads.suite.perturb import reworded
from loadeval.workloads.suite.values import name, number
from loadeval.workloads.suite.workload import SuiteWorkload

# Judgements are added up after this many results, so that they take no more memory than that.
_DRAIN_EVERY = 1000


class Matching(Struct):
    """How the results were paired with a suite's cases."""

    missing: int
    unmatched: int
    columns: dict[str, str]


class ScoredSuite(SuiteScores, kw_only=True):
    matching: Matching
    agreement: Agreement | UnsetType = UNSET


class SuiteScorer:
    def __init__(self, plan: Plan, suite: Suite, results: SavedResults) -> None:
        scenario, path = plan.scenario, results.path
        self._suite, self._cases = suite, plan.job.cases[suite.name]
        self._workload = SuiteWorkload(scenario, suite, self._cases)
        self._answers = Answers(results, scenario, suite)
        data = scenario.path(suite.data)
        unmarked = all(name_key(column) == key for key, column in self._answers.columns.items())
        if unmarked and data.is_file() and filecmp.cmp(data, path, shallow=False):
            raise InputError(f"{path}: these are the labels of '{suite.name}', not results")
        self.window, self.verdicts = Window(), Verdicts(self._workload)
        self._by_people = results.by_people
        self.seen = bytearray(len(self._cases))
        self._scored = self._unmatched = 0
        # This is None until a case calls for the suite's main field, and false once one has had it.
        self._lacks_answers: bool | None = None
        self._path = path
        # The rows that share each key, last first, so that repeats are matched in order.
        self._rows: dict[str, list[int]] = defaultdict(list)
        for row in reversed(range(len(self._cases))):
            case = self._cases[row]
            self._rows[_text_key(case)].append(row)
            if case.id is not None:
                self._rows[f"id:{name(case.id)}"].append(row)

    async def add(self, saved: Saved) -> None:
        row, by_people = self._find(saved), self._by_people(saved.record)
        is_repeat = row is not None and bool(self.seen[row]) and not saved.original
        self._unmatched += row is None or is_repeat
        if row is None or (is_repeat and by_people is None):
            return
        case, variant = self._cases[row], name(saved.variant) if saved.original else ""
        if variant:
            case = reworded(case, str(saved.text))
        else:
            self.seen[row] = True
        replies = self._checked(case, self._answers.replies(saved.record))
        await self._score(Result(case, replies, variant, by_people, is_repeat))

    async def add_missing(self) -> None:
        if self._lacks_answers and not self._answers.is_from_eval:
            field = main_field(self._suite)
            raise InputError(
                f"{self._path}: no result for '{self._suite.name}' holds `{field}`. "
                f"Give its column or path in the suite, like `reply: {{{field}: COLUMN}}`"
            )
        for case, seen in zip(self._cases, self.seen, strict=True):
            if not seen:
                await self._score(Result(case, None))

    def figures(self) -> ScoredSuite:
        self._workload.drain(self.window)
        scores = suite_scores(self.window, self._suite, len(self._cases))
        matching = Matching(self.seen.count(0), self._unmatched, self._answers.columns)
        return ScoredSuite(
            **structs.asdict(scores),
            matching=matching,
            agreement=self.verdicts.agreement() or UNSET,
        )

    def _checked(self, case: Case, replies: list[Reply]) -> list[Reply] | None:
        """Raises ValueError for an answer that cannot be read, since a file can be mended."""
        turns, labels = len(case.turns) if case.turns else 1, to_builtins(case)
        failures = [failure for reply in replies if (failure := reply.failure(labels))]
        for failure in failures:
            if failure.kind == "bad_reply":
                column = self._answers.columns.get(failure.field)
                place = f"column '{column}': " if column else ""
                raise ValueError(place + str(failure.detail))
        if self._lacks_answers is not False and replies:
            for fields in fields_called_for(self._suite, labels):
                if fields[:1] == (main_field(self._suite),):
                    values = (getattr(reply, field) for reply in replies for field in fields)
                    self._lacks_answers = all(value is None for value in values)
        answered = len(replies) in (1, turns) and not failures
        # Another tool may keep only a conversation's last reply.
        padded = [Reply()] * (turns - len(replies)) + replies
        return padded if answered else None

    async def _score(self, result: Result) -> None:
        await self.verdicts.add(result)
        self._scored += 1
        if not self._scored % _DRAIN_EVERY:
            self._workload.drain(self.window)

    def _find(self, saved: Saved) -> int | None:
        """By id, or else by text. `row` only settles doubts, since the data may have changed."""
        text = saved.original or saved.text
        key = _key(text, saved.text2)
        keys = [key] if saved.id is None else [f"id:{name(saved.id)}", key]
        row = int(number(saved.row) or 0) - 1
        if 0 <= row < len(self._cases) and (saved.original or not self.seen[row]):
            case = self._cases[row]
            same_id = case.id is not None and name(case.id) == name(saved.id)
            if same_id or (saved.id is None and (key == _text_key(case) or MASK in key)):
                return row
        rows = next((self._rows[key] for key in keys if key in self._rows), [])
        while len(rows) > 1 and self.seen[rows[-1]]:
            rows.pop()
        return rows[-1] if rows else None


def _text_key(case: Case) -> str:
    return _key([turn.text for turn in case.turns] if case.turns else case.text, case.text2)


def _key(text: Any, text2: Any) -> str:
    texts = text if isinstance(text, list) else [text, text2]
    return "text:" + "\n".join(comparable(part) for part in texts if part is not None)
