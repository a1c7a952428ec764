"""The handshake and the frames, against servers that send exactly the bytes given."""

import asyncio
import re
import ssl
from base64 import b64encode
from hashlib import sha1

import pytest
import trustme
import uvloop
from aiohttp import web

from loadeval.core.conversation import DIALOGUES, Conversation, Message
from loadeval.core.errors import TurnError
from loadeval.core.meter import Meter
from loadeval.core.tasks import background_tasks
from loadeval.scenario.root import from_plain
from loadeval.targets.registry import make_target
from tests.support.bots import serve
from tests.support.raw import RawServer

TEXT, BINARY, CONTINUATION, CLOSE, PING = 1, 2, 0, 8, 9
HELLO = '{"text": "héllo"}'.encode()


def frame(opcode, payload, is_last=True):
    return bytes([opcode | is_last << 7, len(payload)]) + payload


def upgrade(request):
    key = re.search(rb"Sec-WebSocket-Key: (\S+)", request)[1]
    accept = b64encode(sha1(key + b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11").digest())
    fields = b"upgrade: WebSocket\r\nConnection: upgrade\r\nSec-WebSocket-Accept: " + accept
    return b"HTTP/1.1 101 Switching Protocols\r\n%b\r\n\r\n" % fields


def scripted(*writes):
    """Each write is bytes, or a function of the request. The server closes after the last."""

    async def answer(number, writer):
        for at, write in enumerate(writes):
            await asyncio.sleep(0.01 * bool(at))
            writer.write(write(server.requests[number]) if callable(write) else write)
        writer.close()

    server = RawServer(answer)
    return server


@pytest.fixture(params=[asyncio.run, uvloop.run])
def greeting(request):
    """Gives the text of the server's greeting, or the error."""

    async def connect(keys):
        keys = {"kind": "websocket", "greeting": True} | keys
        target = make_target(from_plain({"target": keys, "dialogues": {"tasks": "-"}}), Meter())
        conversation = Conversation(DIALOGUES, 0, 0, "s", message=Message("a", 1))
        async with background_tasks() as tasks, asyncio.timeout(10):
            await target.start(tasks)
            channel = target.channel()
            try:
                await channel.begin(conversation)
            except TurnError as error:
                return error
            finally:
                await channel.end(conversation)
        return conversation.greeting.text

    return lambda url, **keys: request.param(connect({"url": f"ws{url[4:]}"} | keys))


@pytest.mark.parametrize(
    "writes",
    [
        [upgrade, frame(BINARY, HELLO)],
        [lambda request: upgrade(request) + frame(TEXT, HELLO)],
        [b"HTTP/1.1 103 Early Hints\r\nLink: x\r\n\r\n", upgrade, frame(TEXT, HELLO)],
        [lambda it: upgrade(it)[:40], lambda it: upgrade(it)[40:] + b"\x81", frame(1, HELLO)[1:]],
        [upgrade, frame(TEXT, HELLO[:12], False), frame(PING, b""), frame(0, HELLO[12:])],
    ],
)
def test_a_message_may_be_cut_anywhere(greeting, writes):
    with scripted(*writes).serve() as url:
        assert greeting(url) == "héllo"


@pytest.mark.parametrize(
    ("writes", "kind", "detail"),
    [
        ([b"SSH-2.0\r\n"], "protocol", "not valid HTTP"),
        ([lambda it: upgrade(it).replace(b"Accept: ", b"Accept: x")], "protocol", "Accept"),
        ([lambda it: upgrade(it).replace(b": WebSocket", b": h2c")], "protocol", "HTTP 101"),
        ([b"HTTP/1.1 101 OK\r\n\r\n"], "protocol", "HTTP 101"),
        ([b"HTTP/1.1 101 OK\r\nA: " + b"a" * 300_000], "protocol", "a head of more"),
        ([b"HTTP/1.1 403 No\r\nContent-Length: 4\r\n\r\n", b"Nope"], "http_403", "Nope"),
        ([b"HTTP/1.1 403 No\r\n\r\n"], "http_403", ""),
        ([upgrade], "closed", "closed"),
        ([upgrade, frame(CLOSE, (1013).to_bytes(2) + b"busy")], "closed", "1013 busy"),
        ([upgrade, frame(TEXT, b"\xff")], "protocol", "utf-8"),
        ([upgrade, frame(CONTINUATION, b"a")], "protocol", "continuation"),
        ([upgrade, frame(TEXT, b"a" * 60, False), frame(0, b"a" * 41)], "too_large", "100"),
    ],
)
def test_failures_say_why(greeting, writes, kind, detail):
    with scripted(*writes).serve() as url:
        error = greeting(url, max_reply_bytes=100)
    assert error.kind == kind and detail in str(error.detail)


def test_a_refusal_may_ask_for_a_pause(greeting):
    with scripted(b"HTTP/1.1 503 No\r\nRetry-After: 7\r\nContent-Length: 0\r\n\r\n").serve() as url:
        assert greeting(url).retry_after_s == 7


def test_headers_copied_from_a_browser_are_not_sent_twice(greeting):
    server = scripted(upgrade, frame(TEXT, HELLO))
    headers = {"connection": "Upgrade", "Sec-WebSocket-Key": "old", "Origin": "http://a"}
    with server.serve() as url:
        assert greeting(url, headers=headers) == "héllo"
    lines = server.requests[0].lower().split(b"\r\n")[1:-2]
    assert len(lines) == len({line.split(b":")[0] for line in lines}) == 7


def test_a_proxy_gets_a_plain_handshake_with_its_subprotocols(greeting):
    proxy = scripted(upgrade, frame(TEXT, HELLO))
    with proxy.serve() as url:
        url = url.replace("//", "//me:a%40b@")
        assert greeting("http://127.0.0.1:1/chat", proxy=url, protocols=["a", "b"]) == "héllo"
    assert proxy.requests[0].startswith(b"GET http://127.0.0.1:1/chat HTTP/1.1\r\n")
    assert b"Proxy-Authorization: Basic %b\r\n" % b64encode(b"me:a@b") in proxy.requests[0]
    assert b"Sec-WebSocket-Protocol: a,b\r\n" in proxy.requests[0]


@pytest.mark.parametrize("proxy_has_tls", [False, True])
def test_a_proxy_tunnels_tls(greeting, tmp_path, proxy_has_tls):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(ca := str(tmp_path / "ca.pem"))

    async def greet(request):
        await (socket := web.WebSocketResponse()).prepare(request)
        await socket.send_json({"text": str("Proxy-Authorization" in request.headers)})
        await socket.receive()
        return socket

    class Relay(asyncio.Protocol):
        def __init__(self, to):
            self.data_received, self.connection_lost = to.write, lambda _: to.close()

    async def tunnel(number, writer):
        port = int(re.match(rb"CONNECT 127.0.0.1:(\d+) ", proxy.requests[number])[1])
        loop, client = asyncio.get_running_loop(), writer.transport
        server, _ = await loop.create_connection(lambda: Relay(client), "127.0.0.1", port)
        client.set_protocol(Relay(server))
        client.write(b"HTTP/1.1 200 Connection established\r\n\r\n")

    proxy = RawServer(tunnel)
    with serve(greet, ssl=context) as url, proxy.serve(context if proxy_has_tls else None) as via:
        via = via.replace("//", "//me:secret@")
        assert greeting(url, proxy=via, tls={"ca": ca}) == "False"
        assert greeting(url, proxy=via).kind == "tls"
    assert b"Proxy-Authorization" in proxy.requests[0]


def test_a_proxy_may_refuse_a_tunnel(greeting):
    with scripted(b"HTTP/1.1 407 No\r\nContent-Length: 0\r\n\r\n").serve() as url:
        error = greeting("https://127.0.0.1:1", proxy=url)
    assert (error.kind, str(error.detail)) == ("connect", "the proxy answered HTTP 407")
