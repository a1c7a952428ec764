"""A worker: follows the supervisor's orders, and reports its windows."""

import asyncio
from collections.abc import Callable, Iterator

from loadeval.core.clock import Clock
from loadeval.core.errors import InputError
from loadeval.core.meter import Meter
from loadeval.core.redaction import Redactor
from loadeval.core.tasks import background_tasks
from loadeval.scenario.root import Scenario, from_plain
from loadeval.targets.base import Target
from loadeval.worker import protocol
from loadeval.worker.file_limit import raise_file_limit
from loadeval.worker.pool import UserPool
from loadeval.worker.protocol import Beat, Go, Job, Keep, Report, Stop, Try
from loadeval.worker.trial import hold_trial
from loadeval.worker.window_loop import WindowLoop
from loadeval.workloads.base import Workload
from loadeval.workloads.dialogue.workload import DialogueWorkload
from loadeval.workloads.suite.workload import SuiteWorkload

_STOP_WITHIN_S = 10.0


class Worker:
    """Run `listen` and `work` side by side. Once either returns, the other has nothing to do."""

    def __init__(
        self,
        write: Callable[[bytes], None],
        clock: Clock,
        make_target: Callable[[Scenario, Meter], Target],
    ) -> None:
        self._write, self._clock, self._make_target = write, clock, make_target
        self._meter = Meter()
        self._orders: asyncio.Queue[Job | Try | Go | Stop] = asyncio.Queue()
        self._window_loop: WindowLoop | None = None
        self._pool: UserPool | None = None

    def send(self, report: Report) -> None:
        self._write(protocol.frame(report))

    def stop(self) -> None:
        if self._window_loop:
            self._window_loop.stop()
        self._orders.put_nowait(Stop())

    async def listen(self, reader: asyncio.StreamReader) -> None:
        """Returns when the runner is gone or silent: no load may outlive it."""
        while True:
            try:
                # Before the load, the runner may be busy reading a large data set.
                async with asyncio.timeout(protocol.ORPHANED_S if self._window_loop else None):
                    raw = await protocol.read_frame(reader)
            except TimeoutError:
                return
            if raw is None:
                return
            order = protocol.decode_order(raw)
            del raw
            if isinstance(order, Beat):
                self.send(protocol.Alive(self._meter.pids))
                if self._window_loop and order.run_s is not None:
                    self._window_loop.follow(order.run_s)
            elif isinstance(order, Keep):
                if self._pool:
                    self._pool.invariants.keep_source(order.marker)
            elif isinstance(order, Stop):
                self.stop()
            else:
                self._orders.put_nowait(order)

    async def work(self) -> None:
        async with background_tasks() as tasks:
            await self._work(tasks)

    async def _work(self, tasks: asyncio.TaskGroup) -> None:
        job = await self._orders.get()
        if not isinstance(job, Job):
            return
        meter, target = self._meter, None
        meter.redactor = Redactor(job.secrets)
        meter.redactor.allow(_labels(job))
        try:
            scenario = from_plain(job.scenario)
            workloads = _workloads(scenario, job)
            target = self._make_target(scenario, meter)
            await target.start(tasks)
            self.send(protocol.Ready(meter.pids, target.cold_start_s))
            await self._follow_orders(scenario, workloads, job, target)
        except InputError as error:
            self.send(protocol.Refused(meter.redactor.text(str(error))))
        finally:
            if target:
                await asyncio.wait([asyncio.create_task(target.stop())], timeout=_STOP_WITHIN_S)

    async def _follow_orders(
        self, scenario: Scenario, workloads: list[Workload], job: Job, target: Target
    ) -> None:
        meter = self._meter
        order = await self._orders.get()
        if isinstance(order, Try):
            alone = Go(0, 1, 0, 0.0, 0.0, 1.0)
            pool = UserPool(scenario, workloads, job.accounts, meter, alone, self.send, self._clock)
            self.send(await hold_trial(pool, target, meter))
            order = await self._orders.get()
        if isinstance(order, Go):
            raise_file_limit(scenario, order.workers)
            self._pool = UserPool(
                scenario, workloads, job.accounts, meter, order, self.send, self._clock
            )
            self._window_loop = WindowLoop(self._pool, meter, order, self.send)
            if not self._orders.empty():  # a Stop came right behind the Go
                self._window_loop.stop()
            await self._window_loop.run(target)


def _labels(job: Job) -> Iterator[str]:
    yield from (row[slot] for row in job.tasks for slot in job.slots if slot in row)
    for cases in job.cases.values():
        yield from (case.intent for case in cases if isinstance(case.intent, str))


def _workloads(scenario: Scenario, job: Job) -> list[Workload]:
    workloads: list[Workload] = []
    if scenario.dialogues:
        workloads.append(DialogueWorkload(scenario, job.slots, job.tasks))
    return workloads + [SuiteWorkload(scenario, s, job.cases[s.name]) for s in scenario.suites]
