"""One simulated user's coroutine. This is the hot path: keep work out of it."""

import asyncio
from collections.abc import Awaitable, Coroutine
from random import uniform
from time import perf_counter_ns
from typing import TYPE_CHECKING, Any

from loadeval.engine.lane import Lane
from loadeval.model.errors import TESTER_LIMIT, UNANSWERED, UNREACHABLE, TurnError
from loadeval.model.talk import DIALOGUES, NO_MESSAGE, Conversation, Message, Reply, is_set
from loadeval.targets.base import Channel
from loadeval.targets.mapping import excerpt

if TYPE_CHECKING:
    from loadeval.engine.crew import Crew

MAX_BACKOFF_S = 1.0


class User:
    __slots__ = (
        "_backoff_s",
        "_begins",
        "_crew",
        "_ends",
        "_floor",
        "_has_floor",
        "_opened",
        "_reviews",
        "busy",
        "channel",
        "held_back",
        "number",
        "overdue",
        "since_ns",
    )

    def __init__(
        self, crew: "Crew", number: int, channel: Channel, floor: asyncio.Lock | None = None
    ) -> None:
        self.number, self.channel = number, channel
        self.busy = False
        self.since_ns = 0  # when its call to the target began; 0 between calls
        self.overdue = False  # the crew is cancelling that call
        self.held_back = False  # it is waiting for the target to recover
        self._crew = crew
        self._floor, self._has_floor = floor, False
        self._opened = False
        self._backoff_s = 0.0
        kind = type(channel)
        self._begins = kind.begin is not Channel.begin
        self._reviews = kind.review is not Channel.review
        self._ends = kind.end is not Channel.end

    async def run(self, delay_s: float) -> None:
        crew = self._crew
        pacer, per_session = crew.pacer, crew.dialogues_per_session
        earlier: Conversation | None = None  # the last dialogue of a session that goes on
        lane, in_session, waited = None, 0, 0
        try:
            await asyncio.sleep(delay_s)
            while True:
                if pacer:
                    self.busy = False
                    if (due := await pacer.next_due()) is None:
                        break
                    waited = max(perf_counter_ns() - due, 1)
                elif crew.stopping:
                    break
                self.busy = True
                number = next(lane.numbers, None) if earlier and lane else None
                if number is None:
                    if earlier:
                        await self.end(earlier)
                    earlier, in_session = None, 0
                    lane, number = next(crew.deals, (None, 0))
                if lane is None:
                    if pacer:
                        pacer.close()
                    break
                talk = await self.converse(lane, number, waited, earlier)
                earlier, in_session = None, in_session + 1
                if in_session < per_session and _may_go_on(talk):
                    earlier = talk
                elif self._ends and talk.begun:
                    await self.end(talk)
                if talk.error:
                    await self._recover(talk.error)
                else:
                    self._backoff_s = 0.0
        except asyncio.CancelledError:
            pass  # the run ended while it was idle
        self._give_floor()
        self.busy = self.held_back = False
        if earlier:
            await self.end(earlier)
        self.channel.reset()

    async def converse(
        self, lane: Lane, number: int, waited: int = 0, earlier: Conversation | None = None
    ) -> Conversation:
        """Hold one conversation and tally it. `waited` is how long it was overdue, in ns."""
        crew = self._crew
        lane.latest = number
        talk = Conversation(lane.name, number, self.number, f"{lane.prefix}{number}")
        if earlier:
            talk.continue_from(earlier)
        elif crew.prepare:
            crew.prepare(talk)
        script = lane.script(talk)
        message: Any = next(script)
        messages, replies, keeper = talk.messages, talk.replies, crew.keeper
        send, think, timeout_ns = self.channel.send, crew.think, crew.timeout_ns
        unready = not earlier and (self._begins or self._ends or not self._opened)
        sent, slow = 0, False
        if floor := self._floor:
            talk.step_aside = self._give_floor
        try:
            if waited > timeout_ns:
                raise TurnError("dropped", "no user was free before the timeout")
            while message is not None:
                if floor and not self._has_floor:
                    self.busy = False
                    self._has_floor = self.busy = await floor.acquire()
                if think and not crew.stopping:
                    await crew.pause(uniform(think.low, think.high))
                if unready:
                    unready = False
                    await self._begin(talk)
                    if talk.captured:  # the opening may use what the set-up found
                        _discard(message)
                        message = next(script := lane.script(talk))
                if type(message) is not Message and (message := await message) is None:
                    break
                if crew.wary and not crew.may_send(owed=waited > 0):
                    talk.cut_off = True
                    break
                talk.message = message
                talk.turn += 1
                messages.append(message)
                self.since_ns = sent = perf_counter_ns()
                reply = await send(talk)
                self.since_ns = 0
                took = reply.ended_ns - sent
                text = reply.text
                full = text and not text.isspace() if type(text) is str else reply.intent
                if took > timeout_ns or reply.error or not full:
                    _check(reply, took > timeout_ns)
                if waited:
                    lane.waited_ns += waited
                    lane.services.append(took)
                    took += waited
                    waited = 0
                reply.latency_ns = took
                replies.append(reply)
                lane.latencies.append(took)
                lane.turn_numbers.append(talk.turn)
                lane.text_bytes += message.size
                if took > keeper.slowest_ns:
                    keeper.slowest_ns, slow = took, True
                if crew.on_reply:
                    crew.on_reply(talk, reply)
                message = script.send(reply)
        except (TurnError, asyncio.CancelledError) as failure:
            if error := self._as_error(failure):
                talk.error = error
                if len(messages) == len(replies):  # it failed before it could be sent
                    sent = perf_counter_ns() - (timeout_ns if error.kind == "timeout" else 0)
                    messages.append(message if type(message) is Message else NO_MESSAGE)
                lane.failures.append((error.kind, waited, perf_counter_ns() - sent))
                if crew.on_reply and error.kind not in UNANSWERED:  # error pages leak most of all
                    crew.on_reply(talk, Reply(error=error.kind, raw=error.detail.encode()))
            else:
                talk.cut_off = True
            _discard(message)

        right = None
        if talk.cut_off:
            if messages:
                lane.cut_off.append(talk.variant)
        else:
            if self._reviews and replies:
                talk.error = await self._untimed(self.channel.review(talk), talk.error)
            right = lane.judge(talk)
            lane.verdicts.append("failed" if talk.error else right)
            if crew.results is not None:
                crew.results += lane.stream.results(talk)
        if slow or keeper.wants_ordinary or right is False or talk.error:
            keeper.offer(talk, right, slow)
        return talk

    def _give_floor(self) -> None:
        if self._floor and self._has_floor:
            self._has_floor = self.busy = False
            self._floor.release()

    async def _begin(self, talk: Conversation) -> None:
        self.since_ns = perf_counter_ns()
        if not self._opened:
            self._opened = True
            await self.channel.open(talk)
        talk.begun = True
        await self.channel.begin(talk)
        self.since_ns = 0

    async def end(self, talk: Conversation) -> None:
        await self._untimed(self.channel.end(talk))

    async def _untimed(
        self, call: Awaitable[None], error: TurnError | None = None
    ) -> TurnError | None:
        """The earlier `error`, or else the call's."""
        self.since_ns = perf_counter_ns()
        try:
            await call
        except (TurnError, asyncio.CancelledError) as failure:
            own = self._as_error(failure)
            return error or own
        self.since_ns = 0
        return error

    def _as_error(self, failure: BaseException) -> TurnError | None:
        """None where the run's end cancelled a pause."""
        error = failure.with_traceback(None) if isinstance(failure, TurnError) else None
        if not error:
            task = asyncio.current_task()
            assert task
            task.uncancel()
            if self.overdue:
                error = TurnError("timeout", f"no answer in {self._crew.timeout_ns / 1e9:g}s")
        self.since_ns, self.overdue = 0, False
        if error and error.kind in UNANSWERED and error.kind != "dropped":
            self.channel.reset()
        return error

    async def _recover(self, error: TurnError) -> None:
        """Wait before the next conversation, so that a dead target is not met with a busy loop."""
        pause_s = error.retry_after_s
        if error.kind in UNREACHABLE | {TESTER_LIMIT, "setup"} and not self._crew.pacer:
            self._backoff_s = min(max(0.01, 2 * self._backoff_s), MAX_BACKOFF_S)
            pause_s = max(pause_s, self._backoff_s * uniform(0.5, 1))
        self.held_back = pause_s > 0
        await asyncio.sleep(0 if self._crew.stopping else pause_s)
        self.held_back = False


def _may_go_on(talk: Conversation) -> bool:
    """Whether its session is fit for another dialogue."""
    return talk.stream == DIALOGUES and not (
        talk.error or talk.cut_off or talk.outcome == "max_turns"
    )


def _check(reply: Reply, late: bool) -> None:
    if late:
        raise TurnError("timeout", "the answer came after the timeout")
    if is_set(reply.error):
        raise TurnError("target_error", str(reply.error))
    if reply.is_empty():
        raise TurnError("empty", f"the mapping read nothing from: {excerpt(reply.raw)}")


def _discard(message: object) -> None:
    if isinstance(message, Coroutine):
        message.close()
