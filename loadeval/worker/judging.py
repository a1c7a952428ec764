"""Lets users go on while a judge that takes time looks at their finished conversations.

No real user waits for a judge, so one who did would lighten the load. Under load, a model is given
a sample (judge_sample.py). The scenario's own function, and a model in an evaluation, are given
every conversation. That work is bounded, or it would pile up behind a judge that is slower than the
conversations. A user who has to wait for room is counted as queued inside the tester.
"""

import asyncio
from collections.abc import Callable, Coroutine, Sequence

from loadeval.core.clock import Clock
from loadeval.core.meter import Meter
from loadeval.core.patterns import UNJUDGED
from loadeval.core.tasks import background_tasks
from loadeval.worker.ended import Ended
from loadeval.worker.judge_sample import JudgeSample
from loadeval.workloads.base import Workload
from loadeval.workloads.judge.checked import CheckedJudge, JudgedByModel
from loadeval.workloads.judge.figures import JUDGED, LOST

Work = Coroutine[None, None, None]
# After a timed load or an interruption, a model has this long for its last verdicts and checks.
LAST_VERDICTS_S = 10.0


class BackgroundJudging:
    def __init__(
        self, workloads: Sequence[Workload], users: int, once: bool, meter: Meter, clock: Clock
    ) -> None:
        """Each of the `users` may leave one conversation behind before any of them has to wait."""
        self.pending = 0
        self.start_task: Callable[[Work], asyncio.Task[None]] | None = None  # The pool sets this.
        self.models: dict[str, JudgedByModel] = {
            workload.name: model
            for workload in workloads
            if (model := getattr(workload, "model_judge", None))
        }
        for model in self.models.values():
            model.judge.redactor = meter.redactor
        self._once = once
        self._room = asyncio.Semaphore(users)
        self._meter, self._stamp_ns = meter, clock.stamp_ns
        self._samples: dict[str, JudgeSample] = {}
        self._in_use: set[str] = set()
        self._asking: set[asyncio.Task[None]] = set()
        self._users_running = 0
        self._users_ended, self._stopped = asyncio.Event(), asyncio.Event()

    def user_started(self) -> None:
        self._users_running += 1
        self._users_ended.clear()

    def user_ended(self) -> None:
        self._users_running -= 1
        if not self._users_running:
            self._users_ended.set()

    def stop(self) -> None:
        """The load has ended. An evaluation that runs out of cases never calls this."""
        self._stopped.set()

    async def add(self, ended: Ended) -> None:
        """Its work starts at once, so that it is done even if the wait for room is cancelled."""
        conversation, model = ended.conversation, ended.model
        if model and conversation.trial:
            ended.pass_over()  # A judge that is down must not keep the load from starting.
        elif conversation.outcome == UNJUDGED or (conversation.error and (self._once or not model)):
            ended.tally()
        elif conversation.trial:
            await ended.ask()  # The trial shows the outcome, and must leave nothing for the load.
        else:
            name = conversation.workload
            if model and name not in self._in_use:
                self._in_use.add(name)
                if not self._once:
                    self._samples[name] = JudgeSample(model.judge)
                self._start(self._use(name, model.judge))
            if sample := self._samples.get(name):
                sample.add(ended)
            else:
                await self._queue(ended)

    async def _queue(self, ended: Ended) -> None:
        task = self._start(self._ask(ended))
        task.add_done_callback(lambda _: self._room.release())
        if ended.model:
            self._asking.add(task)
            task.add_done_callback(self._asking.remove)
        is_full, since_ns = self._room.locked(), self._stamp_ns()
        try:
            await self._room.acquire()
        finally:
            if is_full:
                self._meter.window.count("queued_s", (), (self._stamp_ns() - since_ns) / 1e9)

    async def _ask(self, ended: Ended) -> None:
        has_verdict = False
        try:
            has_verdict = await ended.ask()
        finally:
            if ended.model:
                ended.model.judge.count(JUDGED if has_verdict else LOST)

    async def _use(self, name: str, judge: CheckedJudge) -> None:
        """Keeps a model judge checked and fed, until the users have ended and it has caught up."""
        sample = self._samples.get(name)

        async def work() -> None:
            if sample:
                await sample.run()
            await self._users_ended.wait()
            while self._asking:
                await asyncio.wait(self._asking)
            await judge.check()

        async def time_limit() -> None:
            # Users also end when a load profile rests, so that alone is not the end.
            await self._stopped.wait()
            await self._users_ended.wait()
            if sample:
                sample.close()
            await asyncio.sleep(LAST_VERDICTS_S)
            for task in self._asking:
                task.cancel()

        try:
            async with background_tasks() as tasks:
                tasks.create_task(judge.keep_checking())
                endings = [tasks.create_task(work()), tasks.create_task(time_limit())]
                await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
            if sample:
                sample.give_up()
        finally:
            self._in_use.remove(name)
            await judge.close()

    def _start(self, work: Work) -> asyncio.Task[None]:
        assert self.start_task
        self.pending += 1
        task = self.start_task(work)
        task.add_done_callback(self._on_done)
        return task

    def _on_done(self, _: asyncio.Task[None]) -> None:
        self.pending -= 1
