"""Gets a plan ready for load: the built-in bot, the workers and the trial."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from msgspec import structs

from loadeval.core.errors import InputError
from loadeval.demo.launch import start_demo
from loadeval.run.link import Hosts, ThisHost
from loadeval.run.plan import Plan
from loadeval.run.workers import WorkerGroup, WorkerLost
from loadeval.worker.file_limit import raise_file_limit
from loadeval.worker.protocol import frame


class RunSetup:
    workers: WorkerGroup

    def __init__(self, plan: Plan, hosts: Hosts) -> None:
        self.bot_pid: int | None = None
        self._plan, self._hosts = plan, hosts
        self._job = b""

    async def start(self, stack: AsyncExitStack) -> None:
        plan = self._plan
        stack.push_async_callback(self._hosts.close)
        await self._start_workers()  # first, so that the workers start up while the bot does
        stack.push_async_callback(lambda: self.workers.shut_down())
        job, target = plan.job, plan.scenario.target
        if target.traits.is_demo:
            bot = start_demo(job.scenario["target"]["options"], plan.scenario.folder)
            stack.callback(bot.stop)
            self.bot_pid = bot.pid
            plain = {k: v for k, v in job.scenario["target"].items() if k != "options"}
            plain |= {"kind": "http", "url": bot.url}
            job = structs.replace(job, scenario=job.scenario | {"target": plain})
        self._job = frame(job)
        job.cases.clear()  # a million cases must not be held twice
        await self.workers.prepare(self._job)

    async def replace_workers(self) -> None:
        await self.workers.shut_down()
        await self._start_workers()
        await self.workers.prepare(self._job)

    async def _start_workers(self) -> None:
        plan = self._plan
        self.workers = WorkerGroup(await self._hosts.open(plan.workers, plan.most_workers))


@asynccontextmanager
async def set_up(plan: Plan, hosts: Hosts | None = None) -> AsyncIterator[RunSetup]:
    if not hosts:
        raise_file_limit(plan.scenario, plan.workers)
    async with AsyncExitStack() as stack:
        setup = RunSetup(plan, hosts or ThisHost())
        try:
            await setup.start(stack)
            yield setup
        except WorkerLost as error:
            raise InputError(str(error)) from None
