"""What counts as a spike, and what a load that varies could hide."""

import numpy as np
import pytest

from benchmarks.verdicts.system import HOUR
from loadeval.analysis.load_shape import LoadShape
from loadeval.analysis.spike_times import _of_curve
from loadeval.analysis.summary import summarize
from loadeval.record.load import read_run
from loadeval.record.store import Record
from loadeval.report.figure_lines import figure_rows
from tests.analysis.test_phases import simulation
from tests.support.shaped import shaped_soak, stages_of
from tests.support.virtual_bot import Bot, during


def stages(*pairs):
    return [{"for": length, "at": f"{level}%"} for length, level in pairs]


STEPS = stages((12, 100), (2, 140), (2, 200), (2, 290), (60, 100))
STAYS_HIGHER = stages((13, 100), (5, 300), (60, 120))
WAS_AS_HIGH = stages((5, 120), (8, 100), (5, 300), (60, 120))


@pytest.mark.parametrize(
    ("profile", "slow_until_s", "status"),
    [
        (STEPS, 18, "pass"),
        (STEPS, 99, "fail"),
        (STAYS_HIGHER, 18, "pass"),
        (STAYS_HIGHER, 99, "inconclusive"),
        (WAS_AS_HIGH, 99, "fail"),
    ],
)
def test_a_spike_is_judged_however_it_is_reached_and_left(tmp_path, profile, slow_until_s, status):
    result = simulation(tmp_path, Bot(during(14, slow_until_s, 0.2, 0.05)), *profile).run("34s")
    assert [spike["status"] for spike in result.summary["spikes"]] == [result.verdict] == [status]


def test_the_terminal_says_when_it_shows_only_some_of_the_spikes(tmp_path):
    result = simulation(tmp_path, Bot(), *stages((12, 100), (2, 300), (6, 100))).run("140s")
    assert len(result.summary["spikes"]) == 7
    with Record(result.folder) as record:
        rows = figure_rows(summarize(read_run(record)))
    assert "and more, which summary.json lists" in [text for _, text in rows]


def test_office_hours_are_no_spike(tmp_path):
    day = stages((4, 30), (6, 100), (2, 300), (10, 100), (6, 30))
    spikes = simulation(tmp_path, Bot(), *day).run("28s").summary["spikes"]
    assert [(spike["start_s"], spike["end_s"]) for spike in spikes] == [(10, 12)]


def test_a_noisy_plateau_in_a_curve_is_no_spike():
    hours = np.arange(7 * 24 * 12) % (24 * 12) / 12
    levels = np.interp(hours, [0, 1, 2, 10, 12, 16, 16.01, 24], [3, 3, 10, 10, 3, 3, 1, 1])
    levels[(hours >= 5) & (hours < 5.1)] = 30
    levels *= np.random.default_rng(1).normal(1, 0.1, len(levels))
    spikes = _of_curve(LoadShape(levels.repeat(300), 2, is_planned=False))
    assert [spike.start_s / HOUR for spike in spikes] == list(range(5, 7 * 24, 24))


@pytest.mark.parametrize(("per_s", "codes"), [(0, []), (0.1, ["unlike_load"])])
def test_ageing_under_a_load_that_only_rises_is_a_doubt(tmp_path, per_s, codes):
    bot = Bot(lambda at_s: 0.02 * (1 + per_s * at_s))
    assert simulation(tmp_path, bot, {"for": 50, "to": "150%"}).soak("50s").codes == codes


def test_a_spike_early_on_leaves_no_ageing_unjudged(tmp_path):
    result = simulation(tmp_path, Bot(), *stages((12, 100), (5, 300), (60, 100))).soak("45s")
    assert not any("same load" in text for text in result.summary["not_judged"])


@pytest.mark.parametrize(("slower_by", "verdict"), [(1, "pass"), (8, "fail")])
def test_ageing_that_shows_only_in_spikes_fails(slower_by, verdict):
    profile = stages_of([0.3] * 4 + [1] + [0.3] * 7, 10)
    summary = shaped_soak(profile, 840, peaks_slower_by=slower_by)
    is_named = any("in a spike" in str(reason) for reason in summary.reasons)
    assert (summary.verdict, is_named) == (verdict, slower_by > 1)
