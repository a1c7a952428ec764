"""Answers that a real server breaks off, or cuts at a token limit."""

import pytest

from tests.support.bots import serve
from tests.support.hold import hold, streamed
from tests.targets.kinds.chunks import chunk, event, usage
from tests.targets.kinds.test_openai import chat

CASE = {"text": "a table, please", "intent": "book"}


def sends(*pieces):
    return lambda request: streamed(request, *pieces)


async def loses_connection(request):
    response = await streamed(request, chunk(content="Your"), 0.02)
    request.transport.close()
    return response


@pytest.mark.parametrize(
    ("handler", "kind", "reason"),
    [
        (sends(chunk(content="Your"), chunk("aborted")), "target_error", "aborted"),
        (sends(chunk(content="Your"), chunk("NETWORK_ERROR")), "target_error", "network_error"),
        (sends(chunk(content="Your"), b"data: [DONE]\n\n"), "bad_reply", "no_end"),
        (sends(chunk(content="Your"), event({"error": "full"})), "target_error", "error_event"),
        (sends(chunk(content="Your"), b"event: error\ndata: x\n\n"), "target_error", "error_event"),
        (loses_connection, "closed", "closed"),
    ],
)
@pytest.mark.parametrize("client", ["fast", "aiohttp"])
def test_an_answer_that_was_broken_off_fails_and_is_counted_by_reason(
    handler, kind, reason, client
):
    held = chat(handler, {"client": client}, cases=[CASE])
    assert held.window.by("turns", 1) == {kind: 1}
    assert held.window.counters["incomplete_answers"] == {("broken_off", reason): 1}


@pytest.mark.parametrize(
    ("handler", "reason"),
    [
        (sends(chunk(content="Your")), "no_end"),
        (sends(chunk(content="Your"), event({"error": "full"})), "error_event"),
        (loses_connection, "closed"),
    ],
)
def test_a_plain_event_stream_is_counted_in_the_same_way(handler, reason):
    stream = {"text": "choices[0].delta.content", "end": "choices[0].finish_reason"}
    with serve(handler) as url:
        held = hold({"url": url, "kind": "http", "stream": stream | {"error": "error"}})
    assert held.window.counters["incomplete_answers"] == {("broken_off", reason): 1}


@pytest.mark.parametrize(
    ("request_keys", "ending", "sort"),
    [
        ({}, chunk("length"), "cut"),
        ({"max_tokens": None}, chunk("length"), "cut"),
        ({"max_tokens": 16}, chunk("length"), "cut_as_asked"),
        ({"max_completion_tokens": 16}, chunk("length") + usage(5, 16), "cut_as_asked"),
        ({"max_tokens": 4096}, chunk("length") + usage(5, 16), "cut"),
        ({"max_tokens": 16}, chunk("model_length"), "cut"),
        ({}, chunk("eos_token"), None),
    ],
)
def test_an_answer_cut_at_a_limit_is_wrong_unless_the_scenario_set_it(request_keys, ending, sort):
    held = chat(sends(chunk(content="book"), ending), {"request": request_keys}, cases=[CASE])
    assert held.window.by("turns", 1) == {"ok": 1}
    assert held.window.by("cases", 2) == {"wrong" if sort == "cut" else "right": 1}
    assert held.window.by("incomplete_answers", 0) == ({sort: 1} if sort else {})


def test_one_cut_answer_costs_its_own_dialogue_its_success_and_no_other():
    endings = iter(["length", "stop", "stop", "stop"])
    done = '{"done": true, "slots": {"food": "thai", "area": "north"}}'

    async def handler(request):
        is_first = len((await request.json())["messages"]) == 1
        text = "Which food?" if is_first else done
        return await streamed(request, chunk(content=text), chunk(next(endings)))

    assert chat(handler, count=2).outcomes == ["token_limit", "success"]
