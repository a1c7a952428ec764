import asyncio
import functools
import json
import subprocess
import sys
import time
from contextlib import asynccontextmanager
from pathlib import Path

import psutil
import pytest
import uvloop

from loadeval.core.conversation import DIALOGUES, Conversation, Message
from loadeval.core.errors import InputError, TurnError
from loadeval.core.meter import Meter
from loadeval.core.tasks import background_tasks
from loadeval.messages.phrase import render
from loadeval.scenario.root import from_plain
from loadeval.targets.kinds.local.process import Process
from loadeval.targets.kinds.local.python import Python
from tests.support.processes import wait_until_gone

HERE = Path(__file__).parent
PROCESS = {"kind": "process", "command": [sys.executable, "engine.py"]}
PYTHON = {"kind": "python", "function": "engine:answer"}
both_kinds = pytest.mark.parametrize("kind", [PROCESS, PYTHON], ids=["process", "python"])


def on_loop(test):
    @functools.wraps(test)
    def run(*args, **named):
        uvloop.run(asyncio.wait_for(test(*args, **named), 30))

    return run


@asynccontextmanager
async def running(kind=PROCESS, first="", **keys):
    config = {**kind, "env": {"FIRST": first}, **keys}
    scenario = from_plain({"target": config, "dialogues": {"tasks": "-"}, "folder": str(HERE)})
    target = (Python if config["kind"] == "python" else Process)(scenario, Meter())
    async with background_tasks() as tasks:
        await target.start(tasks)
        try:
            yield target
        finally:
            await target.stop()


def user(target, session="s"):
    channel = target.channel()

    async def say(text, timeout=20):
        conversation = Conversation(DIALOGUES, 0, 0, session, message=Message(text, len(text)))
        return await asyncio.wait_for(channel.send(conversation), timeout)

    return say


async def failure(turn):
    with pytest.raises(TurnError) as caught:
        await turn
    return caught.value


async def restarted(target):
    while not any(event.kind == "start" for event in target.meter.window.marks):
        await asyncio.sleep(0.02)


@both_kinds
@on_loop
async def test_a_turn_goes_there_and_back(kind):
    async with running(kind) as target:
        before = time.perf_counter_ns()
        reply = await user(target)("打开\n空调\u2028")
        assert reply.text == "打开\n空调\u2028"
        assert before < reply.ended_ns < time.perf_counter_ns()
        assert target.meter.pids == {"engine": [reply.slots["pid"]]}
    assert not psutil.pid_exists(reply.slots["pid"])
    assert target.meter.window.marks == []


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
@on_loop
async def test_a_ready_line_ends_the_cold_start_and_no_probe_is_sent(stream):
    first = f"print('loading'); time.sleep(0.3); print('up now', file=sys.{stream})"
    async with running(first=first, ready="^up now$") as target:
        assert target.cold_start_s >= 0.25
        assert (await user(target)("a")).slots["heard"] == ["a"]


@on_loop
async def test_loading_may_outlast_the_timeout():
    first = """time.sleep(0.1); print('{"event": "loading"}'); time.sleep(0.5)"""
    async with running(first=first, timeout=0.2) as target:
        assert target.cold_start_s >= 0.5
        assert (await user(target)("a")).text == "a"


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"command": ["./absent"]}, "could not be started: './absent': No such file"),
        ({"first": "sys.exit('no model')"}, "exited with status 1\nits stderr ended:\nno model"),
        ({"first": "os.kill(os.getpid(), 9)"}, r"was ended by signal 9 \(Killed"),
        ({"ready": "never", "start_timeout": 0.3}, "no line matched `ready`"),
        ({"first": "time.sleep(60)", "start_timeout": 0.3}, "does it flush"),
        ({"reply": {"text": "said"}, "timeout": 0.2}, '(?s)no field that `reply` names.*"hello"'),
        ({"kind": PYTHON, "function": "engine:absent"}, "cannot load engine:absent"),
    ],
)
@on_loop
async def test_an_engine_that_does_not_start_is_bad_input(keys, cause):
    with pytest.raises(InputError, match=cause):
        async with running(**keys):
            pass


@both_kinds
@on_loop
async def test_log_lines_are_passed_over(kind):
    logs = [
        "",
        "[INFO] heard",
        "42",
        "[1, 2]",
        "{'text': 'a repr'}",
        '{"event": "heard", "ms": 3}',
        '{"level": "WARN", "text": "slow", "error": "cache"}',
        '{"level": 30, "msg": "in", "text": "slow"}',
        '{"trace": 1, "text": "by the pattern"}',
        "x" * 30_000,
    ]
    keys = {"log": '"trace"'} if kind is PROCESS else {}
    mapping = {"text": "text", "error": "error"}
    async with running(kind, reply=mapping, **keys) as target:
        say = user(target)
        for log in logs:
            assert (await say(f"print {log}")).text == f"print {log}"


@on_loop
async def test_an_empty_or_odd_answer_is_not_taken_for_a_log_line():
    async with running(
        reply={"intent": "result.intent"}, ready="up", first="print('up')"
    ) as target:
        say = user(target)
        for answer in ({}, {"result": None}, {"error": "busy"}):
            assert (await say(f"reply {json.dumps(answer)}")).is_empty()
        assert (await say('reply {"result": {"intent": "fan"}, "level": 3}')).intent == "fan"
        assert (await failure(say('reply {"result": NaN}'))).kind == "bad_reply"


@both_kinds
@on_loop
async def test_a_reply_over_the_cap_fails_alone(kind):
    async with running(kind, max_reply_bytes=500_000) as target:
        say = user(target)
        assert len((await say("big 400000")).text) == 400_000
        assert (await failure(say("big 5000000"))).kind == "too_large"
        assert (await say("a")).text == "a"


@on_loop
async def test_a_late_reply_goes_to_nobody_and_abandoned_turns_are_never_sent():
    async with running() as target:
        say = user(target)
        for text in ("sleep 0.6", "given up"):
            with pytest.raises(TimeoutError):
                await say(text, timeout=0.01)
        reply = await say("next")
        assert (reply.text, reply.slots["heard"]) == ("next", ["hello", "sleep 0.6", "next"])


@on_loop
async def test_waiting_in_the_queue_is_latency_and_no_hang():
    async with running(restart_after=0.6) as target:
        before = time.perf_counter_ns()
        replies = await asyncio.gather(*(user(target, f"s{n}")("sleep 0.1") for n in range(10)))
        assert all(r.ended_ns - before >= n * 1e8 for n, r in enumerate(replies, 1))
        assert target.meter.window.marks == []


@on_loop
async def test_a_pool_shares_sessions_and_each_stays_with_its_engine():
    async def pids(say):
        return {(await say("sleep 0.002")).slots["pid"] for _ in range(5)}

    async with running(pool=3) as target:
        seen = await asyncio.gather(*(pids(user(target, f"s{n}")) for n in range(12)))
        assert all(len(one) == 1 for one in seen)
        assert set.union(*seen) == set(target.meter.pids["engine"])
        stuck = asyncio.create_task(user(target, "stuck")("sleep 60"))
        await asyncio.gather(*(user(target, f"t{n}")("a") for n in range(12)))
        assert stuck.cancel()


@both_kinds
@on_loop
async def test_a_crash_is_recorded_with_its_stderr_and_the_engine_restarts(kind):
    async with running(kind) as target:
        say = user(target)
        old = (await say("a")).slots["pid"]
        errors = await asyncio.gather(failure(say("crash")), failure(user(target, "queued")("b")))
        assert [error.kind for error in errors] == ["closed", "closed"]
        assert target.meter.pids["engine"] == []
        await restarted(target)
        assert (await failure(say("my state is lost"))).kind == "closed"
        new = (await user(target, "new")("c")).slots["pid"]
        assert target.meter.pids["engine"] == [new] != [old]
        exit_, _ = target.meter.window.marks
        assert (exit_.kind, exit_.owner) == ("exit", "engine")
        assert str(exit_.detail).startswith("the engine exited with status 3")
        assert str(exit_.detail).endswith("\nout of cheese") and len(str(exit_.detail)) < 2100
        in_chinese = render(exit_.detail, "zh")
        assert in_chinese.startswith("引擎已退出，退出码为 3") and in_chinese.endswith(
            "out of cheese"
        )


@on_loop
async def test_a_hung_engine_is_replaced_even_if_it_ignores_sigterm():
    first = "import signal; signal.signal(signal.SIGTERM, signal.SIG_IGN)"
    async with running(first=first, restart_after=0.3) as target:
        assert "hung" in str((await failure(user(target)("sleep 60"))).detail)
        await restarted(target)
        assert (await user(target, "new")("a")).text == "a"


@on_loop
async def test_restarts_leave_no_handle_or_process_behind():
    async with running() as target:
        me = psutil.Process()
        before = me.num_fds(), len(me.children(recursive=True))
        for _ in range(3):
            say = user(target)
            await say("spawn")
            await failure(say("crash"))
            await restarted(target)
            target.meter.window.marks.clear()
        assert (me.num_fds(), len(me.children(recursive=True))) == before


@on_loop
async def test_a_bug_in_restarting_an_engine_surfaces_and_leaves_no_process(monkeypatch):
    with pytest.raises(ZeroDivisionError):
        async with running(pool=2) as target:
            engines = [psutil.Process(pid) for pid in target.meter.pids["engine"]]
            monkeypatch.setattr(target.meter, "mark", lambda *_: 1 / 0)
            engines[0].kill()
            await asyncio.sleep(20)
    assert await asyncio.to_thread(wait_until_gone, engines)


@on_loop
async def test_a_function_may_raise_or_be_async():
    async with running(PYTHON, reply={"text": "text"}) as target:
        error = await failure(user(target)("raise food"))
        assert (error.kind, error.detail) == ("target_error", "KeyError: 'food'")
    async with running(PYTHON, function="engine:answer_later") as target:
        say = user(target)
        first, second = await say("a"), await say("a")
        assert first.text == second.text and first.text.startswith("a on loop")


WORKER = """
import asyncio
from tests.targets.kinds.test_process import running, user

async def main():
    async with running() as target:
        reply = await user(target)("spawn")
        print(*reply.results, reply.slots["pid"], flush=True)
        await user(target)("sleep 60")
asyncio.run(main())
"""


def test_nothing_outlives_a_killed_worker():
    command = [sys.executable, "-c", WORKER]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=HERE.parents[2]) as worker:
        pids = set(map(int, worker.stdout.readline().split()))
        family = psutil.Process(worker.pid).children(recursive=True)
        worker.kill()
    assert len(pids) == 3 and pids < {process.pid for process in family}
    assert wait_until_gone(family)
