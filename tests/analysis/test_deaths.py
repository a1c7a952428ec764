"""Workers' exits, on runs whose every second is scripted."""

from math import comb

import numpy as np
import pytest

from loadeval.analysis.deaths import _fisher_p, worker_findings
from loadeval.analysis.events import Occurrence
from loadeval.analysis.figures import figures_of
from loadeval.analysis.run import Run
from loadeval.core.counts import CountArray
from loadeval.core.lives import WORKER_EXITS, WorkerExit, count_worker_exits
from loadeval.core.measures import ANSWERED, FAILED
from loadeval.core.progress import Ended, EventKind, Excuse
from loadeval.core.window import Window
from loadeval.messages.phrase import render
from loadeval.run.plan import make_plan
from tests.support.cli import write_scenario

LENGTH_S = 7200
EVERY_MINUTE = np.arange(30, LENGTH_S, 60)
FAILS = [("workers.cost_turns", "fail", "up"), ("workers.hide_leaks", "inconclusive", "steady")]
KILLED = [("workers.out_of_memory", "fail", "up"), FAILS[1]]


def at(seconds, count=1):
    return count * np.bincount(np.asarray(seconds, int), minlength=LENGTH_S)


@pytest.fixture
def judge(tmp_path):
    def findings(exits=(), kills=(), failed=None, turns=50, incidents=(), undated=0, **sections):
        scenario = write_scenario(tmp_path, "http://127.0.0.1:9/", **{"watch": None} | sections)
        plan = make_plan(scenario, "soak", LENGTH_S, {})
        plan.manifest.started = "2030-01-07T00:00:00+00:00"
        failed = at([]) if failed is None else failed
        window = Window(0, LENGTH_S, LENGTH_S)
        window.count("turns", ("dialogues", "ok"), int((turns - failed).sum()))
        window.seconds[FAILED, ""] = CountArray(0, failed)
        window.seconds[ANSWERED, "dialogues"] = CountArray(0, turns - failed)
        window.count(WORKER_EXITS, ("bot", WorkerExit.OUT_OF_MEMORY), undated)
        for how, seconds in ((WorkerExit.OTHER, exits), (WorkerExit.OUT_OF_MEMORY, kills)):
            for second in seconds:
                count_worker_exits(window, "bot", how, second + 0.5)
        run = Run.of_windows(plan.manifest, plan.scenario, [window], Ended.FINISHED)
        figures = figures_of(run.total, run.scenario, run.manifest)
        return list(worker_findings(run, figures, incidents))

    return findings


def outline(findings):
    return [(found.code, found.status, found.part) for found in findings]


def statuses(findings):
    return {found.status for found in findings}


def test_clean_recycling_is_a_note_with_the_count(judge):
    (note,) = judge(EVERY_MINUTE)
    assert (note.status, note.code, note.values["count"]) == ("note", "workers.recycled", "120")


@pytest.mark.parametrize("seen_after_s", [0, 1])
def test_deaths_that_each_cost_one_turn_fail_and_cast_doubt_on_the_resources(judge, seen_after_s):
    found = judge(EVERY_MINUTE, failed=at(EVERY_MINUTE - seen_after_s))
    assert outline(found) == FAILS
    assert "120 of 120 exits" in str(found[0].text)
    assert "00:00:30 UTC" in render(found[0].text, "zh")


@pytest.mark.parametrize(("deaths", "status"), [(2, "note"), (3, "fail")])
def test_it_takes_three_deaths_to_keep_costing_turns(judge, deaths, status):
    exits = EVERY_MINUTE[:deaths]
    assert judge(exits, failed=at(exits))[0].status == status


def test_a_rare_lost_turn_among_many_clean_exits_is_a_note(judge):
    (note,) = judge(EVERY_MINUTE, failed=at(EVERY_MINUTE[:5]))
    assert (note.status, note.values["costly"]) == ("note", "5")


@pytest.mark.parametrize("failed_per_s", [0.01, 0.3, 5])
def test_failures_that_come_anyway_are_not_blamed_but_those_on_top_are(judge, failed_per_s):
    habit = np.random.default_rng(1).poisson(failed_per_s, LENGTH_S)
    assert statuses(judge(EVERY_MINUTE, failed=habit, turns=1000)) == {"note"}
    assert outline(judge(EVERY_MINUTE, failed=habit + at(EVERY_MINUTE, 8), turns=1000)) == FAILS


def test_children_that_end_with_every_turn_of_a_quiet_run_are_not_blamed(judge):
    ends = np.arange(5, LENGTH_S, 10)
    assert statuses(judge(ends, failed=at(ends[::5]), turns=at(ends))) == {"note"}


def test_one_kill_for_memory_fails_though_no_turn_did(judge):
    assert outline(judge(kills=[100])) == outline(judge(undated=1)) == KILLED


def test_resources_that_were_not_asked_about_are_not_doubted(judge):
    assert outline(judge(kills=[100], watch=[])) == KILLED[:1]


def test_maintenance_excuses_the_deaths_inside_it(judge):
    events, inside = {"maintenance": ["20s..400s"]}, EVERY_MINUTE[:6]
    (note,) = judge(inside, kills=[100], failed=at(inside), events=events)
    assert (note.code, note.values["count"]) == ("workers.excused", "7")
    assert outline(judge(kills=[100, 500], events=events))[0] == KILLED[0]


def test_workers_and_crashes_draw_on_one_allowance(judge):
    events = {"allow": {"crash": 1}}
    crash = Occurrence(EventKind.CRASH, 50, 55, "", died_s=50, excused=Excuse.ALLOWANCE)
    assert statuses(judge(kills=[100], events=events)) == {"note"}
    assert statuses(judge(kills=[52], events=events, incidents=[crash])) == {"note"}
    assert "fail" in statuses(judge(kills=[100, 200], events=events))
    assert "fail" in statuses(judge(kills=[100], events=events, incidents=[crash]))
    exits = EVERY_MINUTE[:3]
    assert statuses(judge(exits, failed=at(exits), events=events)) == {"note"}


def test_the_exact_test_gives_fishers_figure_for_the_lady_tasting_tea():
    assert _fisher_p(4, 4, 0, 4) == pytest.approx(1 / comb(8, 4))
    assert _fisher_p(3, 4, 1, 4) == pytest.approx(17 / 70)
