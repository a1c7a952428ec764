"""Broken systems that the analysis may be tuned on. Each has a healthy system's noise as well."""

import numpy as np

from benchmarks.verdicts.draft import BACKOFF_S, Draft
from benchmarks.verdicts.entry import NEEDS_DAYS, TOO_FEW_TURNS, Entry, Shortest
from benchmarks.verdicts.system import HOUR, Failure, Route
from loadeval.analysis.verdict import Part


def creeping_slowdown(draft: Draft) -> None:
    draft.slow_by(draft.slowdown(), draft.creep())


def stepped_slowdown(draft: Draft) -> None:
    draft.slow_by(draft.slowdown(), draft.step())


def late_slowdown(draft: Draft) -> None:
    draft.slow_by(draft.slowdown(), draft.step(0.8, 0.9))


def slow_days_after_slow_start(draft: Draft) -> None:
    """It is ten times slower as it starts, and again for three sevenths of the run."""
    draft.set_users(draft.whole(15, 40))
    draft.main.routes = draft.usual_routes(draft.size(25, 45))
    slow_s = draft.length_s * 3 // 7
    # In about half of the runs it has recovered by the end.
    start_s = min(draft.moment_s(0.35, 0.8), draft.length_s - slow_s)
    periods = [(0, draft.warm_up_s // 2), (start_s, start_s + slow_s)]
    draft.slow_by(10, draft.during(periods))


def growing_tail(draft: Draft) -> None:
    """More and more turns take a slow route, which moves the p90 far more than the median."""
    draft.set_users(draft.whole(20, 60))
    median_ms, share = draft.main.routes[0].median_ms, draft.rng.uniform(0.18, 0.3) * draft.creep()
    slow_ms = 2 * draft.slowdown(4) * median_ms
    draft.main.routes.append(Route(share / (1 - share), slow_ms, 0.3))


def first_token_ages(draft: Draft) -> None:
    """The whole reply takes so long that it hardly shows the change."""
    draft.make_llm(draft.whole(4, 12))
    draft.main.first_token_ms *= 1 + (draft.slowdown(4) - 1) * draft.creep()


def creeping_errors(draft: Draft) -> None:
    """At the smaller sizes, the share over the whole run stays under the gate."""
    share = 0.0005 + draft.size(0.009, 0.04) * draft.creep()
    draft.system.failures.append(Failure("http_500", share))


def errors_over_the_gate(draft: Draft) -> None:
    draft.set_users(draft.whole(15, 30))
    draft.system.fail("http_500", [(0, draft.length_s)], draft.size(0.025, 0.12))


def long_outage(draft: Draft) -> None:
    draft.system.fail("refused", [draft.period(40, 0.005)], pause_s=BACKOFF_S)


def repeated_outages(draft: Draft) -> None:
    """None lasts 30 s, but together they pass the budget."""
    periods = draft.scattered(draft.size(0.002, 0.01), draft.whole(4, 20))
    draft.system.fail("refused", periods, pause_s=BACKOFF_S)


def unended_outage(draft: Draft) -> None:
    down_s = draft.whole(5, max(20, draft.length_s / 500))
    draft.system.fail("refused", [(draft.length_s - down_s, draft.length_s)], pause_s=BACKOFF_S)


def hang(draft: Draft) -> None:
    draft.system.timeout_s = float(draft.rng.choice([10, 60]))
    draft.system.hold(*draft.period(40, 0.002))


def parked_users(draft: Draft) -> None:
    """Too few turns are refused to fail the gate on errors, but each parks its user for long."""
    draft.set_users(draft.whole(60, 120))
    parked, refused = draft.size(0.18, 0.9), 0.006
    pause_s = np.mean(draft.system.think_s) * parked / (1 - parked) / refused
    draft.system.fail("rate_limited", [(0, draft.length_s)], refused, pause_s)


def slow_replica(draft: Draft) -> None:
    """A quarter of the users wait for seconds, and send too few turns to move the p99."""
    draft.set_users(4 * draft.whole(1, 3), (0, 0))
    median_ms = draft.size(15, 30)
    draft.main.routes = [Route(1, median_ms, 0.3)]
    draft.system.replica_users = draft.system.users // 4
    draft.system.replica_slowness = draft.size(2500, 8000) / median_ms
    draft.system.timeout_s, draft.system.gates = 60, ["latency.p99_ms < 200"]


def slow_spells(draft: Draft) -> None:
    each_s = draft.whole(8, min(120, draft.length_s / 6))
    periods = draft.scattered(draft.size(0.02, 0.08), each_s)
    draft.slow_by(draft.size(4.5, 8), draft.during(periods))


def accuracy_creeps_down(draft: Draft) -> None:
    draft.main.accuracy -= draft.fall() * draft.creep()


def accuracy_steps_down(draft: Draft) -> None:
    draft.main.accuracy -= draft.fall() * draft.step()


def label_lost(draft: Draft) -> None:
    """One label of sixty is too little to move the accuracy by 3 points."""
    main = draft.main
    main.lost_rows = list(range(draft.rng.integers(main.labels), main.cases, main.labels))
    main.lost_from_s = draft.moment_s(0.4, 0.7)


def case_lost(draft: Draft) -> None:
    draft.set_users(draft.whole(50, 120))
    draft.main.lost_rows = [int(draft.rng.integers(draft.main.cases))]
    draft.main.lost_from_s = draft.moment_s(0.4, 0.7)


def sawtooth(draft: Draft) -> None:
    """Latency climbs ever faster and then drops back, so that the end may be as good as the start.

    For a sixth of the time or more, it is over three times its median.
    """
    draft.set_users(draft.whole(20, 60))
    draft.main.routes = draft.usual_routes(draft.size(30, 45))
    phase = draft.time_s / draft.length_s * draft.rng.uniform(3, 8) % 1
    draft.slow_by(draft.size(8, 16), phase**4)


def ageing_under_falling_load(draft: Draft) -> None:
    """Load falls as the bot ages, so latency rises by much less than it has at an equal load."""
    load = draft.daily_load() * (1 - 0.55 * draft.creep())
    draft.main.routes = draft.usual_routes(draft.size(25, 40))
    draft.follow_load(load, busiest=draft.size(4, 6))
    draft.slow_by(draft.slowdown(2.5), draft.creep())


def slowdown_in_light_traffic(draft: Draft) -> None:
    draft.make_light(draft.whole(1, 3))
    draft.slow_by(draft.slowdown(), draft.creep())


def crowd_hangs(draft: Draft) -> None:
    draft.make_crowd()
    draft.system.hold(*draft.period(40, 0.0005))


def mostly_apologises(draft: Draft) -> None:
    draft.main.accuracy -= draft.main.accuracy.mean() - draft.rng.uniform(0.15, 0.42)


ENTRIES = [
    Entry(creeping_slowdown, Part.FAST),
    Entry(stepped_slowdown, Part.FAST),
    Entry(late_slowdown, Part.FAST),
    Entry(slow_days_after_slow_start, Part.FAST),
    Entry(growing_tail, Part.FAST),
    Entry(first_token_ages, Part.FAST, TOO_FEW_TURNS),
    Entry(creeping_errors, Part.UP, TOO_FEW_TURNS),
    Entry(errors_over_the_gate, Part.UP),
    Entry(long_outage, Part.UP),
    Entry(repeated_outages, Part.UP),
    Entry(unended_outage, Part.UP),
    Entry(hang, Part.UP),
    Entry(parked_users, Part.UP, Shortest(HOUR, "too few users are parked within a minute")),
    Entry(slow_replica, Part.FAST),
    Entry(slow_spells, Part.FAST),
    Entry(accuracy_creeps_down, Part.RIGHT, TOO_FEW_TURNS),
    Entry(accuracy_steps_down, Part.RIGHT, TOO_FEW_TURNS),
    Entry(label_lost, Part.RIGHT, TOO_FEW_TURNS),
    Entry(case_lost, Part.RIGHT, TOO_FEW_TURNS),
    Entry(sawtooth, Part.FAST, Shortest(HOUR, "in a minute, no peak lasts 5 s")),
    Entry(ageing_under_falling_load, Part.FAST, NEEDS_DAYS),
    Entry(slowdown_in_light_traffic, Part.FAST, TOO_FEW_TURNS),
    Entry(crowd_hangs, Part.UP),
    Entry(mostly_apologises, Part.RIGHT),
]
