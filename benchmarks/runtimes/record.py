"""Soaks of the bots, side by side. Each is watched twice: by its port, and by its metrics page."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from itertools import product
from pathlib import Path

from benchmarks.runtimes.bots import TURNS_PER_S

PROCESS, PAGE = "process", "page"  # These are the names of the two watches.
START_WITHIN_S = 60
# The soaks start one after another, so that they do not all load their code at the same time.
STAGGER_S = 1.5
FORCED_COLLECTIONS = 20  # This is how many a run has.
SLOTS = {"food": ("thai", "greek", "polish"), "area": ("north", "south"), "price": ("low", "high")}


def record(bots, folder: Path, python: str, out: Path, seconds: int, scale: float, collect: bool):
    """Leave a run folder for each bot under `out`, with the bot's name.

    With `collect`, each JVM is made to collect before its heap is read.
    """
    setup = out / "setup"
    setup.mkdir(parents=True)
    rows = [SLOTS, *product(*SLOTS.values())]
    (setup / "tasks.csv").write_text("".join(",".join(row) + "\n" for row in rows))
    with ExitStack() as stack:
        soaks = []
        for bot in bots:
            port, log = _free_port(), stack.enter_context((setup / f"{bot.name}.log").open("w"))
            switches = bot.switches(seconds, scale) | {"PORT": port}
            print(bot.name, switches, file=sys.stderr, flush=True)
            env = os.environ | {name: str(value) for name, value in switches.items()}
            command = bot.command(folder, python, port, seconds)
            process = stack.enter_context(_running(command, log, env))
            _wait_for(port, bot.name)
            scenario = setup / f"{bot.name}.yaml"
            forced = _forced_collection(process.pid, seconds) if collect and bot.is_jvm else {}
            scenario.write_text(json.dumps(_scenario(port, forced)))
            soak = [sys.executable, "-m", "loadeval", "soak", scenario]
            soak += ["--duration", f"{seconds}s", "--out", out / bot.name, "--metrics-port", "0"]
            soaks.append(stack.enter_context(_running(soak, log)))
            time.sleep(STAGGER_S)
        for soak in soaks:
            soak.wait()


def _forced_collection(pid, seconds):
    every_s = seconds // FORCED_COLLECTIONS
    return {"collect": {"command": ["jcmd", str(pid), "GC.run"], "every": f"{every_s}s"}}


def _scenario(port, page_keys):
    address = f"http://127.0.0.1:{port}"
    page = {"name": PAGE, "url": f"{address}/metrics", **page_keys}
    return {
        "target": {"url": f"{address}/chat"},
        "load": {"users": TURNS_PER_S, "think": "500ms..1500ms"},
        "dialogues": {
            "tasks": "tasks.csv",
            "templates": {slot: [f"<{slot}={{{slot}}}>"] for slot in SLOTS},
        },
        "watch": [{"name": PROCESS, "port": port}, page],
    }


@contextmanager
def _running(command, log, env=None):
    with subprocess.Popen(
        command, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def _wait_for(port, name):
    deadline = time.monotonic() + START_WITHIN_S
    while time.monotonic() < deadline:
        with socket.socket() as client:
            if client.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.1)
    raise SystemExit(f"{name} did not start; see its log")
