"""Engines and streams that send plain text in place of JSON."""

import asyncio

import pytest

from loadeval.core.errors import InputError
from tests.support.bots import serve
from tests.support.hold import hold, streamed
from tests.targets.kinds.test_process import on_loop, running, user

CASES = [{"text": "rain\ntoday", "intent": "rain today"}, {"text": "天气", "intent": "天气"}]


def shell(script, **keys):
    return {"kind": "process", "command": ["sh", "-c", script]} | keys


def test_a_bare_line_is_the_suites_answer():
    script = 'echo "# loading"; while read x; do echo "# got one"; echo "$x"; done'
    assert hold(shell(script, plain=True, log="^#"), cases=CASES).outcomes == ["right"] * 2


@on_loop
async def test_an_engine_that_prints_two_lines_for_one_is_refused():
    with pytest.raises(InputError, match="more than one line"):
        async with running(shell("while read x; do echo a; echo b; done", plain=True)):
            pass


@on_loop
async def test_a_late_extra_line_is_not_the_next_answer():
    script = 'read x; echo "$x"; read x; echo "$x"; sleep 0.05; echo late; cat'
    async with running(shell(script, plain=True)) as target:
        assert (await user(target)("one")).text == "one"
        while not target.meter.window.marks:
            await asyncio.sleep(0.02)
        assert "more than one line" in str(target.meter.window.marks[0].detail)


@on_loop
async def test_an_engine_that_prints_no_json_is_told_of_the_key():
    with pytest.raises(InputError, match="set `plain: true`"):
        async with running(shell("while read x; do echo a; done", start_timeout=0.5)):
            pass


@pytest.mark.parametrize(
    ("events", "text"),
    [
        (["{}", " or ", '{"a": 1}', '{"done": true}'], '{} or {"a": 1}'),
        (['{"type": "start"}', '{"data": "Hi"}', '{"done": true}'], "Hi"),
    ],
)
def test_an_object_is_a_piece_of_text_only_among_plain_pieces(events, text):
    async def answer(request):
        return await streamed(request, *(f"data: {event}\n\n".encode() for event in events))

    with serve(answer) as url:
        target = {"kind": "http", "url": url, "stream": {"text": "data", "end": "done"}}
        held = hold(target, cases=[{"text": "q", "answer": "x"}], suite={"function": "generation"})
    assert held.conversation.replies[0].text == text
