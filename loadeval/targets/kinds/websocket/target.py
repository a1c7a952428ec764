"""`kind: websocket`: a connection for each session, and JSON frames."""

import asyncio
from time import perf_counter_ns
from typing import Any
from urllib.parse import urljoin

import aiohttp
from aiohttp import WSCloseCode, WSMsgType
from yarl import URL

from loadeval.core.conversation import Conversation, Reply
from loadeval.core.errors import TurnError
from loadeval.core.meter import Meter
from loadeval.core.template import Body, Placeholders, as_text
from loadeval.scenario.chat import WebSocketTarget
from loadeval.scenario.root import Scenario
from loadeval.targets.base import Channel, Target
from loadeval.targets.kinds.websocket.turns import Rule, Turns
from loadeval.targets.route import build_routes
from loadeval.targets.transport.agent import Web
from loadeval.targets.transport.aio import aiohttp_error, new_session
from loadeval.targets.transport.client import connect_error
from loadeval.targets.transport.cookies import with_cookies
from loadeval.targets.transport.request import Endpoint, Request
from loadeval.targets.transport.response import Head

CLOSE_WITHIN_S = 1.0
_TIMEOUTS = aiohttp.ClientWSTimeout(ws_close=CLOSE_WITHIN_S)
_FAILURES = (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError)


class WebSocket(Target):
    session: aiohttp.ClientSession

    def __init__(self, scenario: Scenario, meter: Meter) -> None:
        spec = scenario.target
        assert isinstance(spec, WebSocketTarget)
        self.spec, self.web = spec, Web(scenario, meter)
        self.routes = build_routes(scenario)
        self.rules = {name: Rule(spec, route) for name, route in self.routes.items()}
        self.endpoints = {}
        for name, route in self.routes.items():
            url = urljoin(spec.url, route.suite.url or "") if route.suite else spec.url
            self.endpoints[name] = Endpoint(
                "GET", url, spec.headers, route.placeholders, route.place, None
            )
        names = Placeholders(scenario.captured)
        self.hello = None if spec.hello is None else Body(spec.hello, names, "target.hello")
        self.one_dialogue = not scenario.dialogues or scenario.dialogues.dialogues_per_session == 1

    async def start(self, tasks: asyncio.TaskGroup) -> None:
        secure = any(endpoint.origin.secure for endpoint in self.endpoints.values())
        self.session = new_session(self.web.settings, secure, middlewares=(_only_upgrades,))
        if not (secure or self.spec.proxy):
            _connect_directly(self.session.connector)

    def channel(self) -> Channel:
        return WebSocketChannel(self)

    async def stop(self) -> None:
        if hasattr(self, "session"):
            await self.session.close()


def _connect_directly(connector: Any) -> None:
    """aiohttp races a host's addresses even where it has only one, at a sixth of a dialogue's cost.

    It has no public switch for that.
    """
    race, loop = connector._wrap_create_connection, asyncio.get_running_loop()

    async def connect(protocol: Any, *, addr_infos: list[Any], **rest: Any) -> Any:
        if len(addr_infos) > 1:
            return await race(protocol, addr_infos=addr_infos, **rest)
        try:
            return await loop.create_connection(protocol, *addr_infos[0][4][:2])
        except OSError as error:
            raise connect_error(error) from None

    connector._wrap_create_connection = connect


async def _only_upgrades(request: aiohttp.ClientRequest, send: Any) -> aiohttp.ClientResponse:
    """Left to itself, aiohttp would follow a redirect, and take the load to another host."""
    response: aiohttp.ClientResponse = await send(request)
    if response.status != 101:
        try:
            Head(response.status, response.raw_headers).check_status(
                await response.content.read(4096)
            )
        finally:
            response.close()
        raise TurnError("protocol", f"HTTP {response.status} in place of a WebSocket")
    return response


class WebSocketChannel(Channel):
    _socket: Any
    _turns: Turns

    def __init__(self, target: WebSocket) -> None:
        self._target, self._meter = target, target.web.meter
        self._reader: asyncio.Task[None] | None = None
        self._request: Request | None = None
        self._frame = b""

    async def begin(self, conversation: Conversation) -> None:
        self.reset()
        target, result = self._target, "failed"
        rule = target.rules[conversation.workload]
        try:
            self._socket = await self._connect(conversation)
            self._turns = Turns(rule, self._meter)
            self._reader = asyncio.create_task(_read(self._socket, self._turns))
            greeting = self._turns.expect(0) if rule.greets else None
            if target.hello:
                await self._write(target.hello.json(conversation))
            if rule.issues_session:
                conversation.session = ""
            if greeting:
                conversation.greeting = await greeting
                conversation.session = as_text(
                    conversation.greeting.session or conversation.session
                )
                if conversation.greeting.error:
                    raise TurnError("target_error", as_text(conversation.greeting.error))
            await self._listen(conversation, 0.2)
            result = "ok"
        finally:
            self._meter.window.count("untimed_requests", ("connect", result))

    async def _listen(self, conversation: Conversation, seconds: float) -> None:
        """Under load, a greeting or a "one moment" could pass for the reply and never be caught."""
        if conversation.trial and self._target.rules[conversation.workload].first_frame:
            await asyncio.wait(
                [self._turns.over], timeout=min(seconds, self._target.spec.timeout / 2)
            )

    async def _connect(self, conversation: Conversation) -> Any:
        target = self._target
        request = target.endpoints[conversation.workload].request(conversation)
        if conversation.cookies:
            request = with_cookies(request, conversation.cookies)
        if target.web.signer:
            request = target.web.sign(request, b"")
        self._request, self._frame = request, b""
        try:
            return await target.session.ws_connect(
                URL(request.url, encoded=True),
                headers=request.headers,
                protocols=target.spec.protocols,
                timeout=_TIMEOUTS,
                autoclose=False,
                max_msg_size=target.spec.max_reply_bytes + 1,
            )
        except _FAILURES as error:
            raise aiohttp_error(error) from None

    async def send(self, conversation: Conversation) -> Reply:
        answer = self._turns.expect(conversation.turn)
        await self._write(self._target.routes[conversation.workload].body.json(conversation))
        reply = await answer
        if reply.session:
            conversation.session = as_text(reply.session)
        return reply

    async def _write(self, frame: bytes) -> None:
        self._frame = frame
        self._meter.sent_bytes += len(frame)
        try:
            await self._socket.send_frame(frame, WSMsgType.TEXT)
        except _FAILURES:
            self._turns.fail(TurnError("closed", "the server closed the connection"))

    async def review(self, conversation: Conversation) -> None:
        """Frames left over show that the turns were not told apart, and so were mistimed."""
        if conversation.error:
            return
        await self._listen(conversation, 1.0)
        if self._target.one_dialogue:
            await self.end(conversation)
        self._turns.check_strays()

    async def end(self, conversation: Conversation) -> None:
        reader = self._reader
        if reader and not reader.done() and not conversation.error:
            # `close` would discard the frames that come before the server's own closing frame.
            timer = asyncio.get_running_loop().call_later(CLOSE_WITHIN_S, self._turns.fail, None)
            self._turns.closing = True
            try:
                await self._socket.send_frame(WSCloseCode.OK.to_bytes(2), WSMsgType.CLOSE)
                await self._turns.over
            except _FAILURES:
                pass  # the server had closed it first
            finally:
                timer.cancel()
        self.reset()

    def reset(self) -> None:
        if self._reader:
            self._turns.fail(None)
            self._reader.cancel()
            self._reader = None

    def last_request(self) -> str:
        if not self._request:
            return ""
        return f"ws{self._request.url.removeprefix('http')}\n{self._frame.decode()}"


async def _read(socket: Any, turns: Turns) -> None:
    """Runs while the user thinks too, to answer pings and to see frames that come too late."""
    try:
        while (frame := await socket.receive()).type in (WSMsgType.TEXT, WSMsgType.BINARY):
            data = frame.data
            turns.take(data.encode() if type(data) is str else data, perf_counter_ns())
        turns.fail(_ending(frame))
    except _FAILURES as error:
        turns.fail(aiohttp_error(error))
    finally:
        if turns.closing:
            socket._response.close()  # aiohttp has no public way to skip a second closing frame
        else:
            await socket.close()


def _ending(frame: Any) -> TurnError:
    if isinstance(frame.data, aiohttp.WebSocketError):
        too_large = frame.data.code == WSCloseCode.MESSAGE_TOO_BIG
        return TurnError("too_large" if too_large else "protocol", str(frame.data))
    why = f": {frame.data} {frame.extra}".rstrip() if frame.type is WSMsgType.CLOSE else ""
    return TurnError("closed", f"the server closed the connection{why}")
