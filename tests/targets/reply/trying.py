"""The trial and then one pass over the data, in virtual time, against a bot that returns JSON."""

import asyncio
import json
from dataclasses import dataclass

import looptime
import yaml
from msgspec import convert, structs

from loadeval.core.case import Case
from loadeval.core.meter import Meter
from loadeval.scenario.root import from_plain
from loadeval.targets.base import Channel, Target
from loadeval.targets.kinds.route import MappedRoute, build_routes
from loadeval.worker.context import UserContext
from loadeval.worker.pool import user_pool
from loadeval.worker.trial import TRIAL_GO, hold_trial
from loadeval.worker.user import User
from loadeval.workloads.dialogue.workload import DialogueWorkload
from loadeval.workloads.suite.workload import SuiteWorkload
from tests.worker.virtual import LoopClock

TASKS = [{"city": "Oslo", "day": "Monday"}, {"city": "北京", "day": "Friday"}]


@dataclass
class Tried:
    problem: str
    trial_turns: int
    outcomes: list  # A failed turn stands as its kind of error.
    notes: list

    @property
    def offered(self):
        """The mapping in the problem's hint, as a scenario would read it."""
        _, found, mapping = self.problem.rpartition(": reply: ")
        return yaml.safe_load(mapping) if found else None


class _Bot(Target, Channel):
    def __init__(self, scenario, clock, answer):
        self._routes, self._clock = build_routes(scenario, MappedRoute), clock
        self._answer = answer

    def channel(self):
        return self

    async def send(self, conversation):
        body = self._answer(conversation)
        raw = body if isinstance(body, bytes) else json.dumps(body, ensure_ascii=False).encode()
        return self._routes[conversation.workload].read(raw, self._clock.stamp_ns())


def try_bot(answer, function=None, cases=(), target=None, **suite):
    """`answer(conversation)` gives the body. With no `function`, it holds dialogues of TASKS."""
    plain = {"target": {"kind": "http", "url": "http://127.0.0.1/"} | (target or {})}
    if function:
        suites = [{"name": "s", "data": "-", "function": function} | suite]
        scenario = from_plain(plain | {"suites": suites})
        workload = SuiteWorkload(scenario, scenario.suites[0], convert(cases, list[Case]))
    else:
        scenario = from_plain(plain | {"dialogues": {"tasks": "-"}})
        workload = DialogueWorkload(scenario, list(TASKS[0]), TASKS)

    async def run():
        clock = LoopClock()
        bot = _Bot(scenario, clock, answer)
        context = UserContext(scenario, [workload], [], Meter(), TRIAL_GO, print, clock)
        tried, outcomes = await hold_trial(context, bot), []
        go = structs.replace(TRIAL_GO, duration_s=None)
        context = UserContext(scenario, [workload], [], Meter(), go, print, clock)
        async with user_pool(context) as pool:
            user = User(context, 0, bot)
            for number in range(0 if tried.problem else workload.size):
                work = user.converse(context.workload_counters[0], number)
                held = await pool.run_alone(user, work)
                outcomes.append(held.error.kind if held.error else held.outcome)
        return Tried(tried.problem, tried.turns, outcomes, list(map(str, tried.notes)))

    with asyncio.Runner(loop_factory=lambda: looptime.new_event_loop(noop_cycles=0)) as runner:
        return runner.run(run())


def booking(shown):
    """A bot that asks for each slot in turn. `shown(held)` gives the keys that hold its slots."""

    def answer(conversation):
        said = " ".join(message.text for message in conversation.messages)
        held = {slot: value for slot, value in conversation.task.items() if value in said}
        ask = next((slot for slot in conversation.task if slot not in held), None)
        return {"text": "Noted.", "ask": ask, "done": not ask} | shown(held)

    return answer
