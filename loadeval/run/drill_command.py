"""Runs a drill's command, with no shell, and leaves alone any server that it starts."""

import os
import select
import subprocess
import threading
import time
from typing import IO, NamedTuple

from loadeval.messages.phrase import Text, phrase
from loadeval.monitor.command import cause_of

# The log shows less than this, so a secret that is cut in two here is never shown in part.
_KEPT_BYTES = 64 * 1024
_POLL_S = 0.02


class Outcome(NamedTuple):
    failure: Text = ""
    output: str = ""
    has_started: bool = True


def run_command(argv: list[str], folder: str, timeout_s: float, leave: threading.Event) -> Outcome:
    """Blocks until the command ends. Once `leave` is set, it returns and lets the command go on."""
    try:
        child = subprocess.Popen(
            argv,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,  # Ctrl-C must not reach a server that it starts.
        )
    except OSError as error:
        return Outcome(phrase("drill.not_started", cause=cause_of(error)), has_started=False)
    assert child.stdout
    output, deadline_s = _Output(child.stdout), time.monotonic() + timeout_s
    while child.poll() is None and time.monotonic() < deadline_s and not leave.is_set():
        output.read(_POLL_S)
    failure: Text = ""
    status = child.poll()
    if status is None and leave.is_set():
        _reap_later(child)
    elif status is None:
        child.kill()  # Its children are spared, since one of them may be the target.
        _reap_later(child)
        failure = phrase("drill.timed_out", limit=timeout_s)
    elif status:
        failure = phrase("drill.exit_status", status=str(status))
    return Outcome(failure, output.finish())


class _Output:
    """The start of what a command prints."""

    def __init__(self, pipe: IO[bytes]) -> None:
        self._pipe, self._kept = pipe, b""

    def read(self, wait_s: float) -> None:
        if self._pipe.closed:
            time.sleep(wait_s)
            return
        waiting = select.poll()
        waiting.register(self._pipe, select.POLLIN)
        if waiting.poll(1000 * wait_s):
            self._kept += (piece := os.read(self._pipe.fileno(), _KEPT_BYTES))
            if not piece:
                self._pipe.close()
            elif len(self._kept) >= _KEPT_BYTES:
                self._discard_rest()

    def finish(self) -> str:
        self.read(0)
        self.read(0)  # This one finds the pipe's end, unless a server still holds it open.
        if not self._pipe.closed:
            self._discard_rest()
        return self._kept.decode(errors="replace")

    def _discard_rest(self) -> None:
        """A server dies of writing to a closed pipe, so a reader must outlive the run."""
        null = subprocess.DEVNULL
        with self._pipe:
            reader = subprocess.Popen(
                ["/bin/cat"], stdin=self._pipe, stdout=null, stderr=null, start_new_session=True
            )
        _reap_later(reader)


def _reap_later(child: subprocess.Popen[bytes]) -> None:
    threading.Thread(target=child.wait, daemon=True).start()
