"""A pattern that runs out of time is named, and is neither the bot's fault nor a pass."""

import json
from itertools import count

import pytest

from tests.support.virtual import Simulation
from tests.support.virtual_bot import Bot

SLOW = r"^(a|aa)+$"  # It takes exponential time on the reply below, and refuses others at once.
DEGENERATE = "a" * 100 + "!"


@pytest.fixture(autouse=True)
def short_limit(monkeypatch):
    monkeypatch.setattr("loadeval.core.patterns.TIME_LIMIT_S", 0.02)


def bot_that_degenerates_once():
    replies = count()

    def change(reply, at_s):
        if at_s and next(replies) == 0:
            reply.text = DEGENERATE

    return Bot(change_reply=change)


def timeouts_in(result):
    findings = [found for found in result.summary["findings"] if "timed_out" in found["code"]]
    return [(found["status"], found["text"].split()[3]) for found in findings]


@pytest.mark.parametrize(
    ("keys", "gate", "place", "status"),
    [
        ({"rules": [{"when": SLOW, "say": "what?"}]}, 0.9, "dialogues.rules[0].when", "note"),
        ({"rules": [{"when": SLOW, "say": "what?"}]}, 1, "dialogues.rules[0].when", "inconclusive"),
        ({"patterns": {"done": SLOW + "|Booked"}}, 0.9, "dialogues.patterns.done", "note"),
    ],
)
def test_a_dialogue_is_left_out(tmp_path, keys, gate, place, status):
    gates = [f"dialogues.mean_slot_accuracy >= {gate}"]
    bot = bot_that_degenerates_once()
    result = Simulation(tmp_path, bot, dialogues=keys, gates=gates, load={"users": 4}).run("10s")
    assert timeouts_in(result) == [(status, place)]
    assert result.verdict == ("pass" if status == "note" else "inconclusive")
    assert result.summary["dialogues"]["success_rate"] == 1
    assert result.summary["dialogues"]["ended"] == bot.right
    assert result.summary["turns"]["failed"] == 0


@pytest.mark.parametrize(
    ("rule", "status"),
    [
        ({"forbid": SLOW}, "inconclusive"),
        ({"require": SLOW + r"|[.?]$"}, "inconclusive"),
        ({"forbid": SLOW, "allow": 0.1}, "note"),
    ],
)
def test_an_invariant_is_neither_held_nor_broken(tmp_path, rule, status):
    invariants = [{"name": "sane", **rule}]
    result = Simulation(tmp_path, bot_that_degenerates_once(), invariants=invariants).run("10s")
    assert timeouts_in(result) == [(status, "invariants.sane")]
    assert result.verdict == ("pass" if status == "note" else "inconclusive")
    assert result.summary["invariants"]["sane"]["breaches"] == 0


def test_a_case_is_left_out(tmp_path):
    case = {"text": "hi", "intent": "greet", "pattern": SLOW + "|Noted"}
    lines = [json.dumps(case | {"text": f"hi {row}"}) for row in range(20)]
    (tmp_path / "cases.jsonl").write_text("\n".join(lines))
    suites = [{"name": "s", "function": "generation", "data": "cases.jsonl"}]
    result = Simulation(tmp_path, bot_that_degenerates_once(), suites=suites).eval()
    assert timeouts_in(result) == [("inconclusive", "suites.s")]
    figures = result.summary["suites"]["s"]
    assert (figures["right"], figures["cases"], figures["pattern_timeouts"]) == (19, 19, 1)
