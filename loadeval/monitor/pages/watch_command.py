"""Reads what `loadeval watch` says of its target's deaths, from its page or through Prometheus.

It outlives its target, and may itself be started again, which is no death of the target.
"""

from loadeval.core.lives import WORKER_EXITS_METRIC, WorkerExit
from loadeval.monitor.pages.page import Page

TARGET_UP = "loadeval_target_up"
RESTARTS = "loadeval_target_restarts_total"
IDENTITY = "loadeval_target_identity"
WATCH_COMMAND_SERIES = (TARGET_UP, RESTARTS, IDENTITY, WORKER_EXITS_METRIC)


class WatchCommandPages:
    """Follows the pages of one `loadeval watch`. What the first shows happened before the run."""

    def __init__(self) -> None:
        self.is_seen = False  # Whether any page has been one of its own.
        self.identity: float | None = None
        self._restarts: float | None = None
        self._exits: dict[WorkerExit, int] = {}

    def has_restarted(self, page: Page) -> bool:
        """Whether the target was replaced since the last page, even while nothing watched it."""
        self.is_seen |= page.value(TARGET_UP) is not None
        was, count_was = self.identity, self._restarts
        self.identity = _or_else(page.value(IDENTITY), was)
        self._restarts = _or_else(page.value(RESTARTS), count_was)
        # The count falls when `loadeval watch` is started again, so only a rise is a restart.
        has_risen = count_was is not None and (self._restarts or 0) > count_was
        return has_risen or was not in (None, self.identity)

    def new_exits(self, page: Page) -> dict[WorkerExit, int]:
        """The workers' exits since the last page that had a count."""
        values = {how: page.value(f'{WORKER_EXITS_METRIC}{{how="{how}"}}') for how in WorkerExit}
        now = {how: int(value) for how, value in values.items() if value is not None}
        before = now | self._exits
        # If one count fell, `loadeval watch` was started again, and all of them began at zero.
        if any(now[how] < before[how] for how in now):
            before = dict.fromkeys(before, 0)
        self._exits = before | now
        return {how: now[how] - before[how] for how in now if now[how] > before[how]}


def _or_else(value: float | None, earlier: float | None) -> float | None:
    return earlier if value is None else value
