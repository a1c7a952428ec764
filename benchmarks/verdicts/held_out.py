"""The third of the catalogue that is kept out of tuning. Do not read it while tuning the analysis.

These were every third system of each list, and were set apart before any system had been run.
"""

import numpy as np

from benchmarks.verdicts.draft import BACKOFF_S, Draft
from benchmarks.verdicts.entry import NEEDS_A_NIGHT, NEEDS_DAYS, OVER_BUDGET, TOO_FEW_TURNS, Entry
from benchmarks.verdicts.system import DAY, HOUR, MINUTE, Route
from loadeval.analysis.verdict import Part

# Healthy systems.


def crowd_with_mixed_routes(draft: Draft) -> None:
    draft.make_crowd()
    draft.main.routes += [Route(0.3, 250, 0.3), Route(0.002, 4000, 0.2)]


def few_users_with_a_heavy_tail(draft: Draft) -> None:
    draft.make_light(draft.whole(2, 8))
    draft.main.routes = [Route(1, draft.size(150, 400), draft.rng.uniform(0.9, 1.2))]
    draft.system.timeout_s = 60


def cache_hits_and_misses(draft: Draft) -> None:
    """The share of hits moves by a few points, and stays clear of the median and the p90."""
    hits = draft.rng.uniform(0.65, 0.75) + draft.wander(0.025)
    draft.main.routes = [Route(hits, 8, 0.3), Route(1 - hits, draft.size(120, 300), 0.4)]


def every_workload_wanders(draft: Draft) -> None:
    draft.set_wander(0.0)
    draft.add_slower_workloads()
    for workload in draft.system.workloads:
        slowness = np.exp(draft.wander(0.15))
        workload.accuracy = 0.91 + draft.wander(0.02)
        for route in workload.routes:
            route.median_ms = route.median_ms * slowness


def quiet_weekend(draft: Draft) -> None:
    weekend = np.where(draft.weekday() >= 5, draft.size(0.3, 0.6), 1)
    draft.follow_load(draft.daily_load() * weekend)


def load_grows_all_week(draft: Draft) -> None:
    draft.follow_load(draft.daily_load() * (0.7 + 0.6 * draft.creep()))


def ramp_and_cold_start(draft: Draft) -> None:
    system = draft.system
    system.ramp_s = draft.warm_up_s // 2
    joined = np.floor(np.arange(draft.length_s) * system.users / system.ramp_s) + 1
    system.active = np.minimum(joined, system.users).astype(np.int64)
    draft.slow_by(1.8, np.minimum(draft.time_s / system.ramp_s, 1))
    draft.slow_by(3, np.exp(-20 * draft.time_s / draft.warm_up_s))


def refused_for_a_second_a_day(draft: Draft) -> None:
    draft.system.fail("refused", draft.once_a_day(1), pause_s=0.02)


def one_user_of_an_llm(draft: Draft) -> None:
    draft.make_llm(1)
    draft.main.routes.append(Route(0.05, 30_000, 0.3))


def ages_by_a_tenth(draft: Draft) -> None:
    draft.set_wander(0.03)
    draft.main.routes = [Route(1, draft.size(200, 350), 0.3)]
    draft.slow_by(1.1, draft.creep())
    draft.main.accuracy = 0.93 + draft.wander(0.003) - 0.01 * draft.creep()


def real_noise_and_load(draft: Draft) -> None:
    draft.system.slowness *= draft.real_series("ec2_request_latency_system_failure")
    draft.system.slowness *= draft.real_series("ec2_cpu_utilization_53ea38")
    draft.follow_load(draft.real_series("elb_request_count_8c0756") / 4, draft.size(1.2, 1.6))
    draft.system.fail("http_502", [(0, draft.length_s)], 0.001)


def a_little_of_everything(draft: Draft) -> None:
    draft.follow_load(draft.daily_load())
    draft.start_cold()
    draft.slow_by(1.5, draft.during(draft.nightly(30 * MINUTE)))
    draft.main.routes.append(Route(0.002, 2000, 0.5))
    draft.system.fail("http_500", [(0, draft.length_s)], 0.002)
    for period in draft.once_a_day(1):
        draft.system.hold(*period)


# Broken systems.


def llm_slows_down(draft: Draft) -> None:
    draft.make_llm(draft.whole(6, 12))
    draft.main.routes[0].median_ms *= 1 + 1.2 * (draft.slowdown(3) - 1) * draft.creep()
    draft.system.timeout_s = 600


def one_workload_slows_down(draft: Draft) -> None:
    search, _ = draft.add_slower_workloads()
    search.weight = 0.1
    search.routes[0].median_ms *= 1 + (draft.slowdown(4) - 1) * draft.creep()


def step_under_daily_load(draft: Draft) -> None:
    draft.main.routes = draft.usual_routes(draft.size(30, 50))
    draft.follow_load(draft.daily_load())
    draft.slow_by(draft.slowdown(4), draft.step())


def errors_step_up(draft: Draft) -> None:
    draft.system.fail("http_500", [(0, draft.length_s)], 0.001)
    late = (draft.moment_s(0.6, 0.8), draft.length_s)
    draft.system.fail("http_503", [late], draft.size(0.009, 0.04))


def partial_outage(draft: Draft) -> None:
    draft.system.fail("http_502", [draft.period(40, 0.005)], draft.size(0.25, 0.7))


def repeated_hangs(draft: Draft) -> None:
    for period in draft.scattered(draft.size(0.003, 0.01), draft.whole(5, 9)):
        draft.system.hold(*period)


def unended_hang(draft: Draft) -> None:
    hung_s = draft.whole(8, max(20, draft.length_s / 1000))
    draft.system.timeout_s = 60
    draft.system.hold(draft.length_s - hung_s, 2 * draft.length_s)


def one_workload_goes_wrong(draft: Draft) -> None:
    search, _ = draft.add_slower_workloads()
    search.accuracy -= draft.fall() * draft.step()


def accuracy_falls_late(draft: Draft) -> None:
    draft.main.accuracy -= draft.fall() * draft.step(0.8, 0.9)


def replica_turns_slow(draft: Draft) -> None:
    """A third of the users become slow halfway, under a gate on the p95."""
    draft.set_users(3 * draft.whole(1, 3), (0, 0))
    draft.main.routes = [Route(1, 30, 0.3)]
    draft.system.replica_users = draft.system.users // 3
    draft.system.replica_slowness = 1 + draft.size(50, 150) * draft.step(0.3, 0.5)
    draft.system.timeout_s, draft.system.gates = 60, ["latency.p95_ms < 300"]


def maintenance_overruns(draft: Draft) -> None:
    draft.system.maintenance = ["daily 03:00..03:30"]
    periods = draft.nightly(30 * MINUTE)
    night = int(draft.rng.integers(len(periods)))
    start_s, end_s = periods[night]
    periods[night] = (start_s, end_s + draft.whole(2 * MINUTE, 20 * MINUTE))
    draft.system.fail("refused", periods, pause_s=BACKOFF_S)


def slow_for_hours_each_night(draft: Draft) -> None:
    each_s = draft.whole(0.75 * HOUR, DAY / 8)
    draft.slow_by(draft.size(4.5, 8), draft.during(draft.nightly(each_s)))


ENTRIES = [
    Entry(crowd_with_mixed_routes),
    Entry(few_users_with_a_heavy_tail),
    Entry(cache_hits_and_misses),
    Entry(every_workload_wanders),
    Entry(quiet_weekend, shortest=NEEDS_DAYS),
    Entry(load_grows_all_week, shortest=NEEDS_DAYS),
    Entry(ramp_and_cold_start),
    Entry(refused_for_a_second_a_day, shortest=OVER_BUDGET),
    Entry(one_user_of_an_llm),
    Entry(ages_by_a_tenth),
    Entry(real_noise_and_load, needs_nab=True),
    Entry(a_little_of_everything, shortest=NEEDS_A_NIGHT),
    Entry(llm_slows_down, Part.FAST, TOO_FEW_TURNS),
    Entry(one_workload_slows_down, Part.FAST, TOO_FEW_TURNS),
    Entry(step_under_daily_load, Part.FAST),
    Entry(errors_step_up, Part.UP, TOO_FEW_TURNS),
    Entry(partial_outage, Part.UP),
    Entry(repeated_hangs, Part.UP),
    Entry(unended_hang, Part.UP),
    Entry(one_workload_goes_wrong, Part.RIGHT, TOO_FEW_TURNS),
    Entry(accuracy_falls_late, Part.RIGHT, TOO_FEW_TURNS),
    Entry(replica_turns_slow, Part.FAST),
    Entry(maintenance_overruns, Part.UP, NEEDS_A_NIGHT),
    Entry(slow_for_hours_each_night, Part.FAST, NEEDS_DAYS),
]
