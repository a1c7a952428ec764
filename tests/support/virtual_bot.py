"""The target and the resource sampler of a run in virtual time. Both follow a script."""

import asyncio
import random
from collections import Counter
from math import inf

from loadeval.core.conversation import DIALOGUES, Reply
from loadeval.core.errors import TurnError
from loadeval.targets.base import Channel, Target


def during(start_s, end_s, value, otherwise=None):
    """A script that gives `value` over this span of run time. `otherwise` may be a script too."""
    return lambda at_s: _value_at(value if start_s <= at_s < end_s else otherwise, at_s)


def _value_at(script, at_s):
    return script(at_s) if callable(script) else script


class Bot:
    """Asks for each slot of a task in turn, and gives each case its right intent.

    Each setting is a value, or a script: a function of the run time, such as `during` makes.

    latency_s     how long a turn takes; `math.inf` never answers
    error         the kind of error that turns fail with, such as "refused" or "http_503"
    error_share   the share of turns that fail while there is an `error`
    wrong_share   the share of dialogues that end with a wrong value, and of cases answered wrongly
    change_reply  is called with each reply and the run time, and may alter the reply or raise

    Its counts leave out the trial, as a run's do. It shares no code with what it checks.
    """

    def __init__(
        self, latency_s=0.05, error=None, error_share=1.0, wrong_share=0.0, change_reply=None
    ):
        self.latency_s, self.error, self.error_share = latency_s, error, error_share
        self.wrong_share, self.change_reply = wrong_share, change_reply
        self.turns = 0  # It counts all that it was sent, answered or not.
        self.errors = Counter()
        self.right = self.wrong = 0  # These count the dialogues and cases that it saw to their end.
        self.latencies_s = Counter()  # This counts the turns that it answered, by their latency.
        self.first_turns = Counter()  # This counts the times that each session was opened.
        self._random = random.Random(0)

    async def answer(self, conversation, held, at_s):
        """`held` is the slots that this session has filled."""
        is_counted = not conversation.trial
        self.turns += is_counted
        if is_counted and conversation.turn == 1:
            self.first_turns[conversation.session] += 1
        latency_s = _value_at(self.latency_s, at_s)
        await (asyncio.Future() if latency_s == inf else asyncio.sleep(latency_s))
        if (kind := _value_at(self.error, at_s)) and self._happens(self.error_share, at_s):
            self.errors[kind] += is_counted
            raise TurnError(kind, "as scripted")
        is_wrong = self._happens(self.wrong_share, at_s)
        if conversation.workload == DIALOGUES:
            reply = _fill_form(conversation, held, is_wrong)
        else:
            intent = "something else" if is_wrong else conversation.case["intent"]
            reply = Reply(text="Noted.", intent=intent, done=True)
        if self.change_reply:
            self.change_reply(reply, at_s)
        if is_counted:
            self.latencies_s[latency_s] += 1
            if reply.done:
                self.right += not is_wrong
                self.wrong += is_wrong
        return reply

    def _happens(self, share, at_s):
        return self._random.random() < (_value_at(share, at_s) or 0)


def _fill_form(conversation, held, is_wrong):
    said = conversation.message.text
    held |= {slot: value for slot, value in conversation.task.items() if value in said}
    if asked := next((slot for slot in conversation.task if slot not in held), None):
        return Reply(text=f"Which {asked}?", ask=asked, slots=dict(held), done=False)
    mistake = {next(iter(held)): "something else"} if is_wrong else {}
    return Reply(text="Booked.", slots=held | mistake, done=True)


class _BotChannel(Channel):
    def __init__(self, simulation):
        self._simulation = simulation
        self._held = {}

    async def send(self, conversation):
        simulation = self._simulation
        if not conversation.replies:
            self._held = {}
        reply = await simulation.bot.answer(conversation, self._held, simulation.run_time())
        reply.ended_ns = simulation.clock.stamp_ns()
        return reply


class BotTarget(Target):
    def __init__(self, simulation):
        self._simulation = simulation

    def channel(self):
        return _BotChannel(self._simulation)


class FakeSampler:
    """Gives each resource of the bot its scripted value: `FakeSampler(rss=lambda at_s: ...)`."""

    def __init__(self, **resources):
        self.resources = resources
        self.watched = {"bot": "a simulated process"} if resources else {}
        self.notes, self.unseen = [], []
        self.events = []  # The next sample reports these process events.
        self.failure = None  # The next sample raises this.
        self.sampled_at_s = []

    def note_turns(self, window):
        pass

    def adopt(self, name, pids):
        self.watched.setdefault(name, "started by the tester")

    def sample(self, window, at_s):
        if failure := self.failure:
            self.failure = None
            raise failure
        self.sampled_at_s.append(at_s)
        for resource, script in self.resources.items():
            window.observe("bot", resource, _value_at(script, at_s))
        window.marks += self.events
        self.events = []

    def close(self):
        self.events = []
