"""One suite of misbehaving servers, for both clients."""

import asyncio
import gzip
import json
import socket
import ssl
import time
import zlib
from collections import Counter
from urllib.parse import parse_qs, urlsplit

import pytest
import trustme
import uvloop

from loadeval.core.conversation import Conversation, Message
from loadeval.core.errors import TurnError
from loadeval.core.meter import Meter
from loadeval.scenario.root import from_plain
from loadeval.targets.registry import make_target
from tests.support.cli import free_port
from tests.support.raw import GOOD, RawServer, ok

NASTY = 'a"b\\c\r\nX-Evil: 1&x=/?#{text}%s 中'


@pytest.fixture(params=["fast", "aiohttp"])
def converse(request):
    """Sends each text in turn and returns the replies' texts or the errors' kinds.

    A number is a pause, and None starts a new conversation.
    """

    def run(url, steps=("hi",), folder=".", **keys):
        target = {"kind": "http", "url": url, "client": request.param, **keys}
        scenario = from_plain({"target": target, "dialogues": {"tasks": ""}, "folder": str(folder)})

        async def go():
            made = make_target(scenario, Meter())
            channel, got = made.channel(), []
            conversation = Conversation("dialogues", 0, 3, "s1", task={"city": NASTY})
            for step in steps:
                if step is None:
                    conversation = Conversation("dialogues", 1, 3, "s2")
                elif not isinstance(step, str):
                    await asyncio.sleep(step)
                else:
                    conversation.message, conversation.turn = (
                        Message(step, 0),
                        conversation.turn + 1,
                    )
                    try:
                        got.append((await asyncio.wait_for(channel.send(conversation), 1.5)).text)
                    except (TurnError, TimeoutError) as error:
                        got.append(getattr(error, "kind", "timeout"))
                        if got[-1] in ("timeout", "closed"):
                            channel.reset()
            channel.reset()
            await made.stop()
            await asyncio.sleep(0.01)
            return got

        return uvloop.run(go())

    return run


def always(data, close=False):
    async def answer(_, writer):
        writer.write(data)
        if close:
            writer.close()

    return RawServer(answer)


def chunked(body):
    chunks = b"".join(b"%x\r\n%b\r\n" % (len(p), p) for p in (body[:5], body[5:]))
    return b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n" + chunks + b"0\r\n\r\n"


ZIPPED = b"Content-Encoding: gzip\r\n"
TYPE = b"Content-Type: application/json; charset=%b\r\n"
ANSWERS = {
    "plain": (ok(), False, "hello"),
    "chunked": (chunked(GOOD), False, "hello"),
    "gzip": (ok(gzip.compress(GOOD), ZIPPED), False, "hello"),
    "deflate": (ok(zlib.compress(GOOD), b"Content-Encoding: deflate\r\n"), False, "hello"),
    "GBK": (ok('{"text": "天"}'.encode("gbk"), TYPE % b"gbk"), False, "天"),
    "byte-order mark": (ok(b"\xef\xbb\xbf" + GOOD, TYPE % b"utf-8"), False, "hello"),
    "UTF-16": (ok(GOOD.decode().encode("utf-16le"), TYPE % b"utf-16le"), False, "hello"),
    "unknown charset": (ok(GOOD, TYPE % b"klingon"), False, "bad_reply"),
    "close-delimited": (b"HTTP/1.0 200 OK\r\n\r\n" + GOOD, True, "hello"),
    "says close": (ok(headers=b"Connection: close\r\n"), True, "hello"),
    "continue first": (b"HTTP/1.1 100 Continue\r\n\r\n" + ok(), False, "hello"),
    "hints first": (b"HTTP/1.1 103 Hints\r\n" + ZIPPED + b"\r\n" + ok(), False, "hello"),
    "loud names": (ok(gzip.compress(GOOD), b"CONTENT-ENCODING:\tGZIP \r\n"), False, "hello"),
    "name in a value": (ok(headers=b"Vary: " + ZIPPED + b"X-" + ZIPPED), False, "hello"),
    "long header": (ok(headers=b"X-Long: " + b"a" * 20_000 + b"\r\n"), False, "hello"),
    "503": (ok().replace(b"200 OK", b"503 No"), False, "http_503"),
    "429": (ok().replace(b"200 OK", b"429 No"), False, "rate_limited"),
    "redirect": (ok(headers=b"Location: /x\r\n").replace(b"200 OK", b"302 F"), False, "http_302"),
    "no body": (ok(b""), False, "empty"),
    "html": (ok(b"<html>"), False, "bad_reply"),
    "not UTF-8": (ok(b'{"text": "\xff"}'), False, "bad_reply"),
    "deep": (ok(b'{"text": ' + b"[" * 9000 + b"]" * 9000 + b"}"), False, "bad_reply"),
    "not http": (b"SSH-2.0-nonsense\r\n\r\n", False, "protocol"),
    "hangs up": (b"", True, "closed"),
    "short body": (ok()[:-3], True, "closed"),
    "short chunks": (chunked(GOOD)[:-5], True, "closed"),
    "bad gzip": (ok(GOOD, ZIPPED), False, "bad_reply"),
    "short gzip": (ok(gzip.compress(GOOD)[:-6], ZIPPED), False, "bad_reply"),
    "huge": (ok(b" " * 60_000 + GOOD), False, "too_large"),
    "zip bomb": (ok(gzip.compress(b" " * 10**7), ZIPPED), False, "too_large"),
}


@pytest.mark.parametrize("method", ["POST", "GET"])
@pytest.mark.parametrize("name", ANSWERS)
def test_each_answer_gives_its_result_every_time_and_nothing_is_sent_twice(converse, name, method):
    data, close, expected = ANSWERS[name]
    server = always(data, close)
    with server.serve() as url:
        assert converse(url, "abc", method=method, max_reply_bytes=50_000) == [expected] * 3
    assert len(server.requests) == 3


@pytest.mark.parametrize("data", [ok(), chunked(GOOD)])
def test_a_reply_may_be_split_at_any_byte(converse, data):
    async def answer(number, writer):
        writer.write(data[: number or None])
        await asyncio.sleep(0.002)
        writer.write(data[number or len(data) :])

    server = RawServer(answer)
    with server.serve() as url:
        assert converse(url, "x" * len(data)) == ["hello"] * len(data)
    assert server.connections == 1


def numbered(number):
    return ok(b'{"text": "%d"}' % number)


def test_a_late_reply_never_spills_into_the_next_turn(converse):
    async def answer(number, writer):
        await asyncio.sleep(1.6 if number == 1 else 0)
        writer.write(numbered(number))

    with RawServer(answer).serve() as url:
        assert converse(url, ["a", "b", "c", 0.2, "d"]) == ["0", "timeout", "2", "3"]


@pytest.mark.parametrize("pause_s", [0, 0.02])
def test_a_second_reply_never_spills_into_the_next_turn(converse, pause_s):
    async def answer(number, writer):
        writer.write(numbered(number) + (b"" if pause_s else numbered(9)))
        await asyncio.sleep(pause_s)
        writer.write(numbered(9) if pause_s else b"")

    with RawServer(answer).serve() as url:
        assert converse(url, ["a", 0.15, "b", 0.15, "c"]) == ["0", "1", "2"]


def test_a_connection_closed_while_idle_is_reopened_with_no_failure(converse):
    async def answer(_, writer):
        writer.write(ok())
        await asyncio.sleep(0.02)
        writer.close()

    server = RawServer(answer)
    with server.serve() as url:
        assert converse(url, ["a", 0.2, "b", 0.2, "c"]) == ["hello"] * 3
    assert (server.connections, len(server.requests)) == (3, 3)


def distant_server(limit_s, round_trip_s, headers=b""):
    """It loses any request that is sent within a round trip of its closing an idle connection."""
    replied_at = {}

    def close_if_idle(writer, since):
        if replied_at[writer] == since:
            writer.close()

    async def answer(_, writer):
        if time.monotonic() - replied_at.get(writer, time.monotonic()) > limit_s - round_trip_s:
            return
        replied_at[writer] = None
        await asyncio.sleep(round_trip_s)
        writer.write(ok(headers=headers))
        now = replied_at[writer] = time.monotonic()
        asyncio.get_running_loop().call_later(limit_s, close_if_idle, writer, now)

    return RawServer(answer)


def test_no_request_crosses_the_close_that_a_distant_server_announced(converse):
    server = distant_server(1, 0.2, b"Keep-Alive: timeout=1, max=100\r\n")
    with server.serve() as url:
        assert converse(url, ["a", "b", 0.85, "c"]) == ["hello"] * 3
    assert (server.connections, len(server.requests)) == (2, 3)


@pytest.mark.parametrize(("pause_s", "second"), [(0.8, "hello"), (0.42, "closed")])
def test_an_unannounced_idle_limit_is_learnt_from_one_close(converse, pause_s, second):
    server = distant_server(0.6, 0.2)
    with server.serve() as url:
        assert converse(url, ["a", pause_s, "b", "c", 0.42, "d"]) == [
            "hello",
            second,
            *["hello"] * 2,
        ]
    assert (server.connections, len(server.requests)) == (3, 4)


@pytest.mark.parametrize("counts_down", [True, False])
def test_a_connection_carries_no_more_requests_than_the_server_announced(converse, counts_down):
    served = Counter()

    async def answer(_, writer):
        served[writer] += 1
        left = 4 - served[writer] if counts_down else 3
        writer.write(ok(headers=b"Keep-Alive: timeout=5, max=%d\r\n" % left))

    with RawServer(answer).serve() as url:
        assert converse(url, "x" * 7) == ["hello"] * 7
    assert list(served.values()) == [3, 3, 1]


def test_a_turn_that_may_have_arrived_is_not_sent_again(converse):
    async def answer(number, writer):
        writer.close() if number == 1 else writer.write(ok())

    server = RawServer(answer)
    with server.serve() as url:
        assert converse(url, "abc", method="PUT") == ["hello", "closed", "hello"]
    assert len(server.requests) == 3


def test_nobody_listening_is_refused(converse):
    assert converse(f"http://127.0.0.1:{free_port()}") == ["refused"]
    assert converse(f"http://localhost:{free_port()}") == ["refused"]


def test_an_old_connection_is_replaced_and_the_name_looked_up_again(converse, monkeypatch):
    server, lookups = always(ok()), []
    real = socket.getaddrinfo
    monkeypatch.setattr(uvloop, "run", asyncio.run)  # this loop resolves through `socket`
    monkeypatch.setattr(
        socket,
        "getaddrinfo",
        lambda host, *a, **k: lookups.append(host) or real("127.0.0.1", *a, **k),
    )
    with server.serve() as url:
        steps = ["a", "b", 0.5, "c"]
        named = url.replace("127.0.0.1", "bot.invalid")
        assert converse(named, steps, max_connection_age="400ms") == ["hello"] * 3
    assert (server.connections, lookups) == (2, ["bot.invalid"] * 2)


def test_cookies_belong_to_one_conversation_on_a_host_given_by_address(converse):
    headers = [b"Set-Cookie: a=1; Path=/\r\nSet-Cookie: b=2\r\nSet-Cookie: c=3; Path=/other\r\n"]
    headers += [b"Set-Cookie: a=; Max-Age=0; Path=/\r\n", b"", b""]

    async def answer(number, writer):
        writer.write(ok(headers=headers[number]))

    server = RawServer(answer)
    with server.serve() as url:
        converse(url + "/chat", ["a", "b", "c", None, "d"])
    cookies = [r.partition(b"Cookie: ")[2].partition(b"\r\n")[0] for r in server.requests]
    assert cookies == [b"", b"a=1; b=2", b"b=2", b""]


def test_a_head_that_repeats_sets_its_cookie_in_each_conversation(converse):
    server = always(ok(headers=b"Content-Type: application/json\r\nset-cookie: a=1\r\n"))
    with server.serve() as url:
        converse(url, ["a", "b", None, "c", "d"])
    assert [b"\r\nCookie: a=1\r\n" in sent for sent in server.requests] == [False, True] * 2


def test_a_cookie_expires_by_the_servers_own_date(converse):
    date = b"Date: Sun, 06 Nov 1994 08:49:37 GMT\r\n"
    kept = b"Set-Cookie: a=1; Expires=Sun, 06-Nov-1994 09:49:37 GMT\r\n"
    gone = b"Set-Cookie: b=2; Expires=Thu, 01 Jan 1970 00:00:00 GMT\r\n"
    server = always(ok(headers=date + kept + gone))
    with server.serve() as url:
        converse(url, "ab", headers={"cookie": "own=0"})
    assert b"\r\nCookie: own=0; a=1\r\n" in server.requests[1]


def test_values_stay_text_in_the_url_the_headers_and_the_body(converse):
    server = always(ok())
    body = {"t": "{text}", "in": ["<{task.city}>"], "n": "{turn}", "gql": "{ a { b } } {{text}}"}
    with server.serve() as url:
        url += "/u/{user}?q={text}"
        converse(url, [NASTY], headers={"X-City": "{task.city}"}, request=body)
        converse(url, [NASTY], body="form", request={"t": "{text}"})
    (head, sent), (_, form) = (r.decode().split("\r\n\r\n") for r in server.requests)
    target = urlsplit(head.split()[1])
    assert (target.path, parse_qs(target.query)) == ("/u/3", {"q": [NASTY]})
    assert "\r\nX-Evil" not in head
    assert json.loads(sent) == {
        "t": NASTY,
        "in": [f"<{NASTY}>"],
        "n": 1,
        "gql": "{ a { b } } {text}",
    }
    assert parse_qs(form) == {"t": [NASTY]}


def test_a_session_id_issued_by_the_server_is_sent_back(converse):
    server = always(ok(b'{"text": "x", "id": "srv-7"}'))
    with server.serve() as url:
        converse(url, ["a", "b", None, "c"], reply={"text": "text", "session": "id"})
    sessions = [json.loads(r.split(b"\r\n\r\n")[1])["session"] for r in server.requests]
    assert sessions == ["", "srv-7", ""]


def test_tls_is_verified_and_takes_an_own_authority_and_a_client_certificate(converse, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("me").private_key_and_cert_chain_pem.write_to_path(tmp_path / "me.pem")
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    with always(ok()).serve(context) as url:
        assert converse(url) == ["tls"]
        assert converse(url, tls={"verify": False}) == ["hello"]
        assert converse(url, folder=tmp_path, tls={"ca": "ca.pem"}) == ["hello"]
        authority.configure_trust(context)
        context.verify_mode = ssl.CERT_REQUIRED
        assert converse(url, folder=tmp_path, tls={"ca": "ca.pem"}) != ["hello"]
        assert converse(url, folder=tmp_path, tls={"ca": "ca.pem", "cert": "me.pem"}) == ["hello"]


def tls_context(folder, name):
    """A server's context, with a certificate for this name from the authority in ca.pem."""
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.cert_pem.write_to_path(folder / "ca.pem")
    authority.issue_cert(name).configure_cert(context)
    return context


def test_a_trusted_certificate_for_another_name_is_refused(converse, tmp_path):
    server = always(ok())
    with server.serve(tls_context(tmp_path, "other.example")) as url:
        assert converse(url, folder=tmp_path, tls={"ca": "ca.pem"}) == ["tls"]
    assert not server.requests


def test_tls_carries_large_turns_and_a_connection_that_is_cut_fails_only_its_turn(
    converse, tmp_path
):
    long = "x" * 300_000

    async def answer(number, writer):
        reply = ok(json.dumps({"text": long}).encode())
        writer.write(reply[:100] if number == 1 else reply)
        await writer.drain()
        if number == 1:
            writer.transport.abort()

    server = RawServer(answer)
    with server.serve(tls_context(tmp_path, "127.0.0.1")) as url:
        got = converse(url, [long] * 3, folder=tmp_path, tls={"ca": "ca.pem"})
    assert got == [long, "closed", long]
    assert [long.encode() in request for request in server.requests] == [True] * 3


def test_a_proxy_gets_the_request(converse):
    proxy = always(ok())
    with proxy.serve() as url:
        assert converse("http://127.0.0.1:1/chat", proxy=url) == ["hello"]
    assert proxy.requests[0].startswith(b"POST http://127.0.0.1:1/chat HTTP/1.1")
