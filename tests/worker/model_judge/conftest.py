"""A bot that only talks, and a judge in memory."""

import asyncio
import json

import pytest

from loadeval.core.conversation import Reply
from loadeval.workloads.model import ModelClient
from tests.support.model import plain_judge
from tests.support.virtual import Simulation
from tests.support.virtual_bot import Bot
from tests.worker.model_judge.support import (
    CITIES,
    varied,
)

JUDGE = {"url": "http://127.0.0.1:9/v1", "model": "m"}


class Talker(Bot):
    """`say(right_answer, at_s)` gives each reply's text, or raises."""

    def __init__(self, say):
        super().__init__()
        self._say = say

    async def answer(self, conversation, held, at_s):
        await asyncio.sleep(0.1)
        right = conversation.case.get("answer") or ", ".join(
            f"{slot}: {value}" for slot, value in conversation.task.items()
        )
        if conversation.trial:
            return Reply(text=right)
        self.turns += 1
        return Reply(text=self._say(right, at_s))


@pytest.fixture
def simulate(tmp_path, monkeypatch):
    """`judge(prompt, at_s)` stands in for the model, and takes `takes_s`."""

    def make(
        say=varied,
        judge=None,
        takes_s=0.01,
        workload="faq",
        keys=None,
        bot=None,
        section=None,
        **sections,
    ):
        async def ask_once(_, messages):
            simulation.prompts.append(prompt := "\n".join(one["content"] for one in messages))
            await asyncio.sleep(takes_s(simulation.run_time()) if callable(takes_s) else takes_s)
            return judge(prompt, simulation.run_time()) if judge else plain_judge(prompt)

        monkeypatch.setattr(ModelClient, "_ask_once", ask_once)
        section = {"judge": JUDGE | (keys or {}), **(section or {})}
        if workload == "faq":
            cases = ({"text": f"Capital {n}?", "answer": city} for n, city in enumerate(CITIES))
            (tmp_path / "faq.jsonl").write_text("\n".join(map(json.dumps, cases)))
            section |= {"name": "faq", "function": "generation", "data": "faq.jsonl"}
        sections |= {"suites": [section]} if workload == "faq" else {"dialogues": section}
        sections.setdefault("load", {"users": 4, "think": "0ms..200ms"})
        simulation = Simulation(tmp_path, bot or Talker(say), **{"tick_s": 0.5} | sections)
        simulation.prompts, simulation.judges_live = [], False
        return simulation

    return make
