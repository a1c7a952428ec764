"""How long a user pauses after a failed conversation, and what that time is counted as."""

import asyncio
from random import uniform

from loadeval.core.errors import TESTER_LIMIT, UNREACHABLE, TurnError
from loadeval.worker.context import UserContext
from loadeval.worker.waits import PARKED, Wait

# This is no turn's error. It only ends the session of a conversation that a hook has lost.
HOOK_ERROR = "hook_error"
# A pause after one of these is time queued inside the tester, and is not the target's doing.
_OWN_FAULTS = {TESTER_LIMIT, HOOK_ERROR}
# These failures come back at once, so without a pause a dead target would be met with a busy loop.
_INSTANT_FAILURES = UNREACHABLE | _OWN_FAULTS | {"setup"}
# The pause doubles each time. Its limit is short, so that the end of an outage is seen in time.
_FIRST_PAUSE_S = 0.01
_LONGEST_PAUSE_S = 1.0
# Each pause is shortened at random by up to this share, so that users do not all return together.
_JITTER = 0.5


class BackOff:
    """One user's pauses."""

    __slots__ = ("_context", "parked_since_ns", "step_s")

    def __init__(self, context: UserContext) -> None:
        self._context = context
        self.step_s = 0.0  # The user sets this back to 0 after each conversation without a failure.
        self.parked_since_ns: int | None = None  # The user is waiting for the target to recover.

    async def pause_after(self, error: TurnError, is_busy: bool) -> None:
        """Waits as long as the target asked, or longer while the failures go on."""
        context, pause_s = self._context, error.retry_after_s
        # At a fixed rate there is no busy loop, so only a target that asks for less load gets it.
        if error.kind == "rate_limited" or (error.kind in _INSTANT_FAILURES and not context.pacer):
            self.step_s = min(max(_FIRST_PAUSE_S, 2 * self.step_s), _LONGEST_PAUSE_S)
            pause_s = max(pause_s, self.step_s * uniform(1 - _JITTER, 1))
        if not pause_s or context.stopping:
            await asyncio.sleep(0)  # A call that fails at once must not starve the loop.
        elif not is_busy:
            await asyncio.sleep(pause_s)  # The user is holding another conversation meanwhile.
        elif error.kind in _OWN_FAULTS:
            context.meter.window.count("queued_s", (), pause_s)
            await asyncio.sleep(pause_s)
        else:
            await self._park(pause_s)

    async def _park(self, pause_s: float) -> None:
        stamp_ns = self._context.clock.stamp_ns
        self.parked_since_ns = since_ns = stamp_ns()
        try:
            await asyncio.sleep(pause_s)
        finally:
            self.parked_since_ns = None
            self._context.ended_waits.append(Wait(PARKED, since_ns, stamp_ns()))
