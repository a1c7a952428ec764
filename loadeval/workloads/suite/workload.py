"""One suite as a workload: deals its cases, has them judged, and keeps the tallies."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any

from msgspec import to_builtins

from loadeval.core.case import Case
from loadeval.core.conversation import Conversation, Message, Reply, is_set
from loadeval.core.errors import InputError, TurnError
from loadeval.core.shuffle import DRAW_RANGE, ShuffledOrder
from loadeval.core.window import Window
from loadeval.scenario.root import Scenario
from loadeval.scenario.suite import Suite
from loadeval.workloads.base import Lines, OneMessage, Script
from loadeval.workloads.suite.judge import Judge, Judgement
from loadeval.workloads.suite.judgement_cache import READS, Memo
from loadeval.workloads.suite.perturb import Perturber

_DETAILS = frozenset({"labels", "confusions", "entity_types"})
_FIELDS = dict(zip(Case.__struct_encode_fields__, Case.__struct_fields__, strict=True))
del _FIELDS["columns"]
_MAX_GRADE = 100  # exponential gain doubles with each grade


class Columns(Mapping[str, Any]):
    """What `{case.COLUMN}` reads. A case with no id goes by its place in the data, from 1."""

    __slots__ = ("case", "row")
    case: Case
    row: int

    def __getitem__(self, key: str) -> Any:
        case = self.case
        if case.columns and key in case.columns:
            return case.columns[key]
        if (value := getattr(case, _FIELDS[key])) is not None:
            return to_builtins(value)
        if key == "id":
            return self.row + 1
        raise KeyError(key)

    def __iter__(self) -> Iterator[str]:
        return (key for key in _FIELDS | (self.case.columns or {}) if key in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)


class SuiteWorkload:
    """`conversation.item` is a list of (row, case, its judgement), or a row for a plain case."""

    def __init__(self, scenario: Scenario, suite: Suite, cases: Sequence[Case]) -> None:
        self.name = suite.name
        self._suite = suite
        self._cases = cases
        self._judge = Judge(scenario, suite, cases)
        self._perturbers = [Perturber(x, scenario.synonyms) for x in dict.fromkeys(suite.perturb)]
        # The cases as they are, then those that each perturbation can change.
        self._rows: list[Sequence[int]] = [range(len(cases))]
        for perturber in self._perturbers:
            self._rows.append([row for row, case in enumerate(cases) if perturber.fits(case)])
        if fault := self._fault():
            raise InputError(f"suite '{suite.name}', {suite.data}: {fault}")
        self._starts = [0, *accumulate(-(-len(rows) // suite.batch) for rows in self._rows)]
        self.size = self._starts[-1]
        self._pick = ShuffledOrder(self.size, scenario.seed, suite.name).pick
        self._judged: list[Judgement] = []
        self._memo = Memo(self._judge, suite, cases)
        # One text, judged by the built-in rule: the common case, which has a shorter path.
        self._plain = (
            (suite.batch, suite.judge) == (1, None)
            and not suite.perturb
            and suite.function in READS
            and not any(case.text2 for case in cases)
        )

    def script(self, conversation: Conversation) -> Script:
        unit, draw = self._pick(conversation.number)
        conversation.case = columns = Columns()
        if self._plain:
            conversation.item = columns.row = unit
            columns.case = case = self._cases[unit]
            return OneMessage(Message(case.text, len(case.text.encode())))
        conversation.item = dealt = self._hand(conversation, unit, draw)
        columns.row, columns.case, _ = dealt[0]
        if self._suite.batch > 1:
            texts = [case.text for _, case, _ in dealt]
            return OneMessage(Message("\n".join(texts), len("".join(texts).encode()), texts=texts))
        return self._messages(conversation, columns.case)

    def judge(self, conversation: Conversation) -> bool | None:
        if not self._plain:
            return self._judge_hand(conversation)
        if conversation.error:
            judgement = self._judge(self._cases[conversation.item], None)
        else:
            judgement = self._memo.judge(conversation.item, conversation.replies)
        self._judged.append(judgement)
        conversation.outcome = outcome = judgement.outcome
        return outcome == "right"

    def score(self, case: Case, replies: list[Reply] | None, variant: str) -> Judgement:
        """Judge and tally a case, or its twin under the perturbation `variant`."""
        judgement = self._judge(case, replies)
        state = "right" if judgement.outcome == "right" else "wrong"
        if variant:
            judgement.cells = [(("perturbed", variant, "twin", state), 1)]
        for perturber in () if variant else self._perturbers:
            if perturber.fits(case):  # a cost compares the twins with their own originals
                judgement.add("perturbed", perturber.kind, "original", state)
        self._judged.append(judgement)
        return judgement

    def results(self, conversation: Conversation) -> list[dict[str, Any]]:
        dealt = conversation.item
        if self._plain:
            case = self._cases[dealt]
            dealt = [
                (
                    dealt,
                    case,
                    self._judge(case, None if conversation.error else conversation.replies),
                )
            ]
        lines = []
        for (row, case, judgement), answer in zip(dealt, self._answers(conversation), strict=False):
            line = {"stream": self.name, "row": row + 1} | _described(case)
            if conversation.variant:
                line |= {"variant": conversation.variant, "original": self._cases[row].text}
            if isinstance(answer, TurnError):
                line |= {"output": None, "error": str(answer)}
            else:
                outputs = [reply.fields() for reply in answer]
                line["output"] = outputs if case.turns else outputs[0]
                line["latency_ms"] = sum(reply.latency_ns for reply in conversation.replies) / 1e6
            line |= {"right": judgement.outcome == "right", "outcome": judgement.outcome}
            lines.append(line | {"reason": judgement.reason} if judgement.reason else line)
        return lines

    def drain(self, window: Window) -> None:
        sums: dict[tuple[str, ...], float] = defaultdict(int)
        for judgement, times in Counter(self._judged).items():
            for key, amount in judgement.cells:
                sums[key] += amount * times
        self._judged.clear()
        for (counter, *labels), amount in sums.items():
            add = window.detail if counter in _DETAILS else window.count
            add(counter, (self.name, *labels), amount)

    def _hand(
        self, conversation: Conversation, unit: int, draw: int
    ) -> list[tuple[int, Case, Any]]:
        group = bisect_right(self._starts, unit) - 1
        first = (unit - self._starts[group]) * self._suite.batch
        rows = self._rows[group][first : first + self._suite.batch]
        if not group:
            return [(row, self._cases[row], None) for row in rows]
        perturber = self._perturbers[group - 1]
        conversation.variant = perturber.kind
        return [
            (row, perturber.twin(self._cases[row], draw * (row + 1) % DRAW_RANGE), None)
            for row in rows
        ]

    def _messages(self, conversation: Conversation, case: Case) -> Lines:
        turns = case.turns or [case]
        conversation.needs_slots = any(
            turn.slots or turn.ask is not None or turn.done is not None for turn in (case, *turns)
        )
        for turn in turns:
            yield Message(turn.text, len((turn.text + (turn.text2 or "")).encode()), turn.text2)
        yield None

    def _judge_hand(self, conversation: Conversation) -> bool | None:
        dealt = conversation.item
        for place, answer in enumerate(self._answers(conversation)):
            row, case, _ = dealt[place]
            replies = None if isinstance(answer, TurnError) else answer
            dealt[place] = (row, case, self.score(case, replies, conversation.variant))
        # One case stands for a batch, since nearly every large batch holds some mistake.
        conversation.outcome = dealt[conversation.number % len(dealt)][2].outcome
        return None if conversation.variant else conversation.outcome == "right"

    def _answers(self, conversation: Conversation) -> Sequence[list[Reply] | TurnError]:
        """For each case in `conversation`, its replies or why it has none."""
        count = 1 if self._plain else len(conversation.item)
        if conversation.error or self._suite.batch == 1:
            return [conversation.error or conversation.replies] * count
        items = conversation.replies[0].items
        if not isinstance(items, list) or len(items) != count:
            found = len(items) if isinstance(items, list) else "no"
            return [TurnError("bad_reply", f"{found} items for {count} texts")] * count
        return [failure(item) or [item] for item in items]

    def _fault(self) -> str | None:
        """What would make the suite's figures meaningless."""
        suite, cases = self._suite, self._cases
        if not cases:
            return "it holds no cases"
        if suite.function == "rejection" and not any(map(self._judge.is_invalid, cases)):
            return "no case has `reject: true`, so there is no rejection rate to measure"
        if suite.function == "sensitive" and all(
            case.sensitive is None and not case.reject for case in cases
        ):
            return "no case has a `sensitive` label"
        if suite.batch > 1 and any(case.turns for case in cases):
            return "cases with `turns` cannot be batched"
        if suite.entity_match == "span":
            for row, case in enumerate(cases, 1):
                entities = (e for turn in (case, *(case.turns or ())) for e in turn.entities or ())
                if any(entity.start is None or entity.end is None for entity in entities):
                    return f"case {row}: `entity_match: span` needs each entity's `start` and `end`"
        if suite.gain == "exponential":
            for row, case in enumerate(cases, 1):
                if (
                    isinstance(case.relevant, dict)
                    and max([0, *case.relevant.values()]) > _MAX_GRADE
                ):
                    return f"case {row}: `gain: exponential` takes grades up to {_MAX_GRADE}"
        for perturber, rows in zip(self._perturbers, self._rows[1:], strict=True):
            if not rows:
                hint = "; no text holds any of `synonyms`" if perturber.kind == "synonym" else ""
                return f"`perturb: {perturber.kind}` can change no case{hint}"
        return None


def failure(reply: Reply) -> TurnError | None:
    """For a reply that did not pass through the engine on its own."""
    if is_set(reply.error):
        return TurnError("target_error", str(reply.error)[:200])
    return TurnError("empty") if reply.is_empty() else None


def _described(case: Case) -> dict[str, Any]:
    label = to_builtins(case)
    label.pop("columns", None)
    line = {key: label.pop(key) for key in ("id", "text", "text2") if key in label}
    if case.turns:
        line["text"] = [turn.pop("text") for turn in label["turns"]]
    return line | {"label": label}
