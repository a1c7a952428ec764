"""HTTP for every kind that speaks it: connections, cookies, signing and status codes."""

from collections.abc import Awaitable, Callable
from time import perf_counter_ns

from loadeval.core.conversation import Conversation
from loadeval.core.errors import TurnError
from loadeval.core.meter import Meter
from loadeval.scenario.root import Scenario
from loadeval.targets.transport.client import Client, Server
from loadeval.targets.transport.connection import FastClient
from loadeval.targets.transport.cookies import store_cookies, with_cookies
from loadeval.targets.transport.request import Origin, Request
from loadeval.targets.transport.response import Response, Sink
from loadeval.targets.transport.settings import ConnectionSettings
from loadeval.targets.transport.signing import Signer


class HttpTransport:
    """What all users' connections share."""

    def __init__(self, scenario: Scenario, meter: Meter, signer: Signer | None) -> None:
        self.meter, self.signer = meter, signer
        self._settings = ConnectionSettings(scenario)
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
        self._transport = transport
        self._clients: dict[Origin, Client] = {}
        self._last_sent: tuple[Request, bytes] | None = None

    async def connect(self, origin: Origin) -> None:
        await self._client(origin).connect()

    async def fetch(
        self, conversation: Conversation, request: Request, body: bytes, sink: Sink | None = None
    ) -> Response:
        """Sends the request once. Any status but 2xx is a TurnError. This is the hot path."""
        client = self._clients.get(request.origin) or self._client(request.origin)
        if conversation.cookies:
            request = with_cookies(request, conversation.cookies)
        if self._transport.signer:
            request = self._transport.signer.sign(request, body)
        self._last_sent = request, body
        now_ns = perf_counter_ns()
        if (
            now_ns < client.ready_until_ns
            and now_ns - client.idle_since_ns <= client.idle_guard.unchecked_ns
        ):
            response = await client.request(request, body, sink)
        else:
            response = await client.checked_request(request, body, sink)
        head = response[0]
        if not head.is_plain_success:
            if conversation.cookies is None:
                conversation.cookies = {}
            redactor = self._transport.meter.redactor
            store_cookies(conversation.cookies, request, head.cookies, redactor)
            head.check_status(response[1])
        return response

    async def fetch_untimed(
        self, purpose: str, conversation: Conversation, request: Request, body: bytes
    ) -> bytes:
        """Sends a request that is no turn, and counts it under `purpose`."""
        result = "failed"
        try:
            _, answer, _ = await self.fetch(conversation, request, body)
            result = "ok"
        except TurnError as error:
            error.detail = f"{purpose}, {request.method} {request.url}: {error.detail}"
            raise
        finally:
            self._transport.meter.window.count("untimed_requests", (purpose, result))
        return answer

    def reset(self) -> None:
        for client in self._clients.values():
            client.close()

    def last_request(self) -> str:
        if not self._last_sent:
            return ""
        request, body = self._last_sent
        headers = [f"{name}: {value}" for name, value in request.headers.items()]
        return "\n".join([f"{request.method} {request.url}", *headers, body.decode()])

    def _client(self, origin: Origin) -> Client:
        if origin not in self._clients:
            self._clients[origin] = self._transport.new_client(origin)
        return self._clients[origin]
