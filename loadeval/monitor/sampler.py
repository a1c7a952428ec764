"""One sample of everything watched, of the host and of the tester."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from urllib.parse import urlsplit

import psutil
from psutil import Process

from loadeval.core.errors import InputError
from loadeval.core.window import ProcessEvent, Window
from loadeval.monitor import find
from loadeval.monitor.gpu import Gpus
from loadeval.monitor.host import Host
from loadeval.monitor.remote import Remote
from loadeval.monitor.tree import Family, Throttle, Tree
from loadeval.scenario.root import Scenario
from loadeval.scenario.watch import Watch

Finder = Callable[[], list[Process]]


@dataclass
class Local:
    """Watched processes on this host. Only a root's exit is a crash: children come and go."""

    roots: list[Process]
    finder: Finder | None = None  # None when the target tells us of exits and new pids itself
    missing: int = 0
    tree: Tree = field(default_factory=Tree)
    pace: Throttle = field(default_factory=lambda: Throttle(0.05))

    def follow(self, name: str, at_s: float) -> Iterable[ProcessEvent]:
        for root in [root for root in self.roots if not find.is_alive(root)]:
            self.roots.remove(root)
            self.missing += 1
            if self.finder:
                yield ProcessEvent(at_s, "exit", name, f"pid {root.pid} exited")
        if self.missing and self.finder:
            with suppress(InputError, psutil.Error):
                for root in self.pace.run(at_s, self.finder) or ():
                    if root not in self.roots and find.is_alive(root):
                        self.roots.append(root)
                        self.missing = max(0, self.missing - 1)
                        self.tree.restart()
                        yield ProcessEvent(at_s, "start", name, f"now pid {root.pid}")


class Watcher:
    """Samples the given watches. Raises InputError for one that cannot or must not be watched."""

    def __init__(self, watches: Iterable[Watch], folder: str = ".") -> None:
        self.watched: dict[str, str] = {}  # name -> how it was found, in words
        self.local: dict[str, Local] = {}
        self._remotes: list[Remote] = []
        self._family, self._host, self._gpus = Family(), Host(), Gpus()
        # A watched child's CPU time would pass to the tester when it is reaped.
        self._tester = Tree(count_reaped=False)
        for watch in watches:
            try:
                self._add(watch, folder)
            except InputError as error:
                self.close()
                raise InputError(f"watch '{watch.name}': {error}") from None

    def sample(self, window: Window, at_s: float) -> None:
        """Add one reading of each gauge to `window`. Blocks for a few milliseconds."""
        readings = {"host": self._gpus.read()}
        with suppress(OSError):  # the tester may have run out of file descriptors
            readings["host"] |= self._host.read(at_s)
            self._family.refresh()
            tester, taken = os.getpid(), set()
            for name, local in list(self.local.items()):  # `adopt` runs on another thread
                for mark in local.follow(name, at_s):
                    window.marks.append(mark)
                pids = self._family.under((root.pid for root in local.roots), without=[tester])
                readings[name] = local.tree.read(pids, at_s) | self._gpus.used_by(pids)
                taken.update(pids)
            pids = self._family.under([tester], without=taken)
            readings["tester"] = self._tester.read(pids, at_s)
        for owner, gauges in readings.items():
            for resource, value in gauges.items():
                window.observe(owner, resource, value)
        for remote in self._remotes:
            remote.drain(window, at_s)

    def close(self) -> None:
        self._gpus.close()
        for remote in self._remotes:
            remote.close()

    def _add(self, watch: Watch, folder: str) -> None:
        if watch.pid:
            roots = find.by_pid(watch.pid)
            self._watch(watch.name, "by its pid", roots, find.Successor(roots[0]))
        elif watch.port:
            self._watch_port(watch.name, watch.port)
        elif watch.match:
            finder = partial(find.by_match, watch.match)
            self._watch(watch.name, "by its command line", finder(), finder)
        else:
            self._remotes.append(Remote(watch, folder))
            self.watched[watch.name] = self._remotes[-1].how

    def _watch_port(self, name: str, port: int, host: str = "") -> None:
        finder = partial(find.by_port, port, host)
        self._watch(name, f"by port {port}", finder(), finder)

    def _watch(self, name: str, how: str, roots: list[Process], finder: Finder) -> None:
        self.local[name] = Local(roots, finder)
        self.watched[name] = f"{find.describe(roots[:5])}, found {how}"


class Sampler(Watcher):
    """A run's watches: the scenario's, or else the target where it is local."""

    def __init__(self, scenario: Scenario, *, target_pid: int | None = None) -> None:
        self.notes: list[str] = []
        self._adopts = scenario.watch != []
        default = [Watch(name="bot", pid=target_pid)] if target_pid else []
        super().__init__(default if scenario.watch is None else scenario.watch, scenario.folder)
        url = urlsplit(scenario.target.address or "")
        if scenario.watch is None and not target_pid and url.hostname:
            try:
                if not find.is_loopback(url.hostname):
                    raise InputError(
                        "the target is not on loopback; name its process, its metrics or a "
                        "command under `watch`"
                    )
                port = url.port or (443 if url.scheme in ("https", "wss") else 80)
                self._watch_port("bot", port, url.hostname)
            except InputError as error:
                self.notes.append(f"The target's resources are not watched: {error}.")

    def adopt(self, name: str, pids: Iterable[int]) -> None:
        """Watch processes that the target started, in place of those last given this name."""
        roots = []
        for pid in pids:
            with suppress(InputError):
                roots += find.by_pid(pid)
        if self._adopts and (name not in self.local or self.local[name].roots != roots):
            self.local[name] = Local(roots)
            self.watched.setdefault(name, "started by the tester")
