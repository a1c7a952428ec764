"""A simulated soak: seeded windows go through the real recorder, with no clock and no target.

The real workloads play and judge a few windows' worth of conversations against a scripted bot.
Each window of the run takes one of those batches, with latencies and resources drawn afresh.
"""

import json
from contextlib import closing
from dataclasses import dataclass, field
from itertools import product
from math import pi, sin

import numpy as np
from msgspec.structs import replace

from loadeval.core import measures
from loadeval.core.case import Entity
from loadeval.core.conversation import Conversation, Reply
from loadeval.core.counts import CountArray
from loadeval.core.errors import TurnError
from loadeval.core.meter import Meter
from loadeval.core.progress import Ended
from loadeval.core.window import Window
from loadeval.record.recorder import Recorder
from loadeval.record.store import Writer
from loadeval.run.plan import make_plan
from loadeval.worker.counters import make_counters
from loadeval.worker.transcripts import transcript_of
from loadeval.workloads.dialogue.workload import DialogueWorkload
from loadeval.workloads.suite.workload import SuiteWorkload
from tests.support.cli import write_scenario

DAY, WEEK, MB = 86400, 7 * 86400, 2**20
WINDOW_S, USERS, BATCHES = 10, 600, 12
FOODS = ("thai", "french", "indian", "greek", "korean", "seafood", "gastropub", "italian")
FOODS += tuple(f"cuisine {number}" for number in range(16))
AREAS, PRICES = ("north", "south", "east", "west", "centre"), ("cheap", "moderate", "expensive")
# Conversations in a window, and the median latency in milliseconds.
STREAMS = {"dialogues": (400, 85), "banking": (400, 40), "places": (400, 55), "songs": (400, 130)}
PROCESSES = {"gateway": (310 * MB, 0.6, 700), "nlu": (2400 * MB, 4.0, 90)}  # rss, CPU ms, handles


@dataclass
class Faults:
    leak_mb_per_day: float = 0  # in nlu
    events: bool = False  # a hang, a crash at 50% of the run and errors at 70%
    hang_at: float = 0.3  # as a share of the run
    gap: bool = False  # at 85% of the run, for 0.5% of it
    reply: str = "Noted."  # what the bot says


@dataclass
class _Batch:
    tallies: Window = field(default_factory=Window)
    conversations: dict = field(
        default_factory=dict
    )  # by workload: conversations, each with its verdict


def simulate(
    folder, seconds=WEEK, faults=None, seed=1, each_hour=lambda: None, judges_live=False, **sections
):
    """Writes a scenario into `folder`, and returns the folder of its run."""
    faults, random = faults or Faults(), np.random.default_rng(seed)
    folder.mkdir(parents=True, exist_ok=True)
    plan = make_plan(_write_scenario(folder, sections), "soak", seconds, {})
    manifest, scenario = plan.manifest, plan.scenario
    manifest.window_s, manifest.started = WINDOW_S, "2030-01-07T09:00:00.000+00:00"
    manifest.watched = dict.fromkeys(PROCESSES, "a simulated process")
    manifest.trial = {"turns": 7, "median_ms": 70}
    manifest.hardware = {"cpu": "simulated", "cores": 8, "memory_bytes": 2**35, "gpus": []}
    workloads = [DialogueWorkload(scenario, plan.job.slots, plan.job.tasks)]
    workloads += [SuiteWorkload(scenario, s, plan.job.cases[s.name]) for s in scenario.suites]
    workload_counters = make_counters(workloads, "sim", 0, 1, once=False)
    batches = [_play(workload_counters, random, faults.reply) for _ in range(BATCHES)]
    count, start_s = round(seconds / WINDOW_S), 0
    shares = {"hang": faults.hang_at, "crash": 0.5, "errors": 0.7}
    troubles = {int(share * count): trouble for trouble, share in shares.items()}
    with closing(Writer(folder / "out", manifest)) as writer:
        recorder = Recorder(writer, judges_live)
        for number in range(count):
            if faults.gap and number == int(0.85 * count):
                gap_s = WINDOW_S * max(1, count // 200)
                recorder.add_gap(start_s, start_s + gap_s, "the tester was killed")
                start_s += gap_s
            trouble = troubles.get(number) if faults.events else None
            batch = batches[random.integers(BATCHES)]
            meter = Meter(lambda at_s=start_s: at_s + 1.0)
            kept = _fill(meter, workload_counters, batch, random, start_s, trouble)
            _sample(meter.window, random, faults)
            recorder.add(meter.window, kept)
            start_s += WINDOW_S
            if number % 360 == 359:
                each_hour()
        recorder.mark(Ended.FINISHED)
    return folder / "out"


def _write_scenario(folder, sections):
    tasks = [("food", "area", "price"), *product(FOODS, AREAS, PRICES)]
    (folder / "tasks.csv").write_text("".join(",".join(row) + "\n" for row in tasks))
    cases = {
        "banking": [{"text": f"question {n}", "intent": f"topic_{n % 77}"} for n in range(3080)],
        "places": [
            {"text": f"a table for {n}", "entities": [{"entity": f"type_{n % 9}", "value": str(n)}]}
            for n in range(900)
        ],
        "songs": [{"text": f"mood {n}", "relevant": {f"a{n}": 3, f"b{n}": 1}} for n in range(500)],
    }
    for name, rows in cases.items():
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    usual = {
        "name": "simulated-soak",
        "system": {"product": "A scripted bot under a simulated clock; no real system"},
        "load": {"users": USERS, "think": "1s..3s"},
        "dialogues": {
            "opening": ["I want to book a table"],
            "templates": {"food": ["I would like {food} food", "{food} please"]},
            "user_types": {"guided": 2, "checking": 1, "random": 1},
            "max_turns": 10,
        },
        "suites": [
            {"name": name, "function": function, "data": f"{name}.jsonl"}
            for name, function in zip(cases, ("intent", "entities", "retrieval"), strict=True)
        ],
        "gates": [
            "latency.p99_ms < 500",
            "latency.p50_ms < 150 in every 5m",
            "dialogues.success_rate >= 0.9",
            "suites.banking.recall >= 0.85",
        ],
    }
    return write_scenario(folder, "http://127.0.0.1:9/never-called", **usual | sections)


def _play(workload_counters, random, text):
    batch = _Batch()
    for counters in workload_counters:
        batch.conversations[counters.name] = conversations = []
        for _ in range(STREAMS[counters.name][0]):
            number = next(counters.numbers)
            conversation = Conversation(counters.name, number, 0, f"{counters.prefix}{number}")
            script, held = counters.script(conversation), {}
            message = next(script)
            while message:
                conversation.messages.append(message)
                conversation.replies.append(_answer(conversation, message.text, held, random, text))
                message = script.send(conversation.replies[-1])
            conversations.append((conversation, counters.judge(conversation)))
        counters.workload.drain(batch.tallies)
    for name, conversations in batch.conversations.items():
        turns = [
            turn + 1
            for conversation, _ in conversations
            for turn in range(len(conversation.messages))
        ]
        size = sum(
            message.size for conversation, _ in conversations for message in conversation.messages
        )
        failed = [conversation for conversation, right in conversations if not right]
        passed = [conversation for conversation, right in conversations if right]
        batch.conversations[name] = (
            turns,
            size,
            [right for _, right in conversations],
            failed,
            passed,
        )
    return batch


def _answer(conversation, said, held, random, text):
    reply = Reply(
        latency_ns=int(random.lognormal(np.log(STREAMS[conversation.workload][1] * 1e6), 0.45))
    )
    slip = random.random()
    if conversation.workload == "dialogues":
        if slip > 0.01 and "gastropub" not in said and said != "korean please":
            held |= {slot: value for slot, value in conversation.task.items() if value in said}
        reply.ask = next((slot for slot in conversation.task if slot not in held), None)
        reply.text = f"{text} Which {reply.ask}?" if reply.ask else "Your table is booked."
        reply.slots, reply.done = dict(held), not reply.ask
    elif conversation.workload == "banking":
        reply.intent = conversation.case["intent"] if slip > 0.08 else f"topic_{random.integers(5)}"
    elif conversation.workload == "places":
        entities = conversation.case["entities"] if slip > 0.05 else []
        reply.entities = [Entity(**entity) for entity in entities]
    else:
        reply.results = ["other"] * (slip < 0.2) + list(conversation.case["relevant"])
    return reply


def _fill(meter, workload_counters, batch, random, start_s, trouble):
    window = meter.window
    window.start_s, window.end_s, window.loaded_s = start_s, start_s + WINDOW_S, WINDOW_S
    seconds = Window()
    pace = (1 + 0.08 * sin(2 * pi * start_s / DAY)) * random.lognormal(0, 0.03)
    kept = []
    for counters in workload_counters:
        turns, size, verdicts, failed, _ = batch.conversations[counters.name]
        nanos = random.lognormal(np.log(STREAMS[counters.name][1] * 1e6 * pace), 0.45, len(turns))
        nanos[0] *= 1 + random.pareto(3)
        if trouble == "hang":
            nanos[: USERS // 4] += 8e9
        elif trouble:
            counters.failures += [("refused" if trouble == "crash" else "http_503", 0, 10**6)] * 150
        _count_seconds(seconds, counters.name, nanos.astype(np.int64), start_s, trouble)
        counters.latencies, counters.turn_numbers = nanos.astype(np.int64).tolist(), list(turns)
        counters.text_bytes, counters.verdicts = size, list(verdicts)
        counters.drain(meter, np.array([100 * 10**6, 200 * 10**6]), start_s)
        for wrong in failed[: random.integers(1, 4)]:
            mistake = counters.workload.mistake(wrong)
            kept.append(transcript_of("failed", wrong, meter, mistake=mistake))
    passed = batch.conversations["dialogues"][-1]
    for kind in ("ordinary", "slow"):
        kept.append(transcript_of(kind, passed[random.integers(len(passed))], meter))
    if trouble:
        kept += [_troubled(one, trouble, meter) for one in passed[:3]]
    for place, transcript in enumerate(kept):  # The batches are used again and again.
        transcript.number = 10 * start_s + place
        transcript.session = f"sim-{transcript.number}"
    if trouble == "crash":
        meter.mark("exit", "gateway", "")
        meter.mark("start", "gateway", "started again")
    window.merge(batch.tallies)
    meter.sent_bytes, meter.received_bytes = (int(window.total("turns") * n) for n in (190, 420))
    meter.record("lag", "", random.exponential(6e5, 200).astype(np.int64))
    meter.drain()
    window.seconds = seconds.seconds
    window.per_second(measures.USER_MS).merge(_each_second(start_s, WINDOW_S, 1000 * USERS))
    window.count("user_s", (), USERS * WINDOW_S)
    window.count("worker_ns", ("wall",), WINDOW_S * 1e9)
    window.count("worker_ns", ("cpu",), WINDOW_S * 3e7)
    return kept


def _troubled(conversation, trouble, meter):
    """The conversation as it would have gone if its last turn had met the trouble."""
    *replies, last = conversation.replies
    if trouble == "hang":
        hung = replace(conversation, replies=[*replies, replace(last, latency_ns=8 * 10**9)])
        return transcript_of("slow", hung, meter)
    error = TurnError("refused" if trouble == "crash" else "http_503", "simulated")
    return transcript_of("failed", replace(conversation, replies=replies, error=error), meter)


def _count_seconds(window, workload, nanos, start_s, trouble):
    """Turns are spread evenly over the window, or over its first two seconds before a trouble."""
    ended = start_s + np.arange(len(nanos)) % (2 if trouble else WINDOW_S)
    window.per_second(measures.ANSWERED, workload).add_each(ended)
    window.per_second(measures.LOG_LATENCY, workload).add_each(ended, measures.log_latency(nanos))
    if trouble == "hang":
        for age_s in (1, 2, 4):
            stuck = _each_second(start_s + 2 + age_s, 8 - age_s, USERS // 4)
            window.per_second(measures.most_waiting(age_s), workload).merge(stuck)
            waited = CountArray(stuck.first, 1000 * stuck.counts)
            window.per_second(measures.waiting_ms(age_s), workload).merge(waited)
    elif trouble:
        for name in (measures.FAILED, measures.UNREACHABLE)[: 1 + (trouble == "crash")]:
            window.per_second(name, workload).merge(_each_second(start_s + 2, 6, 25))


def _each_second(start_s, length_s, count):
    return CountArray(start_s, np.full(length_s, count))


def _sample(window, random, faults):
    at_s, per_s = window.start_s, window.total("turns") / WINDOW_S
    for owner, (rss, cpu_ms, handles) in (PROCESSES | {"tester": (95 * MB, 0.1, 620)}).items():
        leaked = faults.leak_mb_per_day * MB * at_s / DAY if owner == "nlu" else 0
        rss *= 1 - 0.15 * np.exp(-at_s / 120)  # its caches fill
        for garbage, busy, extra in random.random((2, 3)).tolist():
            window.observe(owner, "rss", float(rss * (1 + 0.03 * garbage) + leaked))
            window.observe(owner, "vms", float(3 * rss + leaked))
            window.observe(owner, "cpu", per_s * cpu_ms / 1000 * (0.9 + 0.2 * busy))
            window.observe(owner, "handles", handles + int(6 * extra))
            window.observe(owner, "sockets", handles - 20 + int(6 * extra))
            window.observe(owner, "threads", 24)
            window.observe(owner, "memory_limit", 8192 * MB)
    window.observe("host", "cpu", 0.2 + 0.05 * random.random())
    window.observe("host", "memory_used", 6000 * MB * (1 + 0.02 * random.random()))
    window.observe("host", "memory_total", 2**35)
