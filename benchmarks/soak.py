"""A week's worth of turns in one real soak of the best case, with a profile, a drill and a kill.

It checks that the tester's own memory and handles stay flat, and that its count of turns is the
server's, less what the kill lost.
"""

import argparse
import json
import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil

from benchmarks.load import CASES
from benchmarks.server import serving
from benchmarks.tools import SERVER_CORE, fail, start, write_scenario

POLL_S = 2
# The profile comes round this many times, and the kill falls in the middle of the run.
CYCLES = 5
PAUSE_S = 2
SPARE_S = 300


class Sample(NamedTuple):
    turns: int
    megabytes: float
    handles: int


def add_profile_and_drill(path, server, seconds):
    scenario, cycle_s = json.loads(path.read_text()), seconds / CYCLES
    scenario["load"]["profile"] = [
        {"for": f"{0.02 * cycle_s}s", "to": "100%"},
        {"for": f"{0.50 * cycle_s}s", "at": "100%"},
        {"for": f"{0.05 * cycle_s}s", "at": "200%", "name": "spike"},
        {"for": f"{0.40 * cycle_s}s", "at": "100%"},
        {"for": f"{0.03 * cycle_s}s", "at": "0%", "name": "rest"},
    ]
    # A restart would lose the server's count, so the drill freezes the server instead.
    freeze = f"kill -STOP {server.pid}; sleep {PAUSE_S}; kill -CONT {server.pid}"
    drill = {"name": "freeze", "at": f"{1.2 * cycle_s}s", "run": ["sh", "-c", freeze]}
    scenario["drills"] = [drill | {"recover_within": "10s"}]
    path.write_text(json.dumps(scenario))


def sample(process, server):
    megabytes = handles = 0
    for member in (process, *process.children(recursive=True)):
        megabytes += member.memory_info().rss / 2**20
        handles += member.num_fds()
    return Sample(server.count()["turns"], megabytes, handles)


def follow(folder, server, arguments, seconds):
    """Samples a command until it ends, or kills it after `seconds` and waits for its workers."""
    process, samples = start(folder, "loadeval", arguments), []
    deadline, family = time.monotonic() + seconds, []
    try:
        while process.poll() is None and time.monotonic() < deadline:
            with suppress(psutil.NoSuchProcess):
                samples.append(sample(process, server))
                family = process.children(recursive=True)
            time.sleep(POLL_S)
    finally:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    process.wait()
    psutil.wait_procs(family, timeout=30)
    return samples, process.returncode


def show_fifths(name, samples):
    size = len(samples) // 5
    fifths = [samples[number * size : (number + 1) * size] for number in range(5)]
    memory = ", ".join(f"{median(s.megabytes for s in fifth):.0f}" for fifth in fifths)
    handles = ", ".join(f"{median(s.handles for s in fifth):.0f}" for fifth in fifths)
    print(f"{name}, medians by fifths: {memory} MB; {handles} handles")


def soak(folder, server, seconds):
    write_scenario(folder, CASES["best"], server)
    add_profile_and_drill(folder / "loadeval.yaml", server, seconds)
    arguments = ["soak", "--duration", f"{seconds}s", "--out", "out"]
    before, status = follow(folder, server, arguments, 0.45 * seconds)
    if status >= 0:
        fail(folder, f"the soak exited with {status} before it was killed")
    after, status = follow(folder, server, ["resume", "out"], 0.55 * seconds + SPARE_S)
    if status not in (0, 1, 3):
        fail(folder, f"the resumed soak exited with {status}")

    summary, served = json.loads((folder / "out/summary.json").read_bytes()), server.count()
    lost = served["turns"] - summary["turns"]["total"]
    lost_s = lost / summary["turns"]["per_s"]
    print((folder / "output.txt").read_text()[-3000:])
    print(f"The server counted {served['turns']:,} turns, and loadeval {lost:,} fewer.")
    print(f"That is {lost_s:.2f} s of load, and includes the two trials.")
    show_fifths("Before the kill", before)
    show_fifths("After the resume", after)
    print(f"The record takes {(folder / 'out/record.sqlite').stat().st_size / 2**20:.1f} MB.")


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=45, help="default: 45")
    parser.add_argument("--keep", type=Path, help="a new folder in which to keep the run")
    options = parser.parse_args()
    os.sched_setaffinity(0, {SERVER_CORE})
    with tempfile.TemporaryDirectory() as name, serving(Path(name)) as server:
        if options.keep:
            options.keep.mkdir(parents=True)
        soak(options.keep or Path(name), server, round(60 * options.minutes))


if __name__ == "__main__":
    main()
