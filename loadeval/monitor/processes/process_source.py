"""Processes on this host as sources: those of a watch, and the tester's own."""

import os
from collections.abc import Callable
from contextlib import suppress
from math import inf

import psutil
from msgspec import UNSET
from psutil import Process

from loadeval.core.errors import InputError
from loadeval.core.lives import LifeEvent, WorkerExit, count_worker_exits
from loadeval.core.log import carrying_on
from loadeval.core.resources import TESTER
from loadeval.core.window import ProcessEvent, Window
from loadeval.messages.phrase import Text, phrase
from loadeval.monitor.processes import find
from loadeval.monitor.processes.identity import local_identity
from loadeval.monitor.processes.strays import Strays
from loadeval.monitor.processes.table import ProcessTable
from loadeval.monitor.processes.throttle import Throttle
from loadeval.monitor.processes.usage import TreeUsage
from loadeval.monitor.processes.worker_exits import OomKills, WorkerExitCounter
from loadeval.monitor.source import identify, observe_all

# A search reads every process or socket of the host, and it is repeated while the target is down.
SEARCH_CORE_SHARE = 0.05
# Samples come each second, so after this long some have been missed.
_MISSED_AFTER_S = 2.0


class ProcessSource:
    """Some root processes with their descendants and strays, taken together.

    Only a root's exit is a crash. Workers' exits are counted, since a healthy server may recycle
    them. `find_roots` looks for the roots' replacements. Without it a root's exit is not reported,
    which suits a target that reports its own processes' exits and new pids.
    """

    def __init__(
        self,
        name: str,
        table: ProcessTable,
        roots: list[Process],
        description: Text,
        find_roots: Callable[[], list[Process]] | None = None,
    ) -> None:
        self.roots, self.description = roots, description
        self._missing_roots = 0  # How many have exited and not been replaced.
        self._name, self._table, self._find_roots = name, table, find_roots
        self._usage, self._strays, self._workers = TreeUsage(), Strays(table), WorkerExitCounter()
        self._oom_kills, self._identity = OomKills(roots), local_identity(roots)
        self._search = Throttle(SEARCH_CORE_SHARE)
        self._sampled_s = inf

    def sample(self, window: Window, at_s: float) -> None:
        self._table.refresh(at_s)
        roots_before = list(self.roots)
        self._drop_exited_roots(window, at_s)
        self._sampled_s = at_s
        if self._missing_roots:
            self._add_new_roots(window, at_s)
        if self.roots != roots_before:
            self._identity = local_identity(self.roots)
        pids = self._strays.tree_of([root.pid for root in self.roots])
        self._table.watched_pids.update(pids)
        if not self.roots:  # What a dead server leaves behind is no measure of that server.
            return
        identify(window, self._name, self._identity)
        observe_all(window, self._name, self._usage.read(pids, at_s))
        self._count_workers_exits(window, at_s)
        observe_all(window, self._name, self._table.gpus.used_by(pids))

    def close(self) -> None:
        """It holds nothing open."""

    def _drop_exited_roots(self, window: Window, at_s: float) -> None:
        for root in [root for root in self.roots if not find.is_alive(root)]:
            self.roots.remove(root)
            self._missing_roots += 1
            # Its workers go with it, and that is all one death.
            self._workers = WorkerExitCounter()
            if self._find_roots:
                detail = phrase("process.pid_exited", pid=root.pid)
                if self._oom_kills.claim(1):
                    detail = phrase("death.pid_out_of_memory", pid=root.pid)
                # Its life is known to last only as far as the last sample that saw it.
                is_late = at_s - self._sampled_s > _MISSED_AFTER_S
                died_s, found_s = (self._sampled_s + 1, at_s) if is_late else (at_s, None)
                event = ProcessEvent(died_s, LifeEvent.EXIT, self._name, detail, found_s or UNSET)
                window.marks.append(event)

    def _count_workers_exits(self, window: Window, at_s: float) -> None:
        members = self._usage.members
        root_pids = {root.pid for root in self.roots}
        exits = self._workers.count_exits(
            {pid: process for pid, process in members.items() if pid not in root_pids}, at_s
        )
        killed = self._oom_kills.claim(exits)
        self._oom_kills.end_sample()
        count_worker_exits(window, self._name, WorkerExit.OUT_OF_MEMORY, at_s, killed)
        count_worker_exits(window, self._name, WorkerExit.OTHER, at_s, exits - killed)

    def _add_new_roots(self, window: Window, at_s: float) -> None:
        if self._find_roots is None:
            return
        # InputError only means that the replacement has not started yet.
        with carrying_on(f"look for the new '{self._name}'", psutil.Error), suppress(InputError):
            for root in self._search.run(at_s, self._find_roots) or ():
                if root not in self.roots and find.is_alive(root):
                    self.roots.append(root)
                    self._missing_roots = max(0, self._missing_roots - 1)
                    self._usage.restart()
                    self._oom_kills = OomKills(self.roots)
                    detail = phrase("process.new_pid", pid=root.pid)
                    window.marks.append(ProcessEvent(at_s, LifeEvent.START, self._name, detail))


class TesterSource:
    """This process and its descendants, less those that are watched as the target."""

    def __init__(self, table: ProcessTable) -> None:
        self._table = table
        # A watched child's CPU time would otherwise pass to the tester when the child is reaped.
        self._usage = TreeUsage(count_reaped=False)

    def sample(self, window: Window, at_s: float) -> None:
        self._table.refresh(at_s)
        pids = self._table.tree([os.getpid()], without=self._table.watched_pids)
        observe_all(window, TESTER, self._usage.read(pids, at_s))

    def close(self) -> None:
        """It holds nothing open."""
