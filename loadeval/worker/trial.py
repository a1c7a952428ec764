"""The uncounted trial: proves that the target answers and that the mapping reads something."""

import asyncio
from statistics import median

from loadeval.core.conversation import Conversation
from loadeval.core.errors import TurnError
from loadeval.core.meter import Meter
from loadeval.core.window import TICK_S
from loadeval.scenario.base import Span
from loadeval.targets.base import Target
from loadeval.worker.counters import WorkloadCounters
from loadeval.worker.pool import UserPool
from loadeval.worker.protocol import Tried
from loadeval.worker.transcripts import transcript_of
from loadeval.worker.user import User

PATIENCE_S = 3.0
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


async def hold_trial(pool: UserPool, target: Target, meter: Meter) -> Tried:
    # The pause lets a connection learn whether the server closes it after each reply.
    pool.think, pool.results = Span(0.005, 0.005), None
    prepare = pool.prepare

    def mark(conversation: Conversation) -> None:
        conversation.trial = True
        if prepare:
            prepare(conversation)

    pool.prepare = mark
    user = User(pool, 0, target.channel())
    requests: list[str] = []
    pool.on_reply = lambda *_: requests.append(user.channel.last_request())
    tried, latencies = Tried([], 0, 0.0, ""), []
    for counters in pool.workload_counters:
        give_up = pool.clock.elapsed_s() + PATIENCE_S
        for number in range(100):
            requests.clear()
            conversation = await _hold(pool, user, counters, number)
            tried.turns += len(conversation.messages)
            if not conversation.error or conversation.replies:
                break
            if number >= _retries(conversation.error) or pool.clock.elapsed_s() > give_up:
                break
        latencies += [reply.latency_ns / 1e6 for reply in conversation.replies]
        requests.append(user.channel.last_request())
        tried.transcripts.append(transcript_of("trial", conversation, meter, requests=requests))
        if conversation.error and (
            not conversation.replies or len(conversation.replies) == len(conversation.messages)
        ):
            problem = f"the trial of {counters.name} failed: {conversation.error}"
            hint = _HINTS.get(conversation.error.kind, "")
            tried.problem = f"{meter.redactor.text(problem, 1500)}\n{hint}".strip()
            break
    user.channel.reset()
    pool.drain()
    tried.median_ms = median(latencies) if latencies else 0.0
    return tried


def _retries(error: TurnError) -> int:
    """A target that only fails often has started, and should fail its run instead."""
    if error.kind.startswith("http_5") or error.kind in ("rate_limited", "target_error"):
        return 99
    return 4 if error.kind in ("empty", "closed", "timeout", "bad_reply") else 0


async def _hold(
    pool: UserPool, user: User, counters: WorkloadCounters, number: int
) -> Conversation:
    async def whole() -> Conversation:
        conversation = await user.converse(counters, number)
        await user.end(conversation)
        return conversation

    task = pool.supervise(user, whole())
    while not (await asyncio.wait([task], timeout=TICK_S))[0]:
        pool.sweep()
    conversation: Conversation = task.result()
    return conversation
