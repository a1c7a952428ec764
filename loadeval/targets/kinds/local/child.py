"""One life of an engine's process: its pipes, its output as lines, and how it ended."""

import asyncio
import fcntl
import os
import signal
import socket
import subprocess
import sys
import termios
from collections.abc import Callable, Mapping
from contextlib import suppress
from time import perf_counter_ns

from loadeval.targets.kinds.local import reaper

_TAIL_BYTES = 16_000


class Lines(asyncio.Protocol):
    """Splits a pipe into lines. Of a line over `limit` bytes, only `limit` + 1 are kept."""

    def __init__(self, limit: int, deliver: Callable[[bytes, int], None]) -> None:
        self.tail = b""
        self.closed = asyncio.Event()
        self._limit = limit
        self._deliver = deliver
        self._start = bytearray()

    def data_received(self, data: bytes) -> None:
        now_ns = perf_counter_ns()
        self.tail = (self.tail + data)[-_TAIL_BYTES:]
        *lines, rest = data.split(b"\n")
        if lines and self._start:
            lines[0] = bytes(self._start + lines[0])
            self._start.clear()
        self._start += rest[: self._limit + 1 - len(self._start)]
        for line in lines:
            self._deliver(line, now_ns)

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()


class Child:
    def __init__(self, stdout: Lines, stderr: Lines) -> None:
        self.stdout, self.stderr = stdout, stderr
        self.pid = 0
        self._line, self._reapers_end = socket.socketpair()

    async def run(
        self, command: list[str], folder: str, env: Mapping[str, str], started: Callable[[], None]
    ) -> str:
        """Returns how it ended, once it and all that it started have gone."""
        loop = asyncio.get_running_loop()
        # Not the loop's own subprocesses: uvloop gives them sockets, on which /dev/stdin fails.
        with self._reapers_end as end:
            process = subprocess.Popen(
                [sys.executable, "-P", reaper.__file__, str(end.fileno()), *command],
                cwd=folder,
                env={"PYTHONUNBUFFERED": "1", **os.environ, **env},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                pass_fds=[end.fileno()],
                start_new_session=True,  # Ctrl-C is for the tester
            )
        news, writer = await asyncio.open_unix_connection(sock=self._line.dup())
        self._stdin, _ = await loop.connect_write_pipe(asyncio.Protocol, process.stdin)
        out, _ = await loop.connect_read_pipe(lambda: self.stdout, process.stdout)
        err, _ = await loop.connect_read_pipe(lambda: self.stderr, process.stderr)
        ending = await news.readline()
        if ending.strip().isdigit():
            self.pid = int(ending)
            started()
            if not (ending := await news.readline()):  # the reaper itself was killed
                reaper.signal_group(self.pid, signal.SIGKILL)
        with suppress(TimeoutError):
            async with asyncio.timeout(1):  # its last words
                await self.stdout.closed.wait()
                await self.stderr.closed.wait()
        for pipe in (self._stdin, out, err, writer, self._line):
            pipe.close()
        while process.poll() is None:
            await asyncio.sleep(0.005)
        return ending.decode().strip() or "was killed"

    def write(self, data: bytes) -> None:
        if not self._stdin.is_closing():
            self._stdin.write(data)

    def has_read_all(self) -> bool:
        if self._stdin.is_closing():
            return False
        pipe = self._stdin.get_extra_info("pipe")
        return not any(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)))

    def stop(self) -> None:
        with suppress(OSError):  # it has already ended
            self._line.shutdown(socket.SHUT_WR)
