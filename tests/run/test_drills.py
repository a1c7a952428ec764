import json
import sys
import threading

import pytest

from loadeval.core.errors import InputError
from loadeval.demo.starters import write_starter
from loadeval.record.store import Record
from loadeval.report.outputs import write_outputs
from loadeval.run.drill_command import run_command
from loadeval.run.drills import check_drills
from loadeval.run.plan import make_plan
from loadeval.scenario.timeline import Timeline
from tests.support.cli import wait_until
from tests.support.virtual import Simulation

COUNTED = {"name": "count", "run": ["sh", "-c", "echo x >> ran"], "recover_within": 5}


def times_run(folder):
    return len((folder / "ran").read_text().split()) if (folder / "ran").exists() else 0


def test_each_runs_once_across_a_resume_and_a_gap_skips_one(tmp_path):
    simulation = Simulation(tmp_path, tick_s=0.25, drills=[COUNTED | {"every": 20}])
    simulation.at(20.1, simulation.kill_tester)
    simulation.run(80)
    assert times_run(tmp_path) == 1
    result = simulation.resume(after_s=25)
    write_outputs(result.folder, reports=False)
    drills = result.summary["drills"]
    assert [(round(d["at_s"]), d["ran"]) for d in drills] == [(20, True), (40, False), (60, True)]
    assert [d["status"] for d in drills] == ["inconclusive", "inconclusive", "pass"]
    assert times_run(tmp_path) == 2


def test_a_clock_that_was_set_back_does_not_repeat_one(tmp_path):
    simulation = Simulation(tmp_path, tick_s=0.25, drills=[COUNTED | {"at": 10.2}])
    simulation.at(10.3, simulation.kill_tester)
    simulation.run(30)
    simulation.step_wall_clock(-100)
    simulation.resume()
    assert times_run(tmp_path) == 1


def test_an_eval_runs_none(tmp_path):
    result = Simulation(tmp_path, drills=[COUNTED | {"at": 0}]).eval()
    assert (result.verdict, result.summary["drills"], times_run(tmp_path)) == ("pass", [], 0)


def test_output_is_logged_within_bounds_and_no_file_holds_a_secret(tmp_path, monkeypatch):
    monkeypatch.setenv("DRILL_KEY", "k3y-from-env")
    script = "import sys; print('got', *sys.argv[1:], file=sys.stderr); print('x' * 10**7)"
    run = [sys.executable, "-c", script, "--password", "hunter2", "${DRILL_KEY}"]
    result = Simulation(tmp_path, reports=True, drills=[COUNTED | {"at": 0, "run": run}]).run(10)
    assert result.verdict == "pass"
    assert "got --password" in result.log
    assert len(result.log) < 10_000
    with Record(result.folder) as record:
        stored = json.dumps(record.manifest.scenario).encode()
    for text in (stored, *(path.read_bytes() for path in result.folder.iterdir())):
        assert b"hunter2" not in text
        assert b"k3y-from-env" not in text


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"at": 1, "run": ["./absent.sh"]}, r"drills\[0\].run: './absent.sh' is not a program"),
        ({"at": 1, "run": ["./tasks.csv"]}, "must be executable"),
        ({"at": 1, "run": ["echo s3cret"]}, "holds 'echo' and more.*no shell"),
        ({"every": 1}, "limit is 500"),
        ({"every": 0}, "1s or more"),
        ({}, "needs .at."),
    ],
)
def test_a_drill_that_cannot_run_is_refused_before_any_load(tmp_path, keys, message):
    simulation = Simulation(tmp_path, drills=[COUNTED | keys])
    with pytest.raises(InputError, match=message):
        simulation.run("1h")
    assert not simulation.out.exists()


@pytest.mark.parametrize(("then", "failure"), [("", ""), ("exec sleep 30", "it took over 0.3s")])
def test_a_server_that_it_starts_lives_on_and_can_print(tmp_path, then, failure):
    server = "while [ ! -f go ]; do sleep 0.05; done; head -c 300000 /dev/zero && touch alive"
    script = f"({server}) & echo $!; {then}"
    outcome = run_command(
        ["sh", "-c", script], str(tmp_path), 0.3 if then else 30, threading.Event()
    )
    (tmp_path / "go").touch()
    assert str(outcome.failure).replace("300ms", "0.3s") == failure
    assert outcome.output.strip().isdigit()
    wait_until((tmp_path / "alive").exists)


def test_the_end_of_the_run_leaves_a_command_to_go_on(tmp_path):
    leave = threading.Event()
    leave.set()
    run_command(["sh", "-c", "sleep 0.3; echo late; touch done"], str(tmp_path), 30, leave)
    assert not (tmp_path / "done").exists()
    wait_until((tmp_path / "done").exists)


def test_the_example_week_repeats_a_day_and_restarts_under_load(tmp_path):
    write_starter("week", tmp_path)
    plan = make_plan(tmp_path / "loadeval.yaml", "soak", None, {})
    timeline, [restart] = Timeline(plan.scenario), plan.scenario.drills
    assert (timeline.round_s, plan.manifest.planned_s) == (86400, 7 * 86400)
    assert [span.name for span in timeline.named_spans(0, 7 * 86400)].count("spike") == 7
    assert (timeline.name_at(restart.at), timeline.level_at(20 * 3600)) == ("office", 0)
    assert check_drills(plan) == []
    assert (tmp_path / restart.run[1]).exists()
    short = make_plan(tmp_path / "loadeval.yaml", "soak", 86400, {})
    assert "after the run ends" in check_drills(short)[0]
