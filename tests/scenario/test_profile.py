import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from loadeval.core.errors import InputError
from loadeval.scenario.load import load_scenario
from loadeval.scenario.root import from_plain, to_plain
from loadeval.scenario.secrets import masked
from tests.scenario.test_timeline import timeline
from tests.support.cli import write_scenario

DAY = [
    {"for": "10s", "to": "100%"},
    {"for": "20s", "at": "100%"},
    {"for": "5s", "at": "300%", "name": "spike"},
    {"for": "5s", "to": "100%", "name": "spike"},
    {"for": "10s", "at": "0%", "name": "rest"},
    {"for": "10s", "at": "50%"},
]
STAGES = st.lists(
    st.builds(
        lambda seconds, key, percent: {"for": seconds, key: f"{percent}%"},
        st.integers(1, 50),
        st.sampled_from(["at", "to"]),
        st.sampled_from([0, 0, 7, 100, 333]),
    ),
    max_size=5,
).map(lambda stages: [*stages, {"for": 3, "to": "10%"}])


def test_stages_hold_slope_and_repeat():
    plan = timeline(profile=DAY)
    levels = [plan.level_at(at_s) for at_s in (0, 5, 10, 30, 37.5, 40, 50, 60, 65, 6065, 6090)]
    assert levels == approx([0, 0.5, 1, 3, 2, 0, 0.5, 0.5, 0.75, 0.75, 3])
    assert plan.mean_level(0, 60) == approx((5 + 20 + 15 + 10 + 0 + 5) / 60)
    peaks = [plan.peak_level(*span) for span in ((0, 5), (0, 30), (37.5, 80), (41, 49), (0, 1e9))]
    assert peaks == approx([0.5, 1, 2, 0, 3])


def test_the_spans_of_named_phases():
    plan = timeline(profile=DAY)
    assert plan.names == ["spike", "rest"]
    assert list(plan.named_spans(32, 95)) == [
        ("spike", 32, 40),
        ("rest", 40, 50),
        ("spike", 90, 95),
    ]
    assert [plan.name_at(at_s) for at_s in (29, 30, 40, 50)] == ["", "spike", "rest", ""]


def test_a_ramp_comes_once_before_the_profile():
    plan = timeline(ramp=10, profile=[{"for": 5, "at": "200%"}, {"for": 5, "at": 0}])
    assert [plan.level_at(at_s) for at_s in (5, 10, 15, 20)] == [1, 2, 0, 2]


@given(STAGES, st.floats(0, 500))
def test_the_planned_load_is_the_area_and_no_arrival_is_due_in_a_rest(stages, at_s):
    plan = timeline(profile=stages)
    times = np.linspace(0, at_s, 1001)
    area = np.mean([plan.level_at(t) for t in (times[1:] + times[:-1]) / 2]) * at_s
    assert plan.load_until(at_s) == approx(area, rel=0.02, abs=0.01 * at_s + 1e-6)
    due_s = plan.time_of_load(plan.load_until(at_s))
    assert plan.load_until(due_s) == approx(plan.load_until(at_s), abs=1e-6)
    assert due_s > at_s - 0.01 and plan.peak_level(due_s, due_s + 0.1) > 0


def test_a_profile_is_stored_as_it_was_written(tmp_path):
    scenario = load_scenario(write_scenario(tmp_path, "http://bot", load={"profile": DAY}))
    assert to_plain(from_plain(masked(scenario, [])))["load"] == to_plain(scenario)["load"]
    assert (scenario.load.peak, scenario.load.peak_users) == (3, 30)


@pytest.mark.parametrize(
    ("load", "error"),
    [
        ({"profile": []}, "no stage is above 0%"),
        ({"profile": [{"for": 5, "at": 0}]}, "no stage is above 0%"),
        ({"profile": [{"for": 5, "at": 50}]}, r"line \d+: load.profile\[0\].at: '50' is not a"),
        ({"profile": [{"for": 5, "to": "-5%"}]}, "is not a share"),
        ({"profile": [{"for": 5}]}, r"profile\[0\]: give either"),
        ({"profile": [{"for": 5, "at": "1%", "to": "2%"}]}, "give either"),
        ({"profile": [{"at": "1%"}]}, "missing the key 'for'"),
        ({"profile": [{"for": 0, "at": "1%"}]}, "10ms or more"),
        ({"profile": [{"for": 0.1, "at": "1%"}]}, "1s or more together"),
        ({"profile": [{"for": 5, "at": "1%", "name": "a\nb"}]}, "one line"),
        ({"profile": [{"for": 5, "at": "99999999%"}]}, "limit of 1,000,000 users"),
        ({"profile": [{"for": 5, "to": "9%"}], "ramp": 5}, "already slopes from 0%"),
        ({"profile": "week.csv"}, "load.profile: expected"),
    ],
)
def test_a_bad_profile_is_refused_with_its_cause(tmp_path, load, error):
    with pytest.raises(InputError, match=error):
        load_scenario(write_scenario(tmp_path, "http://bot", load=load))
