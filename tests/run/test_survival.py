"""Real signals, kills and disks. What needs none of them is in test_supervisor.py."""

import os
import pty
import random
import resource
import signal
import sys
import time

import psutil
import pytest

from loadeval.core.errors import InputError
from loadeval.record.store import Record
from tests.support.bots import FormBot, serve
from tests.support.cli import finish, loadeval, start, wait_until, write_scenario

LOAD = {"users": 4, "think": "20ms"}
MOST_PER_WINDOW = 4 * 50


@pytest.fixture
def bot(tmp_path):
    bot = FormBot()
    with serve(bot) as url:
        write_scenario(tmp_path, url, load=LOAD, watch=[])
        yield bot


def loaded_s(tmp_path):
    try:
        with Record(tmp_path / "out") as record:
            return record.total().loaded_s
    except InputError:
        return 0


def under_way(tmp_path, duration, *args, **popen):
    process = start(tmp_path, "soak", "--duration", duration, *args, **popen)
    wait_until(lambda: loaded_s(tmp_path) >= 1)
    return process


def workers(process):
    return psutil.Process(process.pid).children()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_cleanly_and_resume_makes_up_the_time(tmp_path, bot, number):
    process = under_way(tmp_path, "4s")
    process.send_signal(number)
    stopped = finish(process, tmp_path)
    assert (stopped.status, stopped.codes) == (3, ["cut_short"])
    assert stopped.summary["turns"]["total"] == bot.turns - 3
    resumed = loadeval(tmp_path, "resume", "out")
    coverage = resumed.summary["coverage"]
    assert (coverage["loaded_s"], [gap["cause"] for gap in coverage["gaps"]]) == (
        4,
        ["interrupted"],
    )
    assert (resumed.status, resumed.codes) == (3, ["gaps"])
    assert resumed.summary["turns"]["total"] == bot.turns - 6
    assert "no time left" in loadeval(tmp_path, "resume", "out").output


@pytest.mark.parametrize(
    "kills", [2, pytest.param(50, marks=[pytest.mark.slow, pytest.mark.timeout(900)])]
)
def test_kills_at_random_moments_lose_at_most_a_window_each(tmp_path, bot, kills):
    chance, process = random.Random(1), under_way(tmp_path, f"{2 * kills + 2}s")
    for _ in range(kills):
        time.sleep(chance.uniform(0, 2.5))
        children = workers(process)
        process.kill()
        process.communicate()
        wait_until(lambda: not any(c.is_running() and c.status() != "zombie" for c in children))  # noqa: B023
        report = loadeval(tmp_path, "report", "out")
        assert (report.status, "cut_short" in report.codes) == (3, True)
        process = start(tmp_path, "resume", "out")
    summary = finish(process, tmp_path).summary
    assert summary["coverage"]["loaded_s"] == 2 * kills + 2
    trials = 3 * (kills + 1)
    assert 0 <= bot.turns - summary["turns"]["total"] <= kills * MOST_PER_WINDOW + trials
    assert max(map(len, bot.said.values())) == 3  # no session id came twice


def test_a_live_run_can_be_reported_but_not_shared_and_changed_data_is_refused(tmp_path, bot):
    process = under_way(tmp_path, "60s")
    live = loadeval(tmp_path, "report", "out")
    assert (live.status, live.codes) == (3, ["live"])
    second = loadeval(tmp_path, "resume", "out")
    process.kill()
    process.communicate()
    assert (second.status, "live" in second.output) == (2, True)
    scenario = tmp_path / "loadeval.yaml"
    scenario.write_text(scenario.read_text().replace("20ms", "30ms"))
    assert "`load` in" in loadeval(tmp_path, "resume", "out").output
    (tmp_path / "tasks.csv").write_text("food,area\nthai,north\n")
    assert "tasks.csv has changed" in loadeval(tmp_path, "resume", "out").output


def test_a_torn_last_write_still_gives_a_report(tmp_path, bot):
    process = under_way(tmp_path, "60s")
    wait_until(lambda: loaded_s(tmp_path) >= 2)
    process.kill()
    process.communicate()
    log = tmp_path / "out" / "record.sqlite-wal"
    os.truncate(log, log.stat().st_size - 100)
    result = loadeval(tmp_path, "report", "out")
    assert (result.status, result.codes) == (3, ["cut_short"])
    assert result.summary["turns"]["total"] > 0


@pytest.mark.slow
@pytest.mark.parametrize(("number", "cause"), [(signal.SIGKILL, "lost"), (signal.SIGSTOP, "stuck")])
def test_a_dead_or_stuck_worker_is_replaced_with_the_shortfall_on_record(
    tmp_path, bot, number, cause
):
    process = under_way(tmp_path, "4s" if cause == "lost" else "14s", "--workers", 2)
    workers(process)[0].send_signal(number)
    result = finish(process, tmp_path)
    coverage = result.summary["coverage"]
    assert coverage["loaded_s"] == coverage["planned_s"]
    assert [cause in gap["cause"] for gap in coverage["gaps"]] == [True]
    # The users of a worker that was stuck sent nothing for ten seconds.
    assert (result.status, result.codes) == (
        3,
        ["load_short"] * (cause == "stuck") + ["gaps"],
    )


@pytest.mark.slow
def test_a_suspended_tester_is_a_gap_and_not_a_slow_target(tmp_path, bot):
    process = under_way(tmp_path, "4s")
    family = [psutil.Process(process.pid), *workers(process)]
    for member in family:
        member.suspend()
    time.sleep(4)
    for member in family:
        member.resume()
    summary = finish(process, tmp_path).summary
    [gap] = summary["coverage"]["gaps"]
    assert ("suspended" in gap["cause"], gap["end_s"] - gap["start_s"] >= 4) == (True, True)
    assert (summary["coverage"]["loaded_s"], summary["coverage"]["stalled_share"]) == (4, 0)
    assert (summary["latency"]["max_ms"] < 3000, summary["turns"]["failed"]) == (True, 0)


def test_the_live_view_draws_and_a_lost_terminal_does_not_end_the_run(tmp_path, bot):
    terminal, side = pty.openpty()
    process = under_way(tmp_path, "5s", stdout=side, stderr=side, env={"TERM": "xterm"})
    os.close(side)
    screen = b""
    while b"turns/s" not in screen:
        screen += os.read(terminal, 65536)
    os.close(terminal)
    process.send_signal(signal.SIGHUP)
    assert b"left" in screen and b"so far" in screen
    assert process.wait(60) == 0
    assert loaded_s(tmp_path) == 5


def test_a_full_disk_stops_the_load_and_keeps_what_was_written(tmp_path, bot):
    process = under_way(tmp_path, "60s")
    size = (tmp_path / "out" / "record.sqlite-wal").stat().st_size
    psutil.Process(process.pid).rlimit(resource.RLIMIT_FSIZE, (size, size))
    result = finish(process, tmp_path)
    assert "the record could not be written" in result.output
    assert result.status == 2
    assert loadeval(tmp_path, "report", "out").codes == ["cut_short"]


def test_a_closed_stdout_changes_nothing_but_the_output(tmp_path, bot):
    process = start(tmp_path, "run", "--duration", "1s", preexec_fn=lambda: os.close(1))
    assert process.communicate(timeout=60)[0] == ""  # This is stderr.
    assert (process.returncode, loaded_s(tmp_path)) == (0, 1)


def test_an_exception_in_a_run_gives_a_report_one_line_and_status_2(tmp_path, bot):
    (tmp_path / "sitecustomize.py").write_text(
        "from loadeval.report.prometheus.exporter import Exporter\n"
        "Exporter.update = lambda _, run, window, summary: 1 / (1 - window.end_s)\n"
    )
    path = os.pathsep.join([str(tmp_path), *sys.path])
    result = loadeval(tmp_path, "run", "--duration", "60s", env={"PYTHONPATH": path})
    assert result.output.splitlines()[-1] == (
        "error: the tester met an unexpected error: ZeroDivisionError: float division by zero. "
        "The details are in out/loadeval.log"
    )
    assert "sitecustomize.py" in (result.folder / "loadeval.log").read_text()
    assert (result.status, result.summary["coverage"]["ended"]) == (2, "error")
    assert result.summary["turns"]["total"] > 0 and (result.folder / "report.html").exists()


def test_an_exception_in_writing_the_summary_is_logged_and_resume_writes_it(tmp_path, bot):
    (tmp_path / "sitecustomize.py").write_text(
        "import loadeval.report.outputs as outputs\noutputs.summarize = lambda *_: 1 / 0\n"
    )
    path = os.pathsep.join([str(tmp_path), *sys.path])
    result = loadeval(tmp_path, "run", "--duration", "1s", env={"PYTHONPATH": path})
    assert (result.status, result.output.split()[-1]) == (2, "out/loadeval.log")
    assert "ZeroDivisionError" in (result.folder / "loadeval.log").read_text()
    resumed = loadeval(tmp_path, "resume", "out")
    assert (resumed.status, resumed.summary["coverage"]["loaded_s"]) == (0, 1)
