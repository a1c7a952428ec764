import json
from collections import Counter

import numpy as np
import pytest
from scipy import stats

from benchmarks import trend as benchmark
from benchmarks.trend_plain import DAY, HOUR, LEAKS, WEEK, wander
from loadeval.analysis.leaks.judge import Limit, Rules, judge, lives_between
from loadeval.analysis.leaks.units import amount_in, kind_from
from loadeval.core.resources import KINDS, MB
from loadeval.messages.phrase import render
from loadeval.messages.plain import as_plain

BYTES = KINDS["memory"]
MINUTES = np.arange(0, WEEK, 60.0)


def week(values, times=MINUTES, restarts=(), **rules):
    noise = np.random.default_rng(1).normal(0, MB, len(times))
    return judge(
        times, values + noise, Rules(BYTES, **rules), (0, WEEK), lives_between(restarts, 0, WEEK)
    )


def soak(megabytes):
    return judge(np.arange(len(megabytes)) + 0.5, megabytes * MB, Rules(BYTES), (0, len(megabytes)))


@pytest.mark.parametrize("family", benchmark.SHAPED)
@pytest.mark.accuracy
def test_accuracy_on_a_seeded_subset(family):
    counts = benchmark.tally(benchmark.FAMILIES[family], each=10, seed=7)
    assert benchmark.share(counts, benchmark.ours, "growing", leaks=LEAKS) >= 0.97
    assert benchmark.share(counts, benchmark.ours, "stable", leaks=LEAKS) == 0
    assert benchmark.share(counts, benchmark.ours, "growing") <= 0.01
    assert benchmark.share(counts, benchmark.ours, "stable") >= 0.9
    assert benchmark.share(counts, benchmark.mann_kendall, "growing") > 0.2


@pytest.mark.parametrize("family", ["wandering", "weekends"])
def test_wander_and_weekends_are_told_from_leaks(family):
    def verdicts(leak):
        weeks = (
            benchmark.FAMILIES[family](None, leak, np.random.default_rng(n)) for n in range(50)
        )
        return Counter(benchmark.ours(times, 1e9 * values) for times, values in weeks)

    healthy, leaking = verdicts(None), verdicts("linear")
    assert healthy["growing"] <= 2 and healthy["stable"] >= 43
    assert leaking["growing"] >= 49 and not leaking["stable"]


@pytest.mark.parametrize(("step", "verdict"), [(0.2, "stable"), (0.3, "inconclusive")])
def test_a_step_of_over_a_quarter_that_stays_is_never_stable(step, verdict):
    assert week(1000 * MB * (1 + step * (MINUTES > 3 * DAY))).verdict == verdict
    assert week(1000 * MB * (1 + step * (abs(MINUTES - 3 * DAY) < HOUR))).verdict == "stable"


@pytest.mark.parametrize(
    ("level", "rise", "verdict"),
    [(100, 2, "inconclusive"), (100, 1, "stable"), (4000, 2, "stable")],
    ids=["would double", "under 1 MB after the warm-up", "too slow to double in a week"],
)
def test_a_small_rise_that_would_double_the_level_is_never_stable(level, rise, verdict):
    assert soak(level + np.linspace(0, rise, 600)).verdict == verdict


def test_the_benchmarks_mann_kendall_agrees_with_scipy():
    hours = np.arange(168.0)
    for seed in range(40):
        values = np.random.default_rng(seed).normal(size=168) + 0.003 * hours
        tau, p = stats.kendalltau(hours[6:], values[6:])
        assert (benchmark.mann_kendall(hours * HOUR, values) == "growing") == (tau > 0 and p < 0.05)


def test_a_late_leak_has_its_pace_onset_and_exhaustion():
    found = week(
        (1000 + 100 * np.maximum(MINUTES / DAY - 4, 0)) * MB, limit=Limit(2000 * MB, "2 GB")
    )
    assert found.verdict == "growing"
    assert found.pace_per_day == pytest.approx(100 * MB, rel=0.02)
    assert found.pace_low_per_day < found.pace_per_day < found.pace_high_per_day
    assert found.onset_s == pytest.approx(4 * DAY, abs=4 * HOUR)
    assert found.exhaustion_s == pytest.approx(7 * DAY, rel=0.03)  # 700 MB are left.
    assert found.line[-1][1] == pytest.approx(1300 * MB, rel=0.01)


def test_the_interval_usually_holds_the_true_pace_under_correlated_noise():
    held = 0
    for seed in range(60):
        noise = wander(np.random.default_rng(seed), MINUTES, 5 * MB, 2 * HOUR)
        found = week((1000 + 30 * MINUTES / DAY) * MB + noise)
        held += found.pace_low_per_day < 30 * MB < found.pace_high_per_day
    assert held >= 52


@pytest.mark.parametrize(
    ("weekly", "verdict"), [(0, "stable"), (0.03, "stable"), (0.07, "growing")]
)
def test_the_budget_divides_stable_from_growing(weekly, verdict):
    found = week(1000 * MB * (1 + weekly * MINUTES / WEEK))
    assert found.verdict == verdict
    assert found.budget_per_day == pytest.approx(50 * MB / 7, rel=0.04)
    assert found.detectable_per_day >= found.budget_per_day


def test_restarts_do_not_hide_a_leak():
    restarts = np.arange(1, 14) * DAY / 2
    leaking = (500 + 400 * (MINUTES % (DAY / 2)) / DAY) * MB
    assert week(leaking).verdict == "stable"  # Each restart looks like a garbage collection.
    found = week(leaking, restarts=restarts)
    assert found.verdict == "growing"
    assert found.pace_per_day == pytest.approx(400 * MB, rel=0.02)
    warming = (500 + 100 * np.minimum(MINUTES % (DAY / 2) / HOUR, 1)) * MB
    assert week(warming, restarts=restarts).verdict == "stable"


@pytest.mark.parametrize(
    ("days", "rise", "verdict"),
    [(3, 0.5, "stable"), (3, 3, "inconclusive"), (5, 0.15, "inconclusive")],
    ids=["a cache", "up to a limit", "paused for the weekend"],
)
def test_a_climb_that_has_stopped(days, rise, verdict):
    assert week(500 * MB * (1 + rise * np.minimum(MINUTES / DAY / days, 1))).verdict == verdict


def test_small_stairs_in_a_short_run_are_not_stable():
    assert soak(40 + np.interp(np.arange(3300), [1100, 1150, 2300, 2350], [0, 2, 2, 4])).doubt


@pytest.mark.parametrize(
    ("name", "is_free", "is_cost"),
    [
        ("freemem_mb", True, False),
        ("kbavail", True, False),
        ("heap_headroom", True, False),
        ('{tier="free",node="cpu-1"}', False, False),
        ("nlu-cpu memory", False, False),
        ("toll-free-bot rss", False, False),
        ("cpu", False, True),
    ],
)
def test_what_a_name_says(name, is_free, is_cost):
    kind = kind_from(name, np.array([2e9]))
    assert (kind.is_free, kind.is_cost) == (is_free, is_cost)


def test_a_pause_between_stairs_is_not_stable():
    stairs = 30 * MB * (MINUTES[:, None] > np.array([0.5, 1.2, 2.5, 3.1, 4.2]) * DAY).sum(axis=1)
    assert week(1000 * MB + stairs).verdict == "inconclusive"


@pytest.mark.parametrize("hours", [0.5, 3, 10, 20])
def test_a_steep_rise_at_the_very_end_is_never_stable(hours):
    rise = np.maximum(MINUTES - (WEEK - hours * HOUR), 0) / (hours * HOUR)
    assert week((1000 + 200 * rise) * MB).verdict != "stable"


@pytest.mark.parametrize(
    ("kept", "words"),
    [
        (MINUTES < 5 * DAY, "stop"),
        (MINUTES > 6 * DAY, "cover"),
        ((MINUTES < DAY) | (MINUTES > 6 * DAY), "cover"),
        (MINUTES < 0, "Too few"),
    ],
)
def test_partial_samples_are_not_stable(kept, words):
    found = week(np.where(kept, 1000 * MB, np.nan))
    assert found.verdict == "inconclusive"
    assert words in str(found.reason)


def test_noise_that_could_hide_a_leak_is_not_stable():
    for seed in range(20):
        assert soak(1000 + np.random.default_rng(seed).normal(0, 150, 40)).verdict != "growing"
    assert soak(1000 + 200 * np.sin(np.arange(40) / 2)).verdict == "inconclusive"


def test_short_soaks():
    for seed in range(40):
        rng = np.random.default_rng(seed)
        seconds = np.arange(rng.integers(20, 61))
        creep = 45 + np.cumsum(rng.choice([0, 0.004, 0.1], len(seconds), p=[0.8, 0.15, 0.05]))
        assert soak(creep).verdict == "stable"
        assert soak(creep + 10 * (seconds > len(seconds) / 2)).verdict == "stable"
        late = np.maximum(seconds + rng.random() - (len(seconds) - 6.7), 0)
        assert soak(creep + late).verdict == "growing"
        dialogues = np.cumsum(rng.uniform(15, 25, 120) * (np.arange(120) > 15))
        assert soak(650 + dialogues * 0.01).verdict == "growing"


@pytest.mark.parametrize(("until", "verdict"), [(0.4, "stable"), (0.75, "inconclusive")])
def test_a_run_of_a_few_hours_must_stop_climbing_by_its_middle(until, verdict):
    run = np.arange(7200) / 7200
    assert soak(300 + 40 * np.minimum(run, until)).verdict == verdict


def test_a_climb_back_from_a_drop_at_the_end_is_not_growth():
    seconds = np.arange(3300)
    replaced = np.interp(seconds, [3219, 3220, 3299], [136, 110, 135])
    for gap in (seconds < 0, (seconds > 3030) & (seconds < 3220)):
        assert soak(np.where(gap, np.nan, replaced)).verdict != "growing"


def test_slowing_growth_in_a_short_run_is_inconclusive():
    found = soak(500 - 200 * np.exp(-np.arange(300) / 120))
    assert found.verdict == "inconclusive"
    assert "slowing" in str(found.reason)


@pytest.mark.filterwarnings("error")
def test_any_series_gets_a_verdict_that_is_valid_json():
    for seed in range(300):
        rng = np.random.default_rng(seed)
        count = rng.choice([1, 2, 7, 8, 9, 12, 20, 50, 200, 1000])
        gaps = rng.choice([np.ones(count), rng.lognormal(0, 2, count)])
        times = np.cumsum(gaps * rng.choice([0.01, 1, 60, 3600, 200_000, 3e6]))
        shapes = [0 * times, times, -times, rng.normal(size=count), rng.random(count) > 0.9]
        values = rng.choice(shapes) * rng.choice([1e-9, 1, 1e20])
        found = judge(
            times, values, Rules(kind_from("x", values), limit=Limit(1e9, "1 GB")), (0, times[-1])
        )
        assert json.loads(json.dumps(as_plain(found), allow_nan=False))["reason"].endswith(".")


@pytest.mark.parametrize(
    ("unit", "amount", "english", "chinese"),
    [
        ("bytes", 1.5 * MB, "1.5 MB", "1.5 MB"),
        ("bytes per turn", 500, "500 bytes per turn", "500 字节/轮"),
        ("ms per turn", 2.345, "2.35 ms per turn", "2.35 ms/轮"),
        ("handles", 1200, "1,200 handles", "1,200 个句柄"),
        ("bytes/s", 2048, "2 KB/s", "2 KB/s"),
        ("", 0.5, "0.5", "0.5"),
    ],
)
def test_an_amount_in_each_language(unit, amount, english, chinese):
    assert [render(amount_in(unit, amount), lang) for lang in ("en", "zh")] == [english, chinese]
