"""Holds conversations with a target in this process, through the worker's own user."""

import asyncio
from dataclasses import dataclass

import uvloop
from aiohttp import web
from msgspec import convert

from loadeval.core.case import Case
from loadeval.core.clock import Clock
from loadeval.core.meter import Meter
from loadeval.core.tasks import background_tasks
from loadeval.scenario.root import from_plain
from loadeval.targets.registry import make_target
from loadeval.worker.context import UserContext
from loadeval.worker.pool import user_pool
from loadeval.worker.protocol import Go
from loadeval.worker.user import User
from loadeval.workloads.dialogue.workload import DialogueWorkload
from loadeval.workloads.suite.workload import SuiteWorkload

TASK = {"food": "thai", "area": "north"}


@dataclass
class Held:
    conversations: list
    window: object

    @property
    def conversation(self):
        return self.conversations[0]

    @property
    def said(self):
        return [message.text for message in self.conversation.messages]

    @property
    def outcomes(self):
        return [
            conversation.error.kind if conversation.error else conversation.outcome
            for conversation in self.conversations
        ]

    def checks(self, result):
        return self.window.by("slot_checks", 1, None, None, None, result)

    def times(self, name):
        return self.window.histogram(name)


def hold(target, count=1, cases=None, suite=None, think=0, **dialogues):
    """One user holds `count` dialogues of TASK, or else the `cases` of a suite."""
    plain = {"target": target, "load": {"users": 1, "think": think}}
    if cases:
        plain["suites"] = [{"name": "suite", "data": "-", "function": "intent"} | (suite or {})]
    else:
        plain["dialogues"] = {"tasks": "-"} | dialogues
    scenario, meter, conversations = from_plain(plain), Meter(), []
    if cases:
        workload = SuiteWorkload(scenario, scenario.suites[0], [convert(c, Case) for c in cases])
    else:
        workload = DialogueWorkload(scenario, list(TASK), [TASK] * count)
    judge = workload.judge
    workload.judge = lambda conversation: conversations.append(conversation) or judge(conversation)

    async def run():
        async with background_tasks() as tasks:
            await converse(tasks)

    async def converse(tasks):
        made = make_target(scenario, meter)
        await made.start(tasks)
        go = Go(index=0, workers=1, first_number=0, start_s=0.0, duration_s=None, window_s=1.0)
        context = UserContext(scenario, [workload], [], meter, go, print, Clock())
        async with user_pool(context) as pool:
            user = User(context, 0, made.channel())
            await pool.run_alone(user, user.run(0))
        context.drain()
        await made.stop()
        await asyncio.sleep(0.005)  # This lets the connections close.

    uvloop.run(run())
    return Held(conversations, meter.window)


async def streamed(request, *pieces):
    """Sends bytes as they are; a number is a pause in seconds."""
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    for piece in pieces:
        await (response.write(piece) if isinstance(piece, bytes) else asyncio.sleep(piece))
    return response
