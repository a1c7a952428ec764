"""A command's output as a source."""

import os
import signal
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

from loadeval.core.clock import Clock
from loadeval.core.errors import InputError
from loadeval.messages.phrase import phrase
from loadeval.monitor.page_source import MAX_BYTES, TIMEOUT_S, PageSource, cause_of
from loadeval.scenario.watch import Watch


class CommandSource(PageSource):
    def __init__(self, watch: Watch, clock: Clock, folder: str) -> None:
        self._argv, self._folder = watch.argv, folder
        self._child: subprocess.Popen[bytes] | None = None
        self._is_closed = False
        # Arguments may be secret, even those that were written into the first word by mistake.
        program = Path(self._argv[0].partition(" ")[0]).name
        super().__init__(watch, phrase("watched.command", program=program), clock)

    def fetch(self) -> bytes:
        try:
            output, status = self._run()
        except (OSError, ValueError) as error:
            raise InputError(cause_of(error)) from None
        # A command that wrote too much was killed for that, and the caller says so.
        if status == 0 or len(output) > MAX_BYTES:
            return output
        if status != -signal.SIGKILL:
            raise InputError(f"exit status {status}")
        raise InputError("the run ended" if self._is_closed else f"it took over {TIMEOUT_S:g}s")

    def close(self) -> None:
        self._is_closed = True
        self._kill()
        super().close()

    def _run(self) -> tuple[bytes, int]:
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
            time_limit = threading.Timer(0 if self._is_closed else TIMEOUT_S, self._kill)
            time_limit.daemon = True
            time_limit.start()
            try:
                output = child.stdout.read(MAX_BYTES + 1)
                if len(output) > MAX_BYTES:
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
