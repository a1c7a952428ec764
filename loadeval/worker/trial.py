"""The uncounted trial: proves that the target answers and that the mapping reads something."""

from statistics import median

from loadeval.core.conversation import Conversation
from loadeval.core.errors import TurnError
from loadeval.scenario.base import Span
from loadeval.targets.base import Target
from loadeval.worker.context import UserContext
from loadeval.worker.counters import WorkloadCounters
from loadeval.worker.pool import UserPool, user_pool
from loadeval.worker.protocol import Go, Tried
from loadeval.worker.transcripts import transcript_of
from loadeval.worker.user import User

# The trial is held as if by the only worker, from the first conversation, and with no caps.
TRIAL_GO = Go(index=0, workers=1, first_number=0, start_s=0.0, duration_s=0.0, window_s=1.0)
# This pause before each turn lets a connection learn whether the server closes it after a reply.
_THINK = Span(0.02, 0.02)
# A target that merely fails often has started, and should fail its run and not its trial. So a
# workload is tried again, for as long as this and as often as its kind of error allows.
_PATIENCE_S = 3.0
_RETRIES_IF_TARGET_REPORTS_ERROR = 99
_RETRIES_IF_ANSWER_IS_UNUSABLE = 4  # There are fewer, as the scenario is the likelier cause.
_MAX_PROBLEM_LENGTH = 1500
_HINTS = {
    "refused": "Is the target running, and is target.url right?",
    "dns": "Is the host in target.url right?",
    "connect": "Is target.url right, and can this machine reach it?",
    "tls": "For a private certificate authority, set target.tls.ca.",
    "timeout": "If the target is this slow, raise target.timeout.",
    "empty": "Set the paths under `reply` to match the reply above.",
    "bad_reply": 'If the body is plain text, set reply: {text: "@"}.',
    "http_401": "Check the credentials.",
    "http_403": "Check the credentials.",
    "http_404": "Check the path in the url.",
    "http_405": "Check target.method.",
    "http_400": "Check that `request` has the shape that the target expects.",
    "http_422": "Check that `request` has the shape that the target expects.",
}


async def hold_trial(context: UserContext, target: Target) -> Tried:
    """Holds one conversation of each workload, and stops at the first that fails."""
    async with user_pool(context) as pool:
        return await _Trial(context, pool, target).hold()


class _Trial:
    def __init__(self, context: UserContext, pool: UserPool, target: Target) -> None:
        self._context, self._pool = context, pool
        self._user = User(context, 0, target.channel())
        self._turns = 0
        self._requests: list[str] = []  # These belong to the latest conversation.
        self._usual_on_new_session = context.on_new_session
        context.think = _THINK
        context.on_new_session = self._on_new_session
        context.on_reply = lambda _conversation, _reply: self._note_request()

    async def hold(self) -> Tried:
        context = self._context
        transcripts, problem = [], ""
        latencies_ms: list[float] = []
        for counters in context.workload_counters:
            conversation = await self._try_workload(counters)
            latencies_ms += [reply.latency_ns / 1e6 for reply in conversation.replies]
            self._note_request()  # A turn that had no answer has not been noted yet.
            transcripts.append(
                transcript_of("trial", conversation, context.meter, requests=self._requests)
            )
            if problem := self._problem(conversation):
                break
        self._user.channel.reset()
        context.drain()  # What has been tallied must not reach the first window.
        return Tried(transcripts, self._turns, median(latencies_ms or [0.0]), problem)

    async def _try_workload(self, counters: WorkloadCounters) -> Conversation:
        """Returns the first conversation that had a reply, or else the last that was tried."""
        clock = self._context.clock
        give_up_s = clock.elapsed_s() + _PATIENCE_S
        number = 0
        while True:
            self._requests.clear()
            conversation = await self._pool.run_alone(self._user, self._converse(counters, number))
            self._turns += len(conversation.messages)
            if not conversation.error or conversation.replies:
                return conversation
            if number >= _retries(conversation.error) or clock.elapsed_s() > give_up_s:
                return conversation
            number += 1

    async def _converse(self, counters: WorkloadCounters, number: int) -> Conversation:
        conversation = await self._user.converse(counters, number)
        await self._user.end_session(conversation)
        return conversation

    def _problem(self, conversation: Conversation) -> str:
        """A turn that fails after others were answered is for the run to count, and passes."""
        error, answered = conversation.error, len(conversation.replies)
        if not error or 0 < answered < len(conversation.messages):
            return ""
        problem = f"the trial of {conversation.workload} failed: {error}"
        problem = self._context.meter.redactor.text(problem, _MAX_PROBLEM_LENGTH)
        return f"{problem}\n{_HINTS.get(error.kind, '')}".strip()

    def _on_new_session(self, conversation: Conversation) -> None:
        conversation.trial = True
        if self._usual_on_new_session:
            self._usual_on_new_session(conversation)

    def _note_request(self) -> None:
        self._requests.append(self._user.channel.last_request())


def _retries(error: TurnError) -> int:
    if error.kind.startswith("http_5") or error.kind in ("rate_limited", "target_error"):
        return _RETRIES_IF_TARGET_REPORTS_ERROR
    if error.kind in ("empty", "closed", "timeout", "bad_reply"):
        return _RETRIES_IF_ANSWER_IS_UNUSABLE
    return 0
