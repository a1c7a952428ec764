"""A name leads to two servers, which each keep their own sessions."""

import asyncio
import socket
from collections import defaultdict
from contextlib import ExitStack

import pytest
from aiohttp import web

from loadeval.core.conversation import DIALOGUES, Conversation, Message
from loadeval.core.meter import Meter
from loadeval.core.tasks import background_tasks
from loadeval.scenario.root import from_plain
from loadeval.targets.registry import make_target
from tests.support.bots import serve
from tests.support.cli import free_port

A, B, DEAD = "127.0.0.2", "127.0.0.3", "127.0.0.4"
TARGETS = {
    "fast": {"kind": "http"},
    "aiohttp": {"kind": "http", "client": "aiohttp"},
    "websocket": {"kind": "websocket"},
}
SESSION = {"setup": [{"url": "/start?s={session}"}], "teardown": [{"url": "/end?s={session}"}]}


@pytest.fixture
def served_by(monkeypatch):
    """Holds dialogues of three turns, and gives the addresses that served each.

    `answer(number)` is the name's answer to that look-up. `closes(number)` ends that connection.
    """

    def run(kind, answer, closes=lambda _: True, dialogues=4, **sections):
        port, lookups, requests, served = free_port(), [], [], defaultdict(set)
        real = socket.getaddrinfo

        def look_up(host, *args, **keywords):
            if host != "bot.invalid":
                return real(host, *args, **keywords)
            lookups.append(host)
            return [real(address, *args, **keywords)[0] for address in answer(len(lookups) - 1)]

        async def handle(request):
            assert request.host == f"bot.invalid:{port}"
            served[request.query["s"]].add(request.transport.get_extra_info("sockname")[0])
            if "Upgrade" in request.headers:
                frames = web.WebSocketResponse()
                frames.set_cookie("socket", request.query["s"])
                await frames.prepare(request)
                async for _ in frames:
                    await frames.send_json({"text": "hi"})
                return frames
            if kind == "websocket" and request.path == "/end":
                assert request.cookies == {"socket": request.query["s"]}
            requests.append(request)
            response = web.json_response({"text": "hi"})
            if closes(len(requests) - 1):
                response.force_close()
            return response

        url = f"{'ws' if kind == 'websocket' else 'http'}://bot.invalid:{port}/?s={{session}}"
        plain = {"target": TARGETS[kind] | {"url": url}, "dialogues": {"tasks": "-"}, **sections}
        with ExitStack() as servers:
            for address in (A, B):
                servers.enter_context(serve(handle, port, host=address))
            monkeypatch.setattr(socket, "getaddrinfo", look_up)
            asyncio.run(hold(make_target(from_plain(plain), meter := Meter()), dialogues))
        assert not meter.window.total("untimed_requests", None, "failed")
        return list(served.values())

    return run


async def hold(target, dialogues):
    async with background_tasks() as tasks:
        await target.start(tasks)
        channel = target.channel()
        for number in range(dialogues):
            conversation = Conversation(DIALOGUES, number, 0, f"s{number}", message=Message("a", 1))
            await channel.begin(conversation)
            for conversation.turn in (1, 2, 3):
                await channel.send(conversation)
            await channel.end(conversation)
        channel.reset()
        await target.stop()


def rotating(number):
    return [B, A] if number % 2 else [A, B]


@pytest.mark.parametrize("kind", TARGETS)
@pytest.mark.parametrize("answer", [rotating, lambda number: rotating(number)[:1]])
@pytest.mark.parametrize("closes", [lambda _: True, lambda number: number % 4 == 0])
def test_a_dialogue_and_its_own_requests_stay_on_one_address(served_by, kind, answer, closes):
    found = served_by(kind, answer, closes, session=SESSION)
    assert [len(addresses) for addresses in found] == [1] * 4


@pytest.mark.parametrize("kind", TARGETS)
def test_a_changed_answer_is_followed_from_the_next_dialogue(served_by, kind):
    found = served_by(kind, lambda number: [B] if number else [A], lambda number: number == 0)
    assert found == [{A}, {B}, {B}, {B}]


@pytest.mark.parametrize("kind", TARGETS)
def test_an_address_that_refuses_is_passed_over(served_by, kind):
    assert served_by(kind, lambda _: [DEAD, B], dialogues=1) == [{B}]
