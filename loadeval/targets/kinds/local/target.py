"""The base of both local kinds: a pool of engines that take a line of JSON and answer with one."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from uuid import uuid4

from loadeval.core.conversation import Conversation, Message, Reply
from loadeval.core.meter import Meter
from loadeval.scenario.local import LocalTarget
from loadeval.scenario.root import Scenario
from loadeval.targets.base import Channel, Target
from loadeval.targets.kinds.local.engine import EngineSetup, LineReader, Turn
from loadeval.targets.kinds.local.pool import EnginePool
from loadeval.targets.kinds.route import MappedRoute

_PROBE_TEXT = "hello"


class LineRoute(MappedRoute, ABC):
    every_line_answers = False

    def request_line(self, conversation: Conversation) -> bytes:
        return self.body.json(conversation) + b"\n"

    @abstractmethod
    def read_line(self, line: bytes, ended_ns: int) -> Reply | None:
        """None for a log line."""


class EngineTarget(Target):
    def __init__(
        self, scenario: Scenario, meter: Meter, command: list[str], routes: Mapping[str, LineRoute]
    ) -> None:
        spec = scenario.target
        assert isinstance(spec, LocalTarget)
        self.meter, self.routes = meter, routes
        workload, route = next(iter(routes.items()))
        probe = route.request_line(_probe_conversation(workload))
        self.setup = EngineSetup(
            spec, command, scenario.folder, probe, route.read_line, route.every_line_answers
        )
        self.pool: EnginePool | None = None

    async def start(self, tasks: asyncio.TaskGroup) -> None:
        self.pool = self.new_pool(tasks)
        self.cold_start_s = await self.pool.start()

    def new_pool(self, tasks: asyncio.TaskGroup) -> EnginePool:
        return EnginePool(self.setup, self.meter, tasks)

    def channel(self) -> Channel:
        return EngineChannel(self)

    async def stop(self) -> None:
        if self.pool:
            await self.pool.stop()


def _probe_conversation(workload: str) -> Conversation:
    """Its message has a text, a pair and a batch, so that it fits any workload's request."""
    message = Message(_PROBE_TEXT, len(_PROBE_TEXT), text2=_PROBE_TEXT, texts=[_PROBE_TEXT])
    return Conversation(workload, 0, 0, uuid4().hex, turn=1, message=message)


class EngineChannel(Channel):
    def __init__(self, target: EngineTarget) -> None:
        assert target.pool
        self.target, self._pool = target, target.pool
        self._session = ""
        self._turn: Turn | None = None
        self._last_request = b""

    async def send(self, conversation: Conversation) -> Reply:
        route = self.target.routes[conversation.workload]
        self._last_request = route.request_line(conversation)
        return await self.call(conversation, self._last_request, route.read_line)

    def call(
        self, conversation: Conversation, request: bytes, read: LineReader
    ) -> asyncio.Future[Reply]:
        # A session stays with the process that holds its state, and fails if that has ended.
        engine = self._turn.engine if self._turn and conversation.session == self._session else None
        answer: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()
        self._session = conversation.session
        self._turn = Turn(request, read, answer, time.monotonic(), engine)
        self._pool.submit(self._turn)
        return answer

    def last_request(self) -> str:
        return self._last_request.decode().rstrip()
