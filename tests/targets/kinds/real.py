"""Starts the real servers that scripts/real-servers.sh installs."""

import os
import subprocess
from contextlib import contextmanager
from urllib.request import urlopen

import pytest

from tests.support.cli import wait_until

ENV = os.environ | {
    "RASA_TELEMETRY_ENABLED": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_UPDATE_CHECK": "1",
    "OMP_NUM_THREADS": "1",
}


def program(variable):
    return os.environ.get(variable) or pytest.skip(f"{variable} is not set")


@contextmanager
def running(command, folder, ready_url):
    log = folder / "server.log"

    def ready():
        assert process.poll() is None, log.read_text()
        try:
            return urlopen(ready_url, timeout=5).close() is None
        except OSError:
            return False

    with log.open("w") as output:
        process = subprocess.Popen(command, cwd=folder, env=ENV, stdout=output, stderr=output)
    try:
        wait_until(ready, timeout=400)
        yield process
    finally:
        process.kill()
        process.wait()
