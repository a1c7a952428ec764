"""A pool of engines: it queues turns for them, and replaces each one that ends."""

import asyncio
from collections import deque

from loadeval.core.errors import InputError, TurnError
from loadeval.core.lives import LifeEvent
from loadeval.core.meter import Meter
from loadeval.messages.phrase import phrase
from loadeval.targets.kinds.local.engine import Engine, EngineSetup, Turn

OWNER = "engine"  # The report shows the engines' resources and events under this name.
# The pause before a restart doubles between these, for as long as the engine will not start.
_SHORTEST_PAUSE_S = 0.05
_LONGEST_PAUSE_S = 30.0


class EnginePool:
    def __init__(
        self,
        setup: EngineSetup,
        meter: Meter,
        tasks: asyncio.TaskGroup,
        engine_class: type[Engine] = Engine,
        client: str | None = None,
    ) -> None:
        """`client` names what the processes run, where that is not the system under test."""
        self._setup, self._meter, self._tasks = setup, meter, tasks
        self._engine_class, self._client = engine_class, client
        self._engines: list[Engine] = []
        self._restarters: list[asyncio.Task[None]] = []
        # Any engine may take a session's first turn. Later turns wait for that same engine.
        self._first_turns: deque[Turn] = deque()
        self._later_turns: dict[Engine, deque[Turn]] = {}

    async def start(self) -> float:
        """Returns the slowest engine's cold start, in seconds."""
        self._engines = [self._new_engine() for _ in range(self._setup.spec.pool)]
        starts = [self._tasks.create_task(engine.wait_until_ready()) for engine in self._engines]
        await asyncio.wait(starts)
        slowest_s = 0.0
        for engine, start in zip(self._engines, starts, strict=True):
            if (cold_start_s := start.result()) is None:
                await self.stop()
                raise InputError(f"target: {engine.exit_report()}")
            slowest_s = max(slowest_s, cold_start_s)
        self._publish_pids()
        for index in range(len(self._engines)):
            self._restarters.append(self._tasks.create_task(self._restart_when_ended(index)))
        return slowest_s

    async def stop(self) -> None:
        for restarter in self._restarters:
            restarter.cancel()
        for engine in self._engines:
            engine.stop()
        for engine in self._engines:
            await engine.wait_until_ended()

    def submit(self, turn: Turn) -> None:
        candidates = [turn.engine] if turn.engine else self._engines
        ready = [engine for engine in candidates if engine.ready]
        if not ready:
            raise TurnError("closed", phrase("error.engine_ended"))
        if free := [engine for engine in ready if engine.is_free]:
            min(free, key=lambda engine: (len(engine.turns), engine.active_s)).send(turn)
        else:
            queue = self._later_turns[turn.engine] if turn.engine else self._first_turns
            _drop_abandoned(queue)  # Otherwise the queue behind a hung engine would only grow.
            queue.append(turn)

    def _new_engine(self) -> Engine:
        engine = self._engine_class(self._setup, self._meter, self._tasks, self._send_next_turn)
        self._later_turns[engine] = deque()
        return engine

    def _send_next_turn(self, engine: Engine) -> None:
        """Gives a free engine the turn that has waited longest, of those that it may take."""
        while engine.is_free:
            own, shared = self._later_turns[engine], self._first_turns
            _drop_abandoned(own)
            _drop_abandoned(shared)
            if not (queues := [queue for queue in (own, shared) if queue]):
                return
            engine.send(min(queues, key=lambda queue: queue[0].queued_s).popleft())

    async def _restart_when_ended(self, index: int) -> None:
        engine, pause_s = self._engines[index], _SHORTEST_PAUSE_S
        while True:
            if engine.ready:
                await engine.serve_until_ended()
            if self._client:
                # Its lost turns would count against a target that may have done nothing wrong.
                raise InputError(
                    f"the client {self._client} crashed or blocked, which says nothing of the"
                    f" target: {engine.exit_report()}"
                )
            self._report_end(engine)
            await asyncio.sleep(pause_s)
            engine = self._engines[index] = self._new_engine()
            if (cold_start_s := await engine.wait_until_ready()) is None:
                pause_s = min(pause_s * 2, _LONGEST_PAUSE_S)
                continue
            pause_s = _SHORTEST_PAUSE_S
            self._publish_pids()
            detail = phrase("engine.ready_again", cold_start=cold_start_s)
            self._meter.mark(LifeEvent.START, OWNER, detail)
            self._send_next_turn(engine)

    def _report_end(self, engine: Engine) -> None:
        """Records the event, and fails the turns that no other engine can take."""
        self._publish_pids()
        kind = LifeEvent.HUNG if engine.hung else LifeEvent.EXIT
        self._meter.mark(kind, OWNER, engine.exit_report())
        lost = [*engine.turns.values(), *self._later_turns.pop(engine)]
        if not any(other.ready for other in self._engines):
            lost += self._first_turns
        for turn in lost:
            turn.fail(TurnError("closed", engine.cause_of_end()))

    def _publish_pids(self) -> None:
        self._meter.pids[OWNER] = [engine.pid for engine in self._engines if engine.ready]


def _drop_abandoned(queue: deque[Turn]) -> None:
    """Drops the turns at its head whose users have given up."""
    while queue and queue[0].answer.done():
        queue.popleft()
