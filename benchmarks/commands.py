"""Start-up, the local kinds, and each command at two sizes."""

import json
import random
import shutil
import sys
import tempfile
import time
from functools import partial
from itertools import count, cycle
from pathlib import Path

from benchmarks.tables import interleave, show
from benchmarks.tools import Case, fail, intent_cases, measure, start, usage, write_scenario

SMALL = 10_000
ENGINES = {
    "process": {"kind": "process", "command": [sys.executable, "engine.py"], "ready": "ready"},
    "python": {"kind": "python", "function": "engine:understand"},
}


def timed(folder, *arguments, statuses=(0,)):
    started, process, peak_mb = time.perf_counter(), start(folder, "loadeval", arguments), 0
    for tick in count():
        if process.poll() is not None:
            break
        if tick % 10 == 0:
            peak_mb = max(peak_mb, usage(process)[1])
        time.sleep(0.004)
    if process.returncode not in statuses or b"Traceback" in (folder / "output.txt").read_bytes():
        fail(folder, f"loadeval {arguments[0]} exited with {process.returncode}")
    return {"wall_s": time.perf_counter() - started, "peak_mb": peak_mb}


def _load(folder, *arguments, out="out"):
    """A command that sends load, with its summary. Exit status 3 is for a full core."""
    shutil.rmtree(folder / out, ignore_errors=True)
    cost = timed(folder, *arguments, "--out", out, statuses=(0, 3))
    summary = json.loads((folder / out / "summary.json").read_bytes())
    if summary["suites"]["intents"]["accuracy"] != 1:
        fail(folder, "some cases were judged wrong")
    return cost | summary["turns"]


def startup(server, options):
    def first_turn():
        return {"wall_s": measure("loadeval", Case(""), server, 2)["first_turn_s"]}

    with tempfile.TemporaryDirectory() as folder:
        jobs = {"`--help`": partial(timed, Path(folder), "--help")}
        jobs["`run`, until the server has its first turn"] = first_turn
        show("Start-up", interleave(options.rounds, jobs), ["wall_s"])


def engines(server, options):
    def run(target):
        with tempfile.TemporaryDirectory() as name:
            write_scenario(Path(name), Case("", target=target, suite=True), server)
            return _load(Path(name), "run", "--duration", f"{options.seconds}s")

    jobs = {f"`kind: {kind}`": partial(run, target) for kind, target in ENGINES.items()}
    title = "An intent suite on one local engine, which shares the tester's core"
    show(title, interleave(min(options.rounds, 3), jobs), ["per_s", "peak_mb"])


def commands(server, options):
    with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
        sizes = [
            _jobs(Path(folder), server, SMALL * times, options.seconds * times)
            for folder, times in ((small, 1), (large, 10))
        ]
        jobs = dict(job for pair in zip(*sizes, strict=True) for job in pair)
        results = interleave(min(options.rounds, 3), jobs)
        show("Each command, small and at ten times the size", results, ["wall_s", "peak_mb"])


def _jobs(folder, server, size, seconds):
    cases = [
        case | {"text": f"{case['text']}, booking {number}"}
        for number, case in zip(range(size), cycle(intent_cases()))
    ]
    write_scenario(folder, Case("", path="/intent", suite=True), server, cases)
    noise = random.Random(1).gauss
    rows = (f"{n * 10},{noise(5e8, 1e6):.0f},{noise(200, 3):.0f}\n" for n in range(size))
    (folder / "series.csv").write_text("time,rss,handles\n" + "".join(rows))
    _load(folder, "run", "--duration", f"{seconds}s", "--rate", 2000, out="run")
    shutil.copytree(folder / "run", folder / "baseline")

    def evaluate():
        server.count(reset=True)
        result = _load(folder, "eval")
        if not size == result["total"] == server.count()["turns"] - 1:  # one is the trial
            fail(folder, f"eval counted {result['total']} of {size} cases")
        return result

    judged = partial(timed, folder, statuses=(0, 3))
    return [
        (f"`check`, {size:,} cases", partial(timed, folder, "check")),
        (f"`eval`, {size:,} cases", evaluate),
        (f"`score`, {size:,} cases", partial(timed, folder, "score", "loadeval.yaml", "out")),
        (f"`audit`, {size:,} cases", partial(timed, folder, "audit", statuses=(0, 1, 3))),
        (f"`trend`, {size:,} rows of two series", partial(judged, "trend", "series.csv")),
        (f"`report`, a run of {seconds} s", partial(judged, "report", "run")),
        (f"`compare`, two runs of {seconds} s", partial(judged, "compare", "baseline", "run")),
    ]


BENCHMARKS = {"engines": engines, "startup": startup, "commands": commands}
