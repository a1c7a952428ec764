"""Each turn's trace id is the one that the server saw, and its request id the one it gave."""

import asyncio
import re

import pytest
from aiohttp import web

from loadeval.core.errors import InputError
from loadeval.run.plan import make_plan
from loadeval.scenario.trace import Trace
from tests.support.bots import serve
from tests.support.cli import loadeval, write_scenario
from tests.support.hold import hold
from tests.support.raw import RawServer, ok

CASES = [{"text": "a", "intent": "x"}]
TRACEPARENT = rb"traceparent: 00-([0-9a-f]{32})-[0-9a-f]{16}-01\r\n"
ID = b"X-Request-Id: r1\r\n"


def held_by(answer, cases=CASES, **target):
    async def write(_, writer):
        writer.write(answer)

    server = RawServer(write)
    with server.serve() as url:
        held = hold({"kind": "http", "url": url, "timeout": 0.1} | target, cases=cases)
    return held, re.findall(TRACEPARENT, b"".join(server.requests))


@pytest.mark.parametrize("client", ["fast", "aiohttp"])
@pytest.mark.parametrize(
    ("answer", "outcome", "request_id"),
    [
        (ok(b'{"intent": "x"}', ID), "right", "r1"),
        (b"HTTP/1.1 503 No\r\n%bContent-Length: 0\r\n\r\n" % ID, "http_503", "r1"),
        (b"HTTP/1.1 200 OK\r\n%bContent-Length: 99\r\n\r\n{" % ID, "timeout", "r1"),
        (b"", "timeout", ""),
    ],
)
def test_ids_outlive_any_ending(client, answer, outcome, request_id):
    held, seen = held_by(answer, CASES * 2, trace=True, client=client)
    ids = [conversation.ids[0] for conversation in held.conversations]
    assert held.outcomes == [outcome] * 2
    assert [one.trace_id.encode() for one in ids] == seen
    assert len(set(seen)) == 2
    assert [one.request_id for one in ids] == [request_id] * 2


def test_a_named_header_replaces_the_usual_ones():
    held, _ = held_by(ok(headers=ID + b"x-mine: m\r\n"), trace={"request_id": "X-Mine"})
    assert held.conversation.ids[0].request_id == "m"


def test_nothing_is_sent_or_kept_by_default():
    held, seen = held_by(ok(headers=ID))
    assert (seen, held.conversation.ids) == ([], None)


def test_links_escape_the_servers_id_and_need_it():
    trace = Trace(link="https://t/{trace_id}", request_link="https://l/?q={request_id}")
    assert trace.links("ab", "a/b&{trace_id}") == (
        "https://t/ab",
        "https://l/?q=a%2Fb%26%7Btrace_id%7D",
    )
    assert trace.links("ab", "") == trace.links("ab", "..") == ("https://t/ab", "")
    assert Trace(link="javascript:{trace_id}").links("ab", "") == ("", "")


@pytest.mark.parametrize(
    "target",
    [
        {"trace": {"link": "javascript:alert(1)//{trace_id}"}},
        {"trace": {"link": "https://{request_id}/"}},
        {"trace": {"link": "https://traces.example/{trace}"}},
        {"trace": True, "kind": "websocket", "url": "ws://127.0.0.1:9"},
    ],
)
def test_refusals(tmp_path, target):
    path = write_scenario(tmp_path, "http://127.0.0.1:9", target=target)
    with pytest.raises(InputError, match=r"target\.trace"):
        make_plan(path, "run", 1, {})


def test_the_report_links_the_slowest_and_the_failed_turn(tmp_path):
    seen = {}

    async def answer(request):
        text = (await request.json())["text"]
        seen[text] = request.headers["traceparent"].split("-")[1]
        await asyncio.sleep(0.3 if text == "slow" else 0)
        headers = {"x-request-id": f"<b>{text}" + "x" * 5000}
        status = 500 if text == "bad" and len(seen) > 1 else 200
        return web.json_response({"text": "ok"}, status=status, headers=headers)

    (tmp_path / "log.csv").write_text("time,text\n0,quick\n0.1,slow\n0.2,bad\n")
    trace = {"link": "https://traces.example/{trace_id}?r={request_id}"}
    with serve(answer) as url:
        replay = {"data": "log.csv"}
        write_scenario(tmp_path, url, target={"trace": trace}, replay=replay, suites=[])
        page = (loadeval(tmp_path, "eval").folder / "report.html").read_text()
    for text in ("slow", "bad"):
        assert f'href="https://traces.example/{seen[text]}?r=%3Cb%3E{text}x' in page
        assert f"<b>{text}" not in page
    assert "x" * 300 not in page
