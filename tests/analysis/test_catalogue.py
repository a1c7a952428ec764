"""The catalogue's simulation gives the windows that a plain closed loop does."""

import random
from math import inf

import numpy as np
import pytest

from benchmarks.verdicts import broken, command, healthy, held_out
from benchmarks.verdicts.blocks import Blocks
from benchmarks.verdicts.draft import Draft
from benchmarks.verdicts.entry import Entry
from benchmarks.verdicts.simulate import plan_of, simulate
from benchmarks.verdicts.system import DAY, HOUR, MINUTE, WEEK, Route
from loadeval.analysis.history import rolled_up, total_of
from loadeval.analysis.seconds import Stretch
from loadeval.analysis.verdict import Part, Status
from loadeval.core import measures
from loadeval.logs.requests import OUTCOME_CODES, Requests
from loadeval.logs.windows import windows_of
from loadeval.scenario.timeline import Timeline

pytestmark = pytest.mark.accuracy
TUNING = healthy.ENTRIES + broken.ENTRIES
BOTH_WAYS = pytest.mark.parametrize("most_single_turns", [inf, 0], ids=["singly", "in bulk"])
LENGTH_S = HOUR


def mixed_routes_that_slow_down():
    draft = Draft(np.random.default_rng(1), LENGTH_S)
    draft.set_users(20)
    draft.system.timeout_s = 60
    draft.main.routes = [Route(1, 200, 0.6), Route(0.15, 2500, 0.3)]
    draft.slow_by(2, draft.creep())
    return draft.system


def hang_and_outage():
    draft = Draft(np.random.default_rng(2), LENGTH_S)
    draft.set_users(20)
    draft.system.hold(300, 500)
    draft.system.fail("refused", [(700, 900)], pause_s=0.75)
    draft.system.fail("http_500", [(0, LENGTH_S)], 0.01)
    return draft.system


def plain_windows(system, seed=1):
    """Each user takes one turn after another, and the import of a log counts them."""
    rng, rows, routes = random.Random(seed), [], system.workloads[0].routes
    weights = [route.weight for route in routes]
    for user in range(system.users):
        now_s = 0
        while (now_s := now_s + rng.uniform(*system.think_s)) < system.length_s:
            second, (route,) = int(now_s), rng.choices(routes, weights)
            took_s = route.median_ms / 1000 * system.slowness[second]
            took_s *= rng.lognormvariate(0, route.spread)
            if system.held_share[second]:
                took_s += system.held_until_s[second] - now_s
            outcome, pause_s = "timeout" if took_s > system.timeout_s else "ok", 0
            for failure in system.failures:
                if rng.random() < failure.share[second]:
                    outcome, took_s, pause_s = failure.kind, 0.003, failure.pause_s
                    break
            took_s = min(took_s, system.timeout_s)
            if now_s + took_s < system.length_s:
                rows.append((now_s * 1e9, took_s * 1e9, OUTCOME_CODES[outcome], user))
            now_s += took_s + pause_s
    starts_ns, elapsed_ns, outcomes, users = np.array(rows).T
    requests = Requests.of(starts_ns, elapsed_ns, outcome=outcomes, user=users)
    scenario, manifest = plan_of(system)
    manifest.window_s = MINUTE
    return list(windows_of([requests.by_start()], scenario, manifest))


def traits(windows):
    whole = rolled_up(windows)

    def seconds(name, workload="main"):
        return whole.per_second(name, workload).between(0, int(whole.end_s))

    waiting, answered = seconds(measures.most_waiting(1)), seconds(measures.ANSWERED)
    mean_logs = seconds(measures.LOG_LATENCY)[answered > 0] / answered[answered > 0]
    p50_ms, p90_ms, p99_ms = whole.histogram("latency").percentiles_ms(50, 90, 99)
    return {
        "answered": answered.sum(),
        "failed": Stretch(0, int(whole.end_s), 0, whole.seconds).column(measures.FAILED).sum(),
        "p50_ms": p50_ms,
        "p90_ms": p90_ms,
        "p99_ms": p99_ms,
        "typical_ms": np.exp(mean_logs.mean() / measures.LOG_SCALE) / 1000,
        "spread_of_seconds": np.ptp(np.percentile(mean_logs, [10, 90])),
        "mean_waiting": waiting.mean(),
        "spread_of_waiting": waiting.std(),
        "persistence_of_waiting": np.corrcoef(waiting[1:], waiting[:-1])[0, 1],
        "waited_past_2_s": seconds(measures.waiting_ms(2)).sum(),
    }


@BOTH_WAYS
@pytest.mark.parametrize("make", [mixed_routes_that_slow_down, hang_and_outage])
def test_windows_agree_with_a_plain_closed_loop(make, most_single_turns):
    system = make()
    run = simulate(system, np.random.default_rng(3), most_single_turns)
    assert traits(run.history.hours()) == pytest.approx(traits(plain_windows(system)), rel=0.08)


@BOTH_WAYS
def test_every_count_of_the_same_turns_agrees(most_single_turns):
    run = simulate(hang_and_outage(), np.random.default_rng(4), most_single_turns)
    whole, era = rolled_up(run.history.hours()), total_of(run.history.eras())
    turns = whole.by("turns", 1)
    assert set(turns) == {"ok", "timeout", "refused", "http_500"}
    assert whole.per_second(measures.ANSWERED, "main").counts.sum() == turns["ok"]
    assert whole.per_second(measures.UNREACHABLE).counts.sum() == turns["refused"]
    assert whole.per_second(measures.OVERDUE).counts.sum() == turns["timeout"]
    assert whole.total("judged") == whole.total("started") == sum(turns.values())
    assert whole.total("parked_s") == pytest.approx(0.75 * turns["refused"])
    timed = turns["ok"] + turns["timeout"]
    assert whole.histogram("latency").count == timed
    assert era.per_item(measures.USER_LATENCY, "main").counts.sum() == timed
    wrong, right = era.per_item(measures.CASES, "main").counts.reshape(-1, 2).sum(axis=0)
    assert (right, right + wrong) == (whole.total("judged", "main", "right"), turns["ok"])
    assert era.total("labels", "main", "right") == right


@BOTH_WAYS
def test_one_user_never_waits_twice_at_once(most_single_turns):
    draft = Draft(np.random.default_rng(5), HOUR)
    draft.set_users(1, (0, 0))
    draft.main.routes = [Route(1, 300, 0.3), Route(1, 2000, 0.5)]
    whole = rolled_up(simulate(draft.system, draft.rng, most_single_turns).history.hours())
    assert whole.per_second(measures.most_waiting(1), "main").counts.max() == 1
    assert whole.total("busy_ns") / 1e9 == pytest.approx(HOUR, rel=0.03)


@pytest.mark.parametrize(
    ("length_s", "count"), [(MINUTE, 60), (HOUR, 60), (DAY, 1440), (WEEK, 168)]
)
def test_blocks_are_those_of_the_record(length_s, count):
    scenario, manifest = plan_of(Draft(np.random.default_rng(6), length_s).system)
    assert len(Blocks(manifest, Timeline(scenario)).windows) == count


def test_a_third_of_each_list_is_held_out():
    held_broken = sum(bool(entry.fails) for entry in held_out.ENTRIES)
    assert len(broken.ENTRIES) == 2 * held_broken >= 18
    assert len(healthy.ENTRIES) == 2 * (len(held_out.ENTRIES) - held_broken) >= 18
    everything = TUNING + held_out.ENTRIES
    assert len({entry.name for entry in everything}) == len(everything)


def test_every_system_that_fits_a_minute_runs():
    for entry in TUNING + held_out.ENTRIES:
        if entry.shortest.length_s == MINUTE and not entry.needs_nab:
            assert entry.run(MINUTE, seed=1).total.total("turns"), entry.name


def test_a_seed_decides_the_whole_run():
    first, again, other = (TUNING[0].run(MINUTE, seed).total.counters for seed in (1, 1, 2))
    assert first == again != other


def test_the_table_tells_a_failure_of_the_wrong_part_from_a_right_one(capsys):
    entry = Entry(broken.hang, Part.UP)
    verdicts = [
        (Status.PASS, []),
        (Status.FAIL, [Part.FAST]),
        (Status.FAIL, [Part.UP, Part.FAST]),
        (Status.FAIL, [Part.UP]),
    ]
    results = [command.Result(entry, 1, verdict, parts, [], 0, 0) for verdict, parts in verdicts]
    command.print_table(results)
    assert [result.is_right for result in results] == [False, False, True, True]
    assert capsys.readouterr().out.splitlines()[2:] == [
        "| hang | up | 1 |  | 3 | 1 | fast 2 |",
        "| **all broken** |  | 1 (25.0%) | 0 (0.0%) | 3 (75.0%) | 1 (25.0%) | fast 2 |",
    ]


def test_the_command_runs_what_it_can_and_says_what_it_left_out(capsys, monkeypatch):
    monkeypatch.delenv("LOADEVAL_TEST_DATA", raising=False)
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    only = "^long_outage|label_lost|real_load"
    command.main(["--lengths", "minute", "--seeds", "2", "--only", only])
    printed = capsys.readouterr().out
    assert "| long_outage | up |  |  | 2 |" in printed
    assert "label_lost is left out: a minute has too few turns" in printed
    assert "real_load_curve is left out: it needs the folder nab" in printed
