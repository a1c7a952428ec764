"""Each output shows the same verdict, and claims no more than its run could see."""

import re
from contextlib import closing
from datetime import UTC, datetime
from xml.etree import ElementTree

import numpy as np
import pytest
from msgspec import structs
from rich.console import Console

from loadeval.analysis.summary import summarize
from loadeval.analysis.verdict import Part, Status, finding
from loadeval.core.errors import InputError
from loadeval.core.progress import Ended
from loadeval.core.window import Window
from loadeval.logs.plan import manifest_of, scenario_of
from loadeval.logs.requests import SECOND_NS, UNKNOWN, Requests
from loadeval.logs.windows import windows_of
from loadeval.messages.phrase import phrase
from loadeval.record.load import read_run
from loadeval.record.recorder import Recorder
from loadeval.record.store import Record, Writer
from loadeval.report.files.junit import junit_xml
from loadeval.report.files.markdown import markdown
from loadeval.report.html.report import report_html
from loadeval.report.prometheus.metrics import Gauges, snapshot
from loadeval.report.standing import Standing
from loadeval.report.terminal.live import Screen
from loadeval.report.terminal.summary import show_summary
from loadeval.run.resume import plan_to_resume
from loadeval.scenario.gate import Gate
from loadeval.standard.evidence import RunEvidence
from tests.standard.campaigns import clauses, evidence, reasons
from tests.support.virtual import Simulation
from tests.support.virtual_bot import Bot, during

BUSY = {"users": 4, "think": "100ms"}


def judged(folder):
    """The record stays open, since the page reads its close-ups from it."""
    run = read_run(Record(folder))
    return run, summarize(run)


def outputs(run, summary, folder, capsys):
    show_summary(summary, folder)
    page = re.sub(
        r"<style>.*?</style>|<svg.*?</svg>", "", report_html(run, summary, "en"), flags=re.S
    )
    return {
        "terminal": capsys.readouterr().out,
        "markdown": markdown(summary),
        "junit": junit_xml(summary),
        "html": " ".join(re.sub(r"<.*?>", " ", page).split()),
    }


@pytest.fixture(scope="module")
def excused(tmp_path_factory):
    """It passes, with an outage in its maintenance and a burst of errors within its budget."""
    bot = Bot(error=during(10, 15, "refused", otherwise=during(30, 33, "http_503")))
    sections = {
        "events": {"maintenance": ["8s..20s"]},
        "gates": ["turns.error_rate < 0.2", "latency.p99_ms < 500", "dialogues.success_rate > 0.6"],
    }
    simulation = Simulation(tmp_path_factory.mktemp("excused"), bot, load=BUSY, **sections)
    return simulation.soak("40s").folder


def test_excuses_times_and_both_figures_are_in_every_output(excused, capsys):
    run, summary = judged(excused)
    shown, gate = outputs(run, summary, excused, capsys), summary.gates[0]
    assert (
        summary.verdict == "pass" and gate.value < gate.whole_run_value == summary.turns.error_rate
    )
    for name, text in shown.items():
        assert "2030-01-07 00:00:10 UTC" in text and "2030-01-07 00:00:30 UTC" in text, name
        assert "excused: maintenance" in text.lower() and "within the budget" in text.lower(), name
        value, whole = (
            f"{round(100 * share, 2):g}%" for share in (gate.value, gate.whole_run_value)
        )
        both = f"{value} without the excused periods, {whole} over the"
        if name == "html":
            both = f"{value} {whole}"
            assert "Without excused periods Whole run" in text
        assert both in text, name
        assert name == "junit" or re.search(r"12s from (8s \()?2030-01-07 00:00:08 UTC", text), name
    parts = "  up: pass, fast: pass, right: pass, steady: not asked"
    assert shown["terminal"].splitlines()[2:4] == [parts, ""]  # A note is not among the reasons.
    assert re.search(r"notes +Incidents took", shown["terminal"])
    assert "Notes:\n\n- Incidents took" in shown["markdown"]
    assert "Noticed, and within the limits Incidents took" in shown["html"]
    assert not re.search("<failure|<error", shown["junit"])


def test_an_excused_crash_still_keeps_a_run_from_meeting_the_standard(excused):
    _, summary = judged(excused)
    clause = clauses(evidence(excused))["7.3"]
    assert (summary.stability.meets_standard, clause.status) == (False, "not_judged")
    assert "a crash or a hang, though excused" in reasons(clause)


def test_a_gate_that_fails_by_users_is_shown_as_failed(excused, capsys):
    run, summary = judged(excused)
    gate = "latency.p99_ms < 500"
    text = phrase("finding.gate_by_user", gate=gate, when="", value=8000, by_turn=60)
    summary.findings.append(finding(Part.FAST, Status.FAIL, text))
    shown = outputs(run, summary, excused, capsys)
    assert f"fail by users, though not by turns: {gate}" in shown["terminal"]
    assert "| **fail by users" in shown["markdown"] and "by users: Fail" in shown["html"]
    cases = ElementTree.fromstring(shown["junit"]).iter("testcase")
    assert [case[0].tag for case in cases if case.get("name") == gate] == ["failure"]
    [holds] = [m for m in snapshot(run, Gauges(), summary, True) if m.name.endswith("gate_holds")]
    assert [sample.value for sample in holds.samples if sample.labels["gate"] == gate] == [0]


def test_junit_passes_no_kind_of_event_that_the_run_did_not_look_for(excused):
    _, summary = judged(excused)
    summary.run = structs.replace(summary.run, command="run")
    cases = ElementTree.fromstring(junit_xml(summary)).iterfind(
        ".//*[@classname='loadeval.events']"
    )
    skipped = [case.get("name") for case in cases if case.find("skipped") is not None]
    assert skipped == ["wrong_answers", "slowdown"]


def test_the_live_screen_leads_with_the_parts_and_shows_a_change_at_once(excused, capsys):
    run, _ = judged(excused)
    run.manifest.planned_s = 86400
    good = Standing(Status.PASS, dict.fromkeys(Part, Status.PASS))
    bad = Standing(Status.FAIL, good.parts | {Part.UP: Status.FAIL})
    screen = Screen()
    with screen.running(run, excused, []):
        for standing in (None, good, good, bad, bad):
            screen.update(run, Window(0, 10, 10), standing)
    lines = [line for line in capsys.readouterr().out.splitlines() if line.startswith("[")]
    rest = "fast: pass, right: pass, steady: pass"
    assert [re.search(r"\] (.*) \|", line)[1] for line in lines] == [
        f"so far up: pass, {rest}",
        f"so far up: fail, {rest}",
    ]
    Console(width=80).print(screen._panel())
    first = capsys.readouterr().out.splitlines()[0]
    assert first.split() == f"so far up: fail {rest}".replace(",", "").split()


def record_log(folder, ended=Ended.FINISHED):
    """Ten requests a second for a minute. It says which were right for `chat` alone."""
    numbers = np.arange(600)
    right = np.where(numbers % 2, UNKNOWN, numbers % 20 > 0)
    requests = Requests.of(numbers * SECOND_NS // 10, SECOND_NS // 20, numbers % 2, right=right)
    gates = [Gate("latency.p99_ms < 500")]
    scenario = scenario_of("week.jtl", ["chat", "login"], judged=["chat"], gates=gates)
    manifest = manifest_of(scenario, datetime(2030, 1, 7, tzinfo=UTC), 60)
    with closing(Writer(folder, manifest)) as writer:
        recorder = Recorder(writer, judges_live=False)
        for window in windows_of([requests], scenario, manifest):
            recorder.add(window)
        recorder.mark(ended)
    return folder


def test_an_import_claims_nothing_that_a_log_cannot_show(tmp_path, capsys):
    run, summary = judged(record_log(tmp_path))
    shown = outputs(run, summary, tmp_path, capsys)
    claims = r"seed|resume|kept up:|timer lag|worker|\.invalid|\d (concurrent )?users|KB per second"
    for name, text in shown.items():
        assert not re.search(claims, text, re.IGNORECASE), name
    assert "Imported from week.jtl" in shown["html"] and "chat 300 90%" in shown["html"]
    assert "precision" not in shown["html"].lower() and "Active users" not in shown["html"]
    assert "login: 300 turns timed, none judged" in shown["terminal"]
    found = clauses(RunEvidence.of(run, summary))
    assert {clause.status for clause in found.values()} == {"not_tested", "not_judged"}
    assert "log cannot show it" in reasons(found["7.3"])
    assert "导入自 week.jtl" in report_html(run, summary, "zh")


def test_an_import_that_was_cut_short_is_not_resumed(tmp_path):
    folder = record_log(tmp_path, Ended.INTERRUPTED)
    with pytest.raises(InputError, match="import the log again"):
        plan_to_resume(folder, None)


def test_a_workload_with_no_judge_shows_no_score(tmp_path, capsys):
    (tmp_path / "cases.csv").write_text("text,intent\nhello,greet\nbye,leave\n")
    suite = {"name": "prompts", "function": "intent", "data": "cases.csv", "judge": "none"}
    sections = {"load": BUSY, "dialogues": {"judge": "none"}, "suites": [suite]}
    folder = Simulation(tmp_path, Bot(wrong_share=0.3), **sections).soak("10s").folder
    run, summary = judged(folder)
    shown = outputs(run, summary, folder, capsys)
    assert summary.parts[Part.RIGHT] == "not_asked"
    for name, text in shown.items():
        assert not re.search(
            r"(success|accuracy|precision|recall|right) \d+(\.\d+)?%", text, re.I
        ), name
    assert "Conversations that were right" not in shown["html"]
    assert "so these dialogues have no score" in shown["html"]
    scores = [m for m in snapshot(run, Gauges(), summary, True) if m.name == "loadeval_score_ratio"]
    assert {sample.labels["figure"] for m in scores for sample in m.samples} <= {"completion_rate"}
