"""One simulated user's coroutine. This is the hot path: keep work out of it."""

import asyncio
from collections.abc import Awaitable, Coroutine
from random import uniform
from typing import TYPE_CHECKING, Any

from loadeval.core.conversation import DIALOGUES, NO_MESSAGE, Conversation, Message, Reply, is_set
from loadeval.core.errors import TESTER_LIMIT, UNANSWERED, UNREACHABLE, TurnError
from loadeval.targets.base import Channel
from loadeval.targets.mapping import excerpt
from loadeval.worker.counters import WorkloadCounters

if TYPE_CHECKING:
    from loadeval.worker.pool import UserPool

MAX_BACKOFF_S = 1.0


class User:
    __slots__ = (
        "_backoff_s",
        "_begins",
        "_ends",
        "_has_turn_lock",
        "_opened",
        "_pool",
        "_reviews",
        "_stamp_ns",
        "_turn_lock",
        "busy",
        "channel",
        "held_back",
        "number",
        "overdue",
        "since_ns",
    )

    def __init__(
        self, pool: "UserPool", number: int, channel: Channel, turn_lock: asyncio.Lock | None = None
    ) -> None:
        self.number, self.channel = number, channel
        self.busy = False
        self.since_ns = 0  # when its call to the target began; 0 between calls
        self.overdue = False  # the pool is cancelling that call
        self.held_back = False  # it is waiting for the target to recover
        self._pool, self._stamp_ns = pool, pool.clock.stamp_ns
        self._turn_lock, self._has_turn_lock = turn_lock, False
        self._opened = False
        self._backoff_s = 0.0
        kind = type(channel)
        self._begins = kind.begin is not Channel.begin
        self._reviews = kind.review is not Channel.review
        self._ends = kind.end is not Channel.end

    async def run(self, delay_s: float) -> None:
        pool = self._pool
        pacer, per_session = pool.pacer, pool.dialogues_per_session
        earlier: Conversation | None = None  # the last dialogue of a session that goes on
        counters, in_session, waited = None, 0, 0
        try:
            await asyncio.sleep(delay_s)
            while True:
                if pacer:
                    self.busy = False
                    if (due := await pacer.next_due()) is None:
                        break
                    waited = max(self._stamp_ns() - due, 1)
                elif pool.stopping:
                    break
                self.busy = True
                number = next(counters.numbers, None) if earlier and counters else None
                if number is None:
                    if earlier:
                        await self.end(earlier)
                    earlier, in_session = None, 0
                    counters, number = next(pool.next_conversations, (None, 0))
                if counters is None:
                    if pacer:
                        pacer.close()
                    break
                conversation = await self.converse(counters, number, waited, earlier)
                earlier, in_session = None, in_session + 1
                if in_session < per_session and _may_go_on(conversation):
                    earlier = conversation
                elif self._ends and conversation.begun:
                    await self.end(conversation)
                if conversation.error:
                    await self._recover(conversation.error)
                else:
                    self._backoff_s = 0.0
        except asyncio.CancelledError:
            pass  # the run ended while it was idle
        self._release_turn_lock()
        self.busy = self.held_back = False
        if earlier:
            await self.end(earlier)
        self.channel.reset()

    async def converse(
        self,
        counters: WorkloadCounters,
        number: int,
        waited: int = 0,
        earlier: Conversation | None = None,
    ) -> Conversation:
        """Hold one conversation and tally it. `waited` is how long it was overdue, in ns."""
        pool = self._pool
        counters.latest = number
        conversation = Conversation(
            counters.name, number, self.number, f"{counters.prefix}{number}"
        )
        if earlier:
            conversation.continue_from(earlier)
        elif pool.prepare:
            pool.prepare(conversation)
        script = counters.script(conversation)
        message: Any = next(script)
        messages, replies, transcripts = (
            conversation.messages,
            conversation.replies,
            pool.transcripts,
        )
        send, think, timeout_ns = self.channel.send, pool.think, pool.timeout_ns
        unready = not earlier and (self._begins or self._ends or not self._opened)
        sent, slow = 0, False
        if turn_lock := self._turn_lock:
            conversation.release_user = self._release_turn_lock
        try:
            if waited > timeout_ns:
                raise TurnError("dropped", "no user was free before the timeout")
            while message is not None:
                if turn_lock and not self._has_turn_lock:
                    self.busy = False
                    self._has_turn_lock = self.busy = await turn_lock.acquire()
                if think and not pool.stopping:
                    await pool.pause(uniform(think.low, think.high))
                if unready:
                    unready = False
                    await self._begin(conversation)
                    if conversation.captured:  # the opening may use what the set-up found
                        _discard(message)
                        message = next(script := counters.script(conversation))
                if type(message) is not Message and (message := await message) is None:
                    break
                if pool.check_before_send and not pool.may_send(already_due=waited > 0):
                    conversation.cut_off = True
                    break
                conversation.message = message
                conversation.turn += 1
                messages.append(message)
                self.since_ns = sent = self._stamp_ns()
                reply = await send(conversation)
                self.since_ns = 0
                took = reply.ended_ns - sent
                text = reply.text
                full = text and not text.isspace() if type(text) is str else reply.intent
                if took > timeout_ns or reply.error or not full:
                    _check(reply, took > timeout_ns)
                if waited:
                    counters.waited_ns += waited
                    counters.services.append(took)
                    took += waited
                    waited = 0
                reply.latency_ns = took
                replies.append(reply)
                counters.latencies.append(took)
                counters.turn_numbers.append(conversation.turn)
                counters.text_bytes += message.size
                if took > transcripts.slowest_ns:
                    transcripts.slowest_ns, slow = took, True
                if pool.on_reply:
                    pool.on_reply(conversation, reply)
                message = script.send(reply)
        except (TurnError, asyncio.CancelledError) as failure:
            if error := self._as_error(failure):
                conversation.error = error
                if len(messages) == len(replies):  # it failed before it could be sent
                    sent = self._stamp_ns() - (timeout_ns if error.kind == "timeout" else 0)
                    messages.append(message if type(message) is Message else NO_MESSAGE)
                counters.failures.append((error.kind, waited, self._stamp_ns() - sent))
                if pool.on_reply and error.kind not in UNANSWERED:  # error pages leak most of all
                    pool.on_reply(conversation, Reply(error=error.kind, raw=error.detail.encode()))
            else:
                conversation.cut_off = True
            _discard(message)

        right = None
        if conversation.cut_off:
            if messages:
                counters.cut_off.append(conversation.variant)
        else:
            if self._reviews and replies:
                conversation.error = await self._untimed(
                    self.channel.review(conversation), conversation.error
                )
            right = counters.judge(conversation)
            counters.verdicts.append("failed" if conversation.error else right)
            if pool.results is not None:
                pool.results += counters.workload.results(conversation)
        if slow or transcripts.wants_ordinary or right is False or conversation.error:
            transcripts.offer(conversation, right, slow)
        return conversation

    def _release_turn_lock(self) -> None:
        if self._turn_lock and self._has_turn_lock:
            self._has_turn_lock = self.busy = False
            self._turn_lock.release()

    async def _begin(self, conversation: Conversation) -> None:
        self.since_ns = self._stamp_ns()
        if not self._opened:
            self._opened = True
            await self.channel.open(conversation)
        conversation.begun = True
        await self.channel.begin(conversation)
        self.since_ns = 0

    async def end(self, conversation: Conversation) -> None:
        await self._untimed(self.channel.end(conversation))

    async def _untimed(
        self, call: Awaitable[None], error: TurnError | None = None
    ) -> TurnError | None:
        """The earlier `error`, or else the call's."""
        self.since_ns = self._stamp_ns()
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
                error = TurnError("timeout", f"no answer in {self._pool.timeout_ns / 1e9:g}s")
        self.since_ns, self.overdue = 0, False
        if error and error.kind in UNANSWERED and error.kind != "dropped":
            self.channel.reset()
        return error

    async def _recover(self, error: TurnError) -> None:
        """Wait before the next conversation, so that a dead target is not met with a busy loop."""
        pause_s = error.retry_after_s
        if error.kind in UNREACHABLE | {TESTER_LIMIT, "setup"} and not self._pool.pacer:
            self._backoff_s = min(max(0.01, 2 * self._backoff_s), MAX_BACKOFF_S)
            pause_s = max(pause_s, self._backoff_s * uniform(0.5, 1))
        self.held_back = pause_s > 0
        await asyncio.sleep(0 if self._pool.stopping else pause_s)
        self.held_back = False


def _may_go_on(conversation: Conversation) -> bool:
    """Whether its session is fit for another dialogue."""
    return conversation.workload == DIALOGUES and not (
        conversation.error or conversation.cut_off or conversation.outcome == "max_turns"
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
