"""What a worker counts second by second, against hand counts in virtual time."""

import asyncio
from collections import Counter
from math import log1p

import numpy as np
import pytest

from loadeval.core import measures
from loadeval.core.errors import TurnError
from loadeval.core.window import Window
from loadeval.worker.protocol import Stop
from loadeval.worker.waits import most_at_once
from tests.worker.virtual import Bot, BotChannel, LoopClock, go, run_worker


class Scripted(Bot):
    """`script(at_s, conversation)` gives a turn's latency, or an error to fail it with at once."""

    def __init__(self, script):
        super().__init__()
        self._script = script
        self.ends_s = []

    async def delay(self, conversation):
        outcome = self._script(self.clock.elapsed_s(), conversation)
        if isinstance(outcome, TurnError):
            raise outcome
        await asyncio.sleep(outcome)
        self.ends_s.append(self.clock.elapsed_s())


def frozen(start_s, end_s):
    return Scripted(lambda at_s, _: end_s - at_s if start_s <= at_s < end_s else 0.13)


def seconds_of(reports):
    """For each name, the counts that are not 0, by second."""
    total = Window()
    for window in reports.windows:
        total.roll_up(window)
    found = {}
    for (name, _), array in total.seconds.items():
        assert array.counts.any(), f"{name} has an array of zeros"
        found[name] = {array.first + at: n for at, n in enumerate(array.counts.tolist()) if n}
    return found


@pytest.fixture(params=[0.05, 1.0])
def tick_s(request, monkeypatch):
    monkeypatch.setattr("loadeval.worker.window_loop.TICK_S", request.param)
    return request.param


@pytest.mark.parametrize("window_s", [0.25, 1, 5])
def test_answers_are_counted_in_the_second_in_which_they_end(tick_s, window_s):
    bot = Scripted(lambda *_: 0.13)
    seconds = seconds_of(run_worker(bot, go(5, window_s=window_s), load={"users": 3}))
    assert seconds.keys() == {measures.ANSWERED, measures.LOG_LATENCY, measures.USER_MS}
    assert seconds[measures.ANSWERED] == Counter(int(end_s) for end_s in bot.ends_s)
    each = round(100 * log1p(130_000))
    assert seconds[measures.LOG_LATENCY] == {
        second: turns * each for second, turns in seconds[measures.ANSWERED].items()
    }
    assert seconds[measures.USER_MS] == pytest.approx(dict.fromkeys(range(5), 3000), abs=2)


@pytest.mark.parametrize("window_s", [0.25, 1, 5])
def test_a_stall_is_counted_once_for_each_age_that_it_reaches(tick_s, window_s):
    # Each of three users sends a turn at 10 x 0.13 = 1.3 s, and has the reply at 5.5 s.
    reports = run_worker(frozen(1.25, 5.5), go(8, window_s=window_s), load={"users": 3})
    seconds = seconds_of(reports)
    assert seconds["waiting_1"] == {2: 3, 3: 3, 4: 3, 5: 3}
    assert seconds["waiting_1_ms"] == {2: 2100, 3: 3000, 4: 3000, 5: 1500}
    assert seconds["waiting_2_ms"] == {3: 2100, 4: 3000, 5: 1500}
    assert (seconds["waiting_4"], seconds["waiting_4_ms"]) == ({5: 3}, {5: 600})
    assert "waiting_8" not in seconds


def test_a_resumed_load_counts_in_run_time(tick_s):
    seconds = seconds_of(run_worker(frozen(1.25, 3.0), go(4, start_s=100.5), load={"users": 2}))
    assert seconds["waiting_1_ms"] == {102: 400, 103: 1000}
    assert seconds[measures.USER_MS] == pytest.approx(
        {100: 1000, 101: 2000, 102: 2000, 103: 2000, 104: 1000}, abs=2
    )


def test_waits_that_follow_one_another_are_not_a_crowd(tick_s):
    # User 0 is past the age of 1 s from 1.0 to 1.2 s, and user 1 from 1.5 to 1.8 s.
    first_turns = {(0, 1): 1.2, (1, 1): 0.5, (1, 2): 1.3}
    bot = Scripted(lambda _, talk: first_turns.pop((talk.user, talk.turn), 0.13))
    seconds = seconds_of(run_worker(bot, go(3), load={"users": 2}))
    assert (seconds["waiting_1"], seconds["waiting_1_ms"]) == ({1: 1}, {1: 500})


def test_the_peak_of_waits_agrees_with_a_count_at_every_moment():
    random = np.random.default_rng(0)
    for _ in range(50):
        starts = random.integers(0, 30, 12).astype(float)
        ends = starts + random.integers(-2, 9, 12)
        counted = max(int(((starts <= at) & (at < ends)).sum()) for at in range(10, 20))
        assert most_at_once(starts, ends, 10, 20) == counted


def test_a_stall_that_outlasts_the_load_is_seen_up_to_its_end(tick_s):
    seconds = seconds_of(run_worker(frozen(1.25, 9.5), go(4.5), load={"users": 3}))
    assert seconds["waiting_1"] == {2: 3, 3: 3, 4: 3}
    assert seconds["waiting_1_ms"] == {2: 2100, 3: 3000, 4: 1500}


def test_a_stall_is_seen_up_to_a_stop(tick_s):
    async def stop(worker, tell):
        await asyncio.sleep(3.42)
        tell(Stop())

    reports = run_worker(frozen(1.25, 9.5), go(60), meanwhile=stop, load={"users": 3})
    assert seconds_of(reports)["waiting_1_ms"] == {2: 2100, 3: 1260}


def test_a_wait_that_times_out_is_counted_until_then():
    reports = run_worker(frozen(1.25, 3.0 + 60), go(3.5), timeout=2, load={"users": 3})
    seconds = seconds_of(reports)
    assert sum(seconds["waiting_1_ms"].values()) == pytest.approx(3000, abs=3 * 51)
    assert seconds[measures.FAILED] == seconds[measures.OVERDUE] == {3: 3, 5: 3}
    assert measures.UNREACHABLE not in seconds


def test_think_time_and_requests_that_no_user_waits_for_are_no_wait(tick_s):
    bot = Scripted(lambda *_: 0.13)
    bot.review = lambda _: asyncio.sleep(3)
    reports = run_worker(bot, go(20), load={"users": 3, "think": "2s"})
    assert reports.dialogues_ended and "waiting_1" not in seconds_of(reports)


def test_the_wait_for_a_session_counts_unless_it_is_the_users_first():
    class SlowToBegin(BotChannel):
        async def begin(self, conversation):
            await asyncio.sleep(1.5)

    bot = Scripted(lambda *_: 0.1)
    bot.channel = lambda: SlowToBegin(bot)
    # The second session begins at 1.5 + 3 x 0.1 = 1.8 s, and opens at 3.3 s.
    seconds = seconds_of(run_worker(bot, go(3.5), load={"users": 1}))
    assert seconds["waiting_1_ms"] == {2: 200, 3: 300}


def test_the_wait_for_a_free_user_is_no_wait_on_the_target():
    reports = run_worker(Scripted(lambda *_: 0.5), go(6), load={"users": 1, "rate": 2})
    assert reports.total.histogram("latency").max_ns > 2e9
    assert "waiting_1" not in seconds_of(reports)


def test_failed_turns_are_counted_by_sort_and_the_testers_own_are_left_out():
    errors = {1: "refused", 2: "http_500", 3: "tester_limit"}

    def script(at_s, _):
        return TurnError(errors.pop(int(at_s))) if int(at_s) in errors else 0.13

    reports = run_worker(Scripted(script), go(5), load={"users": 1})
    seconds = seconds_of(reports)
    assert (seconds[measures.FAILED], seconds[measures.UNREACHABLE]) == ({1: 1, 2: 1}, {1: 1})
    assert seconds[measures.PARKED_MS].keys() == {1}
    assert 0.005 <= reports.total.total("queued_s") <= 0.01


@pytest.mark.parametrize(
    ("retry_after_s", "parked_ms"),
    [(2, {1: 1400, 2: 2000, 3: 600}), (3600, {1: 1400, 2: 2000, 3: 2000, 4: 1000})],
)
def test_users_who_obey_retry_after_are_parked_and_not_waiting(tick_s, retry_after_s, parked_ms):
    def script(at_s, _):
        return TurnError("rate_limited", "", retry_after_s) if 1.25 < at_s < 1.35 else 0.13

    reports = run_worker(Scripted(script), go(4.5), load={"users": 2})
    seconds = seconds_of(reports)
    assert seconds[measures.PARKED_MS] == parked_ms
    assert reports.total.total("parked_s") == pytest.approx(sum(parked_ms.values()) / 1000)
    assert "waiting_1" not in seconds


@pytest.fixture
def hold_up(monkeypatch):
    """Gives a `meanwhile` that stops the whole host, bot and worker alike, while clocks run on."""
    lost_s = [0.0]

    def read_s(clock):
        return clock._loop.time() + lost_s[0]

    def init(clock):
        clock._loop = asyncio.get_running_loop()
        clock.stamp_ns = lambda: round(read_s(clock) * 1e9)

    monkeypatch.setattr(LoopClock, "__init__", init)
    monkeypatch.setattr(LoopClock, "elapsed_s", read_s)

    def at(at_s, for_s):
        async def meanwhile(worker, tell):
            await asyncio.sleep(at_s)
            lost_s[0] += for_s

        return meanwhile

    return at


def test_the_testers_own_silence_is_lag_and_no_stall(hold_up):
    bot = Scripted(lambda *_: 0.7)
    seconds = seconds_of(run_worker(bot, go(8), meanwhile=hold_up(1.52, 2.5), load={"users": 5}))
    assert "waiting_1" not in seconds
    assert seconds[measures.LATE_MS] == dict.fromkeys([1, 2, 3, 4], 2500)


def test_a_stall_is_still_seen_around_the_testers_silence(hold_up):
    # The reply takes 4.2 s of the bot's own time, of which 3.2 s are past the age of 1 s.
    reports = run_worker(frozen(1.25, 5.5), go(9), meanwhile=hold_up(2.02, 0.6), load={"users": 1})
    assert sum(seconds_of(reports)["waiting_1_ms"].values()) == 3200
