import os
import socket
import subprocess
import sys
import uuid

import psutil
import pytest

from loadeval.core.errors import InputError
from loadeval.monitor.host import describe_hardware
from tests.monitor.conftest import kill, read

MB = 2**20


def as_child(lines, *arguments):
    """Runs a tester below this process, which stands for the target that started it."""
    head = "import os, sys; from loadeval.monitor.sampler import *; w = Window()\n"
    command = [sys.executable, "-c", head + lines, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


def test_gauges_follow_what_the_process_takes(puppet, sampler):
    bot = puppet()
    watching = sampler(target_pid=bot.pid)
    before, _ = read(watching, 0)
    assert "cpu" not in before
    bot.do("held = b'x' * (50 << 20), [socket.socket() for _ in range(30)], os.pipe(); burn(0.3)")
    bot.do("import threading; threading.Thread(target=time.sleep, args=(60,)).start()")
    after, events = read(watching, 20)
    assert after["rss"] - before["rss"] == pytest.approx(50 * MB, abs=4 * MB)
    rises = [after[name] - before[name] for name in ("handles", "sockets", "threads")]
    assert (rises, events) == ([32, 30, 1], [])
    assert after["handles"] == psutil.Process(bot.pid).num_fds()
    assert after["cpu"] * 20 == pytest.approx(sum(psutil.Process(bot.pid).cpu_times()), abs=0.1)
    assert after["rss"] < after["memory_limit"] <= describe_hardware()["memory_bytes"]


def test_the_tester_leaves_out_a_watched_child(puppet, sampler):
    bot = puppet()
    watching, blind = sampler(target_pid=bot.pid), sampler({})
    bot.do("held = [os.pipe() for _ in range(200)]")
    assert read(blind, 0, "tester")[0]["handles"] - read(watching, 0, "tester")[0]["handles"] > 400


def test_forked_workers_share_their_pages(puppet, sampler):
    bot = puppet()
    bot.do("held = b'x' * (100 << 20)")
    watching = sampler({"pid": bot.pid})
    alone = read(watching, 0)[0]["rss"]
    bot.do("[fork() for _ in range(4)]")
    gauges, _ = read(watching, 20)
    assert gauges["threads"] == 5
    assert gauges["rss"] == pytest.approx(alone, abs=15 * MB)


def test_recycled_workers_are_no_crash_and_their_cpu_counts_once(puppet, sampler):
    bot = puppet()
    port = bot.do("out = listen()")
    bot.do("r, w = os.pipe()")
    start = "pid = fork(lambda: (burn(0.3), os.write(w, b'.'), time.sleep(60))); os.read(r, 1)"
    bot.do(start)
    watching = sampler(url=f"http://localhost:{port}/chat")
    assert f"(pid {bot.pid})" in str(watching.watched["bot"])
    read(watching, 0)
    steps = [
        ("os.kill(pid, 9); os.waitpid(pid, 0)", 0),
        (start, 0.3),
        ("os.kill(pid, 9); os.waitpid(pid, 0)", 0),
        ("os.waitpid(fork(lambda: burn(0.2)), 0)", 0.2),
    ]
    for at_s, (line, cores) in enumerate(steps, 1):
        bot.do(line)
        gauges, events = read(watching, at_s)
        assert (gauges["cpu"], events) == (pytest.approx(cores, abs=0.08), [])


@pytest.mark.parametrize("way", ["port", "pid", "pid with no port"])
def test_an_exit_is_reported_once_and_the_new_process_followed(puppet, sampler, way):
    token = uuid.uuid4().hex
    first = puppet(token)
    port = 0 if way == "pid with no port" else first.do("out = listen()")
    watching = sampler({"port": port} if way == "port" else {"pid": first.pid})
    read(watching, 0)
    kill(first)
    assert read(watching, 20) == ({}, ["exit"])
    puppet("a stranger")
    assert read(watching, 40) == ({}, [])
    second = puppet(token)
    second.do(f"burn(0.1); {port} and listen({port})")
    gauges, events = read(watching, 60)
    assert (events, "rss" in gauges, "cpu" in gauges) == (["start"], True, False)
    assert [root.pid for root in watching.processes_of("bot").roots] == [second.pid]


def test_adopted_engines_are_summed_and_leave_no_events(puppet, sampler):
    first, second = puppet(), puppet()
    watching = sampler()
    watching.adopt("engine", [first.pid, second.pid])
    assert read(watching, 0, "engine")[0]["threads"] == 2
    kill(first)
    gauges, events = read(watching, 1, "engine")
    assert (gauges["threads"], events) == (1, [])
    blind = sampler({})
    blind.adopt("engine", [second.pid])
    assert (blind.watched, blind.notes) == ({}, [])


def test_a_match_finds_a_sibling_and_never_the_tester(puppet):
    secret = uuid.uuid4().hex
    lines = "print(Watcher([Watch(name='bot', match=sys.argv[1])]).watched['bot'])"
    assert "no command line matches" in as_child(lines, secret).stderr
    bot = puppet(f"--token={secret}")
    bot.do("fork()")
    found = as_child(lines, secret).stdout
    assert (found.count("pid"), f"(pid {bot.pid})" in found, secret in found) == (1, True, False)


def test_a_target_that_started_the_tester_does_not_include_it():
    lines = (
        "held = [os.pipe() for _ in range(300)]\n"
        "Watcher([Watch(name='bot', port=int(sys.argv[1]))]).sample(w, 0)\n"
        "print(w.gauges['bot', 'handles'].max, w.gauges['tester', 'handles'].max)"
    )
    with socket.create_server(("127.0.0.1", 0)) as server:
        bot, tester = map(float, as_child(lines, str(server.getsockname()[1])).stdout.split())
    assert bot < 600 < tester


@pytest.mark.parametrize("name", ["docker-proxy", "ssh", "adb", "socat", "kubectl"])
def test_a_relay_is_never_judged(puppet, sampler, tmp_path, name):
    (tmp_path / name).symlink_to(os.path.realpath(sys.executable))
    port = puppet(python=tmp_path / name).do("out = listen()")
    watching = sampler(url=f"http://127.0.0.1:{port}/")
    assert watching.watched == {}
    assert f"belongs to {name}" in watching.notes[0]
    with pytest.raises(InputError, match=f"watch 'bot': port {port} belongs to {name}"):
        sampler({"port": port})


def test_the_same_port_on_another_address_is_not_the_target(puppet, sampler):
    port = puppet().do("out = listen()")
    assert "no process" in sampler(url=f"http://127.0.0.2:{port}/").notes[0]
    assert "not on loopback" in sampler(url=f"http://bot.invalid:{port}/").notes[0]


def test_the_tester_and_a_dead_pid_are_refused(puppet, sampler):
    with pytest.raises(InputError, match="the tester itself"):
        sampler({"pid": os.getpid()})
    kill(bot := puppet())
    with pytest.raises(InputError, match=f"no process has pid {bot.pid}"):
        sampler({"pid": bot.pid})
