"""The time that a user takes to decide on a message, which is never charged to the target."""

from collections.abc import Awaitable
from random import uniform

from loadeval.core.conversation import Message
from loadeval.scenario.model import ModelUser
from loadeval.worker.context import UserContext
from loadeval.worker.pacer import Pacer


class Deciding:
    """For one user whose messages come from a model, or from the scenario's own function."""

    __slots__ = ("_context", "_is_model", "spent_ns")

    def __init__(self, context: UserContext) -> None:
        self._context = context
        dialogues = context.scenario.dialogues
        self._is_model = bool(dialogues and isinstance(dialogues.user, ModelUser))
        # This is the time spent deciding since the user last had to wait for an arrival.
        self.spent_ns = 0

    def thinks_for(self, message: object) -> bool:
        """A model's time is a part of the think time, so `message` waits out the rest of that."""
        return self._is_model and type(message) is not Message

    async def message(self, decision: Awaitable[Message | None]) -> Message | None:
        context, think = self._context, self._context.think
        think_s = uniform(think.low, think.high) if think else 0.0
        started_ns = context.clock.stamp_ns()
        try:
            message = await decision
        finally:
            took_ns = context.clock.stamp_ns() - started_ns
            self.spent_ns += took_ns
            over_s = took_ns / 1e9 - think_s
            if self._is_model:
                context.meter.window.count("hook_s", (), max(over_s, 0))
        if self._is_model and message and over_s < 0 and not context.stopping:
            await context.pause(-over_s)
        return message

    async def next_due(self, pacer: Pacer) -> int | None:
        """As `Pacer.next_due`, but later by the part of the arrival's wait that deciding caused.

        Had it decided at once, this user would have been free that much sooner.
        """
        context = self._context
        free_ns = context.clock.stamp_ns()
        while (due_ns := await pacer.next_due()) is not None:
            waited_ns = free_ns - due_ns
            if waited_ns <= 0:
                self.spent_ns = 0
                return due_ns
            own_ns = min(self.spent_ns, waited_ns)
            is_dropped_for_us = waited_ns - own_ns <= context.timeout_ns < waited_ns
            if not (is_dropped_for_us or (context.stopping and own_ns == waited_ns)):
                return due_ns + own_ns
            # This arrival is no failed turn. It is never started, and so is load not applied.
            context.meter.window.count("arrivals_held_back")
        return None
