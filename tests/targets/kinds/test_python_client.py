"""`kind: python` with many calls at once: an async function, and a client class."""

import asyncio
import time

import pytest

from loadeval.core.conversation import DIALOGUES, Conversation, Message
from loadeval.core.errors import InputError, TurnError
from loadeval.scenario.root import from_plain
from tests.targets.kinds.test_process import on_loop, running, user

FUNCTION = {"kind": "python", "function": "clients:wait"}
CLIENT = {"kind": "python", "client": "clients:Client"}


async def session(target, name, *texts, timeout=20):
    channel, conversation = target.channel(), Conversation(DIALOGUES, 0, 0, name)
    await channel.begin(conversation)
    try:
        for text in texts:
            conversation.message = Message(text, len(text))
            reply = await asyncio.wait_for(channel.send(conversation), timeout)
    finally:
        await channel.end(conversation)
    return reply


@pytest.mark.parametrize(
    "kind",
    [FUNCTION, FUNCTION | {"ready": "loaded"}, CLIENT, CLIENT | {"client": "clients:Plain"}],
    ids=["function", "ready", "client", "threads"],
)
@on_loop
async def test_forty_sessions_wait_together_and_each_gets_its_own_reply(kind):
    texts = [f"sleep {0.5 - number / 100}" for number in range(40)]
    async with running(kind) as target:
        started_s = time.monotonic()
        replies = await asyncio.gather(*(session(target, text, text) for text in texts))
        assert time.monotonic() - started_s < 3  # One after another, they would take 12 s.
    assert [reply.text for reply in replies] == texts


@on_loop
async def test_each_session_has_one_instance_which_is_opened_and_closed():
    async with running(CLIENT) as target:
        await session(target, "a", "one", "two")
        reply = await session(target, "b", "three")
        assert target.meter.window.by("untimed_requests", 0, None, "ok") == {"open": 2, "close": 2}
    assert reply.slots == {"own": ["b", "three"], "closed": ["a", "one", "two"]}


@on_loop
async def test_a_call_that_times_out_is_cancelled_and_harms_no_other_session():
    async with running(CLIENT) as target:
        other = asyncio.create_task(session(target, "b", "sleep 0.4", "next"))
        with pytest.raises(TimeoutError):
            await session(target, "a", "sleep 60", timeout=0.1)
        assert (await other).slots["closed"] == ["a", "sleep 60", "cancelled"]
        assert not target.meter.window.marks


@pytest.mark.parametrize(
    ("name", "text", "detail"),
    [
        ("s", "raise", "the client raised KeyError: 'text'"),
        ("unopened", "hi", "the client's open raised OSError: no way in"),
    ],
)
@on_loop
async def test_an_exception_fails_the_turn_and_names_the_client(name, text, detail):
    async with running(CLIENT) as target:
        with pytest.raises(TurnError) as caught:
            await session(target, name, text)
        assert (caught.value.kind, str(caught.value.detail)) == ("target_error", detail)
        assert (await session(target, "next", "hi")).text == "hi"


@on_loop
async def test_a_client_that_blocks_counts_as_the_testers_own_lag():
    async with running(CLIENT) as target:
        await session(target, "s", "block 0.3", "sleep 0.05")
        assert max(target.meter.durations("lag")) > 0.25e9


@pytest.mark.parametrize(("text", "cause"), [("crash", "status 3"), ("block 60", "hung")])
@on_loop
async def test_a_client_that_crashes_or_hangs_stops_the_run(text, cause):
    with pytest.raises(InputError, match=f"client clients:Client crashed or blocked.*{cause}"):
        async with running(CLIENT, timeout="200ms", restart_after="300ms") as target:
            await session(target, "s", text)


@on_loop
async def test_an_async_function_that_crashes_fails_every_turn_that_it_held():
    async with running(FUNCTION) as target:
        turns = user(target, "a")("sleep 60"), user(target, "b")("crash")
        errors = await asyncio.gather(*turns, return_exceptions=True)
    assert [error.kind for error in errors] == ["closed", "closed"]


@on_loop
async def test_a_client_needs_a_send_method():
    with pytest.raises(InputError, match="must be a class with a `send` method"):
        async with running(CLIENT | {"client": "clients:wait"}):
            pass


@pytest.mark.parametrize("target", [{"kind": "python"}, FUNCTION | CLIENT])
def test_it_takes_a_function_or_a_client(target):
    with pytest.raises(ValueError, match="exactly one of function and client"):
        from_plain({"target": target, "dialogues": {"tasks": "-"}})
