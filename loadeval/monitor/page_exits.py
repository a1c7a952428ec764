"""Follows the count of workers' exits that `loadeval watch` serves."""

from loadeval.core.lives import WORKER_EXITS_METRIC, WorkerExit
from loadeval.monitor.page import Page


class ExitCounter:
    def __init__(self) -> None:
        self._counts: dict[WorkerExit, int] = {}

    def read(self, page: Page) -> dict[WorkerExit, int]:
        """The exits since the last page that had a count. Those on the first are not the run's."""
        values = {how: page.value(f'{WORKER_EXITS_METRIC}{{how="{how}"}}') for how in WorkerExit}
        now = {how: int(value) for how, value in values.items() if value is not None}
        before = now | self._counts
        # If one count fell, `loadeval watch` was started again, and all of them began at zero.
        if any(now[how] < before[how] for how in now):
            before = dict.fromkeys(before, 0)
        self._counts = before | now
        return {how: now[how] - before[how] for how in now if now[how] > before[how]}
