"""Healthy systems that the analysis may be tuned on. Each should pass."""

import numpy as np

from benchmarks.verdicts.draft import BACKOFF_S, Draft
from benchmarks.verdicts.entry import NEEDS_A_NIGHT, NEEDS_DAYS, OVER_BUDGET, Entry
from benchmarks.verdicts.system import DAY, HOUR, MINUTE, WEEK, Route


def ordinary(draft: Draft) -> None:
    """It has only the wander and the tail that every system here has."""


def one_user_flat_out(draft: Draft) -> None:
    draft.set_users(1, (0, 0))


def crowd(draft: Draft) -> None:
    draft.make_crowd()
    draft.main.routes.append(Route(0.001, 1500, 0.6))


def heavy_tail(draft: Draft) -> None:
    """The tail is close to a power law, and a turn in some thousands runs out of time."""
    draft.main.routes += [Route(0.03, 300, 0.8), Route(draft.size(0.001, 0.004), 2000, 1.0)]


def mixed_routes(draft: Draft) -> None:
    draft.set_users(draft.whole(8, 20))
    slow = Route(draft.size(0.04, 0.15), draft.size(1500, 3000), 0.3)
    draft.main.routes = [Route(1, 20, 0.4), slow]


def mixed_workloads(draft: Draft) -> None:
    draft.add_slower_workloads()


def wander_for_hours(draft: Draft) -> None:
    draft.set_wander(0.15, draft.size(2 * HOUR, 6 * HOUR))


def wander_for_a_day(draft: Draft) -> None:
    draft.set_wander(0.15, draft.size(DAY / 2, DAY))


def accuracy_wanders(draft: Draft) -> None:
    draft.main.accuracy = 0.91 + draft.wander(0.02)


def daily_load(draft: Draft) -> None:
    draft.follow_load(draft.daily_load())


def busy_monday(draft: Draft) -> None:
    monday = np.where(draft.weekday() == 0, draft.size(1.4, 2), 1)
    draft.follow_load(draft.daily_load() * monday)


def ends_on_a_busier_day(draft: Draft) -> None:
    """The first two days are quiet, and the last day is the busiest of all."""
    load = np.interp(draft.time_s, [2 * DAY, 2.2 * DAY, 5.8 * DAY, 6 * DAY], [0.6, 1, 1, 1.4])
    draft.follow_load(draft.daily_load() * load)


def cold_start(draft: Draft) -> None:
    draft.start_cold()


def blip_a_day(draft: Draft) -> None:
    for period in draft.once_a_day(draft.whole(1, 2)):
        draft.system.hold(*period)


def nightly_job(draft: Draft) -> None:
    """It is either long and mild, or sharp and under 1% of the day."""
    if draft.rng.random() < 0.5:
        factor, each_s = draft.size(1.4, 2), draft.whole(20 * MINUTE, HOUR)
    else:
        factor, each_s = draft.size(3, 5), draft.whole(3 * MINUTE, 8 * MINUTE)
    draft.slow_by(factor, draft.during(draft.nightly(each_s)))


def lone_slow_reply(draft: Draft) -> None:
    """In light traffic, a few replies take 3 to 8 s, which is within the timeout."""
    draft.make_light(draft.whole(1, 4))
    turns = draft.system.users * draft.length_s / np.mean(draft.system.think_s)
    slow_replies = 1 + 20 * draft.length_s / WEEK
    draft.main.routes.append(Route(slow_replies / turns, draft.size(3000, 7000), 0.05))


def steady_errors(draft: Draft) -> None:
    draft.set_users(draft.whole(50, 120))
    draft.system.fail("http_500", [(0, draft.length_s)], 0.003)


def slow_llm(draft: Draft) -> None:
    draft.make_llm(draft.whole(4, 12))


def gets_faster(draft: Draft) -> None:
    draft.slow_by(draft.size(0.3, 0.7), draft.creep())


def harmless_ageing(draft: Draft) -> None:
    """It goes from 5 ms to 8 ms, which is 60% but under 15 ms."""
    draft.main.routes = draft.usual_routes(5)
    draft.slow_by(8 / 5, draft.creep())


def maintenance(draft: Draft) -> None:
    """The server is down for most of a declared period, each night or once in a shorter run."""
    if draft.length_s < DAY:
        periods = [(draft.length_s // 2, draft.length_s * 7 // 10)]
        draft.system.maintenance = ["{}s..{}s".format(*periods[0])]
    else:
        periods = draft.nightly(30 * MINUTE)
        draft.system.maintenance = ["daily 03:00..03:30"]
    down = [(start_s + 1, end_s - (end_s - start_s) // 4) for start_s, end_s in periods]
    draft.system.fail("refused", down, pause_s=BACKOFF_S)


def real_latency_noise(draft: Draft) -> None:
    draft.system.slowness *= draft.real_series("ec2_request_latency_system_failure")


def real_load_curve(draft: Draft) -> None:
    # The curve's 95th percentile is about four times its median.
    draft.follow_load(draft.real_series("elb_request_count_8c0756") / 4, draft.size(1.3, 1.8))


def many_flaky_cases(draft: Draft) -> None:
    """Among so many cases and labels, some go from right to wrong by chance alone."""
    draft.set_users(draft.whole(5, 40))
    draft.main.cases, draft.main.labels, draft.main.flakiness = 3000, 150, 2


ENTRIES = [
    Entry(ordinary),
    Entry(one_user_flat_out),
    Entry(crowd),
    Entry(heavy_tail),
    Entry(mixed_routes),
    Entry(mixed_workloads),
    Entry(wander_for_hours),
    Entry(wander_for_a_day),
    Entry(accuracy_wanders),
    Entry(daily_load),
    Entry(busy_monday, shortest=NEEDS_DAYS),
    Entry(ends_on_a_busier_day, shortest=NEEDS_DAYS),
    Entry(cold_start),
    Entry(blip_a_day, shortest=OVER_BUDGET),
    Entry(nightly_job, shortest=NEEDS_A_NIGHT),
    Entry(lone_slow_reply),
    Entry(steady_errors),
    Entry(slow_llm),
    Entry(gets_faster),
    Entry(harmless_ageing),
    Entry(maintenance),
    Entry(real_latency_noise, needs_nab=True),
    Entry(real_load_curve, needs_nab=True),
    Entry(many_flaky_cases),
]
