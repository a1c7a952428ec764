"""Gets a suite's saved results judged, several at once, and compares the verdicts with people's."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from msgspec import Struct

from loadeval.core.case import Case
from loadeval.core.conversation import Reply
from loadeval.core.figures import Share
from loadeval.core.redaction import Redactor
from loadeval.core.tasks import background_tasks
from loadeval.core.window import ratio
from loadeval.workloads.judge.figures import JUDGED, LOST
from loadeval.workloads.suite.workload import SuiteWorkload


class Agreement(Struct):
    """Of the results that have both a person's verdict and one of ours."""

    compared: int
    share: Share
    wrongly_accepted: int  # People called these wrong.
    wrongly_rejected: int  # People called these right.
    without_verdict: int  # People judged these, but the judge gave no verdict.


class Result(Struct):
    case: Case
    replies: list[Reply] | None
    variant: str = ""
    by_people: bool | None = None
    # A further result for a case is in no score, but can still be compared with people's verdict.
    is_repeat: bool = False


class Verdicts:
    def __init__(self, workload: SuiteWorkload) -> None:
        self._workload = workload
        self._judge = workload.model_judge.judge if workload.model_judge else None
        self._free_slots = asyncio.Semaphore(self._judge.section.concurrency if self._judge else 1)
        # Each key is our verdict, if there is one, and then people's.
        self._pairs: Counter[tuple[bool | None, bool]] = Counter()

    @asynccontextmanager
    async def running(self, redactor: Redactor) -> AsyncIterator[None]:
        """Call `add` inside the block, which ends once every verdict has come."""
        if not (judge := self._judge):
            yield
            return
        # Its agreement with people is worth knowing even if it fails its checks.
        judge.redactor, judge.asks_while_at_fault = redactor, True
        try:
            async with background_tasks() as self._tasks:
                self._tasks.create_task(judge.keep_checking())
                yield
                # Once it holds every slot, no result is still being judged.
                for _ in range(judge.section.concurrency):
                    await self._free_slots.acquire()
                await judge.check()
        finally:
            await judge.close()

    async def add(self, result: Result) -> None:
        if self._judge and result.replies:
            await self._free_slots.acquire()
            task = self._tasks.create_task(self._score(result))
            task.add_done_callback(lambda _: self._free_slots.release())
        else:
            await self._score(result)

    def agreement(self) -> Agreement | None:
        pairs = self._pairs
        if not pairs:
            return None
        lost = pairs[None, True] + pairs[None, False]
        compared = pairs.total() - lost
        share = ratio(pairs[True, True] + pairs[False, False], compared)
        return Agreement(compared, share, pairs[True, False], pairs[False, True], lost)

    async def _score(self, result: Result) -> None:
        judgement = await self._workload.score(result.case, result.replies)
        if not result.is_repeat:
            self._workload.tally(result.case, judgement, result.variant)
        if result.by_people is not None:
            self._pairs[judgement.right, result.by_people] += 1
        if self._judge and result.replies:
            self._judge.count(LOST if judgement.right is None else JUDGED)
            self._judge.note(judgement.right)
