"""Strays, workers and limits, on real processes. Only the times of the samples are made up."""

import os
import shutil
import subprocess
from contextlib import suppress
from itertools import count

import psutil
import pytest

from loadeval.core.lives import WORKER_EXITS
from loadeval.core.window import Window
from loadeval.monitor.processes import worker_exits
from loadeval.monitor.processes.limits import java_heap_limit, node_heap_limit
from tests.monitor.conftest import kill, read, until

MB = 2**20
SLEEP = "os.execvp('sleep', ['sleep', '60'])"


def exits(watching, at_s):
    window = Window()
    watching.sample(window, at_s)
    return window.by(WORKER_EXITS, 1, "bot")


@pytest.fixture
def daemon():
    """Has the bot start a process by forking twice, so that it is never seen as a descendant."""
    started = []

    def start(bot, first, then):
        bot.do("r, w = os.pipe(); tell = lambda: os.write(w, b'%d' % os.getpid())")
        job = f"lambda: ({first}, tell(), {then})"
        pid = bot.do(f"os.waitpid(fork(lambda: fork({job})), 0); out = int(os.read(r, 20))")
        started.append(psutil.Process(pid))
        if then == SLEEP:
            until(lambda: psutil.Process(pid).name() == "sleep")
        return started[-1]

    yield start
    for process in started:
        with suppress(psutil.NoSuchProcess):
            process.kill()


@pytest.mark.parametrize(
    ("first", "then"),
    [("os.setsid()", "time.sleep(60)"), ("os.setpgid(0, 0)", SLEEP), ("None", SLEEP)],
)
def test_a_daemon_is_counted_and_a_strangers_is_not(puppet, sampler, daemon, first, then):
    bot, stranger = puppet(), puppet()
    watching = sampler({"pid": bot.pid})
    read(watching, 0)
    ours = daemon(bot, first, then)
    daemon(stranger, first, then)
    assert [read(watching, at_s)[0]["processes"] for at_s in (1, 2)] == [2, 2]
    ours.kill()
    later_s = count(3)
    until(lambda: read(watching, next(later_s))[0]["processes"] == 1)


def test_an_orphan_stays_counted_with_its_memory(puppet, sampler):
    bot = puppet()
    bot.do(
        "r, w = os.pipe(); hold = lambda: (b'x' * (30 << 20), os.write(w, b'.'), time.sleep(60))"
    )
    parent = bot.do("out = fork(lambda: (fork(hold), time.sleep(60))); os.read(r, 1)")
    watching = sampler({"pid": bot.pid})
    before, _ = read(watching, 0)
    bot.do(f"os.kill({parent}, 9); os.waitpid({parent}, 0)")
    after, _ = read(watching, 20)
    assert (before["processes"], after["processes"]) == (3, 2)
    assert after["memory"] == pytest.approx(before["memory"], abs=3 * MB)


def test_a_forked_roots_new_sibling_is_not_its_stray(puppet, sampler):
    master = puppet()
    watching = sampler({"pid": master.do("out = fork()")})
    read(watching, 0)
    master.do("fork()")
    assert read(watching, 1)[0]["processes"] == 1


@pytest.mark.parametrize(
    ("child", "samples_s", "counted"),
    [
        ("listen(); pid = fork()", (0, 1, 2), {"other": 1}),
        ("listen(); pid = fork()", (0, 1), {}),
        ("pid = fork()", (0, 1, 30), {}),
        (
            "listen(); pid = subprocess.Popen(['sleep', '60'], pass_fds=[server.fileno()]).pid",
            (0, 30),
            {},
        ),
        ("pid = subprocess.Popen(['sleep', '60']).pid", (0, 60), {"other": 1}),
    ],
    ids=["worker", "brief fork", "fork with no socket", "another program", "long-lived"],
)
def test_a_workers_exit_is_counted_once_and_a_helpers_is_not(
    puppet, sampler, child, samples_s, counted
):
    bot = puppet()
    bot.do(f"import subprocess; {child}")
    watching = sampler({"pid": bot.pid})
    assert not any(exits(watching, at_s) for at_s in samples_s)
    bot.do("os.kill(pid, 9); os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)")
    assert (exits(watching, 61), exits(watching, 62)) == (counted, {})


@pytest.fixture
def oom_kills(monkeypatch):
    """The kernel's count is as long as this list."""
    kills = ["an old one"]
    monkeypatch.setattr(worker_exits, "oom_kills_around", lambda pid: kills.__len__)
    return kills


@pytest.mark.parametrize(
    ("samples_between", "how"), [(0, "out_of_memory"), (1, "out_of_memory"), (2, "other")]
)
def test_a_kill_for_memory_is_a_workers_only_if_it_then_exits(
    puppet, sampler, oom_kills, samples_between, how
):
    bot = puppet()
    bot.do("listen(); pid = fork()")
    watching = sampler({"pid": bot.pid})
    read(watching, 0), read(watching, 2)
    oom_kills.append("a new one")
    assert not any(exits(watching, 3 + index) for index in range(samples_between))
    bot.do("os.kill(pid, 9); os.waitpid(pid, 0)")
    assert exits(watching, 9) == {how: 1}


def test_a_root_that_is_killed_for_memory_is_one_death_that_says_so(puppet, sampler, oom_kills):
    bot = puppet()
    worker = bot.do("listen(); out = fork()")
    watching, window = sampler({"pid": bot.pid}), Window()
    read(watching, 0), read(watching, 2)
    oom_kills.append("a new one")
    os.kill(worker, 9)
    until(lambda: psutil.Process(worker).status() == "zombie")
    kill(bot)
    watching.sample(window, 3)
    assert [str(event.detail) for event in window.marks] == [
        f"the kernel killed pid {bot.pid} for memory"
    ]
    assert not window.counters


@pytest.mark.parametrize(
    ("command", "variables", "megabytes"),
    [
        ("java -Xmx1g -cp lib -Xmx256M Bot", {}, 256),
        ("java -XX:MaxHeapSize=1048576 -jar bot.jar", {}, 1),
        ("java -jar bot.jar -Xmx1g", {}, 2000),
        ("java -Xmxlots -Xms1g Bot", {}, 2000),
        ("java Bot", {"JAVA_TOOL_OPTIONS": "-XX:MaxRAMPercentage=62.5"}, 5000),
        ("java -Xmx1g -XX:MaxRAMPercentage=75 Bot", {}, 1024),
        ("node bot.js", {}, None),
        ("java -Xmx2048k Bot", {"JAVA_TOOL_OPTIONS": "-Xmx1g"}, 2),
        ("java -Xmx2048k Bot", {"_JAVA_OPTIONS": "-Xmx1g"}, 1024),
        ("node -r dotenv --max_old_space_size=96 bot.js --max-old-space-size=1", {}, 96),
        ("node bot.js", {"NODE_OPTIONS": "--no-warnings --max-old-space-size=64"}, 64),
    ],
)
def test_the_heap_limit_is_the_last_that_the_runtime_was_given(command, variables, megabytes):
    program, *arguments = command.split()
    if program == "java":
        assert java_heap_limit(arguments, variables, 8000 * MB) == megabytes * MB
    else:
        assert node_heap_limit(arguments, variables) == (megabytes and megabytes * MB)


@pytest.mark.parametrize(("memory", "heap"), [(200, 100), (400, 126), (1024, 256)])
def test_a_jvms_usual_heap_is_what_hotspot_chooses(memory, heap):
    """`java -XX:MaxRAM=200m -XX:+PrintFlagsFinal` and so on gave these."""
    assert java_heap_limit([], {}, memory * MB) == heap * MB


@pytest.mark.skipif(not shutil.which("javac"), reason="needs a JDK")
def test_the_heaps_of_real_jvms_add_up_whatever_they_are_called(sampler, tmp_path):
    (tmp_path / "options").write_text("-Xmx48m  # It was -Xmx1g.\n")
    # jdb is a launcher of another name, and both wait for their input to end.
    (tmp_path / "Wait.java").write_text(
        "class Wait { public static void main(String[] a) throws Exception {"
        " System.out.println(); System.in.read(); } }"
    )
    script = "java @options Wait.java <&3 & JAVA_TOOL_OPTIONS=-Xmx64m jdb <&3; wait"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["sh", "-c", f"exec 3<&0; {script}"], cwd=tmp_path, **pipes) as shell:
        watching, seconds = sampler({"pid": shell.pid}), count(0, 10)
        until(lambda: read(watching, next(seconds))[0].get("heap_limit") == (48 + 64) * MB)


@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
def test_a_real_nodes_heap_limit_is_a_gauge(sampler):
    command = ["node", "--max-old-space-size=96", "-e", "console.log(); process.stdin.resume()"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as node:
        node.stdout.readline()
        assert read(sampler({"pid": node.pid}), 0)[0]["heap_limit"] == 96 * MB
