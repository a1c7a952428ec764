"""The Dask actor that stands between the runner and one worker process on another host."""

import asyncio
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from distributed import get_worker

from loadeval.core.tasks import wait_at_most
from loadeval.run.link import LocalLink
from loadeval.worker.protocol import ORPHANED_S

# `receive` answers within this time, even with no reports, so that silence means a lost host.
POLL_S = 5.0
# A worker whose reports go unpolled for this long is ended. Under load, it has stopped by
# itself before then.
_UNPOLLED_S = ORPHANED_S + 5


class Relay:
    """Its methods are coroutines, so Dask runs them on its own loop, and none holds a thread."""

    async def start(self, files: dict[str, bytes]) -> None:
        self._reports: list[bytes | None] = []
        self._has_reports = asyncio.Event()
        # Dask clears its own scratch space of what a killed worker left there.
        folder = tempfile.mkdtemp(prefix="loadeval-", dir=get_worker().local_directory)
        try:
            for name, content in files.items():
                path = Path(folder, name)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
                # Any of the files may be the script that `token_command` runs.
                path.chmod(0o700)
            self._link = await LocalLink.start(folder)
        except OSError:
            shutil.rmtree(folder)
            raise
        self._watchdog = asyncio.timeout(_UNPOLLED_S)
        # The task outlives this call, and Dask makes each call from a different task, so no task
        # group can span it. The actor owns it: `end` awaits it and hands on its failure.
        self._relaying = asyncio.create_task(self._relay(folder))

    async def send(self, frames: bytes) -> None:
        self._link.send(frames)

    async def receive(self) -> list[bytes | None]:
        """The reports since the last call. None comes last, once the worker is gone."""
        # The watchdog refuses to be put off once the worker has ended.
        with suppress(RuntimeError):
            self._watchdog.reschedule(asyncio.get_running_loop().time() + _UNPOLLED_S)
        await wait_at_most(POLL_S, self._has_reports.wait())
        self._has_reports.clear()
        reports, self._reports = self._reports, []
        return reports

    async def end(self) -> None:
        await self._link.close()
        await self._relaying

    async def _relay(self, folder: str) -> None:
        try:
            # When the watchdog fires, the coordinator is gone and there is nobody to tell.
            with suppress(TimeoutError):
                async with self._watchdog:
                    while (report := await self._link.receive()) is not None:
                        self._pass_on(report)
        finally:
            shutil.rmtree(folder, ignore_errors=True)
            self._pass_on(None)
            await self._link.close()

    def _pass_on(self, report: bytes | None) -> None:
        self._reports.append(report)
        self._has_reports.set()
