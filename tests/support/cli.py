"""Runs the installed command, as a user would."""

import json
import os
import socket
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

COMMAND = str(Path(sys.executable).with_name("loadeval"))
TASKS = "food,area\nthai,north\nfrench,south\nindian,east\ngreek,west\n"


@dataclass
class Result:
    status: int
    output: str
    folder: Path  # the run's

    @property
    def summary(self):
        path = self.folder / "summary.json"
        assert path.exists(), self.output
        return json.loads(path.read_text())

    @property
    def codes(self):
        """What made the verdict, by finding code."""
        findings = self.summary["findings"]
        return [found["code"] for found in findings if found["status"] in ("fail", "inconclusive")]


def write_scenario(folder, url=None, **sections):
    """A scenario over four two-slot tasks. `target` and `dialogues` add to the usual keys."""
    if not (folder / "tasks.csv").exists():
        (folder / "tasks.csv").write_text(TASKS)
    scenario = {**sections, "target": ({"url": url} if url else {}) | sections.get("target", {})}
    if "dialogues" in sections or "suites" not in sections:
        scenario["dialogues"] = {"tasks": "tasks.csv"} | sections.get("dialogues", {})
    (folder / "loadeval.yaml").write_text(json.dumps(scenario, ensure_ascii=False, indent=1))
    return folder / "loadeval.yaml"


def start(folder, command, *args, out="out", env=None, **popen):
    """Commands that send load write to `folder / out`, and serve no metrics unless asked."""
    args = [str(arg) for arg in args]
    if command in ("soak", "run", "eval"):
        args += ["--out", out]
    if command in ("soak", "run", "resume") and "--metrics-port" not in args:
        args += ["--metrics-port", "0"]
    popen = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True} | popen
    return subprocess.Popen(
        [COMMAND, command, *args], cwd=folder, env=os.environ | (env or {}), **popen
    )


def finish(process, folder, out="out", timeout=150):
    try:
        output = process.communicate(timeout=timeout)[0]
    finally:
        process.kill()
    assert "Traceback" not in output, output
    return Result(process.returncode, output, folder / out)


def loadeval(folder, command, *args, out="out", timeout=150, **options):
    return finish(start(folder, command, *args, out=out, **options), folder, out, timeout)


def wait_until(condition, timeout=30):
    give_up = time.monotonic() + timeout
    while not (found := condition()):
        assert time.monotonic() < give_up, "it never happened"
        time.sleep(0.02)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]
