"""Each fault switch of the built-in bot, through the command."""

import json
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow
FAULTS = {
    "crash": {"crash": "true"},
    "hang": {"hang": "5.5s"},
    "errors": {"errors": "0.3"},
    "wrong_answers": {"mishear": "0.5"},
    "slowdown": {"slow": "30ms"},
}


def soak(folder, options):
    (folder / "tasks.csv").write_text(
        "food,area\n" + "".join(f"{f},{a}\n" for f in ("thai", "greek") for a in ("east", "west"))
    )
    scenario = {
        "target": {"kind": "demo", "options": {"tasks": "tasks.csv", **options}},
        "load": {"users": 10, "think": "20ms..100ms"},
        "dialogues": {"tasks": "tasks.csv", "user_types": {"guided": 1, "checking": 1}},
    }
    (folder / "loadeval.yaml").write_text(json.dumps(scenario))
    command = [sys.executable, "-m", "loadeval", "soak", "--duration=40s", "--out=run"]
    done = subprocess.run(
        [*command, "--metrics-port=0"], cwd=folder, capture_output=True, text=True, timeout=120
    )
    assert done.returncode != 2, done.stderr
    summary = json.loads((folder / "run/summary.json").read_text())
    return done.returncode, summary["stability"]["events"]


@pytest.mark.parametrize("after_s", [15, 34])
@pytest.mark.parametrize("kind", FAULTS)
def test_a_fault_gives_its_event_on_time(tmp_path, kind, after_s):
    status, events = soak(tmp_path, {"after": f"{after_s}s", **FAULTS[kind]})
    assert [event["kind"] for event in events] == [kind]
    assert events[0]["start_s"] == pytest.approx(after_s, abs=2.5)
    assert status == 1


def test_a_noisy_healthy_bot_gives_none(tmp_path):
    assert soak(tmp_path, {"delay": "1ms..40ms", "errors": "0.002", "mishear": "0.1"})[1] == []
