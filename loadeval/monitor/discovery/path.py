"""Walks from the server that the tester calls to those that do the work."""

import os
import re
from dataclasses import dataclass, field

from loadeval.core.addresses import Address
from loadeval.core.text import printable
from loadeval.messages.phrase import Text, phrase
from loadeval.monitor.discovery.survey import Server
from loadeval.monitor.discovery.traffic import Likeness
from loadeval.monitor.processes import find

# Traffic cannot always show these to be relays, since they may compress, encrypt, multiplex or
# speak FastCGI. Any other relay is known by its traffic alone.
PROXIES = re.compile(r"nginx|haproxy|envoy|traefik|caddy|varnishd|squid|linkerd2-proxy")
# A store grows by design, and a system service is no part of the bot, so neither may fail it.
STORES_AND_SERVICES = re.compile(
    r"(redis|valkey|keydb)-server|dragonfly|memcached|postgres|postmaster|pgbouncer|mysqld|mariadbd"
    r"|mongo[ds]|clickhouse.*|etcd|qdrant|milvus|weaviate|minio|influxd|nats-server"
    r"|systemd.*|dbus-.*|nscd|sssd.*|r?syslog.*|dockerd|containerd|otelcol.*|fluent.*"
)
# A store that is on another host, or that runs in a JVM, is known only by its port.
STORE_PORTS = frozenset({1433, 3306, 5432, 5672, 6333, 6379, 9042, 9092, 9200, 11211, 27017})
# A proxy also calls its control plane or a collector, which get less than this share of its calls.
LEAST_SHARE_OF_CALLS = 0.05


@dataclass
class WatchedServer:
    """A server that is to be watched."""

    server: Server
    behind: list[Server]  # The servers that the turns pass through first, in order.
    forwards: bool = False  # It seems only to forward, but it may be a bot that adds little.
    is_called: bool = False  # A bot calls it, and it may be doing that bot's work.
    leaves_out: list[Text] = field(default_factory=list)  # What it calls that is not watched.


@dataclass
class TurnPath:
    to_watch: list[WatchedServer] = field(default_factory=list)
    servers: list[Server] = field(default_factory=list)  # These include the relays between them.
    unseen: list[Text] = field(default_factory=list)

    @property
    def is_plain(self) -> bool:
        """Whether the first server has called nothing that could be doing its work."""
        return len(self.servers) == 1 and not self.unseen


def path_from(front: Server | None) -> TurnPath:
    path = TurnPath()
    if front:
        _walk(front, [], False, path)
    return path


def _walk(server: Server, behind: list[Server], is_called: bool, path: TurnPath) -> None:
    path.servers.append(server)
    is_known_relay = server.address is not None and _is_known_relay(server)
    upstreams = [address for address in server.upstreams if _is_another_server(server, address)]
    candidates = [address for address in upstreams if not _is_store(server, address)]
    if is_known_relay:
        likeness = dict.fromkeys(candidates, Likeness.SAME)
    else:
        likeness = server.traffic.likeness(candidates)
    followed = {
        address: upstream
        for address in likeness
        if likeness[address] and (upstream := server.upstreams[address])
    }
    hidden = [
        address
        for address in likeness
        if likeness[address] >= Likeness.ALIKE
        and address not in followed
        and (not followed or _carries_turns(server, address))
    ]
    best = max(likeness.values(), default=Likeness.UNRELATED)
    # What a bot calls through a relay is still only something that the bot calls.
    if not is_called and (hidden or (is_known_relay and not followed)):
        path.unseen.append(_why_unseen(server, hidden))
    if not (is_known_relay or hidden or best is Likeness.SAME):
        # It is watched, since it may be the bot. But its steadiness would prove too little.
        likely = [each for each in likeness if likeness[each] is Likeness.LIKELY]
        far = [each for each in likely if each not in followed and not is_called]
        if far:
            path.unseen.append(_why_in_doubt(server, far))
        left_out = [_described(server, each) for each in upstreams if each not in (*followed, *far)]
        forwards = best is Likeness.ALIKE
        path.to_watch.append(
            WatchedServer(server, behind, forwards, is_called, left_out[: find.MAX_DESCRIBED])
        )
    for address, upstream in followed.items():
        if upstream not in path.servers:
            is_side = is_called or likeness[address] < Likeness.ALIKE
            _walk(upstream, [*behind, server], is_side, path)


def _is_known_relay(server: Server) -> bool:
    return bool(find.RELAYS.fullmatch(server.program) or PROXIES.fullmatch(server.program))


def _is_another_server(server: Server, address: Address) -> bool:
    """False for the server's own workers, which are watched with it, and for the tester."""
    upstream = server.upstreams[address]
    if upstream is None:
        return True
    pids = {root.pid for root in upstream.roots}
    return upstream is not server and pids.isdisjoint([os.getpid(), *server.pids])


def _is_store(server: Server, address: Address) -> bool:
    upstream = server.upstreams[address]
    return address.port in STORE_PORTS or bool(
        upstream and STORES_AND_SERVICES.fullmatch(upstream.program)
    )


def _carries_turns(server: Server, address: Address) -> bool:
    flows = server.traffic.upstreams
    calls = sum(flow.requests for flow in flows.values())
    is_often = flows[address].requests >= LEAST_SHARE_OF_CALLS * calls
    return is_often and server.traffic.likeness_of_sizes(address) > Likeness.UNRELATED


def _described(server: Server, address: Address) -> Text:
    upstream = server.upstreams[address]
    return upstream.processes[0] if upstream else printable(str(address))


def _out_of_sight(hidden: list[Address]) -> Text:
    addresses: list[Text] = [printable(str(each)) for each in hidden[: find.MAX_DESCRIBED]]
    return phrase("unseen.out_of_sight", addresses=addresses)


def _why_in_doubt(server: Server, hidden: list[Address]) -> Text:
    return phrase("unseen.adapter", processes=server.processes, far_side=_out_of_sight(hidden))


def _why_unseen(relay: Server, hidden: list[Address]) -> Text:
    far_side: Text = phrase("unseen.nothing_behind")
    if hidden:
        far_side = _out_of_sight(hidden)
    if relay.address is None:
        return phrase("unseen.engine", far_side=far_side)
    address = printable(str(relay.address))
    return phrase("unseen.relay", address=address, processes=relay.processes, far_side=far_side)
