"""Keeps hold of the processes that a target started, after they have lost their parents."""

import os
from collections.abc import Collection, Iterator
from contextlib import suppress

import psutil
from psutil import Process

from loadeval.monitor.processes.stat import ProcessStat, read_stat
from loadeval.monitor.processes.table import ProcessTable


class Strays:
    """A stray is a descendant that was orphaned, or that made itself a daemon.

    One that was ever seen in the tree is simply remembered. A daemon leaves the tree within
    milliseconds, so it is known by what it inherited: a session or process group that a member
    leads, or the addresses of a member that it was forked from.
    """

    def __init__(self, table: ProcessTable) -> None:
        self._table = table
        self._members: dict[int, Process] = {}
        self._stats: dict[int, ProcessStat | None] = {}

    def tree_of(self, roots: list[int]) -> list[int]:
        """The pids of the roots, their descendants and their strays, with the roots first."""
        # A target that started the tester must not be charged for it.
        tester = [os.getpid()]
        tree = self._table.tree(roots, without=tester)
        in_tree = set(tree)
        # `is_running` is true of a zombie, and false once the pid has passed to another process.
        strays = [
            pid for pid, known in self._members.items() if pid not in in_tree and known.is_running()
        ]
        tree += self._table.tree(strays, without=[*tester, *tree])
        self._remember(tree)
        if daemons := list(self._new_daemons(roots)):
            tree += self._table.tree(daemons, without=[*tester, *tree])
            self._remember(tree)
        return tree

    def _remember(self, pids: Collection[int]) -> None:
        members = {}
        for pid in pids:
            with suppress(psutil.Error):  # It has just exited.
                members[pid] = self._members.get(pid) or Process(pid)
        self._members = members

    def _new_daemons(self, roots: list[int]) -> Iterator[int]:
        newcomers = self._table.new_pids - self._members.keys()
        self._stats = {pid: stat for pid, stat in self._stats.items() if pid in self._members}
        if not newcomers:
            return
        # A member's addresses change when it runs another program, which it does soon after its
        # start if at all. So the youngest members are read again at the next sample.
        stats = {pid: self._stats.get(pid) or read_stat(pid) for pid in self._members}
        self._stats = {pid: stat for pid, stat in stats.items() if pid not in self._table.new_pids}
        layouts = {stat.layout for stat in stats.values() if stat}
        # A root that is itself a fork has the same addresses as its siblings, which are not ours.
        layouts -= {None, *(_layout(self._table.parent(root)) for root in roots)}
        for pid in newcomers:
            if (stat := read_stat(pid)) and self._is_ours(stat, layouts):
                # Unless it was orphaned, it belongs to its parent, which may be the tester.
                parent = read_stat(self._table.parent(pid) or 0)
                if parent is None or not self._is_ours(parent, layouts):
                    yield pid

    def _is_ours(self, stat: ProcessStat, layouts: Collection[tuple[int, int] | None]) -> bool:
        return (
            stat.session in self._members or stat.group in self._members or stat.layout in layouts
        )


def _layout(pid: int | None) -> tuple[int, int] | None:
    stat = read_stat(pid) if pid else None
    return stat.layout if stat else None
