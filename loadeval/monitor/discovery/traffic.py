"""What a process's connections have carried, and whether that shows it to be a relay.

A relay sends on each request much as it came, waits for the answer, and hands that back. A bot
that calls a model sends a prompt that is far larger than the turn, and one that calls a database
spends most of the turn elsewhere or gets a bare acknowledgement. Only sizes and times are known.
docs/reference/watching.md states these rules for users.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from enum import IntEnum

from loadeval.core.addresses import Address
from loadeval.monitor.discovery.sockets import Direction, Socket

# A TCP relay changes nothing, and TLS adds up to 29 bytes to a message.
SAME_BYTES = 32
# An HTTP proxy or client library rewrites a few headers. A prompt or a history adds more.
ALIKE_BYTES = 128
# Only the text of an engine's turn is known. Forwarding it adds a few fields, and HTTP's headers.
TURN_FIELDS_BYTES, HTTP_HEADERS_BYTES = 100, 300
# An adapter may wrap a turn in another protocol, which makes it up to this much larger.
WRAPPED_TIMES, WRAPPED_BYTES = 3, 600
CREDENTIALS_BYTES = 2048  # A gateway may add this much in a signed token and tracing headers.
# No HTTP reply is shorter than this, so it is a store's acknowledgement and not an answer.
ACKNOWLEDGEMENT_BYTES = 64
# Calls that are made for less than this share of the turns, or of their time, are side calls.
LEAST_SHARE = 0.25
LEAST_BUSY_LOOKS = 10  # With fewer looks at turns in progress, a share of their time is chance.
LEAST_CALLS = 10  # With fewer calls, so is a share of the turns.
# A connection with fewer requests than this is short-lived, and most of its like go unseen.
LASTING_REQUESTS = 3
# A client that opens a TLS connection for each call sends about this much in the handshake, and at
# most this many segments in all. Fewer connections than this may be a pool that is filling.
TLS_PORT, HANDSHAKE_BYTES, ONE_CALL_SEGMENTS, LEAST_CONNECTIONS = 443, 600, 8, 3
STALE_AFTER_MS = 2000  # A connection that the trial has just used is fresher than this.
MAX_UPSTREAMS = 64  # A hosted service may have a new address every minute for a week.


class Likeness(IntEnum):
    """How much a process's calls to an upstream look like the turns that it was sent."""

    UNRELATED = 0
    POSSIBLE = 1  # They could be the turns in another protocol, or their sizes are not known.
    LIKELY = 2  # Besides that, nothing shows the answers to be its own.
    ALIKE = 3
    SAME = 4


@dataclass(slots=True)
class Flow:
    """Requests and their replies, over one connection or several."""

    requests: int = 0
    request_bytes: int = 0
    replies: int = 0
    reply_bytes: int = 0
    connections: int = 0
    busy_looks: int = 0  # In this many of the regular looks, a request awaited its reply.
    most_bytes: int = 0  # No one connection has sent more.

    @property
    def request_size(self) -> float | None:
        return self.request_bytes / self.requests if self.request_bytes else None

    @property
    def reply_size(self) -> float | None:
        """A short-lived connection is mostly seen before its reply, whose size is then unknown."""
        is_known = self.replies and 2 * self.replies >= self.requests
        return self.reply_bytes / self.replies if is_known else None

    def add(self, now: "Flow", before: "Flow") -> None:
        self.requests += now.requests - before.requests
        self.request_bytes += now.request_bytes - before.request_bytes
        self.replies += now.replies - before.replies
        self.reply_bytes += now.reply_bytes - before.reply_bytes
        self.connections += now.connections - before.connections
        self.most_bytes = max(self.most_bytes, now.request_bytes)


class Traffic:
    """What one server has been asked at `address`, and what it has asked of each upstream.

    An engine has no address, and its owner fills in `inbound`.
    """

    def __init__(self, address: Address | None) -> None:
        self.inbound = Flow()
        self.upstreams: dict[Address, Flow] = defaultdict(Flow)
        self._address = address
        self._before: dict[int, Flow] = {}  # Each connection at the last look, by inode.
        self._is_first_look = True
        # Once the looks have become rare, most short-lived connections go unseen.
        self._has_called_often: set[Address] = set()

    def add(self, sockets: Collection[Socket], is_regular: bool) -> None:
        """Take in one look at all the server's sockets.

        A look that a new connection prompted is not regular: it would overstate time spent waiting.
        """
        listening = {_service(each.local) for each in sockets if each.is_listening}
        now, busy = {}, {}
        for each in sockets:
            is_inbound = _service(each.local) in listening
            flow = self._flow_of(each, is_inbound)
            if flow is None:
                continue
            asked, answered = each.sent, each.received
            if is_inbound:
                asked, answered = answered, asked
            now[each.inode] = counted = _count(asked, answered)
            # A pool's connection that has long been idle says nothing of where the turns go.
            is_stale = self._is_first_look and asked and asked.idle_ms > STALE_AFTER_MS
            if not is_stale:
                flow.add(counted, self._before.get(each.inode, Flow()))
            if counted.busy_looks:
                busy[id(flow)] = flow
        self._before, self._is_first_look = now, False
        if self.inbound.requests >= LEAST_CALLS:
            least = max(LEAST_CALLS, LEAST_SHARE * self.inbound.requests)
            self._has_called_often |= self._often_called(least)
        if is_regular and self.inbound is busy.get(id(self.inbound)):
            for flow in busy.values():
                flow.busy_looks += 1

    def called(self) -> list[Address]:
        """The upstreams that have been sent something, unlike an idle or a probing connection."""
        return [address for address, flow in self.upstreams.items() if flow.requests]

    @property
    def needs_more_looks(self) -> bool:
        """Whether its calls seem to take little of a turn's time, which is not yet certain."""
        is_early = self.inbound.busy_looks < LEAST_BUSY_LOOKS
        return is_early and self._seem_brief(self.upstreams.values())

    def likeness(self, upstreams: Iterable[Address]) -> dict[Address, Likeness]:
        """Replicas share the turns, so those that could be one are weighed together."""
        found = {address: self.likeness_of_sizes(address) for address in upstreams}
        related = [address for address in found if found[address]]
        flows = [self.upstreams[address] for address in related]
        # A Unix socket's traffic is not counted, so nothing shows it to be rare or brief.
        if any(flow.request_size is None for flow in flows):
            return found
        are_rare = self._are_rare(flows) and not any(map(self._shakes_hands_each_time, related))
        if are_rare or (Likeness.SAME not in found.values() and self._are_brief(flows)):
            return dict.fromkeys(found, Likeness.UNRELATED)
        often = self._has_called_often | self._often_called(LEAST_SHARE * self.inbound.requests)
        seldom = [each for each in found if found[each] is Likeness.LIKELY and each not in often]
        return found | dict.fromkeys(seldom, Likeness.POSSIBLE)

    def likeness_of_sizes(self, upstream: Address) -> Likeness:
        flow, turn = self.upstreams[upstream], self.inbound.request_size or 0
        request, reply, own_reply = flow.request_size, flow.reply_size, self.inbound.reply_size
        if request is None:
            return Likeness.POSSIBLE
        if self._shakes_hands_each_time(upstream):
            # Many were seen before their request was sent, and certificates swamp the replies.
            request, reply = max(0, flow.most_bytes - HANDSHAKE_BYTES), None
        reply_change = abs(reply - own_reply) if reply and own_reply else None
        if reply and reply < ACKNOWLEDGEMENT_BYTES and (own_reply or 0) > WRAPPED_TIMES * reply:
            return Likeness.UNRELATED
        if self._address is None:
            turn += TURN_FIELDS_BYTES
            if request <= turn + HTTP_HEADERS_BYTES:
                return Likeness.ALIKE
        elif turn:
            change = max(abs(request - turn), reply_change or 0)
            if change <= SAME_BYTES and reply_change is not None:
                return Likeness.SAME
            if change <= ALIKE_BYTES:
                return Likeness.ALIKE
        wrapped = WRAPPED_TIMES * turn + WRAPPED_BYTES
        if reply_change is None:  # A model's reply, with its headers, is larger than this.
            is_handed_back = max(request, reply or 0) <= wrapped
        else:
            is_handed_back = reply_change <= ALIKE_BYTES and request <= turn + CREDENTIALS_BYTES
        if is_handed_back:
            return Likeness.LIKELY
        return Likeness.POSSIBLE if request <= wrapped else Likeness.UNRELATED

    def _shakes_hands_each_time(self, upstream: Address) -> bool:
        flow = self.upstreams[upstream]
        is_short = flow.requests <= ONE_CALL_SEGMENTS * flow.connections
        return upstream.port == TLS_PORT and flow.connections >= LEAST_CONNECTIONS and is_short

    def _often_called(self, least: float) -> set[Address]:
        """A service's addresses share its calls, so all those on one port count together."""
        calls: Counter[int] = Counter()
        for address, flow in self.upstreams.items():
            calls[address.port] += flow.requests
        return {address for address in self.upstreams if calls[address.port] >= least}

    def _flow_of(self, connection: Socket, is_inbound: bool) -> Flow | None:
        """None for a listener, a call to another of its ports, and a socket pair."""
        if connection.is_listening:
            return None
        if is_inbound:
            is_turn = self._address and _service(connection.local) == _service(self._address)
            return self.inbound if is_turn else None
        upstream = connection.remote
        has_room = upstream in self.upstreams or len(self.upstreams) < MAX_UPSTREAMS
        return self.upstreams[upstream] if upstream.host and has_room else None

    def _are_rare(self, flows: list[Flow]) -> bool:
        requests = sum(flow.requests for flow in flows)
        are_all_seen = requests > LASTING_REQUESTS * sum(flow.connections for flow in flows)
        return are_all_seen and requests < LEAST_SHARE * self.inbound.requests

    def _are_brief(self, flows: list[Flow]) -> bool:
        return self.inbound.busy_looks >= LEAST_BUSY_LOOKS and self._seem_brief(flows)

    def _seem_brief(self, flows: Iterable[Flow]) -> bool:
        return sum(flow.busy_looks for flow in flows) < LEAST_SHARE * self.inbound.busy_looks


def _service(address: Address) -> int | str:
    """A listener's host may be a wildcard, so only its port is compared."""
    return address.port or address.host


def _count(asked: Direction | None, answered: Direction | None) -> Flow:
    """One connection so far.

    A request or a reply may take several segments, so the side with fewer counts the exchanges.
    """
    if asked is None or answered is None:
        return Flow(requests=1, connections=1)
    if not asked.bytes:
        return Flow()
    is_waiting = not answered.segments or asked.idle_ms < answered.idle_ms
    return Flow(
        requests=min(asked.segments, answered.segments + is_waiting),
        request_bytes=asked.bytes,
        replies=min(asked.segments, answered.segments),
        reply_bytes=answered.bytes,
        connections=1,
        busy_looks=is_waiting,
    )
