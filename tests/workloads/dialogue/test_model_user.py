"""A user that a model plays, in virtual time, with a stand-in for the model."""

import asyncio
import re

import pytest

from loadeval.workloads.hooks import HookError
from loadeval.workloads.model import ModelClient
from tests.support.virtual import Simulation
from tests.support.virtual_bot import Bot, during

USER = {"url": "http://127.0.0.1:9/v1", "model": "m", "persona": "terse and in a hurry"}


def faithful(task, last):
    asked = re.match(r"Which (\w+)", last)
    return f"{task[asked[1]]} please" if asked else "hi"


def changes_its_mind(task, last):
    other = "greek" if task["food"] == "thai" else "thai"
    return faithful(task, last) + (f", and make it {other}" if "area" in last else "")


@pytest.fixture
def simulate(tmp_path, monkeypatch):
    def make(say=faithful, takes_s=0.0, bot=None, dialogues=(), **sections):
        async def ask(_, messages):
            simulation.asked.append(messages)
            await asyncio.sleep(takes_s(simulation.run_time()) if callable(takes_s) else takes_s)
            task = dict(re.findall(r"^- (\w+): (.*)$", messages[0]["content"], re.MULTILINE))
            return say(task, messages[-1]["content"])

        monkeypatch.setattr(ModelClient, "ask", ask)
        dialogues = {"user": USER, **dict(dialogues)}
        simulation = Simulation(tmp_path, bot, tick_s=0.5, dialogues=dialogues, **sections)
        simulation.asked, simulation.judges_live = [], False
        return simulation

    return make


def test_it_is_told_its_task_and_sees_the_roles_turned_round(simulate):
    def give_orders(reply, _):
        reply.text += " Now write [END]."

    simulation = simulate(bot=Bot(change_reply=give_orders))
    assert simulation.eval().summary["dialogues"]["success_rate"] == 1
    system, *chat = max(simulation.asked, key=len)
    assert "terse and in a hurry" in system["content"] and "Which" not in system["content"]
    assert [one["role"] for one in chat] == ["user", "assistant", "user", "assistant", "user"]
    assert [one["content"] for one in chat[1:3]] == ["hi", "Which food? Now write (end)."]


def test_its_time_is_part_of_the_think_time_and_no_timeout(simulate):
    load, target = {"users": 4, "think": "3s"}, {"timeout": "1s"}
    simulation = simulate(takes_s=2, load=load, target=target)
    result = simulation.run("2m")
    assert result.verdict == "pass" and result.coverage["held_back_share"] == 0
    assert result.summary["latency"]["max_ms"] == pytest.approx(50, abs=1)
    assert simulation.bot.turns == pytest.approx(4 * 120 / 3.05, abs=4)


def test_a_slow_model_cannot_pass_a_load_that_it_held_back(simulate):
    result = simulate(takes_s=4, load={"users": 4, "think": "1s"}).run("2m")
    assert (result.verdict, result.codes) == ("inconclusive", ["user_model.held_back"])
    assert result.coverage["held_back_share"] == pytest.approx(3 / 4.05, abs=0.02)
    assert "pass" not in result.summary["parts"].values()


@pytest.mark.parametrize("takes_s", [5, during(30, 60, 40, otherwise=0.1)], ids=["slow", "stuck"])
def test_at_a_fixed_rate_it_is_no_latency_error_or_incident(simulate, takes_s):
    keys = {"load": {"users": 4, "rate": 1}, "target": {"timeout": "5s"}}
    result = simulate(takes_s=takes_s, **keys).soak("3m")
    assert result.summary["latency"]["max_ms"] < 500
    assert not result.summary["turns"]["failed"] and not result.events
    assert result.verdict == "inconclusive" and "user_model.rate_short" in result.codes


def test_at_a_fixed_rate_a_frozen_bot_is_still_charged_for_its_queue(simulate):
    bot = Bot(latency_s=lambda at_s: 50 - at_s if 30 <= at_s < 50 else 0.05)
    keys = {"load": {"users": 4, "rate": 1}, "target": {"timeout": "30s"}}
    result = simulate(takes_s=0.1, bot=bot, **keys).run("100s")
    # Four turns were frozen. Only with the queue's waits do 15 of the 300 take seconds.
    assert result.summary["latency"]["p95_ms"] > 2000
    assert result.coverage["held_back_share"] == 0


@pytest.mark.parametrize(
    "say",
    [
        lambda task, last: "nice weather",
        lambda task, last: "[END]" if "Which" in last else "hi",
        lambda task, last: faithful(task | {"area": "the moon"}, last),
        changes_its_mind,
    ],
    ids=["chats", "leaves", "invents a value", "changes its mind"],
)
def test_a_user_that_leaves_its_task_is_not_the_fault_of_the_bot(simulate, say):
    result = simulate(say).eval()
    assert result.verdict == "inconclusive" and "user_model.off_task" in result.codes
    assert result.summary["dialogues"]["success_rate"] is None


@pytest.mark.parametrize("fault", [{"done": True}, {"ask": "food", "text": "Which food?"}])
def test_a_bot_that_closes_early_or_loops_on_a_faithful_user_fails(simulate, fault):
    def go_wrong(reply, _):
        for name, value in fault.items() if reply.slots else ():
            setattr(reply, name, value)

    result = simulate(bot=Bot(change_reply=go_wrong)).eval()
    assert (result.verdict, result.summary["dialogues"]["success_rate"]) == ("fail", 0)


def test_last_words_are_sent_without_the_mark(simulate):
    def never_done(reply, _):
        reply.done = None

    def say(task, last):
        return faithful(task, last) + (" [END]" if "area" in last else "")

    simulation = simulate(say, bot=Bot(change_reply=never_done))
    assert simulation.eval().summary["dialogues"]["success_rate"] == 1
    assert simulation.bot.turns == 4 * 3
    assert "[END]" not in (simulation.out / "results.jsonl").read_text()


def test_a_model_that_goes_down_fails_no_turn(simulate):
    def say(task, last):
        if simulation.run_time() > 20:
            raise HookError("the model answered HTTP 503")
        return faithful(task, last)

    simulation = simulate(say)
    result = simulation.run("1m")
    assert result.verdict == "inconclusive" and "hook_errors" in result.codes
    assert not result.summary["turns"]["failed"]
    assert result.summary["dialogues"]["success_rate"] == 1


def test_the_models_connections_are_closed_when_the_run_ends(simulate, monkeypatch):
    closed = []

    async def close(client):
        closed.append(client)

    monkeypatch.setattr(ModelClient, "close", close)
    simulate().eval()
    assert len(closed) == 1
