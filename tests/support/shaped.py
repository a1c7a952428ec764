"""Simulated soaks under a profile, of a bot whose figures all follow the load.

The turns are those of `benchmarks.verdicts`. The resources are added here, a row to the minute.
"""

from dataclasses import replace

import numpy as np
from scipy.signal import lfilter

from benchmarks.verdicts.draft import Draft
from benchmarks.verdicts.simulate import plan_of, simulate
from benchmarks.verdicts.system import DAY, HOUR, WEEK, Failure
from loadeval.analysis.series import Series
from loadeval.analysis.summary import summarize
from loadeval.scenario.timeline import Timeline

MB = 2**20
USERS = 200  # These are the users at the profile's peak, which must be 100%.


def stages_of(levels, stage_s):
    return [{"for": f"{stage_s}s", "at": f"{100 * level:.4f}%"} for level in levels]


def curve_of(levels, step_s):
    points = [(float(row * step_s), float(level)) for row, level in enumerate([*levels, levels[0]])]
    return {"file": "traffic.csv", "points": points}


def shaped_soak(
    profile,
    length_s=WEEK,
    seed=1,
    leak_mb=0,
    slow_from_s=None,
    slow_by=3,
    imported=False,
    peaks_slower_by=1,
):
    """The summary. `leak_mb` is lost over the whole run, a little with each turn."""
    rng = np.random.default_rng(seed)
    draft = Draft(rng, length_s)
    draft.set_wander(0.05)
    system = draft.system
    system.users, system.profile = USERS, profile
    levels = Timeline(plan_of(system)[0]).levels_by_second(length_s)
    # The simulation is quicker if things change only from one window to the next.
    levels = np.repeat(levels[:: system.window_s], system.window_s)
    system.active = np.ceil(levels * USERS).astype(np.int64)
    system.slowness *= (1 + 6 * levels**2).round(2)
    system.failures.append(Failure("http_503", (0.009 * levels**2).round(4)))
    if slow_from_s:
        system.slowness[slow_from_s:] *= slow_by
    system.slowness *= (peaks_slower_by ** ((levels == 1) * np.linspace(0, 1, length_s))).round(1)
    system.imported = imported
    run = simulate(system, rng)
    run.scenario.watch = None
    run.manifest.watched = {"bot": "a simulated process"}
    series = _series(run, levels, leak_mb, rng, row_s=60 if length_s > HOUR else 1)
    return summarize(replace(run, series=series))


def _series(run, levels, leak_mb, rng, row_s):
    def rows(by_second):
        return by_second.reshape(-1, row_s)

    def gauge(by_second):
        return np.column_stack([how(rows(by_second), axis=1) for how in (np.min, np.mean, np.max)])

    def noise():
        return np.repeat(rng.random(len(levels) // row_s), row_s)

    starts_s = np.arange(0.0, len(levels), row_s)
    answered, failed = (run.by_second.column(name) for name in ("answered", "failed"))
    # Sessions expire some minutes after their users have left.
    kept = 1 / min(600, len(levels) / 100)
    sessions = lfilter([kept], [1, kept - 1], levels)
    leaked = leak_mb * np.cumsum(levels) / levels.sum()
    columns = {
        "start_s": starts_s,
        "end_s": starts_s + row_s,
        "loaded_s": np.full(len(starts_s), float(row_s)),
        "turns": rows(answered + failed).sum(axis=1).astype(float),
        "failed": rows(failed).sum(axis=1).astype(float),
    }
    gauges = {
        "rss": MB * (300 + 400 * levels + 300 * sessions + 8 * noise() + leaked),
        "handles": 40 + np.ceil(levels * USERS) + np.floor(3 * noise()),
        "cpu": 0.03 + answered * 0.004 * (1 + 2 * levels) * (0.9 + 0.2 * noise()),
    }
    gauges = {("bot", name): gauge(each) for name, each in gauges.items()}
    return Series(columns, gauges | {("load", "users"): gauge(np.ceil(levels * USERS))}, [])


def office_week(first_day):
    """Levels by the hour, for busy weekdays, quiet weekends and nights with no load."""
    hours = np.roll(np.arange(WEEK // HOUR), -24 * first_day)
    by_hour = np.clip(np.sin(np.pi * (hours % 24 - 5) / 19), 0, None) * (hours % 24 >= 5)
    return 0.4 * by_hour * np.where(hours * HOUR // DAY >= 5, 0.3, 1)
