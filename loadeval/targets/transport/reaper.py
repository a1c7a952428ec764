"""Runs as an engine's parent, so that nothing the engine starts outlives it or the tester.

Its arguments are a socket's number and the command. It writes reports to the socket, each a line
with a `Status` and a detail. When the other end closes, as it does however the tester dies, the
engine is stopped. It is run as a script, so it imports nothing from loadeval.
"""

import ctypes
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from enum import StrEnum

import psutil

_PR_SET_CHILD_SUBREAPER = 36
# An engine has this long between SIGTERM and SIGKILL.
_GRACE_S = 0.5


class Status(StrEnum):
    STARTED = "started"
    NOT_STARTED = "not_started"
    EXITED = "exited"
    SIGNALLED = "signalled"
    KILLED = "killed"  # The tester concludes this when the reaper ends with no last report.


def signal_group(pid: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):  # The group has already gone.
        os.killpg(pid, number)


def _report(socket: int, status: Status, detail: object) -> None:
    with suppress(OSError):  # The tester has gone.
        os.write(socket, f"{status} {detail}\n".encode())


def _stop_when_tester_closes(socket: int, pid: int) -> None:
    with suppress(OSError):  # A reset socket means the same as a closed one.
        os.read(socket, 1)
    signal_group(pid, signal.SIGTERM)
    time.sleep(_GRACE_S)
    signal_group(pid, signal.SIGKILL)


def _kill_orphans() -> None:
    """Each one killed hands its own children to this process, until there are none."""
    with suppress(ChildProcessError):  # This is how `wait` says that none is left.
        while True:
            for orphan in psutil.Process().children():
                with suppress(psutil.Error):  # It has just ended by itself.
                    orphan.kill()
            os.wait()


def _run_engine(socket: int, command: list[str]) -> None:
    if sys.platform == "linux":
        # Descendants that leave the engine's process group are then adopted by this process.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        engine = subprocess.Popen(command, start_new_session=True)
    except OSError as error:
        _report(socket, Status.NOT_STARTED, f"{command[0]!r}: {error.strerror}")
        return
    _report(socket, Status.STARTED, engine.pid)
    threading.Thread(
        target=_stop_when_tester_closes, args=(socket, engine.pid), daemon=True
    ).start()
    pid = wait_status = 0
    while pid != engine.pid:
        pid, wait_status = os.wait()
    signal_group(engine.pid, signal.SIGKILL)
    _kill_orphans()
    code = os.waitstatus_to_exitcode(wait_status)
    _report(socket, Status.SIGNALLED if code < 0 else Status.EXITED, abs(code))


if __name__ == "__main__":
    _run_engine(int(sys.argv[1]), sys.argv[2:])
