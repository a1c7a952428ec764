"""Runs a user's command, with no shell and within limits."""

import os
import signal
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

from loadeval.core.errors import InputError


class Command:
    """One thread runs it again and again, and another may close it."""

    def __init__(self, argv: list[str], folder: str) -> None:
        self._argv, self._folder = argv, folder
        self._child: subprocess.Popen[bytes] | None = None
        self._is_closed = False
        # Arguments may be secret, even those that were written into the first word by mistake.
        self.program = Path(argv[0].partition(" ")[0]).name

    def run(self, timeout_s: float, max_bytes: int) -> bytes:
        """Its output, or enough of it to pass `max_bytes`.

        Raises InputError, with a cause that quotes no argument or output.
        """
        try:
            output, status = self._run(timeout_s, max_bytes)
        except (OSError, ValueError) as error:
            raise InputError(cause_of(error)) from None
        # A command that wrote too much was killed for that, and the caller says so.
        if status == 0 or len(output) > max_bytes:
            return output
        if status != -signal.SIGKILL:
            raise InputError(f"exit status {status}")
        raise InputError("the run ended" if self._is_closed else f"it took over {timeout_s:g}s")

    def close(self) -> None:
        self._is_closed = True
        self._kill()

    def _run(self, timeout_s: float, max_bytes: int) -> tuple[bytes, int]:
        with subprocess.Popen(
            self._argv,
            cwd=self._folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # Its children can then be ended with it.
        ) as child:
            assert child.stdout
            self._child = child
            # If `close` came just before the line above, it found no child to kill.
            time_limit = threading.Timer(0 if self._is_closed else timeout_s, self._kill)
            time_limit.daemon = True
            time_limit.start()
            try:
                output = child.stdout.read(max_bytes + 1)
                if len(output) > max_bytes:
                    self._kill()
                return output, child.wait()
            except BaseException:  # After Ctrl-C, nothing else would end a stuck command.
                self._kill()
                raise
            finally:
                self._child = None
                time_limit.cancel()
                time_limit.join()

    def _kill(self) -> None:
        if child := self._child:
            with suppress(OSError):  # It has just exited by itself.
                os.killpg(child.pid, signal.SIGKILL)


def cause_of(error: object) -> str:
    """The system's words for an error, or else its type. Its own message might quote a secret."""
    return getattr(error, "strerror", "") or type(error).__name__
