"""An unexpected exception ends the worker with one line and a traceback, both free of secrets."""

import asyncio
import logging
import subprocess
import sys
from pathlib import Path

import pytest

from loadeval.core.clock import Clock
from loadeval.core.errors import InputError, TurnError
from loadeval.core.log import log
from loadeval.worker import main
from loadeval.worker.protocol import Failed, Logged, Refused, Try, decode_report, frame
from tests.worker.virtual import SECRET, Bot, Reports, go, make_job, run_worker

LINE = "RuntimeError: it broke on *** at last"


def break_down():
    raise RuntimeError(f"it broke on {SECRET}\nat last")


def assert_failed_once(reports):
    assert reports.of(Failed) == [Failed(LINE)]
    *_, logged, failed = (r for r in reports.all if isinstance(r, Logged | Failed))
    assert (logged.level, failed) == (logging.ERROR, Failed(LINE))
    assert "Traceback" in logged.text and "in break_down" in logged.text
    assert SECRET not in repr(reports.all)


class BreaksInAUser(Bot):
    async def delay(self, conversation):
        await asyncio.sleep(0.5 if conversation.user == 0 else 5)
        if self.clock.elapsed_s() >= 2.5:
            break_down()


class BreaksInItsOwnTask(Bot):
    async def start(self, tasks):
        async def later():
            await asyncio.sleep(2.5)
            break_down()

        tasks.create_task(later())


@pytest.mark.parametrize("bot_class", [BreaksInAUser, BreaksInItsOwnTask])
def test_a_failed_task_ends_the_load_at_once(bot_class, capfd):
    bot = bot_class(latency_s=0.7)
    reports = run_worker(bot, go(100), load={"users": 5})
    assert_failed_once(reports)
    assert (reports.ended_s, len(reports.windows)) == (2.5, 2)
    assert max(heard.at_s for heard in bot.heard) < 2.5
    assert (bot.in_flight.total(), bot.stopped) == (0, True)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("step", ["start", "delay"])
def test_a_failure_before_the_load_is_reported(step):
    async def broken(_):
        break_down()

    bot = Bot()
    setattr(bot, step, broken)
    assert_failed_once(run_worker(bot, Try(), go(100)))


def test_bad_input_is_refused_and_is_no_failure():
    class Refuses(Bot):
        async def delay(self, conversation):
            raise InputError(f"hook.py: {SECRET} is no good")

    reports = run_worker(Refuses(), go(100))
    assert reports.of(Refused | Failed | Logged) == [Refused("hook.py: *** is no good")]


def test_an_order_that_cannot_be_read_ends_the_worker():
    async def garble(_, tell):
        await asyncio.sleep(1.5)
        tell(Failed("this is a report, and no order"))

    reports = run_worker(Bot(), go(100), meanwhile=garble)
    assert (len(reports.of(Failed)), reports.ended_s) == (1, 1.5)


def test_a_target_that_will_not_stop_is_logged_and_spoils_nothing(caplog):
    class Stuck(Bot):
        async def stop(self):
            await asyncio.sleep(1e6)

    reports = run_worker(Stuck(), go(1))
    assert (reports.ending, reports.of(Failed)) == ("finished", [])
    assert reports.ended_s < 12
    assert "Could not stop the target" in caplog.text


class BreaksInACallback(Bot):
    """It first does what must only be logged."""

    async def start(self, tasks):
        loop = asyncio.get_running_loop()
        log.info("The token %s was used.", SECRET)
        await asyncio.to_thread(log.warning, "A thread has %s too.", SECRET)
        loop.create_future().set_exception(TurnError("closed"))
        loop.call_later(0.05, break_down)


def serve_a_broken_bot():
    """This is run in a process of its own."""
    main.make_target = BreaksInACallback(0.01).make(Clock())
    main.main()


def test_a_worker_process_reports_a_failed_callback_and_its_log_and_prints_nothing():
    command = [sys.executable, "-c", f"import {__name__} as test; test.serve_a_broken_bot()"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], **pipes) as process:
        process.stdin.write(frame(make_job()) + frame(go(100)))
        process.stdin.flush()
        reports = Reports([], 0)
        while length := process.stdout.read(4):
            reports.all.append(decode_report(process.stdout.read(int.from_bytes(length))))
        assert process.stderr.read() == b""
    assert_failed_once(reports)
    token, thread, late_failure, _ = reports.of(Logged)
    assert token == Logged(logging.INFO, "The token *** was used.")
    assert thread == Logged(logging.WARNING, "A thread has *** too.")
    assert "TurnError: closed" in late_failure.text
