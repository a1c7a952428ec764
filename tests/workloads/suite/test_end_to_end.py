"""The installed command, against the built-in bot and a server with planted mistakes."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path

import pytest
from aiohttp import web
from pytest import approx

from loadeval import shipped
from loadeval.workloads.suite.figures import REQUIRED

COMMAND = Path(sys.executable).with_name("loadeval")


def loadeval(*arguments):
    done = subprocess.run(
        [COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=150
    )
    assert "Traceback" not in done.stderr
    return done


def suites_in(folder):
    """Each suite's figures without its times, which saved results do not give."""
    suites = json.loads((folder / "summary.json").read_text())["suites"]
    timed = ("latency", "efficiency")
    return {name: {k: v for k, v in s.items() if k not in timed} for name, s in suites.items()}


def rounded(figures):
    """Sums of fractions differ in their last digits with their order."""
    return json.loads(json.dumps(figures), parse_float=lambda text: round(float(text), 9))


@pytest.mark.parametrize("language", ["en", "zh"])
def test_the_examples_pass_and_score_the_same_again(language, tmp_path):
    folder = shipped("scenarios") / f"functions-{language}"
    done = loadeval("eval", folder, "--out", tmp_path / "run")
    assert done.returncode == 0, done.stdout
    suites = suites_in(tmp_path / "run")
    assert suites.keys() == REQUIRED.keys()
    for name, figures in suites.items():
        assert figures["right"] == len((folder / f"{name}.jsonl").read_text().splitlines())

    done = loadeval("score", folder, tmp_path / "run" / "results.jsonl", "--json")
    scored = json.loads(done.stdout)
    assert (done.returncode, len(scored["not_judged"])) == (0, 1)  # the gate on latency
    assert not any(figures.pop("matching")["missing"] for figures in scored["suites"].values())
    assert rounded(scored["suites"]) == rounded(suites)


def test_score_exits_by_the_gates_and_prints_the_results_as_text(tmp_path, monkeypatch):
    monkeypatch.setenv("BOT_TOKEN", "tok-12345678")
    (tmp_path / "cases.csv").write_text("text,intent\na,x\nb,x\nc,x\n")
    (tmp_path / "out.csv").write_text("text,prediction\na,x\nb,\x1b[2Jtok-12345678\n")
    target = {"kind": "http", "url": "http://127.0.0.1:9/", "headers": {"A": "${BOT_TOKEN}"}}
    suites = [{"name": name, "function": "intent", "data": "cases.csv"} for name in "st"]
    for gate, status in [("recall > 0.3", 0), ("recall > 0.3 in every 1m", 1), ("mrr > 0", 3)]:
        gates = [f"suites.s.{gate}", "suites.s.precision > 0"] + ["suites.s.recall > 0"] * (
            status == 3
        )
        scenario = {"target": target, "suites": suites, "gates": gates}
        (tmp_path / "loadeval.yaml").write_text(json.dumps(scenario))
        done = loadeval("score", tmp_path, tmp_path / "out.csv", "--suite", "s")
        assert done.returncode == status
    assert "x taken for \\x1b[2J***: 1" in done.stdout
    assert "counted as failed: 1" in done.stdout
    done = loadeval("score", tmp_path, tmp_path / "out.csv")
    assert (done.returncode, "--suite" in done.stderr) == (2, True)


@pytest.mark.parametrize("users", [1, 200])
def test_clinc150_with_planted_mistakes(users, public_data, tmp_path):
    path = public_data / "clinc150" / "data_full.json"
    data = json.loads(path.read_text())
    # Each of the 150 intents has 30 rows in a run: 3 get it wrong, 2 are rejected and 1 fails.
    planted = [{"intent": "x"}] * 3 + [{"intent": "nlu_fallback"}] * 2 + [None]
    answers = {}
    for row, (text, intent) in enumerate(data["test"]):
        answers[text] = planted[row % 30] if row % 30 < 6 else {"intent": intent}
    # Of the 1,000 out-of-scope rows, 200 get an answer and 100 fail.
    for row, (text, _) in enumerate(data["oos_test"]):
        answers[text] = [{"intent": "x"}, {"intent": "x"}, None, *[{"rejected": True}] * 7][
            row % 10
        ]
    assert len(answers) == 5500

    async def answer(request):
        reply = answers[(await request.json())["text"]]
        return web.json_response(reply, status=200 if reply else 500)

    async def evaluate():
        runner = web.ServerRunner(web.Server(answer, access_log=None))
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
        scenario = {
            "target": {"kind": "http", "url": f"http://127.0.0.1:{runner.addresses[0][1]}/"},
            "suites": [{"name": "clinc", "function": "intent", "data": str(path)}],
            "gates": [
                "turns.error_rate < 0.05",
                "suites.clinc.precision > 0.75",
                "suites.clinc.recall > 0.75",
            ],
            "watch": [],
        }
        (tmp_path / "loadeval.yaml").write_text(json.dumps(scenario))
        arguments = ("eval", tmp_path, "--users", users, "--out", tmp_path / "run")
        try:
            return await asyncio.to_thread(loadeval, *arguments)
        finally:
            await runner.cleanup()

    done = asyncio.run(evaluate())
    assert done.returncode == 0, done.stdout + done.stderr
    got = suites_in(tmp_path / "run")["clinc"]
    assert [got[key] for key in ("right", "wrong", "rejected", "failed")] == [4300, 650, 300, 250]
    assert got["precision"] == 3600 / 4500
    assert got["precision_literal"] == 3600 / 4550
    assert got["recall"] == got["f1"] == approx(0.8)
    assert got["rejection_rate"] == 0.7
    assert got["accuracy"] == 4300 / 5500
    assert got["labels"]["translate"] == {"cases": 30, "precision": 1, "recall": 0.8, "f1": 48 / 54}
    assert got["confusions"][0] == {"expected": "(rejected)", "got": "x", "count": 200}
    lines = (tmp_path / "run" / "results.jsonl").read_text().splitlines()
    assert sorted(json.loads(line)["row"] for line in lines) == list(range(1, 5501))
