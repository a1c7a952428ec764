"""Run as an engine's parent, so that nothing the engine starts outlives it or the tester.

Its arguments are a socket's number and the command. On the socket it writes two lines: the
engine's pid (or why it could not start), and how it ended. When the other end closes, as it does
however the tester dies, the engine is stopped.
"""

import ctypes
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

import psutil

_PR_SET_CHILD_SUBREAPER = 36
_GRACE_S = 0.5


def signal_group(pid: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, number)


def _tell(line: int, news: object) -> None:
    with suppress(OSError):  # the tester has gone
        os.write(line, f"{news}\n".encode())


def _stop_at_hang_up(line: int, pid: int) -> None:
    with suppress(OSError):
        os.read(line, 1)
    signal_group(pid, signal.SIGTERM)
    time.sleep(_GRACE_S)
    signal_group(pid, signal.SIGKILL)


def _kill_orphans() -> None:
    """Each one killed hands its own children to this process, until there are none."""
    with suppress(ChildProcessError):
        while True:
            for orphan in psutil.Process().children():
                with suppress(psutil.Error):
                    orphan.kill()
            os.wait()


def _keep(line: int, command: list[str]) -> None:
    if sys.platform == "linux":  # adopt descendants that leave the engine's process group
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        engine = subprocess.Popen(command, start_new_session=True)
    except OSError as error:
        _tell(line, f"could not be started: {command[0]!r}: {error.strerror}")
        return
    _tell(line, engine.pid)
    threading.Thread(target=_stop_at_hang_up, args=(line, engine.pid), daemon=True).start()
    pid = status = 0
    while pid != engine.pid:
        pid, status = os.wait()
    signal_group(engine.pid, signal.SIGKILL)
    _kill_orphans()
    if (code := os.waitstatus_to_exitcode(status)) < 0:
        _tell(line, f"was ended by signal {-code} ({signal.strsignal(-code)})")
    else:
        _tell(line, f"exited with status {code}")


if __name__ == "__main__":
    _keep(int(sys.argv[1]), sys.argv[2:])
