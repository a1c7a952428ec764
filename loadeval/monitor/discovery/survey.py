"""Looks at servers' connections on a thread, often enough to catch those that last a millisecond.

Listing a process's descriptors is cheap, and listing a namespace's sockets is not. So the first is
done all the time, and the second when a new socket has appeared, or when a regular look is due.
"""

import os
import threading
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from math import inf
from time import thread_time
from urllib.parse import urlsplit

import psutil
from psutil import Process

from loadeval.core.addresses import Address, is_loopback
from loadeval.core.clock import Clock
from loadeval.core.errors import InputError
from loadeval.core.log import carrying_on
from loadeval.monitor.discovery.sockets import inodes_of, namespace_of, sockets_beside
from loadeval.monitor.discovery.traffic import Traffic
from loadeval.monitor.discovery.upstreams import server_at
from loadeval.monitor.processes import find
from loadeval.monitor.processes.table import ProcessTable

# The survey may take this much of a core while the path is being learnt, and this much later.
EAGER_CORE_SHARE, USUAL_CORE_SHARE = 0.2, 0.002
# A trial's few turns may all pass in milliseconds, so this much CPU time may be spent at once.
EAGER_BURST_S = 0.1
EAGER_PAUSE_S, USUAL_PAUSE_S = 0.0003, 0.02
EAGER_LOOK_EVERY_S, USUAL_LOOK_EVERY_S = 0.1, 5.0
EAGER_MEMBERS_EVERY_S = 0.01  # socat forks a child for each connection, which a trial soon ends.
SEARCH_AGAIN_AFTER_S = 2.0  # A search reads every process, so one that found nothing must wait.
MAX_SERVERS = 64  # Each is sampled every second. Any more count as out of sight.


class Server:
    """A process tree on the path of the turns. An engine has no address."""

    def __init__(
        self,
        address: Address | None,
        roots: list[Process],
        find_roots: Callable[[], list[Process]] | None = None,
    ) -> None:
        self.address, self.roots, self.find_roots = address, roots, find_roots
        # Sampling starts from these, so that a death before the first sample is still reported.
        self.first_roots = list(roots)
        self.program, self.processes = find.name_of(roots[0]), find.describe(roots)
        self.traffic = Traffic(address)
        # The server at each address that it has called. None is one that cannot be seen.
        self.upstreams: dict[Address, Server | None] = {}
        self.pids: list[int] = []
        self.inodes: set[int] = set()


class Survey:
    """Keeps the traffic and the upstreams of the servers on the path up to date.

    `on_path` says which servers those now are. Hold `lock` to read or change a server.
    """

    def __init__(
        self, on_path: Callable[[], list[Server]], table: ProcessTable, clock: Clock
    ) -> None:
        self.lock = threading.RLock()
        self.is_eager = True
        self._on_path, self._table, self._clock = on_path, table, clock
        self._servers: list[Server] = []
        self._found: list[Server] = []
        self._looked_at_s = self._listed_at_s = self._searched_at_s = -inf
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._keep_looking, name="survey", daemon=True)

    def start(self) -> None:
        if psutil.LINUX and self._thread.ident is None:
            self.look()
            self._thread.start()

    def close(self) -> None:
        self._closed.set()
        if self._thread.is_alive():
            self._thread.join()

    def look(self) -> None:
        """A regular look, which also finds new workers, restarted servers and upstreams."""
        if not psutil.LINUX:
            return
        with self.lock:
            self._looked_at_s = now_s = self._clock.elapsed_s()
            may_search = now_s - self._searched_at_s >= SEARCH_AGAIN_AFTER_S
            self._servers = self._on_path()
            if may_search:
                self._searched_at_s = now_s
                self._follow_restarts()
            self._find_members(now_s)
            for server in self._servers:
                server.inodes = inodes_of(server.pids)
            self._read_sockets(self._servers, is_regular=True)
            for server in self._servers:
                self._find_upstreams(server, may_search)

    def _look_for_new_sockets(self) -> None:
        with self.lock:
            now_s = self._clock.elapsed_s()
            if self.is_eager and now_s - self._listed_at_s >= EAGER_MEMBERS_EVERY_S:
                self._find_members(now_s)
            changed = []
            for server in self._servers:
                before, server.inodes = server.inodes, inodes_of(server.pids)
                if server.inodes - before:
                    changed.append(server)
            self._read_sockets(changed, is_regular=False)
            for server in changed:
                self._find_upstreams(server, may_search=False)

    def _keep_looking(self) -> None:
        credit_s, pause_s = EAGER_BURST_S, 0.0
        spent_s, then_s = thread_time(), self._clock.elapsed_s()
        while not self._closed.wait(pause_s):
            every_s = EAGER_LOOK_EVERY_S if self.is_eager else USUAL_LOOK_EVERY_S
            with carrying_on("follow the target's connections", Exception):
                if self._clock.elapsed_s() - self._looked_at_s >= every_s:
                    self.look()
                else:
                    self._look_for_new_sockets()
            share = EAGER_CORE_SHARE if self.is_eager else USUAL_CORE_SHARE
            cpu_s, now_s = thread_time(), self._clock.elapsed_s()
            credit_s += (now_s - then_s) * share - (cpu_s - spent_s)
            credit_s = min(credit_s, EAGER_BURST_S if self.is_eager else 0)
            spent_s, then_s = cpu_s, now_s
            pause_s = max(EAGER_PAUSE_S if self.is_eager else USUAL_PAUSE_S, -credit_s / share)

    def _follow_restarts(self) -> None:
        for server in self._servers:
            if server.find_roots and not any(map(find.is_alive, server.roots)):
                with suppress(InputError):  # Nothing listens there yet.
                    server.roots = server.find_roots() or server.roots

    def _find_members(self, now_s: float) -> None:
        self._listed_at_s = now_s
        self._table.refresh(now_s)
        for server in self._servers:
            roots = [root.pid for root in server.roots if find.is_alive(root)]
            server.pids = self._table.tree(roots, without=[os.getpid()])

    def _read_sockets(self, servers: list[Server], is_regular: bool) -> None:
        by_namespace = defaultdict(list)
        for server in servers:
            with suppress(OSError, IndexError):  # It has exited, or it is another user's.
                by_namespace[namespace_of(server.pids[0])].append(server)
        for neighbours in by_namespace.values():
            with carrying_on("list the target's connections", OSError):
                inodes = set().union(*(server.inodes for server in neighbours))
                sockets = sockets_beside(neighbours[0].pids[0], inodes)
                for server in neighbours:
                    own = [each for each in sockets if each.inode in server.inodes]
                    server.traffic.add(own, is_regular)

    def _find_upstreams(self, server: Server, may_search: bool) -> None:
        for address in server.traffic.called() if server.pids else ():
            # A replica may have been down at the last search, but another host stays another host.
            is_near = not address.port or is_loopback(address.host)
            if address not in server.upstreams or (
                may_search and is_near and self.is_eager and not server.upstreams[address]
            ):
                server.upstreams[address] = self._server_at(address, server)

    def _server_at(self, address: Address, caller: Server) -> Server | None:
        def find_roots() -> list[Process]:
            return server_at(address, caller.pids[0] if caller.pids else os.getpid())

        if not (roots := find_roots()):
            return None
        # One server may be reached at several addresses, and by several callers.
        for known in (*self._servers, *self._found):
            if known.roots == roots:
                return known
        if len(self._found) >= MAX_SERVERS:
            return None
        self._found.append(Server(address, roots, find_roots))
        return self._found[-1]


def listener_at(address: str) -> Server:
    """Whatever listens at the target's URL, for a scenario that has no `watch`."""
    url = urlsplit(address)
    if not url.hostname or not is_loopback(url.hostname):
        raise InputError(
            "the target is not on loopback; name its process, its metrics or a command under "
            "`watch`"
        )
    port = url.port or (443 if url.scheme in ("https", "wss") else 80)
    find_roots = partial(find.listening_on, port, url.hostname)
    return Server(Address(url.hostname, port), find_roots(), find_roots)
