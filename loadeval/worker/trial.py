"""The uncounted trial: proves that the target answers and that the mapping reads its answers."""

import asyncio
from statistics import median

from loadeval.core.conversation import BadReply, Conversation, excerpt
from loadeval.core.errors import TurnError
from loadeval.core.transcript import Transcript
from loadeval.messages.phrase import Phrase, phrase
from loadeval.scenario.base import Span
from loadeval.targets.base import Target
from loadeval.worker.context import UserContext
from loadeval.worker.counters import WorkloadCounters
from loadeval.worker.hints import Hints
from loadeval.worker.pool import UserPool, user_pool
from loadeval.worker.protocol import Go, Tried
from loadeval.worker.transcripts import masked_error, transcript_of
from loadeval.worker.trial_doubts import misread_flag, notes_on
from loadeval.worker.trial_needs import TrialNeeds
from loadeval.worker.user import User
from loadeval.workloads.suite.workload import SuiteWorkload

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
# A target that says "too many requests", and not for how long, is left alone for this long.
_RATE_LIMIT_PAUSE_S = 1.0
# An error whose kind starts like one of these is the target's own trouble, which may pass.
_REPORTED_ERRORS = (
    *("http_5", "rate_limited", "target_error"),
    *("grpc_unavailable", "grpc_internal", "grpc_unknown", "grpc_deadline", "grpc_aborted"),
)


async def hold_trial(context: UserContext, target: Target) -> Tried:
    """Tries each workload, and stops at the first that fails."""
    async with user_pool(context) as pool:
        return await _Trial(context, pool, target).hold()


class _Trial:
    def __init__(self, context: UserContext, pool: UserPool, target: Target) -> None:
        self._context, self._pool = context, pool
        self._user = User(context, 0, target.channel())
        self._turns = 0
        self._notes: list[Phrase] = []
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
            conversation, transcript, problem = await self._prove(counters)
            latencies_ms += [reply.latency_ns / 1e6 for reply in conversation.replies]
            transcripts.append(transcript)
            if problem:
                break
        self._user.channel.reset()
        context.drain()  # What has been tallied must not reach the first window.
        return Tried(transcripts, self._turns, median(latencies_ms or [0.0]), problem, self._notes)

    async def _prove(self, counters: WorkloadCounters) -> tuple[Conversation, Transcript, str]:
        """Returns the first conversation, the one to show, and the problem with it, if any."""
        scenario = self._context.scenario
        suite = next((suite for suite in scenario.suites if suite.name == counters.name), None)
        first = await self._try_workload(counters)
        shown = self._transcript(first)
        if error := _refusal(counters, first):
            hint = Hints(scenario, suite, first).for_error(error)
            return first, shown, self._problem(first, error, hint)
        needs = TrialNeeds(scenario, suite, counters.workload)
        needs.note(first)
        held = [first]
        for number in needs.numbers_to_try(first.number):
            later = await self._converse(counters, number)
            if (error := _refusal(counters, later)) and _is_unreadable(error):
                hint = Hints(scenario, suite, later).for_error(error)
                return first, self._transcript(later), self._problem(later, error, hint)
            needs.note(later)
            held.append(later)
        if cause := misread_flag(scenario, suite, held):
            return first, shown, self._problem(first, cause, "")
        self._notes += (note for note in notes_on(scenario, suite, held) if note not in self._notes)
        if not (never_found := needs.never_found()):
            return first, shown, ""
        fields, lacking = never_found
        hints = Hints(scenario, suite, lacking)
        if hints.gives_only_intents(fields):
            self._notes.append(phrase("trial.only_intents", suite=counters.name, field=fields[0]))
            return first, shown, ""
        reply = lacking.replies[-1]
        what = f"`{fields[0]}`" if suite else f"`slots` that names any of {', '.join(lacking.task)}"
        cause = f"the mapping found no {what}, in this reply or any other: {excerpt(reply.raw)}"
        return first, shown, self._problem(lacking, cause, hints.for_missing(fields))

    async def _try_workload(self, counters: WorkloadCounters) -> Conversation:
        """Returns the first conversation that had a reply, or else the last that was tried."""
        clock = self._context.clock
        give_up_s = clock.elapsed_s() + _PATIENCE_S
        number = 0
        while True:
            conversation = await self._converse(counters, number)
            error, left_s = conversation.error, give_up_s - clock.elapsed_s()
            if not error or conversation.replies or number >= _retries(error) or left_s < 0:
                return conversation
            if error.kind == "rate_limited":
                await asyncio.sleep(min(error.retry_after_s or _RATE_LIMIT_PAUSE_S, left_s))
            number += 1

    async def _converse(self, counters: WorkloadCounters, number: int) -> Conversation:
        async def converse() -> Conversation:
            conversation = await self._user.converse(counters, number)
            await self._user.end_session(conversation)
            return conversation

        self._requests.clear()
        conversation = await self._pool.run_alone(self._user, converse())
        self._turns += len(conversation.messages)
        return conversation

    def _transcript(self, latest: Conversation) -> Transcript:
        self._note_request()  # A turn that had no answer has not been noted yet.
        return transcript_of("trial", latest, self._context.meter, requests=self._requests)

    def _problem(self, conversation: Conversation, cause: TurnError | str, hint: str) -> str:
        redactor = self._context.meter.redactor
        if redactor.hides_texts:  # A hint, or the reply in a cause, may hold a user's words.
            cause = (
                str(masked_error(cause, redactor)) if isinstance(cause, TurnError) else "no text"
            )
            hint = ""
        lines = (f"the trial of {conversation.workload} failed: {cause}", hint)
        mask = redactor.without_secrets
        return "\n".join(mask(line, _MAX_PROBLEM_LENGTH) for line in lines if line)

    def _on_new_session(self, conversation: Conversation) -> None:
        conversation.trial = True
        if self._usual_on_new_session:
            self._usual_on_new_session(conversation)

    def _note_request(self) -> None:
        self._requests.append(self._user.channel.last_request())


def _refusal(counters: WorkloadCounters, conversation: Conversation) -> TurnError | None:
    """A turn that fails after others were answered is for the run to count, if it could be read."""
    error, answered = conversation.error, len(conversation.replies)
    if error:
        passes = 0 < answered < len(conversation.messages) and not _is_unreadable(error)
        return None if passes else error
    if not isinstance(counters.workload, SuiteWorkload):
        return None
    failures = counters.workload.failures(conversation)
    all_failed = failures and len(failures) == len(conversation.message.texts or ())
    return next(filter(_is_unreadable, failures), failures[0] if all_failed else None)


def _is_unreadable(error: TurnError) -> bool:
    return isinstance(error, BadReply) and error.kind == "bad_reply"


def _retries(error: TurnError) -> int:
    if _is_unreadable(error):
        return 0
    if error.kind.startswith(_REPORTED_ERRORS):
        return _RETRIES_IF_TARGET_REPORTS_ERROR
    if error.kind in ("empty", "closed", "timeout", "bad_reply"):
        return _RETRIES_IF_ANSWER_IS_UNUSABLE
    return 0
