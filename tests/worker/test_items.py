"""What a worker counts user by user, against the bot's own counts."""

import asyncio
from collections import Counter

from loadeval.core import measures
from loadeval.core.window import Window
from tests.worker.virtual import Bot, go, run_worker

GATED = {"gates": ["latency.p99_ms < 500"]}


class SlowerForEachUser(Bot):
    async def delay(self, conversation):
        await asyncio.sleep(0.11 * 2**conversation.user)


def turns_by_user_and_step(*all_reports):
    total = Window()
    for reports in all_reports:
        total.merge(reports.total)
    array = total.items[measures.USER_LATENCY, "dialogues"]
    return {
        divmod(array.first + at, measures.LATENCY_STEPS): turns
        for at, turns in enumerate(array.counts.tolist())
        if turns
    }


def test_each_users_turns_are_counted_at_their_latency_across_workers():
    bot = SlowerForEachUser()
    workers = [
        run_worker(bot, go(5, index=index, workers=2), load={"users": 4}, **GATED)
        for index in range(2)
    ]
    # 110 ms is 1,100 times the shortest step, which is 10.1 doublings of 8 steps each.
    heard = Counter((heard.user, 80 + 8 * heard.user) for heard in bot.heard)
    assert turns_by_user_and_step(*workers) == heard and len(heard) == 4


def test_a_user_whose_turns_time_out_is_counted_at_the_time_waited():
    reports = run_worker(SlowerForEachUser(), go(5), timeout=0.6, load={"users": 4}, **GATED)
    overdue = {key: n for key, n in turns_by_user_and_step(reports).items() if key[0] == 3}
    assert sum(overdue.values()) == reports.turns["timeout"] > 0
    assert all(550 <= measures.least_latency_ms(step) <= 660 for _, step in overdue)


def test_nothing_is_kept_by_user_without_a_gate_on_latency():
    assert not run_worker(Bot(), go(2), gates=["turns.error_rate < 0.1"]).total.items
