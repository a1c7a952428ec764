"""Whole runs with a user's hook, a suite's own judge, or no judge at all, in virtual time."""

import asyncio
import json
import sys
import types
from itertools import count

import pytest

from loadeval.core import measures
from loadeval.core.conversation import Conversation, Reply
from loadeval.core.meter import Meter
from loadeval.core.redaction import Redactor
from loadeval.record.store import Record
from loadeval.worker.reply_sample import ReplySample
from loadeval.workloads.hooks import HookCaller
from tests.support.virtual import Simulation
from tests.support.virtual_bot import Bot


@pytest.fixture
def own(monkeypatch):
    """A module, named `own`, for a test to put its hooks in."""
    monkeypatch.setitem(sys.modules, "own", module := types.ModuleType("own"))
    monkeypatch.setattr(sys, "path", sys.path.copy())
    return module


def suite(folder, labelled=True, **keys):
    label = {"intent": "a"} if labelled else {}
    lines = (json.dumps({"text": f"question {row}"} | label) for row in range(10))
    (folder / "cases.jsonl").write_text("\n".join(lines))
    return {"name": "s", "function": "generation", "data": "cases.jsonl", **keys}


def total_of(result):
    with Record(result.folder) as record:
        return record.total()


def says_all(task, history):
    return " ".join(task.values())


def test_an_exception_in_the_users_hook_loses_one_dialogue_and_no_more(tmp_path, own, caplog):
    calls = count(1)

    def user(task, history):
        if next(calls) in (10, 20, 30):
            raise RuntimeError("try again")
        return says_all(task, history)

    own.user, bot = user, Bot()
    result = Simulation(tmp_path, bot, dialogues={"user": "own:user"}).run("20s")
    dialogues = result.summary["dialogues"]
    assert total_of(result).total("hook_errors") == 3
    assert (dialogues["ended"], dialogues["success_rate"]) == (bot.right, 1)
    assert result.summary["turns"]["total"] == result.summary["turns"]["ok"] == bot.turns
    assert result.verdict == "pass" and "3 dialogues were lost" in result.summary["notes"][0]
    assert "RuntimeError: try again" in result.log


def test_a_hook_that_keeps_failing_is_no_busy_loop_and_no_fault_of_the_bot(tmp_path, own):
    async def user(task, history):
        return says_all(task, history) if simulation.run_time() < 5 else 1 / 0

    own.user = user
    simulation = Simulation(tmp_path, dialogues={"user": "own:user"}, load={"users": 2})
    result = simulation.run("15s")
    assert result.verdict == "inconclusive" and result.summary["turns"]["failed"] == 0
    # Each user's pauses double from 10 ms, and then last from half a second to one.
    assert 2 * 10 <= total_of(result).total("hook_errors") <= 2 * 28
    assert not total_of(result).total("parked_s")


def test_a_hook_that_fails_in_the_trial_is_refused(tmp_path, own):
    own.user = lambda task, history: task["misspelt"]
    with pytest.raises(Exception, match=r"dialogues\.user failed: KeyError"):
        Simulation(tmp_path, dialogues={"user": "own:user"}).run("5s")


def judged_run(folder, own, monkeypatch, judge, takes_s):
    """The virtual loop has no threads, so the time that the judge takes is slept beside it."""

    at_once = HookCaller._call_in_thread

    async def call_in_thread(*arguments):
        await asyncio.sleep(takes_s)
        return await at_once(*arguments)

    monkeypatch.setattr(HookCaller, "_call_in_thread", call_in_thread)
    own.judge, bot = judge, Bot(latency_s=0.1)
    load = {"users": 4, "think": "900ms"}
    suites = [suite(folder, judge="own:judge")]
    return Simulation(folder, bot, suites=suites, load=load).run("20.5s"), bot


def test_users_do_not_wait_for_a_judge_that_keeps_up(tmp_path, own, monkeypatch):
    result, bot = judged_run(tmp_path, own, monkeypatch, lambda *_: True, takes_s=0.9)
    assert result.summary["suites"]["s"]["right"] == bot.turns == 4 * 20
    assert (result.verdict, total_of(result).total("queued_s")) == ("pass", 0)


def test_the_wait_behind_a_slow_judge_is_queued_time_and_no_latency(tmp_path, own, monkeypatch):
    result, bot = judged_run(tmp_path, own, monkeypatch, lambda *_: True, takes_s=6)
    assert result.summary["suites"]["s"]["right"] == bot.turns < 4 * 10
    assert result.summary["latency"]["max_ms"] == pytest.approx(100, abs=1)
    # Each turn took one second of a user's time, and the users were queued for the rest.
    assert total_of(result).total("queued_s") == pytest.approx(4 * 20.5 - bot.turns, abs=4)
    assert (result.verdict, result.codes) == ("inconclusive", ["load_short"])
    assert "pass" not in result.summary["parts"].values()


def test_cases_lost_to_the_judge_are_in_no_denominator(tmp_path, own, monkeypatch):
    def judge(case, reply):
        return {"question 0": False}.get(case["text"], case["text"] != "question 1" or 1 / 0)

    result, _ = judged_run(tmp_path, own, monkeypatch, judge, takes_s=0)
    figures = result.summary["suites"]["s"]
    assert [figures[key] for key in ("right", "wrong", "judge_errors", "cases")] == [64, 8, 8, 72]
    assert figures["accuracy"] == result.summary["answers"]["right_share"] == 64 / 72
    assert "ZeroDivisionError" in result.log


def test_a_judge_that_hangs_leaves_the_run_in_doubt(tmp_path, own, monkeypatch):
    result, bot = judged_run(tmp_path, own, monkeypatch, lambda *_: True, takes_s=1e6)
    figures = result.summary["suites"]["s"]
    assert (figures["judge_errors"], figures["accuracy"]) == (bot.turns, None)
    assert result.verdict == "inconclusive"


class Chatty(Bot):
    """Needs no labels, and has only an apology from `breaks_s` on."""

    def __init__(self, breaks_s):
        super().__init__()
        self._breaks_s = breaks_s

    async def answer(self, conversation, held, at_s):
        await asyncio.sleep(0.05)
        self.turns += not conversation.trial
        usual = f"Here is answer number {self.turns}."
        return Reply(text="Sorry, try later." if at_s >= self._breaks_s else usual)


@pytest.mark.parametrize(("breaks_s", "right"), [(1e9, "not_asked"), (60, "inconclusive")])
@pytest.mark.parametrize("workload", ["dialogues", "s"])
def test_with_no_judge_only_a_change_in_the_replies_is_a_doubt(tmp_path, workload, breaks_s, right):
    sections = {"dialogues": {"judge": "none"}}
    if workload == "s":
        sections = {"suites": [suite(tmp_path, labelled=False, judge="none")]}
    result = Simulation(tmp_path, Chatty(breaks_s), tick_s=1, **sections).soak("90s")
    summary = result.summary
    assert summary["parts"]["right"] == right
    assert summary["answers"] == {"judged": 0, "right_share": None}
    if workload == "s":
        assert summary["suites"]["s"]["accuracy"] is None
    else:
        figures = summary["dialogues"]
        assert (figures["success_rate"], figures["completion_rate"]) == (None, 1)
    if right == "inconclusive":
        (reason,) = summary["reasons"]
        assert "Here is answer" in reason and "Sorry, try later." in reason


def test_with_no_judge_even_a_bot_that_shows_wrong_slots_is_not_judged(tmp_path):
    result = Simulation(tmp_path, Bot(wrong_share=1), dialogues={"judge": "none"}).run("10s")
    figures = result.summary["dialogues"]
    assert figures["outcomes"]["finished"] == figures["ended"] > 0
    assert (figures["success_rate"], figures["system_accuracy"]) == (None, None)
    assert result.verdict == "pass" and not total_of(result).total("judged")


def test_a_rare_workload_with_no_judge_still_has_examples(tmp_path):
    suites = [suite(tmp_path, judge="none", weight=0.05)]
    result = Simulation(tmp_path, dialogues={}, suites=suites, load={"users": 4}).run("5s")
    with Record(result.folder) as record:
        kept = [one.workload for one in record.transcripts() if one.kind == "ordinary"]
    assert kept.count("s") >= 4


def sampled(texts, each_tick=1, secrets=()):
    meter, sample = Meter(), ReplySample("s")
    meter.redactor = Redactor(secrets)
    for first in range(0, len(texts), each_tick):
        replies = [Reply(text=text) for text in texts[first : first + each_tick]]
        sample.offer(Conversation("s", 0, 0, "", replies=replies))
        sample.drain(meter)
    return meter.window


def test_replies_are_counted_by_length_ending_and_repeated_start():
    window = sampled(["Done."] * 5 + ["好吗？", 'He said "go!"\n', "and the"])
    assert window.by(measures.REPLY_TEXTS, 1) == {"": 5, "Done.": 3}
    assert window.by(measures.REPLY_ENDINGS, 1) == {"sentence": 6, "question": 1, "open": 1}
    # These are 8 x log2(1 + characters), for 5, 3, 14 and 7 characters.
    assert window.by(measures.REPLY_LENGTHS, 1) == {"20": 5, "16": 1, "31": 1, "24": 1}


def test_the_sample_is_bounded_and_keeps_the_shares_of_the_whole():
    texts = ["Sorry." if n % 100 >= 70 else f"Answer {n % 5000}." for n in range(100_000)]
    counts = sampled(texts, each_tick=100).by(measures.REPLY_TEXTS, 1)
    assert sum(counts.values()) == 5 * 1000 and len(counts) < 10
    assert counts["Sorry."] / 5000 == pytest.approx(0.3, abs=0.03)


def test_a_secret_at_the_cut_is_masked_whole():
    window = sampled(["x" * 72 + " sesame-open-4417 and more"] * 3, secrets=["sesame-open-4417"])
    assert window.by(measures.REPLY_TEXTS, 1).keys() == {"", "x" * 72 + " ***…"}
