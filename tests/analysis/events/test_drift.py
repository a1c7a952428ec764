import numpy as np
import pytest

from loadeval.core.histogram import Histogram
from tests.analysis.events.simulate import Bot, detect, spans, timeline

WEEK_S = 7 * 86400
FAULTS = {
    "errors": ("errors", {"errors": 0.5}),
    "misheard": ("wrong_answers", {"misheard": 1.0}),
    "slow": ("slowdown", {"median_ms": 100}),
}


def noisy(per_s):
    """Wrong and failing now and then, with latency that wanders threefold and has spikes."""

    def bot(at_s, random):
        median_ms = 2 * 3 ** np.sin(at_s / 500) * (40 if random.random() < 0.01 else 1)
        return Bot(per_s, median_ms, 0.8, errors=0.002, wrong=0.1, misheard=0.05)

    return bot


@pytest.mark.parametrize(("per_s", "users"), [(2, 1), (40, 10), (50_000, 64)])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_in_the_last_sixth_of_40_s_is_found(fault, per_s, users):
    kind, changes = FAULTS[fault]
    if fault == "errors" and per_s == 2:
        changes = {"errors": 1.0}
    for seed in range(5):
        windows = timeline((34, Bot(per_s)), (40, Bot(per_s, **changes)), seed=seed)
        findings, _ = detect(windows, load={"users": users})
        [(found, start_s, end_s)] = spans(findings)
        assert found == kind
        assert 33 <= start_s <= 36
        assert end_s >= 37


@pytest.mark.parametrize("per_s", [2, 50_000])
@pytest.mark.parametrize("kind", ["errors", "wrong_answers", "slowdown"])
def test_a_slow_decline_is_found(kind, per_s):
    def bot(at_s, _):
        part = at_s / 20_000
        changes = {
            "errors": {"errors": 0.002 + 0.04 * part},
            "wrong_answers": {"wrong": 0.1 + 0.2 * part},
            "slowdown": {"median_ms": 100 + 300 * part},
        }
        return Bot(per_s, 100, errors=0.002, wrong=0.1).but(**changes[kind])

    findings, _ = detect(timeline((20_000, bot), length_s=10))
    assert list(findings.counts) == [kind]
    assert findings.counts[kind] <= 3


def test_a_target_that_never_shows_its_slots_has_not_got_worse():
    assert detect(timeline((60, Bot(50_000, misheard=1.0))))[0].events == []


def test_a_short_burst_is_not_diluted():
    well = Bot(errors=0.002)
    findings, _ = detect(timeline((3000, well), (3002, Bot(errors=0.9)), (3500, well)))
    assert spans(findings) == [("errors", 3000, 3002)]


def test_errors_that_the_scenario_accepts_are_no_event():
    assert detect(timeline((60, Bot(errors=0.05))))[0].counts == {"errors": 1}
    assert not detect(timeline((60, Bot(errors=0.05))), gates=["turns.error_rate < 0.1"])[0].counts


def test_failures_that_end_late_and_together_are_no_fall():
    def bot(at_s, _):  # a fifth of 1,000 users loop, and all reach max_turns in the same second
        return Bot(800, wrong=1.0) if at_s % 20 == 19 else Bot(800)

    assert detect(timeline((200, bot)), load={"users": 1000})[0].events == []


def test_a_dialogues_slower_last_turns_are_no_slowdown():
    def bot(at_s, _):  # 200 users in step, who take 30 s over a dialogue
        return Bot(26, median_ms=20 if at_s % 30 < 18 else 200)

    assert detect(timeline((300, bot)), load={"users": 200})[0].events == []


@pytest.mark.parametrize("excuse", ["ramp", "saturated", "lag"])
def test_slowness_that_is_not_the_targets_is_no_slowdown(excuse):
    windows = list(timeline((15, Bot()), (40, Bot(median_ms=60))))
    for window in windows[15:]:
        if excuse == "saturated":
            window.count("worker_ns", ("saturated",), 1e9)
        if excuse == "lag":
            window.histograms["lag", ""] = Histogram()
            window.histograms["lag", ""].record(np.full(20, 30_000_000))
    assert detect(windows, load={"ramp": 20 if excuse == "ramp" else 0})[0].events == []


@pytest.mark.parametrize("per_s", [2, 40, 50_000])
def test_healthy_short_soaks_raise_nothing(per_s):
    for seed in range(30):
        assert detect(timeline((40, noisy(per_s)), seed=seed), load={"users": 2})[0].events == []


@pytest.mark.parametrize("seconds", [WEEK_S // 28, pytest.param(WEEK_S, marks=pytest.mark.slow)])
@pytest.mark.parametrize("per_s", [2, 200, 50_000])
def test_a_healthy_noisy_target_raises_nothing(per_s, seconds):
    findings, _ = detect(timeline((seconds, noisy(per_s)), length_s=10))
    assert (findings.events, findings.stalled_s) == ([], 0)
