"""Seeded windows of a simulated target, as the workers would fill them."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

import msgspec
import numpy as np

from loadeval.analysis.events.detector import Detector, DetectorState
from loadeval.core.histogram import Histogram
from loadeval.core.window import TICK_S, Window
from loadeval.scenario.root import from_plain

STARTED = datetime(2030, 1, 31, 2, 0, tzinfo=UTC)
SLOTS = ("food", "area", "price")


@dataclass
class Bot:
    per_s: float = 200
    median_ms: float = 2
    spread: float = 0.4
    errors: float = 0.0
    error: str = "http_503"
    wrong: float = 0.0  # dialogues judged wrong
    misheard: float = 0.0  # first statements
    silent: bool = False
    failures: dict = field(default_factory=dict)  # a second's failed turns while it is silent

    def but(self, **changes):
        return replace(self, **changes)


def window(random, bot, start_s, length_s=1):
    made = Window(start_s, start_s + length_s, length_s)
    ticks = range(round(start_s / TICK_S), round((start_s + length_s) / TICK_S))
    if bot.silent:
        made.waiting = set(ticks)
        for kind, count in bot.failures.items():
            made.count("turns", ("dialogues", kind), count * length_s)
            if kind == "timeout":
                latency = made.histograms.setdefault(("latency", "dialogues"), Histogram())
                latency.record(np.full(count * length_s, 2 * 10**9))
        return made
    turns = round(bot.per_s * length_s)
    failed = int(random.binomial(turns, bot.errors))
    made.count("turns", ("dialogues", "ok"), turns - failed)
    if failed:
        made.count("turns", ("dialogues", bot.error), failed)
    made.waiting = made.answered = set(ticks[:: max(1, len(ticks) // turns)])
    if drawn := min(turns - failed, 100):  # stands for them all, to keep the test quick
        latency = made.histograms["latency", "dialogues"] = Histogram()
        latency.record(random.lognormal(np.log(bot.median_ms * 1e6), bot.spread, drawn).astype(int))
        latency.counts *= (turns - failed) // drawn
        latency.count = int(latency.counts.sum())
    dialogues = int(made.end_s * bot.per_s / 4) - int(start_s * bot.per_s / 4)
    lost = min(failed, dialogues)
    wrong = int(random.binomial(dialogues - lost, bot.wrong))
    for result, count in (("right", dialogues - lost - wrong), ("wrong", wrong), ("failed", lost)):
        made.count("judged", ("dialogues", result), count)
    for slot in SLOTS:
        missed = int(random.binomial(dialogues - lost, bot.misheard)) + lost * (slot == "food")
        heard = dialogues - missed - lost * (slot != "food")
        made.count("slot_checks", ("guided", slot, "first", "wrong"), missed)
        made.count("slot_checks", ("guided", slot, "first", "right"), heard)
    return made


def timeline(*phases, length_s=1, seed=1, start_s=0):
    """`phases` are (until, bot), where a bot may be a function of the time and a generator."""
    random = np.random.default_rng(seed)
    for until_s, bot in phases:
        while start_s < until_s:
            yield window(random, bot(start_s, random) if callable(bot) else bot, start_s, length_s)
            start_s += length_s


def scenario(**keys):
    return from_plain({"target": {"kind": "demo"}, "dialogues": {"tasks": "tasks.csv"}, **keys})


def detect(windows, *, trial_ms=2.0, reload=False, **keys):
    """The findings, and what was announced. `reload` resumes from saved state at every window."""
    plan, findings, told = scenario(**keys), DetectorState(), []
    detector = Detector(plan, findings, trial_ms=trial_ms, started=STARTED)
    for each in windows:
        if reload:
            findings = msgspec.msgpack.decode(msgspec.msgpack.encode(findings), type=DetectorState)
            detector = Detector(plan, findings, trial_ms=trial_ms, started=STARTED)
        told += detector.feed(each)
    return findings, told


def spans(findings):
    return [(event.kind, event.start_s, event.end_s) for event in findings.events]
