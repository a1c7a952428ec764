"""The runner's line to one worker, and the workers on this host."""

import asyncio
import os
import signal
import sys
from contextlib import suppress
from typing import Protocol

from loadeval.worker.protocol import read_frame


class Link(Protocol):
    name: str

    def send(self, frame: bytes) -> None: ...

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
        self.name = f"worker {process.pid}"
        self._process, self._orders, self._reports = process, process.stdin, process.stdout

    @classmethod
    async def start(cls, folder: str | None = None) -> "LocalLink":
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "loadeval.worker.main"),  # -P: not from this folder
            cwd=folder,
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            env=os.environ | {"OPENBLAS_NUM_THREADS": os.environ.get("OPENBLAS_NUM_THREADS", "1")},
            start_new_session=True,  # Ctrl-C is for the runner, which then stops it cleanly
        )
        return cls(process)

    def send(self, frame: bytes) -> None:
        if not self._orders.is_closing():
            self._orders.write(frame)

    async def receive(self) -> bytes | None:
        return await read_frame(self._reports)

    async def close(self) -> None:
        if self._process.returncode is None:
            with suppress(ProcessLookupError):  # `kill()` would race asyncio to reap it
                os.kill(self._process.pid, signal.SIGKILL)
        self._orders.close()
        # An engine that inherited a pipe could keep this waiting for ever.
        await asyncio.wait([asyncio.create_task(self._process.wait())], timeout=2)


class ThisHost:
    async def open(self, workers: int, most: int) -> list[Link]:
        return [await LocalLink.start() for _ in range(min(workers, most))]

    async def close(self) -> None:
        pass
