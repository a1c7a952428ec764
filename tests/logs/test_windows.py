"""Windows made from columns of requests, against counts taken one request at a time."""

from collections import Counter
from datetime import UTC, datetime

import numpy as np
import pytest

from loadeval.analysis.history import era_of, rolled_up
from loadeval.analysis.seconds import Stretch
from loadeval.core import measures
from loadeval.core.progress import Period
from loadeval.logs.plan import manifest_of, scenario_of
from loadeval.logs.requests import OUTCOME_CODES, OUTCOMES, Requests
from loadeval.logs.windows import windows_of
from loadeval.scenario.gate import Gate

S, MS = 10**9, 10**6
NAMES = ["chat", "search"]
STARTED = datetime(2030, 1, 7, tzinfo=UTC)


def build(requests, span_s, window_s=1, batch=10**9, gaps=()):
    scenario = scenario_of("log.jtl", NAMES, NAMES)
    manifest = manifest_of(scenario, STARTED, span_s)
    manifest.window_s = window_s
    requests = requests.by_start()
    batches = [requests[at : at + batch] for at in range(0, len(requests), batch)]
    return list(windows_of(batches, scenario, manifest, gaps)), manifest


def seconds(window, name, workload=None, stop=60):
    return Stretch(0, stop, 0, window.seconds).column(name, workload).tolist()


@pytest.fixture(scope="module")
def mixed():
    random, count = np.random.default_rng(1), 600
    kinds = ["ok"] * 8 + ["timeout", "refused", "http_500", "tester_limit", "cut_off"]
    return Requests.of(
        start_ns=random.integers(0, 40_000, count) * MS,
        elapsed_ns=np.minimum(random.lognormal(6, 1.6, count), 19_000).astype(int) * MS,
        workload=random.integers(0, 2, count),
        outcome=[OUTCOME_CODES[kind] for kind in random.choice(kinds, count)],
        right=random.integers(-1, 2, count),
        user=random.integers(0, 5, count),
    )


@pytest.mark.parametrize(("window_s", "batch"), [(1, 10**9), (10, 7), (60, 1)])
def test_a_turn_belongs_to_the_window_and_the_second_in_which_it_ends(mixed, window_s, batch):
    windows, _ = build(mixed, 60, window_s, batch)
    rows = [
        (end // S, NAMES[workload], OUTCOMES[outcome])
        for end, workload, outcome in zip(mixed.end_ns, mixed.workload, mixed.outcome, strict=True)
        if OUTCOMES[outcome] != "cut_off"
    ]
    assert [window.start_s for window in windows] == list(range(0, 60, window_s))
    for window in windows:
        own = Counter(row[1:] for row in rows if window.start_s <= row[0] < window.end_s)
        assert window.counters.get("turns", {}) == own
    whole, counts = rolled_up(windows), Counter(rows)

    def expected(names, *kinds):
        return [sum(counts[at, n, kind] for n in names for kind in kinds) for at in range(60)]

    assert seconds(whole, measures.ANSWERED, "chat") == expected(["chat"], "ok")
    assert seconds(whole, measures.FAILED) == expected(NAMES, "timeout", "refused", "http_500")
    assert seconds(whole, measures.OVERDUE) == expected(NAMES, "timeout")
    assert seconds(whole, measures.UNREACHABLE) == expected(NAMES, "refused")


@pytest.mark.parametrize(("window_s", "batch"), [(1, 10**9), (10, 7)])
@pytest.mark.parametrize("age_s", [1, 4, 16])
def test_waits_agree_with_a_count_at_every_millisecond(mixed, window_s, batch, age_s):
    whole = rolled_up(build(mixed, 60, window_s, batch)[0])
    own, waiting = mixed[mixed.workload == 1], np.zeros(60_000, int)
    for start, end in zip(own.start_ns // MS, own.end_ns // MS, strict=True):
        waiting[start + 1000 * age_s : end] += 1
    by_second = waiting.reshape(60, 1000)
    assert waiting.any()
    assert seconds(whole, measures.most_waiting(age_s), "search") == by_second.max(1).tolist()
    assert seconds(whole, measures.waiting_ms(age_s), "search") == by_second.sum(1).tolist()


def test_latencies_are_those_of_answers_and_timeouts(mixed):
    whole = rolled_up(build(mixed, 60)[0])
    ms = mixed.elapsed_ns[mixed.has_outcome("ok", "timeout")] / MS
    percentiles = np.percentile(ms, [50, 99], method="inverted_cdf")
    assert whole.histogram("latency").percentiles_ms(50, 99) == pytest.approx(percentiles, 1e-3)
    bands = [(ms < 100).sum(), ((ms >= 100) & (ms <= 200)).sum(), (ms > 200).sum()]
    assert [whole.total("bands", band) for band in "012"] == bands
    assert sum(counts.counts.sum() for counts in whole.items.values()) == len(ms)


def test_only_requests_with_a_verdict_are_judged():
    failed = OUTCOME_CODES["http_500"]
    outcomes, right = [0, 0, 0, failed, failed, failed], [1, 0, -1, 1, 0, -1]
    whole = rolled_up(build(Requests.of(0, MS, 0, outcomes, right), 1)[0])
    assert whole.by("cases", 2) == whole.by("judged", 1) == {"right": 1, "wrong": 1, "failed": 2}


def test_users_stay_while_nothing_ends_and_the_last_instant_counts():
    requests = Requests.of([0, 0, S], [MS, MS, 4 * S], active_users=[2, 4, 1])
    whole = rolled_up(build(requests, 5, batch=1)[0])
    assert seconds(whole, measures.USER_MS, stop=5) == [3000, 3000, 3000, 3000, 1000]
    assert (whole.total("user_s"), whole.total("turns"), whole.end_s) == (13, 3, 5)


def test_a_gap_has_no_windows():
    requests = Requests.of([0, 12 * S, 7215 * S], MS)
    windows, _ = build(requests, 7220.5, 10, gaps=[Period(13, 7215)])
    spans = [(window.start_s, window.end_s, window.total("turns")) for window in windows]
    assert spans == [(0, 10, 1), (10, 13, 1), (7215, 7220, 1), (7220, 7220.5, 0)]


def test_each_era_holds_the_users_latencies_of_its_own_turns():
    windows, manifest = build(Requests.of(np.arange(140) * S, MS, user=3), 140)
    eras = {
        era_of(window.start_s, manifest): window.items[measures.USER_LATENCY, "chat"].counts.sum()
        for window in windows
        if window.items
    }
    assert eras == dict.fromkeys(range(14), 10)


@pytest.mark.parametrize(
    ("span_s", "gates", "window_s"),
    [
        (600, [], 1),
        (7 * 86400, [], 600),
        (7 * 86400, ["turns.error_rate < 0.1 in every 5m"], 60),
        (7 * 86400, ["turns.error_rate < 0.1 in every 3s"], 1),
    ],
)
def test_long_logs_have_long_windows_unless_a_gate_needs_short_ones(span_s, gates, window_s):
    scenario = scenario_of("log.jtl", NAMES, gates=[Gate(gate) for gate in gates])
    assert manifest_of(scenario, STARTED, span_s).window_s == window_s
