"""HTTP for every kind that speaks it: connections, cookies, signing and status codes."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from time import perf_counter_ns

from loadeval.core.conversation import Conversation
from loadeval.core.meter import Meter
from loadeval.scenario.root import Scenario
from loadeval.targets.transport.charsets import BEFORE_ANY_MARK, UTF_8, as_utf8
from loadeval.targets.transport.client import Client, Server
from loadeval.targets.transport.connection import FastClient
from loadeval.targets.transport.cookies import store_cookies, with_cookies
from loadeval.targets.transport.request import Origin, Request
from loadeval.targets.transport.response import Response, Sink
from loadeval.targets.transport.settings import ConnectionSettings
from loadeval.targets.transport.signing import Signer
from loadeval.targets.transport.tracing import load_tracer


class HttpTransport:
    """What all users' connections share."""

    def __init__(self, scenario: Scenario, meter: Meter, signer: Signer | None) -> None:
        self.meter, self.signer = meter, signer
        self._settings = ConnectionSettings(scenario)
        self.tracer = load_tracer(scenario)
        self._servers: dict[Origin, Server] = {}
        self._session_closers: list[Callable[[], Awaitable[None]]] = []

    def new_client(self, origin: Origin) -> Client:
        if origin not in self._servers:
            self._servers[origin] = Server(origin, self._settings, self.meter)
        if not self._settings.use_aiohttp:
            return FastClient(self._servers[origin])
        # Importing aiohttp costs each worker time and memory, so it waits until it is needed.
        from loadeval.targets.transport.aiohttp_client import AiohttpClient

        client = AiohttpClient(self._servers[origin])
        self._session_closers.append(client.close_session)
        return client

    async def close(self) -> None:
        while self._session_closers:
            await self._session_closers.pop()()


class UserConnections:
    """One user's connections, one to each origin. Make it once, and keep it for the whole run."""

    def __init__(self, transport: HttpTransport) -> None:
        self._transport, self._signer = transport, transport.signer
        self._clients: dict[Origin, Client] = {}
        # Nearly every request goes where the last one did, which saves looking its client up.
        self._last_origin: Origin | None = None
        self._last_client: Client
        self._last_request: Request | None = None
        self._last_body = b""
        if transport.tracer:
            # The method is replaced, so that a turn that is not traced pays nothing.
            self.fetch = self._fetch_traced  # type: ignore[method-assign]

    async def connect(self, conversation: Conversation, origin: Origin) -> None:
        await self._client(origin).connect(conversation.addresses)

    async def fetch(
        self,
        conversation: Conversation,
        request: Request,
        body: bytes,
        sink: Sink | None = None,
        unchecked: bool = False,
    ) -> Response:
        """Sends the request once, and gives the answer in UTF-8. This is the hot path.

        Any status but 2xx is a TurnError. `unchecked` leaves status and charset to the caller.
        """
        if request.origin is not self._last_origin:
            self._last_origin, self._last_client = request.origin, self._client(request.origin)
        client = self._last_client
        if conversation.cookies:
            request = with_cookies(request, conversation.cookies, self._transport.meter.clock)
        if self._signer:
            request = self._signer.sign(request, body)
        self._last_request, self._last_body = request, body
        now_ns = perf_counter_ns()
        if (
            now_ns < client.ready_until_ns
            and now_ns - client.idle_since_ns <= client.idle_guard.unchecked_ns
            and conversation.addresses.setdefault(client.host, client.address) == client.address
        ):
            response = await client.request(request, body, sink)
        else:
            response = await client.checked_request(conversation.addresses, request, body, sink)
        head, answer, _ = response
        terms = head.terms
        if terms.most_requests is not None:
            client.count_request(terms.most_requests)
        if terms.sets_cookies:
            store_cookies(conversation, request, head, self._transport.meter)
        if terms.is_plain_success and answer < BEFORE_ANY_MARK:
            return response
        if conversation.trial and terms.charset.codec != UTF_8:
            conversation.charset = terms.charset.declared
        return response if unchecked else self._checked(response)

    async def fetch_untimed(
        self, purpose: str, conversation: Conversation, request: Request, body: bytes
    ) -> bytes:
        with self.untimed(purpose):
            return (await self.fetch(conversation, request, body))[1]

    def check_status(self, response: Response) -> None:
        response[0].check_status(response[1], self._transport.meter.clock)

    @contextmanager
    def untimed(self, purpose: str) -> Iterator[None]:
        """Goes round a request that is no turn. It is counted under `purpose`."""
        result = "failed"
        try:
            yield
            result = "ok"
        finally:
            self._transport.meter.window.count("untimed_requests", (purpose, result))

    def reset(self) -> None:
        for client in self._clients.values():
            client.close()

    def last_request(self) -> str:
        if not (request := self._last_request):
            return ""
        headers = [f"{name}: {value}" for name, value in request.headers.items()]
        return "\n".join([f"{request.method} {request.url}", *headers, self._last_body.decode()])

    async def _fetch_traced(
        self,
        conversation: Conversation,
        request: Request,
        body: bytes,
        sink: Sink | None = None,
        unchecked: bool = False,
    ) -> Response:
        tracer, fetch = self._transport.tracer, type(self).fetch
        if not (tracer and (ids := tracer.ids_of(conversation))):
            return await fetch(self, conversation, request, body, sink, unchecked)
        request = request.with_headers({"traceparent": tracer.traceparent(ids)})
        client = self._client(request.origin)
        client.latest_head = None
        try:
            response = await fetch(self, conversation, request, body, sink, unchecked=True)
            client.latest_head = response[0]
        finally:
            # A reply that stalls or breaks off has already sent its id.
            if client.latest_head:
                tracer.note_response(ids, client.latest_head.fields)
        return response if unchecked else self._checked(response)

    def _checked(self, response: Response) -> Response:
        self.check_status(response)
        head, answer, ended_ns = response
        if head.terms.is_plain_success and answer < BEFORE_ANY_MARK:
            return response
        return head, as_utf8(answer, head.charset), ended_ns

    def _client(self, origin: Origin) -> Client:
        if origin not in self._clients:
            self._clients[origin] = self._transport.new_client(origin)
        return self._clients[origin]
