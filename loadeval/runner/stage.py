"""Gets a plan ready for load: the built-in bot, the workers and the trial."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from msgspec import structs

from loadeval.demo.launch import start_demo
from loadeval.engine.limits import raise_file_limit
from loadeval.engine.protocol import frame
from loadeval.model.errors import InputError
from loadeval.runner.link import Hosts, ThisHost
from loadeval.runner.plan import Plan
from loadeval.runner.team import Team, WorkerLost
from loadeval.scenario.target import DemoTarget


class Stage:
    team: Team

    def __init__(self, plan: Plan, hosts: Hosts) -> None:
        self.bot_pid: int | None = None
        self._plan, self._hosts = plan, hosts
        self._job = b""

    async def start(self, stack: AsyncExitStack) -> None:
        plan = self._plan
        stack.push_async_callback(self._hosts.close)
        await self._hire()  # first, so that the workers start up while the bot does
        stack.push_async_callback(lambda: self.team.dismiss())
        job, target = plan.job, plan.scenario.target
        if isinstance(target, DemoTarget):
            bot = start_demo(target.options, plan.scenario.folder)
            stack.callback(bot.stop)
            self.bot_pid = bot.pid
            plain = {k: v for k, v in job.scenario["target"].items() if k != "options"}
            plain |= {"kind": "http", "url": bot.url}
            job = structs.replace(job, scenario=job.scenario | {"target": plain})
        self._job = frame(job)
        job.cases.clear()  # a million cases must not be held twice
        await self.team.prepare(self._job)

    async def replace_team(self) -> None:
        await self.team.dismiss()
        await self._hire()
        await self.team.prepare(self._job)

    async def _hire(self) -> None:
        plan = self._plan
        self.team = Team(await self._hosts.open(plan.workers, plan.most_workers))


@asynccontextmanager
async def staged(plan: Plan, hosts: Hosts | None = None) -> AsyncIterator[Stage]:
    if not hosts:
        raise_file_limit(plan.scenario, plan.workers)
    async with AsyncExitStack() as stack:
        stage = Stage(plan, hosts or ThisHost())
        try:
            await stage.start(stack)
            yield stage
        except WorkerLost as error:
            raise InputError(str(error)) from None
