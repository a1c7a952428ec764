"""A conversation that has ended, and is tallied later because its judge takes time."""

from dataclasses import dataclass

from loadeval.core.conversation import Conversation
from loadeval.worker.counters import FAILED, WorkloadCounters
from loadeval.worker.results import ResultLines
from loadeval.worker.transcripts import TranscriptSampler
from loadeval.workloads.hooks import HookError
from loadeval.workloads.judge.checked import JudgedByModel


@dataclass(slots=True, eq=False)
class Ended:
    conversation: Conversation
    counters: WorkloadCounters
    has_slowest_turn: bool
    transcripts: TranscriptSampler
    results: ResultLines | None
    model: JudgedByModel | None

    async def ask(self) -> bool:
        """Asks its judge and tallies it. Returns False if a model judge gave no verdict."""
        assert self.counters.ask_judge
        try:
            await self.counters.ask_judge(self.conversation)
        except HookError:
            self.tally()
            return False
        right = self.tally()
        if self.model:
            self.model.judge.note(right)
        return True

    def tally(self) -> bool | None:
        conversation, counters = self.conversation, self.counters
        right = counters.judge(conversation)
        counters.verdicts.append(FAILED if conversation.error else right)
        if self.results:
            self.results.lines += counters.workload.results(conversation)
        self.transcripts.offer(conversation, right, self.has_slowest_turn)
        return right

    def pass_over(self) -> None:
        """It enters no figure of what was right."""
        assert self.model
        self.model.pass_over(self.conversation)
        self.counters.verdicts.append(None)
        self.transcripts.offer(self.conversation, None, self.has_slowest_turn)
