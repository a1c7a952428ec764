"""The scenario's own functions, on real threads."""

import asyncio
import sys
import threading

import pytest

from loadeval.core.window import Window
from loadeval.scenario.root import from_plain
from loadeval.workloads import hooks
from loadeval.workloads.hooks import HookCaller, HookError


def new_caller():
    target = {"kind": "demo", "timeout": 0.01}
    return HookCaller(from_plain({"target": target, "dialogues": {"tasks": "-"}}))


def test_each_blocked_call_has_a_thread_to_itself():
    everyone, caller = threading.Barrier(100, timeout=20), new_caller()

    async def run():
        return await asyncio.gather(*(caller.call(everyone.wait) for _ in range(100)))

    assert sorted(asyncio.run(run())) == list(range(100))


def test_the_wait_for_a_thread_is_counted_apart_from_the_time_in_it(monkeypatch):
    monkeypatch.setattr(hooks, "MAX_THREADS", 1)
    release, caller, now_s = threading.Event(), new_caller(), [0.0]

    async def run():
        asyncio.get_running_loop().time = lambda: now_s[0]
        calls = asyncio.gather(*(caller.call(release.wait, 20) for _ in range(3)))
        await asyncio.sleep(0)
        now_s[0] = 5.0
        release.set()
        await calls

    asyncio.run(run())
    caller.drain_user_time(window := Window())
    assert (window.total("queued_s"), window.total("hook_s")) == (2 * 5, 5)


def test_a_call_that_hangs_is_given_up_and_holds_back_no_other(monkeypatch):
    monkeypatch.setattr(hooks, "LEAST_TIMEOUT_S", 60)
    release, caller, now_s = threading.Event(), new_caller(), [0.0]

    async def run():
        asyncio.get_running_loop().time = lambda: now_s[0]
        hung = asyncio.ensure_future(caller.call(release.wait, 20))
        await asyncio.sleep(0)
        now_s[0] = 61.0
        with pytest.raises(HookError, match="did not return in 60s"):
            await hung
        return await caller.call(len, "abc")

    try:
        assert asyncio.run(run()) == 3
    finally:
        release.set()


async def times_out():
    raise TimeoutError("of its own")


@pytest.mark.parametrize(
    ("function", "said"),
    [(iter(()).__next__, "StopIteration"), (sys.exit, "SystemExit"), (times_out, "of its own")],
)
def test_any_exception_is_the_hooks_error(function, said):
    with pytest.raises(HookError, match=said):
        asyncio.run(new_caller().call(function))
