"""What the two HTTP clients share: when a connection may be used again, and when it is replaced."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from time import perf_counter_ns

from loadeval.core.clock import NEVER
from loadeval.core.meter import Meter
from loadeval.targets.transport.addresses import Lookup
from loadeval.targets.transport.idle_guard import IdleGuard
from loadeval.targets.transport.request import Origin, Request
from loadeval.targets.transport.response import Head, Response, Sink
from loadeval.targets.transport.response_parser import ResponseParser
from loadeval.targets.transport.settings import ConnectionSettings


class Server:
    """One origin, and what all users' connections have learnt about it."""

    def __init__(self, origin: Origin, settings: ConnectionSettings, meter: Meter) -> None:
        self.origin, self.settings, self.meter = origin, settings, meter
        self.idle_guard = IdleGuard()
        # Most servers send the same few heads over and over, so the fast client parses each once.
        self.known_heads: dict[bytes, Head] = {}
        self.heads_expire_ns = 0
        # A connection has a parser only while it reads a response, so few are needed.
        self.spare_parsers: list[ResponseParser] = []


class Client(ABC):
    """One user's connection to one origin. It sends each request once, and never again.

    A caller may use `request` itself until `ready_until_ns`, provided that the connection has been
    idle for no longer than the guard's `unchecked_ns`, and that `address` is its session's.
    Otherwise it uses `checked_request`. `addresses` holds the session's address for each host.
    A subclass sets `idle_since_ns` at the end of each reply, and calls the `note_` methods.
    """

    __slots__ = (
        *("_is_open", "_opened_ns", "_requests_left", "address", "host", "idle_guard"),
        *("idle_since_ns", "latest_head", "lookup", "ready_until_ns", "request", "server"),
    )
    # This is an attribute, so that a client can point it straight at its open connection.
    request: Callable[[Request, bytes, Sink | None], Awaitable[Response]]

    def __init__(self, server: Server) -> None:
        self.server, self.idle_guard = server, server.idle_guard
        self.ready_until_ns = self.idle_since_ns = self._opened_ns = 0
        self._is_open, self._requests_left = False, NEVER
        self.host, self.address, self.lookup = server.origin.host, "", Lookup(None)
        # This is set as soon as a head has been parsed, while its body may never come.
        self.latest_head: Head | None = None

    @abstractmethod
    async def open_connection(self) -> None:
        """Connects to an address that `lookup` gives, or raises TurnError."""

    @abstractmethod
    def abort_connection(self) -> None:
        """Does nothing where no connection is open."""

    async def connect(self, addresses: dict[str, str]) -> None:
        """Makes sure of a connection that is fit for a request now."""
        now_ns, wanted = perf_counter_ns(), addresses.get(self.host)
        if not (
            self._is_open
            and (self.address == wanted if wanted else not self.lookup.has_dropped(self.address))
            and now_ns < self._retires_ns()
            and self.idle_guard.may_reuse(now_ns - self.idle_since_ns, now_ns)
        ):
            self.close()
            self.lookup = Lookup(wanted)
            await self.open_connection()

    async def checked_request(
        self, addresses: dict[str, str], request: Request, body: bytes, sink: Sink | None
    ) -> Response:
        """Every connection's first request comes this way, and so informs the guard."""
        await self.connect(addresses)
        sent_ns = perf_counter_ns()
        idle_ns = sent_ns - self.idle_since_ns if self._has_replied() else 0
        head, _, ended_ns = response = await self.request(request, body, sink)
        addresses[self.host] = self.address
        self.idle_guard.note_reply(idle_ns, ended_ns - sent_ns, head.terms.idle_limit_ns, ended_ns)
        if self._is_open and not self.lookup.has_dropped(self.address):
            self.ready_until_ns = self._retires_ns()
        return response

    def count_request(self, most_requests: int) -> None:
        """Takes a reply's `Keep-Alive: max=`, which some servers count down and others repeat."""
        self._requests_left = min(self._requests_left, most_requests) - 1
        if self._requests_left <= 0:
            self.close()

    def close(self) -> None:
        self.note_closed()
        self.abort_connection()

    def note_opened(self, address: str) -> None:
        self._is_open, self.ready_until_ns = True, 0
        self.address, self._requests_left = address, NEVER
        self._opened_ns = self.idle_since_ns = perf_counter_ns()

    def note_closed(self) -> None:
        self._is_open, self.ready_until_ns = False, 0

    def note_closed_between_replies(self, lost_request: bool) -> None:
        """The server closed it, with no reply under way."""
        if self._has_replied():
            now_ns = perf_counter_ns()
            idle_ns = now_ns - self.idle_since_ns
            self.idle_guard.note_close(self._opened_ns, idle_ns, lost_request, now_ns)
        self.note_closed()

    def _has_replied(self) -> bool:
        return self._is_open and self.idle_since_ns > self._opened_ns

    def _retires_ns(self) -> int:
        return self._opened_ns + self.server.settings.max_age_ns
