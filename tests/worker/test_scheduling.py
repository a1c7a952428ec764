"""When a worker's users talk and how their turns are counted, against the bot's own notes."""

import asyncio
import gc
import resource
from itertools import pairwise

import pytest

from loadeval.core.errors import TurnError
from loadeval.core.window import TICK_S
from loadeval.worker.protocol import ORPHANED_S, Beat, Closed, Stop, Tried, Try
from tests.worker.virtual import TURNS_PER_DIALOGUE, Bot, go, run_worker

# An arrival may start this much early, and think time is kept to the nearest step.
TIMER_STEP_S = 0.00101


def test_users_join_evenly_along_the_ramp():
    bot = Bot()
    reports = run_worker(bot, go(12), load={"users": 5, "ramp": 10})
    assert bot.joins_s == pytest.approx([0, 2, 4, 6, 8])
    # Users are counted once a tick, so each that joins late may be off by that much.
    assert reports.total.total("user_s") == pytest.approx(12 + 10 + 8 + 6 + 4, abs=4 * TICK_S)


@pytest.mark.parametrize(("start_s", "joins_s"), [(5, [0, 0, 0, 1, 3]), (604_000.123, [0] * 5)])
def test_a_later_segment_does_not_ramp_again(start_s, joins_s):
    bot = Bot()
    reports = run_worker(bot, go(4, start_s=start_s), load={"users": 5, "ramp": 10})
    assert bot.joins_s == pytest.approx(joins_s)
    edges = [(window.start_s - start_s, window.end_s - start_s) for window in reports.windows]
    assert edges == [pytest.approx((n, n + 1), abs=1e-6) for n in range(4)]


def test_a_worker_starts_only_its_own_users_and_conversations():
    bot = Bot()
    order = go(10, index=1, workers=2, first_number=100)
    reports = run_worker(bot, order, load={"users": 5, "ramp": 10})
    assert bot.joins_s == pytest.approx([2, 6])
    numbers = sorted({int(heard.session.split("-")[-1]) for heard in bot.heard})
    assert numbers == list(range(101, 101 + 2 * len(numbers), 2))
    assert reports.of(Closed)[-1].next_number > numbers[-1]


def test_arrivals_keep_their_rate():
    bot = Bot()
    run_worker(bot, go(10), load={"users": 10, "rate": 7})
    assert bot.arrivals_s == pytest.approx([n / 7 for n in range(70)], abs=TIMER_STEP_S)


@pytest.mark.parametrize(
    ("start_s", "per_second"), [(0, [1, 3, 5, 7, 8, 8]), (2, [5, 7, 8, 8, 8, 8])]
)
def test_the_rate_rises_by_run_time(start_s, per_second):
    bot = Bot()
    run_worker(bot, go(6, start_s=start_s), load={"users": 10, "rate": 8, "ramp": 4})
    seconds = [int(at_s + TIMER_STEP_S) for at_s in bot.arrivals_s]
    assert [seconds.count(second) for second in range(6)] == per_second


def test_an_eval_at_a_rate_ends_with_its_data():
    reports = run_worker(Bot(0.001), go(None), load={"users": 100, "rate": 4})
    assert reports.dialogues_ended == 4
    assert 0.75 <= reports.total.loaded_s < 10  # 100 idle users would take 25 s to tell.


def test_think_time_comes_before_each_turn_and_is_not_timed():
    bot = Bot(0.25)
    reports = run_worker(bot, go(10.5), load={"users": 1, "think": 0.75})
    expected = [0.75 + n for n in range(10)]
    assert [heard.at_s for heard in bot.heard] == pytest.approx(expected, abs=TIMER_STEP_S)
    assert reports.total.total("answer_ns") == pytest.approx(10 * 0.25e9)


@pytest.mark.parametrize("load", [{"think": "10ms..900ms"}, {"rate": 9, "arrivals": "poisson"}])
def test_the_windows_add_up_to_the_bots_own_count(load):
    bot = Bot(0.137)
    reports = run_worker(bot, go(20.5, window_s=3), load={"users": 20} | load)
    total, windows = reports.total, reports.windows
    assert reports.turns == {"ok": bot.answered} == {"ok": len(bot.heard)}
    assert total.total("text_bytes") == sum(len(heard.text) for heard in bot.heard)
    assert total.total("answer_ns") == pytest.approx(bot.answered * 0.137e9, rel=1e-3)
    assert total.total("started") == len(bot.arrivals_s)
    assert reports.dialogues_ended == sum(heard.turn == TURNS_PER_DIALOGUE for heard in bot.heard)
    assert [window.loaded_s for window in windows] == pytest.approx([3] * 6 + [2.5])
    assert all(earlier.end_s == later.start_s for earlier, later in pairwise(windows))
    assert (reports.ending, bot.stopped) == ("finished", True)


def test_the_trial_is_not_counted():
    bot = Bot()
    reports = run_worker(bot, Try(), go(2))
    (tried,) = reports.of(Tried)
    assert (tried.turns, tried.problem, tried.median_ms) == (3, "", pytest.approx(100))
    assert reports.turns == {"ok": bot.answered - 3}


def test_a_silent_bot_is_timed_out_within_a_tick():
    bot = Bot(latency_s=1e6)
    reports = run_worker(bot, go(5), timeout=2, load={"users": 3})
    assert reports.turns == {"timeout": 9} == {"timeout": len(bot.heard)}
    assert 2 <= reports.total.total("busy_ns") / 9e9 <= 2.051
    assert bot.resets >= 9
    assert (reports.total.loaded_s, reports.ended_s) == (5, pytest.approx(6.1, abs=0.06))


def test_a_backlog_is_timed_from_when_it_was_due():
    class Freezes(Bot):
        async def delay(self, conversation):
            now_s = self.clock.elapsed_s()
            await asyncio.sleep(4 - now_s if 1.99 <= now_s < 4 else 1e-5)

    bot = Freezes()
    reports = run_worker(bot, go(6), load={"users": 1, "rate": 10})
    assert len(bot.arrivals_s) == 60
    # The arrivals of 2.0, 2.1 and so on to 3.9 seconds were all answered at 4.
    waits_s = sum(4 - n / 10 for n in range(20, 40))
    assert reports.total.total("answer_ns") / 1e9 == pytest.approx(waits_s, abs=0.03)


def test_every_arrival_is_counted_when_the_bot_stops_answering():
    bot = Bot(latency_s=1e6)
    reports = run_worker(bot, go(3), timeout=0.5, load={"users": 3, "rate": 100})
    assert reports.turns == {"timeout": len(bot.heard), "dropped": 300 - len(bot.heard)}


def test_users_back_off_from_a_dead_bot():
    class Dead(Bot):
        async def delay(self, conversation):
            raise TurnError("refused")

    bot = Dead()
    reports = run_worker(bot, go(10), load={"users": 1})
    pauses_s = [later.at_s - earlier.at_s for earlier, later in pairwise(bot.heard)]
    assert pauses_s[0] <= 0.01 and all(0.5 <= pause_s <= 1 for pause_s in pauses_s[7:])
    assert reports.turns == {"refused": len(bot.heard)}


def test_a_stop_lets_turns_in_flight_finish_and_starts_no_other():
    async def stop(_, tell):
        await asyncio.sleep(2.5)
        tell(Stop())

    bot = Bot(2)
    reports = run_worker(bot, go(100), meanwhile=stop, load={"users": 4})
    assert (reports.ending, reports.total.loaded_s, reports.turns) == ("stopped", 2.5, {"ok": 8})
    assert reports.total.by("dialogues", 1) == {"cut_off": 4}


def test_a_stop_right_behind_the_go_does_not_wait_for_the_ramp():
    bot = Bot()
    reports = run_worker(bot, go(100), Stop(), load={"users": 4, "ramp": 60})
    assert (reports.ending, bot.heard) == ("stopped", [])
    assert reports.ended_s < 0.1


def test_the_cap_on_turns_is_exact():
    bot = Bot()
    reports = run_worker(bot, go(100, turns_left=25), load={"users": 4})
    assert (reports.ending, reports.turns, len(bot.heard)) == ("cap", {"ok": 25}, 25)


def test_no_load_outlives_a_silent_supervisor():
    async def one_beat(_, tell):
        await asyncio.sleep(1)
        tell(Beat(1.0))

    bot = Bot(1)
    reports = run_worker(bot, go(100), beats=False, meanwhile=one_beat)
    assert reports.ended_s == pytest.approx(1 + ORPHANED_S)
    assert (bot.in_flight.total(), bot.stopped) == (0, True)


def test_a_worker_leaves_the_process_as_it_was():
    def state():
        return gc.get_freeze_count(), gc.get_threshold(), resource.getrlimit(resource.RLIMIT_NOFILE)

    before = state()
    run_worker(Bot(), go(1))
    assert state() == before
