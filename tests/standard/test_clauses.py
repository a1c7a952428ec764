from copy import deepcopy

import pytest
from msgspec import structs

from loadeval.analysis.verdict import Part, Status
from loadeval.core.audit import DataStatus
from loadeval.core.seal import Seal
from loadeval.scenario.gate import Gate
from loadeval.standard.data_needs import pooled
from loadeval.workloads.suite.figures import Table3Figures
from tests.standard.campaigns import clauses, evidence, met, reasons, simulation
from tests.standard.test_audit import just_enough, texts

ALL = {"5.1", "5.5", "6.1", "7.1", "7.2"}


@pytest.fixture
def run(passing):
    return evidence(passing)


def set_gate(run, text, status="pass"):
    """Puts this gate in place of the one on the same figure."""
    gate = Gate(text)
    [old] = [result for result in run.summary.gates if result.path == gate.path]
    old.gate, old.limit, old.status = text, gate.limit, Status(status)
    return run


def another(run, **changes):
    other = deepcopy(run)
    other.summary.run = structs.replace(other.summary.run, id="other", **changes)
    return other


def as_a_week(run):
    soak = another(run, command="soak")
    soak.summary.stability.meets_standard, soak.summary.stability.unmet = True, []
    return soak


def test_data_that_meets_the_audit_lets_clauses_be_met(run):
    assert met(run) == ALL
    assert {clauses(run)[number].status for number in ("5.3", "5.4")} == {"for_lab"}
    assert clauses(run)["6.3"].status == clauses(run)["7.3"].status == "not_tested"


def test_one_text_short_keeps_every_clause_on_the_system_from_being_met(tmp_path):
    groups = just_enough()
    groups["small_talk"].pop()
    run = evidence(simulation(tmp_path, groups=groups).eval().folder)
    (tmp_path / "s.jsonl").unlink()
    assert met(run) == met(as_a_week(run)) == {"5.5"}
    found = clauses(run)
    assert (found["5.1"].status, found["6.1"].status) == ("not_met", "not_judged")
    assert "small talk (999 of 1,000)" in reasons(found["5.1"])


def test_another_runs_data_does_not_stand_in_for_a_clauses_own(run, tmp_path):
    groups = {"one": texts(1, "weather", business="weather")}
    small = evidence(simulation(tmp_path, groups=groups).eval().folder)
    for row in small.audit.whole.requirements:  # With these gone, the two runs' data meets 5.1.
        row.business = row.business and "bank"
    run.summary.gates = []
    assert met(run, small, as_a_week(small)) == {"5.1", "5.5"}
    assert "“weather” (1 of 200)" in reasons(clauses(run, small)["6.1"])


def test_runs_counts_are_not_added_up(run):
    half = deepcopy(run.audit.whole)
    [row] = [row for row in half.requirements if row.class_ == "sensitive"]
    row.has, row.status = 500, DataStatus.SHORT
    assert pooled([half, half]).status is DataStatus.SHORT
    assert pooled([half, run.audit.whole]).status is DataStatus.MET


def test_cases_that_were_never_sent_do_not_count(tmp_path):
    run = evidence(simulation(tmp_path, load={"users": 2}).run("5s").folder)
    assert met(run) == {"5.5"}
    assert "of the 3,311 cases of s were judged" in reasons(clauses(run)["6.1"])


def test_a_record_without_the_audit_says_why_it_meets_nothing(run):
    run.audit = None
    assert met(run) == {"5.5"}
    assert "did not keep the audit" in reasons(clauses(run)["7.2"])


@pytest.mark.parametrize("empty", ["suites.s.precision >= 0", "suites.s.precision <= 1"])
def test_a_gate_that_nothing_could_fail_is_no_requirement(run, empty):
    assert met(set_gate(run, empty)) == ALL - {"6.1", "7.1"}


def test_met_needs_a_whole_unchanged_run_on_a_real_target(run):
    down, killed, altered = deepcopy(run), deepcopy(run), deepcopy(run)
    down.summary.parts[Part.UP] = Status.FAIL
    killed.summary.coverage.ended, killed.summary.verdict = "killed", Status.INCONCLUSIVE
    altered.summary.seal = Seal.BROKEN
    assert (met(down), met(killed)) == (ALL - {"7.2"}, {"5.1"})
    demo = another(run, demo=True)
    assert met(altered) == met(demo) == set()
    demo.summary.suites["s"].function = "sensitive"
    assert met(run, demo) == ALL


def test_simulated_dialogues_do_not_meet_the_multi_turn_clause(healthy):
    clause = clauses(evidence(healthy))["6.12"]
    assert (clause.status, "simulated dialogues" in reasons(clause)) == ("not_judged", True)


def test_stability_is_met_only_by_the_standards_test(run, healthy, faulty):
    assert clauses(evidence(healthy))["7.3"].status == "not_judged"
    assert clauses(evidence(faulty))["7.3"].status == "not_met"
    week = as_a_week(run)
    assert "7.3" in met(run, week)
    run.summary.suites["s"].function = "sensitive"
    assert "left out functions that other runs tested" in reasons(clauses(run, week)["7.3"])


def test_a_requirement_is_applied_to_the_figure_of_table_3s_footnote(run):
    suite = set_gate(run, "suites.s.recall >= 0.9", "fail").summary.suites["s"]
    suite.recall, suite.table_3 = 0.8, Table3Figures(1, 0.95, 0.95)
    assert "6.1" in met(run)
    suite.table_3.recall = 0.85
    assert clauses(run)["6.1"].status == "not_met"


def test_a_time_that_takes_in_twins_does_not_meet_efficiency(tmp_path):
    run = evidence(simulation(tmp_path, suite={"perturb": ["add"]}).eval().folder)
    assert met(run) == ALL - {"7.2"}
    assert run.summary.turns.total > run.summary.suites["s"].efficiency.texts == 3311


def test_a_failure_stands_whichever_run_comes_first(run):
    failing = set_gate(another(run), "suites.s.recall >= 0.9", "fail")
    for runs in ((run, failing), (failing, run)):
        found = clauses(*runs)
        assert found["6.1"].status == found["7.1"].status == "not_met"
        assert "disagree" in reasons(found["6.1"])


def test_a_run_with_no_gate_cannot_hide_a_figure_that_misses_anothers(run):
    ungated = another(run)
    ungated.summary.gates = []
    assert "6.1" in met(run, ungated)
    ungated.summary.suites["s"].recall = ungated.summary.suites["s"].table_3.recall = 0.85
    assert "6.1" not in met(run, ungated)
    assert "run other misses the requirement" in reasons(clauses(run, ungated)["6.1"])


@pytest.mark.parametrize(
    ("system", "is_same"),
    [
        ({"版本": "1.0", "Operator": "night shift", "OS version": "12"}, True),
        ({"Version": "1.1"}, False),
        ({}, False),
    ],
)
def test_runs_of_different_versions_meet_no_clause_together(run, system, is_same):
    other = another(run)
    other.scenario.system = system
    assert met(run, other) == (ALL if is_same else {"5.1", "5.5"})


def test_the_online_systems_week_does_not_speak_for_the_offline_one(run):
    offline = another(run, mode="offline")
    offline.scenario.system = {"Version": "1.0 for ARM"}
    assert met(as_a_week(run), offline) == ALL
    assert "a soak of" in reasons(clauses(as_a_week(run), offline)["7.3"])
