"""One suite as a workload: sends its cases, has them judged, and keeps the tallies."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

import numpy as np
from msgspec import structs, to_builtins

from loadeval.core import measures
from loadeval.core.case import Case
from loadeval.core.conversation import NOTHING, Conversation, Message, Reply
from loadeval.core.errors import InputError, TurnError
from loadeval.core.mistake import Mistake
from loadeval.core.shuffle import ShuffledOrder
from loadeval.core.window import Window
from loadeval.messages.phrase import phrase
from loadeval.scenario.dialogues import TOKEN_LIMIT
from loadeval.scenario.root import Scenario
from loadeval.scenario.suite import NO_JUDGE, Suite
from loadeval.workloads.base import OneMessage, Script, ScriptGenerator
from loadeval.workloads.hooks import HookError
from loadeval.workloads.suite.batches import Batches, SentCase
from loadeval.workloads.suite.case_columns import CaseColumns
from loadeval.workloads.suite.checks import suite_fault
from loadeval.workloads.suite.efficiency import AnsweredTexts
from loadeval.workloads.suite.judge import SuiteJudge
from loadeval.workloads.suite.judgement import Judgement, drain_judgements
from loadeval.workloads.suite.judgement_cache import FIELDS_READ, JudgementCache
from loadeval.workloads.suite.perturb import Perturber
from loadeval.workloads.suite.results import CaseResult, answer_part, case_part, judgement_part

T = TypeVar("T")


class SuiteWorkload:
    """`conversation.item` is a list of `SentCase`. On the fast path it is only the case's row."""

    def __init__(self, scenario: Scenario, suite: Suite, cases: Sequence[Case]) -> None:
        self.name = suite.name
        self._cases = cases
        self._batched = suite.batch > 1
        self._judge = SuiteJudge(scenario, suite, cases)
        self._is_judged = suite.judge != NO_JUDGE
        self.model_judge = self._judge.model
        self.ask_judge: Callable[[Conversation], Awaitable[None]] | None = None
        if suite.judge_hook or suite.judge_model:
            self.ask_judge = self._ask_own_judge
        kinds = dict.fromkeys(suite.perturb)
        self._perturbers = [Perturber(kind, scenario.synonyms) for kind in kinds]
        self._batches = Batches(cases, suite.batch, self._perturbers)
        if fault := suite_fault(suite, cases) or self._batches.fault():
            raise InputError(f"suite '{suite.name}', {suite.data}: {fault}")
        self.size = self._batches.count
        self._pick = ShuffledOrder(self.size, scenario.seed, suite.name).pick
        self._judged: list[Judgement] = []
        # These are the rows of the cases that were answered and judged, twins aside.
        self._right_rows: list[int] = []
        self._wrong_rows: list[int] = []
        self._answered = AnsweredTexts(suite.name, scenario.bands_ms)
        self._cache = JudgementCache(self._judge, suite, cases)
        # Most suites send one text at a time, as it is, and judge it by a rule that can be cached.
        self._fast_path = (
            not self._batched
            and not suite.perturb
            and suite.judge is None
            and suite.function in FIELDS_READ
            and not any(case.text2 for case in cases)
        )

    def script(self, conversation: Conversation) -> Script:
        number, draw = self._pick(conversation.number)
        conversation.case = columns = CaseColumns()
        if self._fast_path:
            conversation.item = columns.row = number
            columns.case = case = self._cases[number]
            return OneMessage(Message(case.text, len(case.text.encode())))
        conversation.variant, batch = self._batches.batch(number, draw)
        conversation.item = batch
        columns.row, columns.case = batch[0].row, batch[0].case
        if self._batched:
            texts = [sent.case.text for sent in batch]
            return OneMessage(Message("\n".join(texts), len("".join(texts).encode()), texts=texts))
        return _turns_of(columns.case, conversation)

    def judge(self, conversation: Conversation) -> bool | None:
        if not self._fast_path:
            return self._judge_batch(conversation)
        row: int = conversation.item
        if conversation.error or conversation.outcome:
            # The cache knows nothing of a failed turn, or of an answer that was cut.
            conversation.item = [SentCase(row, self._cases[row])]
            return self._judge_batch(conversation)
        judgement = self._cache.judge(row, conversation.replies)
        self._judged.append(judgement)
        answered = self._answered
        answered.rows.append(row)
        answered.nanos.append(conversation.replies[0].latency_ns)
        answered.bytes += conversation.message.size
        conversation.outcome = outcome = judgement.outcome
        if outcome == "right":
            self._right_rows.append(row)
            return True
        self._wrong_rows.append(row)
        return False

    async def score(self, case: Case, replies: list[Reply] | None) -> Judgement:
        """Judges a saved result, for `tally`."""
        try:
            return (
                await self._judge.ask(case, replies) if replies else self._judge.judge(case, None)
            )
        except HookError as error:
            return self._judge.lost_to(error)

    def mistake(self, conversation: Conversation) -> Mistake | None:
        batch = self._judged_batch(conversation)
        sent = _representative(batch, conversation)
        mistake = sent.judgement.mistake if sent.judgement else None
        # A batch is one turn, so its mistake says which of the texts it is in.
        return structs.replace(mistake, about=sent.case.text) if mistake and batch[1:] else mistake

    def results(self, conversation: Conversation) -> list[CaseResult]:
        batch = self._judged_batch(conversation)
        latency_ns = sum(reply.latency_ns for reply in conversation.replies)
        lines = []
        for sent, answer in zip(batch, self._answers(conversation, len(batch)), strict=True):
            assert sent.judgement
            line: CaseResult = {"stream": self.name, "row": sent.row + 1}
            line |= case_part(sent.case)
            if conversation.variant:
                line["variant"] = conversation.variant
                line["original"] = self._cases[sent.row].text
            line |= answer_part(sent.case, answer, latency_ns)
            line |= judgement_part(sent.judgement)
            lines.append(line)
        return lines

    def failures(self, conversation: Conversation) -> list[TurnError]:
        """Why cases of an answered batch have failed."""
        answers = self._answers(conversation, len(conversation.item)) if self._batched else ()
        return [answer for answer in answers if isinstance(answer, TurnError)]

    def drain(self, window: Window) -> None:
        if self.model_judge:
            self.model_judge.judge.drain(window)
        drain_judgements(self._judged, window, self.name)
        self._answered.drain(window)
        self._count_by_case(window, self._right_rows, right=True)
        self._count_by_case(window, self._wrong_rows, right=False)

    def _count_by_case(self, window: Window, listed: list[int], right: bool) -> None:
        if not listed:
            return
        rows = np.fromiter(listed, np.int64, len(listed))
        listed.clear()
        if len(rows := rows[rows < measures.MAX_CASES]):
            window.per_item(measures.CASES, self.name).add_each(2 * rows + right)

    async def _ask_own_judge(self, conversation: Conversation) -> None:
        if conversation.outcome == TOKEN_LIMIT:
            return
        batch: list[SentCase] = conversation.item
        lost: Judgement | None = None
        for sent, answer in zip(batch, self._answers(conversation, len(batch)), strict=True):
            if isinstance(answer, TurnError):
                continue
            # Once the judge has hung, the rest of a batch would each take as long again.
            if lost is None:
                try:
                    sent.judgement = await self._judge.ask(sent.case, answer)
                except HookError as error:
                    lost = self._judge.lost_to(error)
            sent.judgement = sent.judgement or lost
        if lost and self.model_judge:
            raise HookError(lost.reason)

    def _judge_batch(self, conversation: Conversation) -> bool | None:
        batch: list[SentCase] = conversation.item
        judgements, was_cut = [], conversation.outcome == TOKEN_LIMIT
        for sent, answer in zip(batch, self._answers(conversation, len(batch)), strict=True):
            replies = None if isinstance(answer, TurnError) else answer
            judgement = sent.judgement or self._judge.judge(sent.case, replies, was_cut)
            sent.judgement = judgement
            judgements.append(judgement)
            self.tally(sent.case, judgement, conversation.variant)
            was_judged = judgement.right is not None and judgement.outcome != "failed"
            if was_judged and not conversation.variant:
                (self._right_rows if judgement.right else self._wrong_rows).append(sent.row)
        if not (conversation.variant or conversation.error or self.failures(conversation)):
            self._answered.add(conversation, [sent.row for sent in batch])
        chosen = _representative(judgements, conversation)
        conversation.outcome = chosen.outcome
        return None if conversation.variant or not self._is_judged else chosen.right

    def tally(self, case: Case, judgement: Judgement, variant: str) -> None:
        """`variant` names the perturbation, if the case is a twin."""
        if not self._is_judged:
            return
        self._judged.append(judgement)
        if judgement.right is None:
            return
        state = "right" if judgement.right else "wrong"
        if variant:
            # A twin counts toward its perturbation's figures and no others.
            judgement.counts = [(("perturbed", variant, "twin", state), 1)]
        else:
            # A perturbation's cost compares its twins with their own originals, not with all cases.
            for perturber in self._perturbers:
                if perturber.fits(case):
                    judgement.add("perturbed", perturber.kind, "original", state)

    def _judged_batch(self, conversation: Conversation) -> list[SentCase]:
        if isinstance(conversation.item, list):
            return conversation.item
        # The case is judged afresh, because a cached judgement may give another case's reason.
        row: int = conversation.item
        case = self._cases[row]
        return [SentCase(row, case, self._judge.judge(case, conversation.replies))]

    def _answers(self, conversation: Conversation, count: int) -> Sequence[list[Reply] | TurnError]:
        """For each of the `count` cases in `conversation`, its replies or why it has none."""
        if conversation.error or not self._batched:
            return [conversation.error or conversation.replies] * count
        items = conversation.replies[0].items
        if items is None or len(items) != count:
            found = "no" if items is None else len(items)
            return [
                TurnError("bad_reply", phrase("error.batch_size", found=found, count=count))
            ] * count
        batch: list[SentCase] = conversation.item
        return [
            item.failure(to_builtins(sent.case) if item.unread else NOTHING) or [item]
            for item, sent in zip(items, batch, strict=True)
        ]


def _representative(batch: Sequence[T], conversation: Conversation) -> T:
    """One case stands for a batch, since nearly every large batch holds some mistake."""
    return batch[conversation.number % len(batch)]


def _turns_of(case: Case, conversation: Conversation) -> ScriptGenerator:
    turns = case.turns or [case]
    conversation.needs_slots = any(
        turn.slots or turn.ask is not None or turn.done is not None for turn in (case, *turns)
    )
    for turn in turns:
        size = len((turn.text + (turn.text2 or "")).encode())
        yield Message(turn.text, size, turn.text2)
    yield None
