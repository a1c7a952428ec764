"""The uncounted trial: proves that the target answers and that the mapping reads something."""

import asyncio
from statistics import median
from time import monotonic

from loadeval.engine.crew import Crew
from loadeval.engine.keeper import transcript_of
from loadeval.engine.lane import Lane
from loadeval.engine.protocol import Tried
from loadeval.engine.user import User
from loadeval.model.errors import TurnError
from loadeval.model.meter import Meter
from loadeval.model.talk import Conversation
from loadeval.model.window import TICK_S
from loadeval.scenario.base import Span
from loadeval.targets.base import Target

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


async def hold_trial(crew: Crew, target: Target, meter: Meter) -> Tried:
    # The pause lets a connection learn whether the server closes it after each reply.
    crew.think, crew.results = Span(0.005, 0.005), None
    prepare = crew.prepare

    def mark(talk: Conversation) -> None:
        talk.trial = True
        if prepare:
            prepare(talk)

    crew.prepare = mark
    user = User(crew, 0, target.channel())
    requests: list[str] = []
    crew.on_reply = lambda *_: requests.append(user.channel.last_request())
    tried, latencies = Tried([], 0, 0.0, ""), []
    for lane in crew.lanes:
        give_up = monotonic() + PATIENCE_S
        for number in range(100):
            requests.clear()
            talk = await _hold(crew, user, lane, number)
            tried.turns += len(talk.messages)
            if not talk.error or talk.replies:
                break
            if number >= _retries(talk.error) or monotonic() > give_up:
                break
        latencies += [reply.latency_ns / 1e6 for reply in talk.replies]
        requests.append(user.channel.last_request())
        tried.transcripts.append(transcript_of("trial", talk, meter, requests=requests))
        if talk.error and (not talk.replies or len(talk.replies) == len(talk.messages)):
            problem = f"the trial of {lane.name} failed: {talk.error}"
            hint = _HINTS.get(talk.error.kind, "")
            tried.problem = f"{meter.redactor.text(problem, 1500)}\n{hint}".strip()
            break
    user.channel.reset()
    crew.drain()
    tried.median_ms = median(latencies) if latencies else 0.0
    return tried


def _retries(error: TurnError) -> int:
    """A target that only fails often has started, and should fail its run instead."""
    if error.kind.startswith("http_5") or error.kind in ("rate_limited", "target_error"):
        return 99
    return 4 if error.kind in ("empty", "closed", "timeout", "bad_reply") else 0


async def _hold(crew: Crew, user: User, lane: Lane, number: int) -> Conversation:
    async def whole() -> Conversation:
        talk = await user.converse(lane, number)
        await user.end(talk)
        return talk

    task = crew.supervise(user, whole())
    while not (await asyncio.wait([task], timeout=TICK_S))[0]:
        crew.sweep()
    talk: Conversation = task.result()
    return talk
