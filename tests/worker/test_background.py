"""A request that no real user makes takes no user off the load, and adds none."""

import asyncio

import pytest

from tests.worker.virtual import Bot, go, run_worker


class Tracked(Bot):
    """Reads a tracker after each dialogue, and also after the turn `read_after_turn`."""

    releases_users = True

    def __init__(self, tracker_s, read_after_turn=None):
        super().__init__(latency_s=0.1)
        self.tracker_s, self.read_after_turn = tracker_s, read_after_turn
        self.reading = self.peak_reading = 0

    async def answer(self, conversation):
        reply = await super().answer(conversation)
        if conversation.turn == self.read_after_turn:
            await self.review(conversation)
        return reply

    async def review(self, conversation):
        conversation.release_user()
        self.reading += 1
        self.peak_reading = max(self.peak_reading, self.reading)
        await asyncio.sleep(self.tracker_s)
        self.reading -= 1


@pytest.mark.parametrize("read_after_turn", [None, 1, 2])
def test_three_users_are_three_turns_in_flight(read_after_turn):
    bot = Tracked(0.08, read_after_turn)
    reports = run_worker(bot, go(9.95), load={"users": 3})
    assert (bot.peak, bot.peak_of_one_user) == (3, 1)
    # Each user fits 100 turns of 0.1 s into the time only if it never waits for the tracker.
    assert reports.turns == {"ok": 300} == {"ok": len(bot.heard)}
    assert reports.total.total("answer_ns") == pytest.approx(300 * 0.1e9)
    assert reports.total.total("user_s") == pytest.approx(3 * 9.95)


def test_work_does_not_pile_up_behind_a_stalled_tracker():
    bot = Tracked(tracker_s=8)
    run_worker(bot, go(5), load={"users": 3})
    assert (bot.peak_reading, len(bot.arrivals_s)) == (6, 6)


def test_an_eval_ends_with_every_dialogue_held_once():
    bot = Tracked(0.25, read_after_turn=1)
    reports = run_worker(bot, go(None), tasks=31, load={"users": 3})
    assert (reports.dialogues_ended, len(bot.heard), bot.peak) == (31, 93, 3)
