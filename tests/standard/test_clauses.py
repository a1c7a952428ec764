from copy import deepcopy

from msgspec import structs

from loadeval.analysis.verdict import Part, Status
from loadeval.scenario.gate import Gate
from loadeval.standard.clauses import judge_clauses
from tests.support.runs import typed_summary


def statuses(summary):
    return {clause.number: clause.status for clause in judge_clauses(summary)}


def met(summary):
    return {number for number, status in statuses(summary).items() if status == "met"}


def with_gate(summary, text, status="pass"):
    keys = {"gate": text, "path": Gate(text).path, "default": False, "status": Status(status)}
    gate = structs.replace(summary.gates[0], **keys)
    return structs.replace(summary, gates=[*summary.gates, gate])


def test_met_needs_the_scenarios_own_requirement_on_each_figure(healthy):
    summary = typed_summary(healthy)  # it gates the banking suite's recall alone
    assert met(summary) == {"5.2", "5.5", "6.12", "7.2"}
    assert "6.1" in met(with_gate(summary, "suites.banking.precision >= 0.9"))
    for empty in ("suites.banking.precision >= 0", "suites.banking.precision <= 1"):
        assert "6.1" not in met(with_gate(summary, empty))
    failed = statuses(with_gate(summary, "suites.banking.precision >= 0.99", "fail"))
    assert failed["6.1"] == failed["7.1"] == "not_met"


def test_met_needs_enough_cases_a_whole_run_and_a_real_target(healthy):
    summary = typed_summary(healthy)
    for figure in ("precision", "recall"):
        summary = with_gate(summary, f"suites.places.{figure} >= 0.9")
    assert "6.2" not in met(summary)  # 900 cases
    summary.suites["places"].size = 1000
    assert "6.2" in met(summary)
    down = structs.replace(summary, parts=summary.parts | {Part.UP: Status.FAIL})
    assert "7.2" in met(summary) - met(down)
    demo = deepcopy(summary)
    demo.run.demo = True
    assert not met(demo)
    summary.coverage.ended, summary.verdict = "killed", Status.INCONCLUSIVE
    assert met(summary) == {"5.2"}


def test_stability_is_met_only_by_the_standards_test(healthy, faulty):
    summary = typed_summary(healthy)
    assert statuses(summary)["7.3"] == "not_tested"
    assert statuses(typed_summary(faulty))["7.3"] == "not_met"
    summary.stability.meets_standard = True
    assert statuses(summary)["7.3"] == "met"
