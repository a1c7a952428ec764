"""The watch of a scenario that has no `watch` key: the processes that do the target's work."""

import re
from collections import Counter
from typing import NamedTuple

from psutil import Process

from loadeval.core.addresses import Address
from loadeval.core.clock import Clock
from loadeval.core.lives import LifeEvent, replica_owner
from loadeval.core.log import carrying_on
from loadeval.core.text import printable
from loadeval.core.window import ProcessEvent, Window
from loadeval.messages.phrase import Text, phrase
from loadeval.monitor.discovery.path import TurnPath, WatchedServer, path_from
from loadeval.monitor.discovery.survey import Server, Survey
from loadeval.monitor.discovery.traffic import Flow
from loadeval.monitor.processes.process_source import ProcessSource
from loadeval.monitor.processes.table import ProcessTable

# A trial's few turns can mislead, and reach only some replicas. So a server that was found behind
# another is not sampled until it has been on the path for this much of the load.
SETTLE_S = 3.0
SETTLE_IN_DOUBT_S = 10.0  # It waits this long where it looks more like a database than a bot.
# The survey stays eager for this long after the path has changed. It does so for longer while
# nothing is watched, since a fast bot's connections are rarely caught open.
EAGER_S, EAGER_WHILE_UNWATCHED_S = 10.0, 60.0
# By this many requests a relay has shown itself, so a heavy load is soon left its share of the CPU.
ENOUGH_REQUESTS = 2000
# Under a load this heavy, a relay's connections are open at nearly every look, however seldom.
ENOUGH_FOR_A_RELAY = 10_000
MAX_NAME_CHARS = 40


class _Sampled(NamedTuple):
    name: str
    source: ProcessSource


class DefaultWatch:
    """Samples each server that the survey shows to be doing the work, under a name of its own.

    A server stays on the path when its connections end, so that its death is seen.
    `name` goes to the one that is the bot, if there is just one.
    """

    def __init__(self, name: str, table: ProcessTable, clock: Clock) -> None:
        self._name, self._table = name, table
        self._front: Server | None = None
        self._engine_name = ""
        # The survey has a table of its own, because it runs on another thread.
        self._survey = Survey(lambda: self._path().servers, ProcessTable(table.gpus), clock)
        self._sampled: dict[Server, _Sampled] = {}
        self._retired_names: set[str] = set()
        self._on_path_since_s: dict[Server, float] = {}

    def start_at(self, front: Server) -> None:
        self._front = front
        self._survey.start()

    def start_at_engines(self, name: str, roots: list[Process]) -> None:
        """Follow the engines' connections. The sampler samples the engines themselves."""
        with self._survey.lock:
            if self._front and self._engine_name:
                self._front.roots = roots or self._front.roots
            elif roots:
                self._engine_name = name
                self.start_at(Server(None, roots))

    def note_turns(self, turns: int, text_bytes: int) -> None:
        """An engine's turns come through a pipe, so only the tester can count them."""
        if self._engine_name and self._front:
            # The event loop must not wait for the survey's lock, and nothing else writes these.
            inbound = self._front.traffic.inbound
            inbound.add(Flow(requests=turns, request_bytes=text_bytes), before=Flow())

    def look(self) -> None:
        """Bring the path up to date now, as far as each of its servers' connections show it."""
        with self._survey.lock:
            looked_at: list[Server] = []
            while (servers := self._path().servers) and not set(servers) <= set(looked_at):
                self._survey.look()
                looked_at += servers

    @property
    def watched(self) -> dict[str, Text]:
        """This includes what will be sampled once it has settled."""
        with self._survey.lock:
            path = self._path()
            names = self._named(path)
            return {names[chosen.server]: _description(chosen) for chosen in path.to_watch}

    @property
    def unseen(self) -> list[Text]:
        with self._survey.lock:
            return self._path().unseen

    @property
    def sources(self) -> dict[str, ProcessSource]:
        return dict(self._sampled.values())

    def is_relay(self, name: str) -> bool:
        """Whether the engines of this name only forward, to something that cannot be seen."""
        return name == self._engine_name and name not in self.watched

    def sample(self, window: Window, at_s: float) -> None:
        with self._survey.lock:
            path = self._path()
            for server in path.servers:
                self._on_path_since_s.setdefault(server, at_s)
            if path.servers:
                self._survey.is_eager = self._is_still_learning(path, at_s)
                self._update_sources(path, window, at_s)
        for name, source in self.sources.items():
            with carrying_on(f"sample watch '{name}'", Exception):
                source.sample(window, at_s)

    def close(self) -> None:
        self._survey.close()
        for source in self.sources.values():
            source.close()

    def _path(self) -> TurnPath:
        return path_from(self._front)

    def _is_still_learning(self, path: TurnPath, at_s: float) -> bool:
        requests = path.servers[0].traffic.inbound.requests
        if requests > (ENOUGH_REQUESTS if path.is_plain else ENOUGH_FOR_A_RELAY):
            return False
        since_change_s = at_s - max(self._on_path_since_s.values())
        return since_change_s < (EAGER_S if path.to_watch else EAGER_WHILE_UNWATCHED_S)

    def _has_settled(self, chosen: WatchedServer, path: TurnPath, at_s: float) -> bool:
        if path.is_plain:
            return True
        # The first server's part is in doubt for as long as that of the one behind it.
        server = chosen.server if chosen.behind else path.servers[:2][-1]
        callers = chosen.behind or [chosen.server]
        watched = [each.server for each in path.to_watch]  # The other callers are certainly relays.
        is_in_doubt = any(each.traffic.needs_more_looks for each in callers if each in watched)
        waited_s = at_s - self._on_path_since_s[server]
        return waited_s >= (SETTLE_IN_DOUBT_S if is_in_doubt else SETTLE_S)

    def _update_sources(self, path: TurnPath, window: Window, at_s: float) -> None:
        for server in self._outdated(path):
            self._retire(server, window, at_s)
        names = self._named(path)
        for chosen in path.to_watch:
            is_new = chosen.server.address and chosen.server not in self._sampled
            if is_new and self._has_settled(chosen, path, at_s):
                self._start_sampling(chosen, names[chosen.server], window, at_s)

    def _outdated(self, path: TurnPath) -> list[Server]:
        """The sampled servers that have left the path, or have turned out to forward the turns."""
        to_watch = {chosen.server: chosen for chosen in path.to_watch}
        return [
            server
            for server, sampled in self._sampled.items()
            if server not in to_watch or (to_watch[server].forwards and sampled.name == self._name)
        ]

    def _start_sampling(
        self, chosen: WatchedServer, name: str, window: Window, at_s: float
    ) -> None:
        server = chosen.server
        roots, description = list(server.first_roots), _description(chosen)
        source = ProcessSource(name, self._table, roots, description, server.find_roots)
        self._sampled[server] = _Sampled(name, source)
        if name in self._retired_names:
            window.marks.append(ProcessEvent(at_s, LifeEvent.START, name, description))

    def _retire(self, server: Server, window: Window, at_s: float) -> None:
        """Its readings so far must not be joined to those of whatever takes over its name."""
        name, source = self._sampled.pop(server)
        source.close()
        self._retired_names.add(name)
        detail = phrase("watched.not_the_bot", processes=server.processes)
        window.marks.append(ProcessEvent(at_s, LifeEvent.RETIRED, name, detail))

    def _named(self, path: TurnPath) -> dict[Server, str]:
        outdated = self._outdated(path)
        names = {each: kept.name for each, kept in self._sampled.items() if each not in outdated}
        listeners = [chosen for chosen in path.to_watch if chosen.server.address]
        bots = [chosen for chosen in listeners if not chosen.forwards and not chosen.is_called]
        # A name whose readings stopped after a few seconds would leave the verdict in doubt, so
        # the first replica takes over from a relay that was sampled as the bot.
        if self._name in (*self._retired_names, *(self._sampled[each].name for each in outdated)):
            bots = bots[:1]
        labels = Counter(_label(chosen.server) for chosen in listeners)
        for chosen in path.to_watch:
            server, label = chosen.server, _label(chosen.server)
            if server.address is None:
                names[server] = self._engine_name
            elif server in names:
                continue
            elif bots == [chosen] and self._name not in names.values():
                names[server] = self._name
            else:
                # Replicas in containers listen on the same port, each at an address of its own.
                if labels[label] > 1:
                    label = _plain(f"{server.program}-{server.address}")
                names[server] = replica_owner(self._name, label)
        return names


def _label(server: Server) -> str:
    """This stays the same across restarts and runs, unlike a pid."""
    address = server.address or Address("")
    return _plain(f"{server.program}-{address.port or address.host.rpartition('/')[2]}")


def _plain(label: str) -> str:
    """A gate's path cannot hold a dot or a space."""
    return re.sub(r"[^\w-]+", "-", label).strip("-")[-MAX_NAME_CHARS:]


def _description(chosen: WatchedServer) -> Text:
    server = chosen.server
    processes = server.processes
    found: Text
    if server.address is None:
        found = phrase("watched.adopted")
    elif not chosen.behind:
        found = phrase("watched.by_port", processes=processes, port=server.address.port)
    else:
        address = printable(str(server.address))
        callers = [each.processes[0] for each in chosen.behind]
        found = phrase("watched.behind", processes=processes, address=address, relays=callers)
        if chosen.is_called:
            found = phrase("watched.called", processes=processes, address=address, by=callers[-1])
    if chosen.forwards:
        found = phrase("watched.forwards", found=found)
    if chosen.leaves_out:
        found = phrase("watched.leaves_out", found=found, upstreams=chosen.leaves_out)
    return found
