"""Gives a model judge an even sample of one workload's conversations, while no user waits.

The run is cut into rounds. Each round draws at random, from all that ended in the round before, as
many as the judge can answer in one. Nothing about a conversation changes its chance, not even that
its verdict is in the cache, or a bot that began to repeat itself would fill the sample.
"""

import asyncio
import random
from collections import deque
from collections.abc import Callable
from math import ceil

from loadeval.core.tasks import wait_at_most
from loadeval.worker.ended import Ended
from loadeval.workloads.judge.checked import CheckedJudge
from loadeval.workloads.judge.figures import JUDGED, LOST, LOST_AT_END, NOT_SAMPLED

# A round lasts this long, or as long as one of the judge's answers if that is longer.
_LEAST_ROUND_S = 1.0
# A question takes a fraction of a millisecond from the users' event loop, so a round has no more
# than this many, spread over its length.
MOST_IN_ROUND = 500
# A conversation that the judge has had for this many times its usual answer is stuck there, so it
# is not the end of the load that loses it.
_STUCK_ANSWERS = 10


class JudgeSample:
    def __init__(self, judge: CheckedJudge) -> None:
        self._judge = judge
        self._closing = asyncio.Event()
        # These are drawn from the `_seen` answered conversations that ended in this round.
        self._drawn: list[Ended] = []
        self._seen = self._candidates = 0
        self._quota = MOST_IN_ROUND
        # Each of these waits for its verdict, and stands for this many conversations.
        self._in_hand: dict[Ended, float] = {}
        self._asked_s: dict[Ended, float] = {}
        self._judged = self._resolved = 0.0
        # A failed conversation needs no judge. If all were counted, they would swamp the sample.
        self._failed_in_hand: deque[Ended] = deque()
        self._failed = self._failed_counted = 0

    def add(self, ended: Ended) -> None:
        if ended.conversation.error:
            self._failed += 1
            self._failed_in_hand.append(ended)
            self._count_failed()
            if len(self._failed_in_hand) > MOST_IN_ROUND:
                self._failed_in_hand.popleft().pass_over()
            return
        self._seen += 1
        if random.random() < self._judge.section.sample:
            self._candidates += 1
            if len(self._drawn) < self._quota:
                self._drawn.append(ended)
                return
            if (place := random.randrange(self._candidates)) < self._quota:
                self._drawn[place], ended = ended, self._drawn[place]
        ended.pass_over()

    async def run(self) -> None:
        """Returns once it has been closed and the last round has its verdicts."""
        judge, room = self._judge, asyncio.Semaphore(self._judge.section.concurrency)
        await judge.checked.wait()
        async with asyncio.TaskGroup() as tasks:
            while self._drawn or not self._closing.is_set():
                round_s = max(_LEAST_ROUND_S, judge.call_s)
                answers = judge.section.concurrency * round_s / (judge.call_s or _LEAST_ROUND_S)
                chosen = self._end_round(quota=min(ceil(answers), MOST_IN_ROUND))
                for ended in chosen:
                    await room.acquire()
                    tasks.create_task(self._ask(ended, room.release))
                    await wait_at_most(round_s / len(chosen), self._closing.wait())
                if not chosen:
                    await wait_at_most(round_s, self._closing.wait())

    def close(self) -> None:
        """No more conversations will come, so there is no more need to spread the questions."""
        self._closing.set()

    def give_up(self) -> None:
        """Accounts for all that is still in hand."""
        self._end_round(MOST_IN_ROUND)
        self._judge.count(NOT_SAMPLED, self._seen)
        now_s = asyncio.get_running_loop().time()
        for ended, stands_for in list(self._in_hand.items()):
            if now_s - self._asked_s.get(ended, now_s) <= _STUCK_ANSWERS * self._judge.call_s:
                self._judge.count(LOST_AT_END, stands_for)
            ended.pass_over()
            self._resolve(ended, has_verdict=False)
        self._count_failed(if_none_answered=1.0)
        self._pass_over_failed()

    def _end_round(self, quota: int) -> list[Ended]:
        random.shuffle(self._drawn)
        chosen, others = self._drawn[:quota], self._drawn[quota:]
        self._drawn, self._candidates, self._quota = [], 0, quota
        for ended in others:
            ended.pass_over()
        if chosen:
            self._in_hand |= dict.fromkeys(chosen, self._seen / len(chosen))
            self._seen = 0
        if self._resolved:
            self._pass_over_failed()
        return chosen

    async def _ask(self, ended: Ended, on_done: Callable[[], None]) -> None:
        self._asked_s[ended] = asyncio.get_running_loop().time()
        self._resolve(ended, await ended.ask())
        del self._asked_s[ended]
        on_done()

    def _resolve(self, ended: Ended, has_verdict: bool) -> None:
        stands_for = self._in_hand.pop(ended)
        self._resolved += stands_for
        if has_verdict:
            self._judged += 1
            self._judge.count(JUDGED)
            self._judge.count(NOT_SAMPLED, stands_for - 1)
        else:
            self._judge.count(LOST, stands_for)
        self._count_failed()

    def _count_failed(self, if_none_answered: float = 0.0) -> None:
        """Counts the same share of the failed conversations as has been judged of the others."""
        share = self._judged / self._resolved if self._resolved else if_none_answered
        while self._failed_in_hand and self._failed_counted + 0.5 <= share * self._failed:
            self._failed_counted += 1
            self._failed_in_hand.pop().tally()

    def _pass_over_failed(self) -> None:
        while self._failed_in_hand:
            self._failed_in_hand.pop().pass_over()
