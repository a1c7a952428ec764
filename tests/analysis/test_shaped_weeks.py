"""The verdict under a load that varies, on a bot whose every figure follows that load."""

import numpy as np
import pytest

from benchmarks.verdicts.system import DAY, HOUR
from tests.support.shaped import curve_of, office_week, shaped_soak, stages_of

ROWS_A_DAY, ROW_S = 288, 300
# These are levels by the minute.
SHAPES = {
    "a spike at the very end": [0.3] * 9 + [1],
    "a spike in the middle": [0.3] * 5 + [1] + [0.3] * 4,
    "a long rest at the end": [1] * 6 + [0] * 4,
    "a rest at the start": [0] * 3 + [1] * 7,
}


def reasons(summary):
    return {found.code for found in summary.findings if found.status in ("fail", "inconclusive")}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("leak_mb", "expected"), [(0, set()), (150, {"growing"})])
def test_only_a_leak_fails_whatever_the_shape(shape, leak_mb, expected):
    assert reasons(shaped_soak(stages_of(SHAPES[shape], 60), 600, leak_mb=leak_mb)) == expected


@pytest.mark.parametrize(("leak_mb", "expected"), [(0, set()), (150, {"growing"})])
def test_samples_set_aside_near_the_loads_jumps_are_no_holes(leak_mb, expected):
    stages = stages_of([0.4, 1, 0.4, 0] * 3, 14)
    assert reasons(shaped_soak(stages, 12 * 14, leak_mb=leak_mb)) == expected


def test_ageing_is_judged_as_far_as_the_load_has_a_like():
    profile = stages_of(SHAPES["a spike at the very end"], 60)
    assert "phases.no_like_load" in [text.code for text in shaped_soak(profile, 600).not_judged]
    assert "ageing" in reasons(shaped_soak(profile, 600, slow_from_s=330))


def test_memory_that_rises_with_an_endless_slope_is_neither_a_leak_nor_stable():
    found = reasons(shaped_soak([{"for": "600s", "to": "100%"}], 600))
    assert found == {"undecided", "unlike_load"}  # Its latency rises with the slope too.


@pytest.fixture
def traffic(public_data):
    path = public_data / "nab" / "elb_request_count_8c0756.csv"
    amounts = np.loadtxt(path, delimiter=",", skiprows=1, usecols=1)

    def week_from(day):
        week = amounts[ROWS_A_DAY * day : ROWS_A_DAY * (day + 7)]
        return week / week.max()

    return week_from


@pytest.mark.accuracy
@pytest.mark.parametrize("day", range(7))
def test_a_week_of_real_traffic_from_any_day(traffic, day):
    levels = traffic(day)
    curve = curve_of(levels, ROW_S)
    assert reasons(shaped_soak(curve, seed=day)) == set()
    assert reasons(shaped_soak(curve, seed=day, leak_mb=100)) == {"growing"}
    peak_s = int(levels.argmax()) * ROW_S
    assert shaped_soak(curve, seed=day, slow_from_s=peak_s).parts["fast"] == "fail"


@pytest.mark.accuracy
@pytest.mark.parametrize("day", range(7))
def test_a_week_of_office_hours_from_any_day(day):
    levels = office_week(day)
    levels[(day + 1) * DAY // HOUR - 1] = 1  # On the last of these days, the spike ends the run.
    stages = stages_of(levels, HOUR)
    assert reasons(shaped_soak(stages, seed=day)) == set()
    assert reasons(shaped_soak(stages, seed=day, leak_mb=100)) == {"growing"}


@pytest.mark.parametrize(("leak_mb", "expected"), [(0, set()), (150, {"growing"})])
def test_a_log_whose_load_varies_is_judged_at_like_load_too(leak_mb, expected):
    stages = stages_of([0.3] * 4 + [1] + [0.3] * 3 + [1] * 2, 60)
    assert reasons(shaped_soak(stages, 600, leak_mb=leak_mb, imported=True)) == expected
