"""Runs one case on one tool, and measures every tool in the same way, from outside."""

import csv
import itertools
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from benchmarks.server import RIG, TOKEN

LANGUAGES = json.loads((RIG / "dialogues.json").read_bytes())
CORES = sorted(os.sched_getaffinity(0))
TESTER_CORE, SERVER_CORE = CORES[0], CORES[-1]
PROGRAMS = {
    "loadeval": str(Path(sys.executable).with_name("loadeval")),
    "k6": os.environ.get("K6", "k6"),
    "locust": os.environ.get("LOCUST", "locust"),
    "wrk": "wrk",
}
POLL_S = 0.2
EVERYDAY_TASKS = 50_000
# k6 is faster when Go collects garbage less often, at a cost in memory.
K6_FOR_SPEED = {"GOGC": os.environ.get("GOGC", "800")}


@dataclass(frozen=True)
class Case:
    title: str
    tools: tuple[str, ...] = ("loadeval", "k6")
    path: str = "/en"
    scheme: str = "http"
    language: str = "en"
    users: int = 64
    rate: int | None = None  # dialogues a second
    think_s: int = 0  # the longest
    target: dict = field(default_factory=dict)  # more keys for loadeval's target
    suite: bool = False  # an intent suite in place of the dialogues
    shape: str = "plain"  # of the replies; rig/dialogue.js reads each

    @property
    def is_everyday(self):
        return self.shape in ("everyday", "other")


def tasks_of(case):
    values = LANGUAGES[case.language]["values"]
    if not case.is_everyday:
        return [dict(zip(values, row, strict=True)) for row in itertools.product(*values.values())]
    # Each task has a phone number of its own, so that no two dialogues of a pass are alike.
    places = itertools.cycle(itertools.product(values["food"], values["area"]))
    return [
        {"food": food, "area": area, "phone": f"07700{number:06}"}
        for number, (food, area) in enumerate(itertools.islice(places, EVERYDAY_TASKS))
    ]


def intent_cases(entities=False):
    english = LANGUAGES["en"]
    return [
        {
            "text": template.format_map({slot: value}),
            "intent": slot,
            "entities": [{"entity": slot, "value": value}] if entities else None,
        }
        for slot, values in english["values"].items()
        for value in values
        for template in english["templates"][slot]
    ]


def write_scenario(folder, case, server, cases=None):
    """Default settings, but for the target, the load and the data."""
    target = {"url": server.url(case.scheme, case.path)}
    if case.target.get("kind") in ("process", "python"):
        target = {}
        shutil.copy(RIG / "engine.py", folder)
    if case.scheme == "https":
        target["tls"] = {"ca": str(server.ca)}
    load = {"users": case.users, "rate": case.rate, "think": f"0..{case.think_s}"}
    scenario = {"target": target | case.target, "load": load}
    if case.suite:
        lines = (json.dumps(row) + "\n" for row in cases or intent_cases(case.path == "/entities"))
        (folder / "cases.jsonl").write_text("".join(lines))
        scenario["suites"] = [{"name": "intents", "function": "intent", "data": "cases.jsonl"}]
    else:
        language, tasks = LANGUAGES[case.language], tasks_of(case)
        with (folder / "tasks.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([tasks[0], *(task.values() for task in tasks)])
        scenario["dialogues"] = {
            "tasks": "tasks.csv",
            "opening": [language["opening"]],
            "templates": {slot: language["templates"][slot] for slot in tasks[0]},
        }
    (folder / "loadeval.yaml").write_text(json.dumps(scenario, ensure_ascii=False), "utf-8")


# Each tool is a generator: it gives its command, which is then run, and next its own totals.


def _loadeval(folder, case, server, seconds):
    write_scenario(folder, case, server)
    yield ["run", "--duration", f"{seconds}s", "--out", "out"]
    summary = json.loads((folder / "out/summary.json").read_bytes())
    right = summary["suites"].get("intents", {}).get("accuracy")
    if not case.suite:
        right = min(summary["dialogues"][key] for key in ("success_rate", "mean_slot_accuracy"))
    yield {
        "turns": summary["turns"]["total"] + summary["run"]["trial"]["turns"],
        "success_rate": min(right, 1 - summary["turns"]["error_rate"]),
        **{key: summary["latency"][key] for key in ("p50_ms", "p99_ms")},
    }


def _script(folder, case, server, seconds, *arguments):
    spec = {key: LANGUAGES[case.language][key] for key in ("opening", "templates")}
    spec |= {key: getattr(case, key) for key in ("users", "rate", "think_s", "shape")}
    spec |= {"url": server.url(case.scheme, case.path), "seconds": seconds}
    tasks = tasks_of(case)
    shares = min(case.users, len(tasks))
    spec |= {"shares": shares, "token": TOKEN if case.is_everyday else None}
    (folder / "case.json").write_text(json.dumps(spec))
    (folder / "tasks").mkdir()
    for share in range(shares):
        (folder / f"tasks/{share}.json").write_text(json.dumps(tasks[share::shares]))
    yield arguments
    yield json.loads((folder / "totals.json").read_bytes())


def _k6(*given):
    options = ("--no-usage-report", "--no-thresholds", "--quiet", "--address=")
    return _script(*given, "run", *options, RIG / "dialogue.js")


def _locust(folder, case, server, seconds):
    load = ("-u", case.users, "-r", case.users, "-t", f"{seconds}s", "--stop-timeout", 2)
    quiet = ("--headless", "--only-summary")
    return _script(folder, case, server, seconds, "-f", RIG / "locustfile.py", *load, *quiet)


def _wrk(folder, case, server, seconds):
    """It sends the opening over and over, and reads nothing but the status."""
    body = json.dumps({"session": "wrk", "text": LANGUAGES[case.language]["opening"]})
    (folder / "post.lua").write_text(
        f"wrk.method = 'POST'; wrk.body = [[{body}]]\n"
        "wrk.headers['Content-Type'] = 'application/json'\n"
    )
    url = server.url(case.scheme, case.path)
    yield ["-t1", f"-c{case.users}", f"-d{seconds}s", "-s", "post.lua", url]
    output = (folder / "output.txt").read_text()
    turns = int(re.search(r"(\d+) requests in", output)[1])
    yield {"turns": turns, "success_rate": int(not re.search("Non-2xx|Socket errors", output))}


TOOLS = {"loadeval": _loadeval, "k6": _k6, "locust": _locust, "wrk": _wrk}


def start(folder, tool, arguments, env=None):
    """On the tester's core, with all that it starts."""
    with (folder / "output.txt").open("w") as output:
        return psutil.Popen(
            [str(word) for word in ("taskset", "-c", TESTER_CORE, PROGRAMS[tool], *arguments)],
            cwd=folder,
            env=os.environ | (env or {}),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )


def usage(process):
    """The CPU seconds and resident megabytes of a process and all below it."""
    cpu_s = rss = 0
    with suppress(psutil.NoSuchProcess):
        for member in (process, *process.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                cpu_s += sum(member.cpu_times()[:4])
                rss += member.memory_info().rss
    return cpu_s, rss / 2**20


def fail(folder, problem):
    raise SystemExit(f"{problem}\n{(folder / 'output.txt').read_text()[-3000:]}")


def _environment(tool, folder, case, server):
    if tool == "loadeval":
        return {"TOKEN": TOKEN}
    files = {"CASE": "case.json", "TASKS": "tasks", "TOTALS": "totals.json"}
    env = {name: folder / file for name, file in files.items()} | {"SSL_CERT_FILE": server.ca}
    # Users who think are there to compare memory, so k6 then has the default that saves it.
    return env if case.think_s else env | K6_FOR_SPEED


def measure(tool, case, server, seconds):
    """The tool's totals, checked against the server's, with its steady rate and its cost."""
    with tempfile.TemporaryDirectory() as name:
        folder, nginx, samples = Path(name), psutil.Process(server.pid), []
        steps = TOOLS[tool](folder, case, server, seconds)
        arguments = next(steps)
        server.count(reset=True)
        env = _environment(tool, folder, case, server)
        started_at, process = time.time(), start(folder, tool, arguments, env)
        try:
            while process.poll() is None:
                if time.time() > started_at + seconds + 180:
                    fail(folder, f"{tool} did not end")
                served_s = sum(nginx.cpu_times()[:2])
                turns = server.count()["turns"]
                samples.append((turns, time.monotonic(), served_s, *usage(process)))
                time.sleep(POLL_S)
        finally:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        if process.returncode not in ((0, 3) if tool == "loadeval" else (0,)):  # 3: a full core
            fail(folder, f"{tool} exited with {process.returncode}")
        totals, served = next(steps), server.count()
        unseen = 0 if tool == "loadeval" else case.users  # others drop what is in flight at the end
        if not 0 <= served["turns"] - totals["turns"] <= unseen:
            fail(folder, f"{tool} counted {totals['turns']} turns, and nginx {served['turns']}")
        if totals["success_rate"] != 1:
            fail(folder, f"{tool}'s success rate was {totals['success_rate']}")
    # Start-up and the end are left out.
    steady = [s for s in samples if 0.05 * served["turns"] < s[0] < 0.97 * served["turns"]]
    turns, wall_s, served_s, cpu_s, _ = (b - a for a, b in zip(steady[0], steady[-1], strict=True))
    return totals | {
        "per_s": turns / wall_s,
        "per_cpu_s": turns / cpu_s,
        "server_cpu": served_s / wall_s,
        "peak_mb": max(sample[-1] for sample in samples),
        "first_turn_s": served["first_turn_at"] - started_at,
    }


def version(tool):
    if not shutil.which(program := PROGRAMS.get(tool, tool)):
        raise SystemExit(f"{program} was not found; see benchmarks/README.md")
    flag = "-v" if tool in ("nginx", "wrk") else "--version"
    said = subprocess.run([program, flag], capture_output=True, text=True)
    return re.search(r"\d+\.\d+\.\d+", said.stdout + said.stderr)[0]
