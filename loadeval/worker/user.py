"""One simulated user, who holds one conversation after another.

This is the hot path. The turns of a conversation are one loop in `converse`, because every further
level of coroutine would be paid for on each turn. What happens rarely is in methods of its own.

A user sets no timer for a call to the target. It notes when the call began, and the pool cancels
its task if that is too long ago. The pool also cancels an idle user when the load ends. So a user
catches its own cancellation, and lets it through only when the worker is aborting.
"""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from random import uniform
from typing import Any

from loadeval.core.conversation import DIALOGUES, NO_MESSAGE, Conversation, Message, Reply
from loadeval.core.errors import OVERDUE, UNANSWERED, TurnError
from loadeval.core.log import carrying_on
from loadeval.core.patterns import UNJUDGED
from loadeval.messages.phrase import phrase
from loadeval.scenario.dialogues import UNFINISHED
from loadeval.targets.base import Channel
from loadeval.worker.back_off import HOOK_ERROR, BackOff
from loadeval.worker.context import UserContext
from loadeval.worker.counters import FAILED, WorkloadCounters
from loadeval.worker.deciding import Deciding
from loadeval.worker.ended import Ended
from loadeval.worker.waits import SHORTEST_WAIT_NS, Wait
from loadeval.workloads.hooks import HookError

_LEFT_HALF_WAY = (*UNFINISHED, UNJUDGED)


class User:
    __slots__ = (
        "_channel_begins",
        "_channel_ends",
        "_channel_reviews",
        "_context",
        "_deciding",
        "_opened",
        "_stamp_ns",
        "back_off",
        "before_turn",
        "busy",
        "call_started_ns",
        "channel",
        "leaving",
        "number",
        "said",
        "timed_out",
        "until_due",
        "waiting_workload",
    )

    def __init__(self, context: UserContext, number: int, channel: Channel) -> None:
        self.number, self.channel = number, channel
        # Where this is set, it is awaited ahead of each turn and its think time. It is not timed.
        self.before_turn: Callable[[Conversation], Awaitable[None]] | None = None
        # Where this is set, it is awaited just before each turn, and gives how late the turn is.
        self.until_due: Callable[[Conversation], Awaitable[int]] | None = None

        # The pool looks at these on every tick.
        self.busy = False  # The user counts as active: it is not waiting to join or for an arrival.
        self.call_started_ns: int | None = None  # It is None between calls to the target.
        self.timed_out = False  # The pool is cancelling the call in flight.
        # The call in flight counts as a wait of this workload. With None, it is not counted.
        self.waiting_workload: str | None = None
        self.back_off = BackOff(context)
        self.leaving = False  # The load's profile has fallen, so it starts no other conversation.
        self.said: list[Message] = []  # These are its messages in its latest conversation.

        self._context, self._stamp_ns = context, context.clock.stamp_ns
        self._deciding = Deciding(context)
        self._opened = False
        # Even an empty coroutine takes time, so steps that the channel does not have are skipped.
        channel_class = type(channel)
        self._channel_begins = channel_class.begin is not Channel.begin
        self._channel_reviews = channel_class.review is not Channel.review
        self._channel_ends = channel_class.end is not Channel.end

    async def run(self, delay_s: float) -> None:
        """Joins after `delay_s`, and holds conversations until the load ends or none is left."""
        context, back_off = self._context, self.back_off
        pacer, per_session = context.pacer, context.dialogues_per_session
        counters: WorkloadCounters | None = None
        earlier: Conversation | None = None  # This is the last dialogue of a session that goes on.
        in_session = waited_ns = 0
        context.judging.user_started()
        try:
            await asyncio.sleep(delay_s)
            while True:
                if pacer:
                    self.busy = False
                    deciding = self._deciding
                    arrival = deciding.next_due(pacer) if deciding.spent_ns else pacer.next_due()
                    if (due_ns := await arrival) is None:
                        break
                    # It is never 0, which would mean a conversation that had no due time.
                    waited_ns = max(self._stamp_ns() - due_ns, 1)
                elif context.stopping or self.leaving:
                    break
                self.busy = True

                # A session that goes on takes its next dialogue from the same workload.
                number = next(counters.numbers, None) if earlier and counters else None
                if number is None:
                    if earlier:
                        await self.end_session(earlier)
                    earlier, in_session = None, 0
                    counters, number = next(context.conversations, (None, 0))
                if counters is None:
                    if pacer:
                        pacer.close()  # The data has run out, so no user need wait for an arrival.
                    break

                conversation = await self.converse(counters, number, waited_ns, earlier)
                earlier, in_session = None, in_session + 1
                if in_session < per_session and _session_may_go_on(conversation):
                    earlier = conversation
                elif self._channel_ends and conversation.begun:
                    await self.end_session(conversation)
                if conversation.error:
                    await back_off.pause_after(conversation.error, self.busy)
                else:
                    back_off.step_s = 0.0
                del conversation  # Otherwise each user would hold two until its next had ended.
        except asyncio.CancelledError:
            # Unless the worker is aborting, the load ended while this user was idle.
            if context.aborted:
                self.channel.reset()
                raise
        self.busy = False
        if earlier:
            await self.end_session(earlier)
        self.channel.reset()
        context.judging.user_ended()

    async def converse(
        self,
        counters: WorkloadCounters,
        number: int,
        waited_ns: int = 0,
        earlier: Conversation | None = None,
    ) -> Conversation:
        """Holds one conversation and tallies it.

        `waited_ns` is how long ago it was due, which is added to the latency of its first turn.
        `earlier` is the dialogue before it in the same session.
        """
        context = self._context
        counters.last_number = number
        self.waiting_workload = counters.name
        session = f"{counters.prefix}{number}"
        conversation = Conversation(counters.name, number, self.number, session)
        if earlier:
            conversation.continue_from(earlier)
        elif context.on_new_session:
            context.on_new_session(conversation)
        must_begin = not earlier and (
            self._channel_begins or self._channel_ends or not self._opened
        )
        script = counters.script(conversation)
        # A script gives a message, an awaitable of one, or None when it has no more to say.
        message: Any = next(script)

        messages, replies = conversation.messages, conversation.replies
        self.said = messages
        send, before_turn, until_due = self.channel.send, self.before_turn, self.until_due
        think, timeout_ns, transcripts = context.think, context.timeout_ns, context.transcripts
        long_ns, by_user = context.long_turn_ns, context.keeps_latency_by_user
        sent_ns, has_slowest_turn = 0, False
        try:
            if waited_ns > timeout_ns:
                raise TurnError("dropped", phrase("error.no_free_user"))
            while message is not None:
                # Get ready. None of this is timed.
                if before_turn:
                    await before_turn(conversation)
                if think and not (context.stopping or self._deciding.thinks_for(message)):
                    await context.pause(uniform(think.low, think.high))
                if must_begin:
                    must_begin = False
                    await self._begin_session(conversation)
                    if conversation.captured:
                        # The script starts again, since its opening may use what was captured.
                        _discard(message)
                        script = counters.script(conversation)
                        message = next(script)
                if type(message) is not Message:
                    message = await self._deciding.message(message)
                    if message is None:
                        break
                if until_due:
                    waited_ns += await until_due(conversation)
                if context.check_before_send and not context.may_send(already_due=waited_ns > 0):
                    conversation.cut_off = True
                    break

                # Send the turn.
                conversation.message = message
                conversation.turn += 1
                messages.append(message)
                self.call_started_ns = sent_ns = self._stamp_ns()
                reply = await send(conversation)
                self.call_started_ns = None
                latency_ns = reply.ended_ns - sent_ns

                # Most replies plainly hold an answer, and those are spared the full check.
                # A text with a tag in it may be all reasoning.
                text = reply.text
                has_answer = (
                    text and not text.isspace() and "<" not in text
                    if type(text) is str
                    else reply.intent
                )
                if latency_ns > long_ns or reply.error or reply.unread or not has_answer:
                    self._note_wait(sent_ns, reply.ended_ns)
                    _check_reply(reply, conversation, late=latency_ns > timeout_ns)

                # Tally it.
                if waited_ns:
                    counters.waited_ns += waited_ns
                    counters.service_times.append(latency_ns)
                    latency_ns += waited_ns
                    waited_ns = 0
                reply.latency_ns = latency_ns
                replies.append(reply)
                counters.latencies.append(latency_ns)
                counters.turn_numbers.append(conversation.turn)
                if by_user:
                    counters.users.append(self.number)
                counters.text_bytes += message.size
                if latency_ns > transcripts.slowest_ns:
                    transcripts.slowest_ns, has_slowest_turn = latency_ns, True
                if context.on_reply:
                    context.on_reply(conversation, reply)
                message = script.send(reply)
        except (TurnError, asyncio.CancelledError) as failure:
            _discard(message)
            conversation.error = self._as_turn_error(failure)
            if conversation.error:
                self._tally_failed_turn(counters, conversation, message, waited_ns, sent_ns)
            else:
                conversation.cut_off = True
        except HookError as failure:
            self._lose_to_hook(counters, conversation, failure)
            return conversation

        right = None
        if not conversation.cut_off:
            if self._channel_reviews and replies:
                review_error = await self._call_untimed(self.channel.review(conversation))
                conversation.error = conversation.error or review_error
            if counters.ask_judge:
                await self._hand_to_judge(counters, conversation, has_slowest_turn)
                return conversation
            right = counters.judge(conversation)
            counters.verdicts.append(FAILED if conversation.error else right)
            if context.results:
                context.results.lines += counters.workload.results(conversation)
        elif messages:
            counters.cut_off_variants.append(conversation.variant)
        if has_slowest_turn or transcripts.wants_ordinary or right is False or conversation.error:
            transcripts.offer(conversation, right, has_slowest_turn)
        return conversation

    async def end_session(self, conversation: Conversation) -> None:
        """A failure here is no turn's, so it is left to the target to count."""
        await self._call_untimed(self.channel.end(conversation))

    async def _hand_to_judge(
        self, counters: WorkloadCounters, conversation: Conversation, has_slowest_turn: bool
    ) -> None:
        context = self._context
        judging, transcripts, results = context.judging, context.transcripts, context.results
        model = judging.models.get(counters.name)
        try:
            await judging.add(
                Ended(conversation, counters, has_slowest_turn, transcripts, results, model)
            )
        except asyncio.CancelledError as cancelled:
            self._as_turn_error(cancelled)  # The load has ended, but the session has yet to be.

    def _lose_to_hook(
        self, counters: WorkloadCounters, conversation: Conversation, failure: HookError
    ) -> None:
        """Its turns so far are counted, but the conversation enters no figure of success."""
        with carrying_on("get a user's next message", HookError):
            raise failure
        self._context.meter.window.count("hook_errors")
        conversation.error = TurnError(HOOK_ERROR)
        if conversation.messages:
            counters.verdicts.append(None)

    async def _begin_session(self, conversation: Conversation) -> None:
        self.call_started_ns = started_ns = self._stamp_ns()
        if not self._opened:
            # Users connect and log in together as the load starts, and that queue is no stall.
            self._opened, self.waiting_workload = True, None
            await self.channel.open(conversation)
        conversation.begun = True
        await self.channel.begin(conversation)
        self._note_wait(started_ns, self._stamp_ns())
        self.call_started_ns, self.waiting_workload = None, conversation.workload

    def _note_wait(self, start_ns: int, end_ns: int) -> None:
        if self.waiting_workload and end_ns - start_ns > SHORTEST_WAIT_NS:
            self._context.ended_waits.append(Wait(self.waiting_workload, start_ns, end_ns))

    async def _call_untimed(self, call: Awaitable[None]) -> TurnError | None:
        """Makes a call that is not a turn but has the same timeout, and returns its failure."""
        # No real user waits for such a call.
        self.call_started_ns, self.waiting_workload = self._stamp_ns(), None
        try:
            await call
        except (TurnError, asyncio.CancelledError) as failure:
            return self._as_turn_error(failure)
        self.call_started_ns = None
        return None

    def _as_turn_error(self, failure: TurnError | asyncio.CancelledError) -> TurnError | None:
        """Clears up after a failure. Returns None if it was only the end of the load."""
        if self._context.aborted:
            raise asyncio.CancelledError
        error = None
        if isinstance(failure, TurnError):
            # The traceback would hold the conversation in a cycle, until a full collection.
            error = failure.with_traceback(None)
        else:
            task = asyncio.current_task()
            assert task
            task.uncancel()
            if self.timed_out:
                timeout_s = self._context.timeout_ns / 1e9
                error = TurnError("timeout", phrase("error.no_answer", seconds=timeout_s))
        if self.call_started_ns is not None and self.busy:
            self._note_wait(self.call_started_ns, self._stamp_ns())
        self.call_started_ns, self.timed_out = None, False
        if error and error.kind in UNANSWERED and error.kind != "dropped":
            self.channel.reset()  # A late reply must not be taken for the next turn's.
        return error

    def _tally_failed_turn(
        self,
        counters: WorkloadCounters,
        conversation: Conversation,
        message: object,
        waited_ns: int,
        sent_ns: int,
    ) -> None:
        error, context = conversation.error, self._context
        assert error
        if len(conversation.messages) > len(conversation.replies):
            in_flight_ns = self._stamp_ns() - sent_ns
        else:
            # It failed before it could be sent, but it counts as a turn so that none goes missing.
            conversation.messages.append(message if type(message) is Message else NO_MESSAGE)
            in_flight_ns = context.timeout_ns if error.kind == "timeout" else 0
        counters.failures.append((error.kind, waited_ns, in_flight_ns))
        if context.keeps_latency_by_user and error.kind in OVERDUE:
            counters.overdue_users.append(self.number)
        if context.on_reply and error.kind not in UNANSWERED:
            # Invariants read error pages too, since those are the likeliest to leak.
            context.on_reply(conversation, Reply(error=error.kind, raw=str(error.detail).encode()))


def _session_may_go_on(conversation: Conversation) -> bool:
    """Only a dialogue that came to a proper end leaves the bot ready for another."""
    return conversation.workload == DIALOGUES and not (
        conversation.error or conversation.outcome in _LEFT_HALF_WAY or conversation.cut_off
    )


def _check_reply(reply: Reply, conversation: Conversation, late: bool) -> None:
    if late:
        raise TurnError("timeout", phrase("error.late"))
    if failure := reply.failure(conversation.case, conversation.task):
        raise failure


def _discard(message: object) -> None:
    """Python prints a warning for a coroutine that is dropped without being awaited or closed."""
    if isinstance(message, Coroutine):
        message.close()
