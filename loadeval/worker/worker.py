"""A worker: follows the supervisor's orders, and reports its windows.

It changes nothing that belongs to the whole process or event loop, so that a test can run several
beside a supervisor. main.py makes those changes for a worker that has a process to itself.
"""

import asyncio
from collections.abc import Callable, Iterator
from typing import NoReturn

from loadeval.core.clock import Clock
from loadeval.core.log import carrying_on
from loadeval.core.meter import Meter
from loadeval.core.redaction import Redactor
from loadeval.core.tasks import background_tasks
from loadeval.scenario.root import Scenario, from_plain
from loadeval.targets.base import Target
from loadeval.worker import protocol
from loadeval.worker.context import UserContext
from loadeval.worker.failures import FailureReporter
from loadeval.worker.invariants import Invariants
from loadeval.worker.pool import user_pool
from loadeval.worker.protocol import Beat, Go, Job, Keep, Order, Report, Stop, Try
from loadeval.worker.trial import TRIAL_GO, hold_trial
from loadeval.worker.window_loop import WindowLoop
from loadeval.workloads.dialogue.workload import DialogueWorkload
from loadeval.workloads.factory import make_workloads

# A target that will not stop must not keep the run from ending.
_STOP_TARGET_WITHIN_S = 10.0


class Worker:
    """Run `listen` and `work` side by side. Once either returns, the other has nothing to do.

    Neither raises. An exception is reported to the supervisor, and then `work` returns.
    """

    def __init__(
        self,
        write: Callable[[bytes], None],
        clock: Clock,
        make_target: Callable[[Scenario, Meter], Target],
        before_load: Callable[[Scenario, Go], None] | None = None,
    ) -> None:
        """`before_load` is called once the users are made, and before any of them runs."""
        self._write, self._clock, self._make_target = write, clock, make_target
        self._before_load = before_load
        self._meter = Meter(clock=clock)
        self.failures = FailureReporter(self._send, self._meter)
        self._orders: asyncio.Queue[Job | Try | Go | Stop] = asyncio.Queue()
        self._outside_errors: asyncio.Queue[Exception] = asyncio.Queue()
        # These two are set once the load has begun.
        self._window_loop: WindowLoop | None = None
        self._invariants: Invariants | None = None

    def stop(self) -> None:
        """Ends the load, and lets the turns in flight finish."""
        if self._window_loop:
            self._window_loop.stop()
        self._orders.put_nowait(Stop())

    def fail(self, error: Exception) -> None:
        """Ends `work` with an exception that was raised outside its tasks, as in a callback."""
        self.failures.report(error)
        self._outside_errors.put_nowait(error)

    async def listen(self, reader: asyncio.StreamReader) -> None:
        """Returns when the supervisor is gone or silent, because no load may outlive it."""
        while (raw := await self._next_frame(reader)) is not None:
            try:
                self._receive(protocol.decode_order(raw))
            except Exception as error:
                self.fail(error)
            del raw  # A job can be large, and must not be held twice while the next is awaited.

    async def work(self) -> None:
        try:
            async with background_tasks() as tasks:
                tasks.create_task(self._raise_outside_error())
                job = await self._orders.get()
                if isinstance(job, Job):
                    await self._do_job(job, tasks)
        except Exception as error:
            self.failures.report(error)

    def _send(self, report: Report) -> None:
        self._write(protocol.frame(report))

    async def _raise_outside_error(self) -> NoReturn:
        raise await self._outside_errors.get()

    async def _next_frame(self, reader: asyncio.StreamReader) -> bytes | None:
        # Before the load there is no limit, as the supervisor may be reading a large data set.
        limit_s = protocol.ORPHANED_S if self._window_loop else None
        try:
            async with asyncio.timeout(limit_s):
                return await protocol.read_frame(reader)
        except TimeoutError:
            return None

    def _receive(self, order: Order) -> None:
        """Acts on the orders that cannot wait, and queues the others for `work`."""
        if isinstance(order, Beat):
            self._send(protocol.Alive(self._meter.pids))
            if self._window_loop and order.run_s is not None:
                self._window_loop.run_time.follow(order.run_s)
        elif isinstance(order, Keep):
            if self._invariants:
                self._invariants.keep_source(order.marker)
        elif isinstance(order, Stop):
            self.stop()
        else:
            self._orders.put_nowait(order)

    async def _do_job(self, job: Job, tasks: asyncio.TaskGroup) -> None:
        meter = self._meter
        meter.redactor = Redactor(job.secrets, job.hiding_key)
        meter.redactor.allow(_labels_in_data(job))
        scenario = from_plain(job.scenario)
        workloads = make_workloads(scenario, job)

        def context_for(go: Go) -> UserContext:
            return UserContext(
                scenario, workloads, job.accounts, meter, go, self._send, self._clock
            )

        target = self._make_target(scenario, meter)
        try:
            await target.start(tasks)
            self._send(protocol.Ready(meter.pids, target.cold_start_s))
            order = await self._orders.get()
            if isinstance(order, Try):
                self._send(await hold_trial(context_for(TRIAL_GO), target))
                order = await self._orders.get()
            if isinstance(order, Go):
                await self._hold_load(context_for(order), target)
        except Exception as error:
            self.failures.report(error)  # The supervisor need not wait while the target stops.
        finally:
            # Everything has been reported by now, so a failure here cannot change a figure.
            with carrying_on("stop the target", Exception):
                async with asyncio.timeout(_STOP_TARGET_WITHIN_S):
                    await target.stop()
            with carrying_on("close the user model's connections", Exception):
                for workload in workloads:
                    if isinstance(workload, DialogueWorkload):
                        await workload.close()

    async def _hold_load(self, context: UserContext, target: Target) -> None:
        async with user_pool(context) as pool:
            self._invariants = context.invariants
            self._window_loop = WindowLoop(context, pool, self._send)
            pool.start(target)
            if not self._orders.empty():
                self._window_loop.stop()  # A Stop came right behind the Go.
            if self._before_load:
                self._before_load(context.scenario, context.go)
            await self._window_loop.run()


def _labels_in_data(job: Job) -> Iterator[str]:
    yield from (row[slot] for row in job.tasks for slot in job.slots if slot in row)
    for cases in job.cases.values():
        yield from (case.intent for case in cases if isinstance(case.intent, str))
