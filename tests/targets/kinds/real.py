"""Starts the real servers that scripts/real-servers.sh installs."""

import json
import os
import shutil
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import urlopen

import psutil
import pytest

from tests.support.cli import free_port, loadeval, wait_until

ROOT = Path(__file__).parents[3]
SOURCES = ROOT / "tests/servers"
INSTALLED = Path(os.environ.get("LOADEVAL_SERVERS", ROOT / ".servers"))
# The dialogue that tests/servers/brain.py holds.
RETURNS = {
    "tasks": str(SOURCES / "tasks.csv"),
    "opening": ["I want to return something"],
    "patterns": {
        "ask": {"order": "order number", "item": "which item", "reason": "why are you"},
        "slots": {slot: rf"opened:.* {slot} (\w+)" for slot in ("order", "item", "reason")},
        "done": "Return opened",
    },
}
# All but the last keep the servers from calling their makers.
ENV = os.environ | {
    "DO_NOT_TRACK": "1",
    "OTEL_SDK_DISABLED": "true",
    "RASA_TELEMETRY_ENABLED": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_UPDATE_CHECK": "1",
    "OMP_NUM_THREADS": "1",
}


def program(variable):
    return os.environ.get(variable) or pytest.skip(f"{variable} is not set")


@contextmanager
def running(command, folder, ready_url, env=None):
    log = folder / "server.log"

    def ready():
        assert process.poll() is None, log.read_text()
        try:
            return urlopen(ready_url, timeout=5).close() is None
        except HTTPError as error:
            return error.code < 500
        except OSError:
            return False

    with log.open("w") as output:
        process = subprocess.Popen(
            command, cwd=folder, env=ENV | (env or {}), stdout=output, stderr=output
        )
    try:
        wait_until(ready, timeout=400)
        yield process
    finally:
        with suppress(psutil.NoSuchProcess):
            for child in psutil.Process(process.pid).children(recursive=True):
                child.kill()
        process.kill()
        process.wait()


@contextmanager
def framework(name, folder, *command, env=None):
    """Runs the command in a copy of tests/servers/NAME, and gives the server's root URL.

    The port is in $PORT, and stands for {port} in the command.
    """
    installed, folder, port = INSTALLED / name, folder / name, str(free_port())
    if not installed.is_dir():
        pytest.skip(f"{name} is not installed; run scripts/install-servers.sh {name}")
    shutil.copytree(SOURCES / name, folder)
    shutil.copy(SOURCES / "brain.py", folder)
    if (modules := installed / "node_modules").is_dir():
        (folder / modules.name).symlink_to(modules)
    path = f"{installed / 'bin'}{os.pathsep}{os.environ['PATH']}"
    env = {"PORT": port, "PATH": path, "PYTHONPATH": str(folder)} | (env or {})
    url = f"http://127.0.0.1:{port}"
    with running([word.replace("{port}", port) for word in command], folder, url, env):
        yield url


def hold_returns(folder, target, **dialogues):
    """The summary of `loadeval eval` on the returns dialogue."""
    scenario = {"target": target, "load": {"users": 2}, "dialogues": RETURNS | dialogues}
    (folder / "loadeval.yaml").write_text(json.dumps(scenario))
    result = loadeval(folder, "eval")
    assert result.status in (0, 1, 3), result.output
    return result.summary
