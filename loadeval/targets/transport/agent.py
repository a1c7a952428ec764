"""One user's HTTP: its connections, its conversation's cookies, signing and status codes."""

from collections.abc import Callable, Mapping
from time import perf_counter_ns

from loadeval.core.conversation import Conversation
from loadeval.core.errors import InputError, TurnError
from loadeval.core.meter import Meter
from loadeval.scenario.hooks import load_hook
from loadeval.scenario.root import Scenario
from loadeval.scenario.secrets import is_credential
from loadeval.scenario.target import NetworkTarget
from loadeval.targets.base import Channel
from loadeval.targets.transport.client import Client, Settings
from loadeval.targets.transport.connection import FastClient, Server
from loadeval.targets.transport.cookies import store_cookies, with_cookies
from loadeval.targets.transport.request import Origin, Request, in_header
from loadeval.targets.transport.response import Response, Sink


class Web:
    """What all users' agents share."""

    def __init__(self, scenario: Scenario, meter: Meter, signed: bool = True) -> None:
        self.settings = Settings(scenario, meter)
        self.meter = meter
        self._servers: dict[Origin, Server] = {}
        target = scenario.target
        hook = target.sign if signed and isinstance(target, NetworkTarget) else None
        self.signer: Callable[..., Mapping[str, str]] | None = None
        if hook:
            self.signer = load_hook(hook, scenario.folder)

    def client(self, origin: Origin) -> Client:
        if self.settings.use_aiohttp:
            from loadeval.targets.transport.aio import AioClient

            return AioClient(origin, self.settings)
        if origin not in self._servers:
            self._servers[origin] = Server(origin, self.settings)
        return FastClient(self._servers[origin])

    def sign(self, request: Request, body: bytes) -> Request:
        assert self.signer
        try:
            added = self.signer(request.method, request.url, dict(request.headers), body)
            headers = {in_header(name): in_header(value) for name, value in added.items()}
        except Exception as error:
            raise InputError(f"target.sign failed: {type(error).__name__}: {error}") from None
        for name, value in headers.items():
            if is_credential(name):
                self.meter.redactor.remember(value, "signatures")
        return request.with_headers(headers)


class Agent:
    def __init__(self, web: Web) -> None:
        self._web = web
        self._clients: dict[Origin, Client] = {}
        self._last: tuple[Request, bytes] | None = None

    async def connect(self, origin: Origin) -> None:
        await self._client(origin).connect()

    async def fetch(
        self, conversation: Conversation, request: Request, body: bytes, sink: Sink | None = None
    ) -> Response:
        """Send once. Any status but 2xx is a TurnError."""
        client = self._clients.get(request.origin) or self._client(request.origin)
        if conversation.cookies:
            request = with_cookies(request, conversation.cookies)
        if self._web.signer:
            request = self._web.sign(request, body)
        self._last = request, body
        if perf_counter_ns() > client.ready_until_ns:
            await client.connect()
        response = await client.request(request, body, sink)
        head = response[0]
        if not head.routine:
            if conversation.cookies is None:
                conversation.cookies = {}
            store_cookies(conversation.cookies, request, head.cookies, self._web.meter.redactor)
            head.check_status(response[1])
        return response

    async def untimed(
        self, purpose: str, conversation: Conversation, request: Request, body: bytes
    ) -> bytes:
        """A request that is no turn, counted under `purpose`."""
        result = "failed"
        try:
            _, answer, _ = await self.fetch(conversation, request, body)
            result = "ok"
        except TurnError as error:
            error.detail = f"{purpose}, {request.method} {request.url}: {error.detail}"
            raise
        finally:
            self._web.meter.window.count("untimed_requests", (purpose, result))
        return answer

    def reset(self) -> None:
        for client in self._clients.values():
            client.close()

    def last_request(self) -> str:
        if not self._last:
            return ""
        request, body = self._last
        headers = [f"{name}: {value}" for name, value in request.headers.items()]
        return "\n".join([f"{request.method} {request.url}", *headers, body.decode()])

    def _client(self, origin: Origin) -> Client:
        if origin not in self._clients:
            self._clients[origin] = self._web.client(origin)
        return self._clients[origin]


class WebChannel(Agent, Channel):
    """The base of every channel that sends its turns over HTTP."""
