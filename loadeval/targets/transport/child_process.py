"""One child process, from its start to its end: its pipes, and how it ended."""

import asyncio
import fcntl
import os
import signal
import socket
import subprocess
import sys
import termios
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from time import perf_counter_ns

from loadeval.targets.transport import reaper
from loadeval.targets.transport.reaper import Status
from loadeval.targets.transport.response import Sink

# This is more than any report shows, so that a secret near the cut is still whole when masked.
_TAIL_BYTES = 16_000
# After a process has ended, its last output has this long to be read.
_DRAIN_WITHIN_S = 1.0
_POLL_S = 0.005


@dataclass(frozen=True)
class Ending:
    status: Status
    detail: str = ""  # This is the exit status, the signal's number, or why it did not start.


class OutputPipe(asyncio.Protocol):
    """Passes a pipe's bytes to a sink, and keeps the last of them."""

    def __init__(self, sink: Sink) -> None:
        self.tail = b""
        self.closed = asyncio.Event()
        self._sink = sink

    def data_received(self, data: bytes) -> None:
        now_ns = perf_counter_ns()
        self.tail = (self.tail + data)[-_TAIL_BYTES:]
        self._sink(data, now_ns)

    def connection_lost(self, error: Exception | None) -> None:
        self.closed.set()


class ChildProcess:
    """It runs under `reaper.py`, which reports on it through a socket."""

    _stdin: asyncio.WriteTransport

    def __init__(self, stdout: Sink, stderr: Sink) -> None:
        self.stdout, self.stderr = OutputPipe(stdout), OutputPipe(stderr)
        self.pid = 0
        self._to_reaper: socket.socket | None = None
        self._stopped = False

    async def run(
        self, command: list[str], folder: str, env: Mapping[str, str], on_start: Callable[[], None]
    ) -> Ending:
        """Returns once the process, and all that it started, have gone. Cancelling stops it."""
        with ExitStack() as cleanup:
            try:
                process = self._start_reaper(command, folder, env, cleanup)
                reports = await self._connect_pipes(process, cleanup)
            except OSError as error:
                return Ending(Status.NOT_STARTED, str(error.strerror))
            ending = await self._follow(reports, on_start)
            with suppress(TimeoutError):  # A descendant that escaped may hold a pipe open.
                async with asyncio.timeout(_DRAIN_WITHIN_S):
                    await self.stdout.closed.wait()
                    await self.stderr.closed.wait()
        while process.poll() is None:
            await asyncio.sleep(_POLL_S)
        return ending

    def write(self, data: bytes) -> None:
        if not self._stdin.is_closing():
            self._stdin.write(data)

    def has_read_all_input(self) -> bool:
        if self._stdin.is_closing():
            return False
        unread_count = fcntl.ioctl(self._stdin.get_extra_info("pipe"), termios.FIONREAD, bytes(4))
        return not any(unread_count)

    def stop(self) -> None:
        self._stopped = True
        if self._to_reaper:
            with suppress(OSError):  # It has already ended.
                self._to_reaper.shutdown(socket.SHUT_WR)

    def _start_reaper(
        self, command: list[str], folder: str, env: Mapping[str, str], cleanup: ExitStack
    ) -> subprocess.Popen[bytes]:
        ours, reapers = socket.socketpair()
        self._to_reaper = cleanup.enter_context(ours)
        if self._stopped:
            self.stop()
        # uvloop's own subprocesses get sockets for pipes, on which opening /dev/stdin fails.
        with reapers:
            return subprocess.Popen(
                [sys.executable, "-P", reaper.__file__, str(reapers.fileno()), *command],
                cwd=folder,
                env={"PYTHONUNBUFFERED": "1", **os.environ, **env},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                pass_fds=[reapers.fileno()],
                start_new_session=True,  # Ctrl-C is meant for the tester alone.
            )

    async def _connect_pipes(
        self, process: subprocess.Popen[bytes], cleanup: ExitStack
    ) -> asyncio.StreamReader:
        """Returns the stream of the reaper's reports."""
        assert self._to_reaper
        loop = asyncio.get_running_loop()
        reports, writer = await asyncio.open_unix_connection(sock=self._to_reaper.dup())
        cleanup.callback(writer.close)
        self._stdin, _ = await loop.connect_write_pipe(asyncio.Protocol, process.stdin)
        cleanup.callback(self._stdin.close)
        stdout, _ = await loop.connect_read_pipe(lambda: self.stdout, process.stdout)
        cleanup.callback(stdout.close)
        stderr, _ = await loop.connect_read_pipe(lambda: self.stderr, process.stderr)
        cleanup.callback(stderr.close)
        return reports

    async def _follow(self, reports: asyncio.StreamReader, on_start: Callable[[], None]) -> Ending:
        while line := await reports.readline():
            status, _, detail = line.decode().strip().partition(" ")
            if status != Status.STARTED:
                return Ending(Status(status), detail)
            self.pid = int(detail)
            on_start()
        # The reaper itself was killed, so its work falls to the tester.
        if self.pid:
            reaper.signal_group(self.pid, signal.SIGKILL)
        return Ending(Status.KILLED)
