"""Replies that look right at a glance, through the installed command."""

import json

import pytest
from aiohttp import web

from tests.support.bots import serve
from tests.support.cli import loadeval, write_scenario


def evaluate(folder, bot, cases, scheme="http", **target):
    (folder / "cases.jsonl").write_text("\n".join(map(json.dumps, cases)))
    suites = [{"name": "s", "function": "intent", "data": "cases.jsonl"}]
    with serve(bot) as url:
        write_scenario(folder, url.replace("http", scheme) + "/v1", suites=suites, target=target)
        return loadeval(folder, "eval", env={"KEY": "the-key"})


def answers(reply):
    async def bot(request):
        return reply

    return bot


def test_a_value_found_in_only_one_of_its_two_places_is_half_right(tmp_path):
    both = [{"entity": "n", "value": "2", "start": at, "end": at + 1} for at in (5, 10)]
    cases = [{"text": "send 2 to 2", "intent": "pay", "entities": both}]
    bot = answers({"intent": "pay", "entities": [both[0], both[0]]})
    result = evaluate(tmp_path, bot, cases, headers={"X-Key": "${KEY}"})
    entities = result.summary["suites"]["s"]["entities"]
    assert (entities["precision"], entities["recall"]) == (1, 0.5)
    # Neither of these needs the target, or its key.
    assert loadeval(tmp_path, "score", "loadeval.yaml", "out/results.jsonl").status == 1
    assert loadeval(tmp_path, "audit").status != 2


def test_a_reply_of_spaces_holds_nothing(tmp_path):
    result = evaluate(tmp_path, answers({"text": " \n"}), [{"text": "hi", "intent": "greet"}])
    assert (result.status, "read nothing" in result.output) == (2, True)


@pytest.mark.parametrize(
    ("arguments", "cities", "accuracy"),
    [
        (['{"city": "Rome"}', '{"city": "Oslo"}'], ["Rome", "Oslo"], 1),
        (['{"city": "Rome"}', '{"city": "Oslo"}'], ["Oslo"], 0),
        (['{"city": "Ro'], [], 0),
    ],
)
def test_every_tool_call_is_judged(tmp_path, arguments, cities, accuracy):
    calls = [{"id": text, "function": {"name": "weather", "arguments": text}} for text in arguments]
    bot = answers({"choices": [{"message": {"tool_calls": calls}, "finish_reason": "tool_calls"}]})
    entities = [{"entity": "city", "value": city} for city in cities]
    cases = [{"text": "rain?", "intent": "weather", "entities": entities}]
    result = evaluate(tmp_path, bot, cases, kind="openai", model="m", stream=False)
    assert result.summary["suites"]["s"]["accuracy"] == accuracy


def test_a_holding_frame_is_not_timed_as_the_reply(tmp_path):
    async def bot(request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.receive()
        await socket.send_json({"text": "One moment"})
        try:
            await socket.receive(timeout=0.3)
        except TimeoutError:
            await socket.send_json({"intent": "greet"})
        return socket

    result = evaluate(tmp_path, bot, [{"text": "hi", "intent": "greet"}], "ws", kind="websocket")
    assert (result.status, "outside any turn" in result.output) == (2, True)
