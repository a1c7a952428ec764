"""A drill restarts a real Redis behind a bot. It needs `redis-server` on the PATH."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import pytest

from tests.support.cli import free_port, loadeval, wait_until, write_scenario

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("redis-server"), reason="redis-server is not installed"),
]
RESTART = """
if [ -f redis.pid ]; then kill "$(cat redis.pid)"; sleep 4.3; fi
redis-server --bind 127.0.0.1 --port {port} --appendonly yes &
echo $! > redis.pid
"""


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_recovery_is_within_a_second_of_the_bots_own_log(tmp_path):
    port, redis_port = free_port(), free_port()
    (tmp_path / "restart.sh").write_text(RESTART.format(port=redis_port))
    write_scenario(
        tmp_path,
        f"http://127.0.0.1:{port}/chat",
        load={"users": 10, "think": "100ms..300ms"},
        drills=[{"name": "redis", "at": "10s", "run": ["sh", "restart.sh"], "recover_within": 12}],
    )
    subprocess.run(["sh", "restart.sh"], cwd=tmp_path, stdout=subprocess.DEVNULL, check=True)
    command = [sys.executable, Path(__file__).with_name("redis_bot.py"), str(port), str(redis_port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as bot:
        try:
            wait_until(lambda: listens(port) and listens(redis_port))
            result = loadeval(tmp_path, "run", "--duration", "28s")
            assert listens(redis_port)
        finally:
            bot.terminate()
            os.kill(int((tmp_path / "redis.pid").read_text()), signal.SIGTERM)
        back_at = float(bot.stdout.read().split()[-1])
    [drill] = result.summary["drills"]
    log = (result.folder / "loadeval.log").read_text().splitlines()
    [began] = [line for line in log if "began at" in line]
    logged_s = back_at - datetime.fromisoformat(began.split()[0]).timestamp()
    print(f"The bot logged {logged_s:.2f}s.", result.output)
    assert (result.status, drill["status"]) == (0, "pass")
    assert drill["recovery_s"] == pytest.approx(logged_s, abs=1)
    assert drill["turns_lost"] == result.summary["turns"]["failed"] > 0
