"""Runs one real worker in virtual time, against a bot in memory that keeps its own counts."""

import asyncio
from collections import Counter
from dataclasses import dataclass

import looptime
from msgspec import structs

from loadeval.core.clock import Clock
from loadeval.core.conversation import Reply
from loadeval.core.tasks import background_tasks
from loadeval.core.window import Window
from loadeval.scenario.root import from_plain, to_plain
from loadeval.targets.base import Channel, Target
from loadeval.worker.protocol import BEAT_S, Beat, Closed, Go, Job, decode_report, frame
from loadeval.worker.worker import Worker

SECRET = "sesame-open-4417"
SLOTS = ["food", "area"]
TURNS_PER_DIALOGUE = 1 + len(SLOTS)


class LoopClock(Clock):
    """Reads the event loop's time, which starts at 0."""

    def __init__(self):
        self._loop = asyncio.get_running_loop()
        self.stamp_ns = lambda: round(self._loop.time() * 1e9)

    def elapsed_s(self):
        return self._loop.time()

    def cpu_s(self):
        return 0.0


@dataclass
class Heard:
    """One turn, as the bot saw it. `at_s` is the loop's time."""

    at_s: float
    user: int
    session: str
    turn: int
    text: str


class Bot(Target):
    """Asks for each slot, and is done. Override `delay` to be slow or to fail."""

    def __init__(self, latency_s=0.1):
        self.latency_s = latency_s
        self.heard = []
        self.answered = self.peak = self.peak_of_one_user = self.resets = 0
        self.in_flight = Counter()
        self.stopped = False

    def make(self, clock):
        self.clock = clock
        return lambda _scenario, _meter: self

    def channel(self):
        return BotChannel(self)

    async def stop(self):
        self.stopped = True

    async def delay(self, conversation):
        await asyncio.sleep(self.latency_s)

    async def answer(self, conversation):
        user, turn = conversation.user, conversation.turn
        text = conversation.message.text
        self.heard.append(Heard(self.clock.elapsed_s(), user, conversation.session, turn, text))
        self.in_flight[user] += 1
        self.peak = max(self.peak, self.in_flight.total())
        self.peak_of_one_user = max(self.peak_of_one_user, self.in_flight[user])
        try:
            await self.delay(conversation)
        finally:
            self.in_flight[user] -= 1
        self.answered += 1
        reply = Reply(text="Noted.", ended_ns=self.clock.stamp_ns())
        if turn < TURNS_PER_DIALOGUE:
            reply.ask = SLOTS[turn - 1]
        else:
            reply.done = True
        return reply

    async def review(self, conversation):
        pass

    @property
    def arrivals_s(self):
        """When each dialogue's first turn came."""
        return [heard.at_s for heard in self.heard if heard.turn == 1]

    @property
    def joins_s(self):
        """When each user's first turn came, in the order of their numbers."""
        first = {heard.user: heard.at_s for heard in reversed(self.heard)}
        return [first[user] for user in sorted(first)]


class BotChannel(Channel):
    def __init__(self, bot):
        self._bot = bot

    async def send(self, conversation):
        return await self._bot.answer(conversation)

    async def review(self, conversation):
        await self._bot.review(conversation)

    def reset(self):
        self._bot.resets += 1


@dataclass
class Reports:
    all: list
    ended_s: float  # This is the loop's time when the worker's `work` returned.

    def of(self, kind):
        return [report for report in self.all if isinstance(report, kind)]

    @property
    def windows(self):
        return [closed.window for closed in self.of(Closed)]

    @property
    def ending(self):
        return self.of(Closed)[-1].ending

    @property
    def total(self):
        total = Window()
        for window in self.windows:
            total.extend(window)
        return total

    @property
    def dialogues_ended(self):
        return self.total.total("dialogues") - self.total.total("dialogues", None, "cut_off")

    @property
    def turns(self):
        """By `ok`, or the kind of error."""
        return self.total.by("turns", 1)


def make_job(tasks=4, timeout=10, **sections):
    plain = {
        "target": {"kind": "http", "url": "http://127.0.0.1/", "timeout": timeout},
        "dialogues": {"tasks": "-", "opening": ["hello"]},
    }
    rows = [{"food": f"food{n}", "area": "north"} for n in range(tasks)]
    return Job(to_plain(from_plain(plain | sections)), [SECRET], SLOTS, rows, {}, [])


def go(duration_s, **fields):
    whole = Go(index=0, workers=1, first_number=0, start_s=0, duration_s=duration_s, window_s=1)
    return structs.replace(whole, **fields)


def run_worker(bot, *orders, meanwhile=None, beats=True, **sections):
    """Sends a job and `orders`. `meanwhile(worker, tell)` is a coroutine to run beside them."""
    frames = []

    async def run():
        clock, reader = LoopClock(), asyncio.StreamReader()
        worker = Worker(frames.append, clock, bot.make(clock))

        def tell(order):
            reader.feed_data(frame(order))

        async def beat():
            while beats:
                await asyncio.sleep(BEAT_S)
                tell(Beat(None))

        for order in (make_job(**sections), *orders):
            tell(order)
        async with background_tasks() as tasks:
            tasks.create_task(beat())
            if meanwhile:
                tasks.create_task(meanwhile(worker, tell))
            both = [tasks.create_task(worker.listen(reader)), tasks.create_task(worker.work())]
            await asyncio.wait(both, return_when=asyncio.FIRST_COMPLETED)
        assert asyncio.all_tasks() == {asyncio.current_task()}, "a task outlived the worker"
        return clock.elapsed_s()

    with asyncio.Runner(loop_factory=lambda: looptime.new_event_loop(noop_cycles=0)) as runner:
        ended_s = runner.run(run())
    return Reports([decode_report(raw[4:]) for raw in frames], ended_s)
