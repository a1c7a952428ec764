"""The supervisor's connection to one worker, and the workers on this host."""

import asyncio
import os
import signal
import sys
from contextlib import suppress
from typing import Protocol

from loadeval.core.tasks import wait_at_most
from loadeval.messages.phrase import Text, phrase
from loadeval.worker.protocol import read_frame

# A killed worker goes at once, but an engine that inherited its pipe could keep us waiting.
_EXIT_WAIT_S = 2.0


class Link(Protocol):
    @property
    def name(self) -> Text:
        """What to call the worker in a gap's cause and in the log."""

    def send(self, frame: bytes) -> None:
        """Never blocks, and does nothing once the worker is gone."""

    async def receive(self) -> bytes | None:
        """The next report, or None once the worker is gone."""

    async def close(self) -> None:
        """End the worker, whatever it is doing."""


class Hosts(Protocol):
    """Where workers run."""

    async def open(self, workers: int, most: int) -> list[Link]:
        """Start `workers` on each host that can be reached, and no more than `most` in all."""

    async def close(self) -> None: ...


class LocalLink:
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdin and process.stdout
        self.name = phrase("run.worker", pid=str(process.pid))
        self._process, self._orders, self._reports = process, process.stdin, process.stdout

    @classmethod
    async def start(cls, folder: str | None = None) -> "LocalLink":
        process = await asyncio.create_subprocess_exec(
            # With -P, a json.py in the user's folder cannot stand in for the real one.
            *(sys.executable, "-P", "-m", "loadeval.worker.main"),
            cwd=folder,
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            # Left alone, numpy would start a thread for every core in every worker.
            env={"OPENBLAS_NUM_THREADS": "1", **os.environ},
            start_new_session=True,  # Ctrl-C is for the supervisor, which stops it cleanly.
        )
        return cls(process)

    def send(self, frame: bytes) -> None:
        if not self._orders.is_closing():
            self._orders.write(frame)

    async def receive(self) -> bytes | None:
        return await read_frame(self._reports)

    async def close(self) -> None:
        if self._process.returncode is None:
            # The process's own `kill()` would race asyncio to reap it. It may have just exited.
            with suppress(ProcessLookupError):
                os.kill(self._process.pid, signal.SIGKILL)
        self._orders.close()
        await wait_at_most(_EXIT_WAIT_S, self._process.wait())


class ThisHost:
    async def open(self, workers: int, most: int) -> list[Link]:
        return [await LocalLink.start() for _ in range(min(workers, most))]

    async def close(self) -> None:
        """Each worker is ended through its link, and this host holds nothing else."""
