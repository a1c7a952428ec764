"""Gets a plan ready for load: starts the workers, and the built-in bot if that is the target."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from msgspec import structs

from loadeval.core.errors import InputError
from loadeval.core.tasks import background_tasks, raise_thread_failure
from loadeval.demo.launch import start_demo
from loadeval.run.link import Hosts, ThisHost
from loadeval.run.plan import Plan
from loadeval.run.workers import WorkerGroup, WorkerLost
from loadeval.worker.file_limit import raise_file_limit
from loadeval.worker.protocol import Job, frame


class RunSetup:
    workers: WorkerGroup

    def __init__(self, plan: Plan, hosts: Hosts, tasks: asyncio.TaskGroup) -> None:
        self.bot_pid: int | None = None
        self.plan, self._hosts, self._tasks = plan, hosts, tasks
        self._job_frame = b""

    async def start(self, cleanup: AsyncExitStack) -> None:
        cleanup.push_async_callback(self._hosts.close)
        await self._start_workers()  # They come first, so that they start up while the bot does.
        # The workers to shut down are whichever are current by then.
        cleanup.push_async_callback(lambda: self.workers.shut_down())
        job = self.plan.job
        if self.plan.scenario.target.traits.is_demo:
            job = self._start_demo_bot(job, cleanup)
        self._job_frame = frame(job)
        job.cases.clear()  # The frame has them, and a million cases must not be held twice.
        await self.workers.prepare(self._job_frame)

    async def replace_workers(self) -> None:
        await self.workers.shut_down()
        await self._start_workers()
        await self.workers.prepare(self._job_frame)

    async def _start_workers(self) -> None:
        links = await self._hosts.open(self.plan.workers, self.plan.most_workers)
        self.workers = WorkerGroup(links, self._tasks)

    def _start_demo_bot(self, job: Job, cleanup: AsyncExitStack) -> Job:
        """Returns the job with the running bot as a plain HTTP target."""
        target = dict(job.scenario["target"])
        bot = start_demo(target.pop("options"), self.plan.scenario.folder)
        cleanup.callback(bot.stop)
        self.bot_pid = bot.pid
        target |= {"kind": "http", "url": bot.url}
        return structs.replace(job, scenario=job.scenario | {"target": target})


@asynccontextmanager
async def set_up(plan: Plan, hosts: Hosts | None = None) -> AsyncIterator[RunSetup]:
    """A failure in any background task or thread ends the block, and is raised from it."""
    if not hosts:
        raise_file_limit(plan.scenario, plan.workers)
    async with background_tasks() as tasks, AsyncExitStack() as cleanup:
        tasks.create_task(raise_thread_failure())
        setup = RunSetup(plan, hosts or ThisHost(), tasks)
        try:
            await setup.start(cleanup)
            yield setup
        except WorkerLost as error:
            raise InputError(str(error)) from None
