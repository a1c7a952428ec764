import json
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from urllib.parse import urlsplit

import psutil
import pytest

from loadeval.core.errors import InputError
from loadeval.demo.launch import start_demo
from tests.support.processes import wait_until_gone


@pytest.fixture
def start(tmp_path):
    bots = []

    def start(**options):
        bots.append(start_demo(options, str(tmp_path)))
        return bots[-1]

    yield start
    for bot in bots:
        bot.stop()


def call(url, body=None):
    connection = HTTPConnection(urlsplit(url).netloc, timeout=20)
    connection.request(*(("POST", "/chat", body) if body else ("GET", "/stats")))
    with connection.getresponse() as response:
        answer = response.status, json.load(response)
    connection.close()
    return answer


def say(bot, text, session="s", **more):
    status, reply = call(bot.url, json.dumps({"session": session, "text": text, **more}))
    return reply if status == 200 else status


def seconds(bot):
    began = time.monotonic()
    say(bot, "hello")
    return time.monotonic() - began


def test_its_counts_are_true(start):
    bot = start(delay="500ms..600ms")
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda n: say(bot, "川菜", f"s{n % 4}"), range(8)))
    assert all(reply["slots"] == {"food": "川菜"} for reply in replies)
    for bad in ("{", "[]", '{"session": "s", "text": 4}', '{"a":' + "[" * 100_000):
        assert call(bot.url, bad)[0] == 400
    counts = {"turns": 12, "failed": 4, "text_bytes": 48, "sessions": 4, "peak_in_flight": 8}
    assert call(bot.url)[1] == counts


def test_a_task_table_is_found_beside_the_scenario(start, tmp_path):
    (tmp_path / "trips.csv").write_text("city,day,fare\nOslo,Monday,9\nSão Paulo,Friday,8\n")
    reply = say(start(tasks="trips.csv", slots="day, city"), "to são paulo for 9")
    assert (reply["slots"], reply["ask"]) == ({"city": "São Paulo"}, "day")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"eror": "1"}, "did you mean 'errors'"),
        ({"errors": "2"}, "'errors'.*<= 1"),
        ({"delay": "soon"}, "not a duration"),
        ({"hang-every": "10s"}, "needs a shorter 'hang'"),
        ({"tasks": "absent.csv"}, "absent.csv"),
        ({"slots": "fod"}, "did you mean 'food'"),
    ],
)
def test_a_bad_option_is_named(start, options, cause):
    with pytest.raises(InputError, match=cause):
        start(**options)


def test_faults_begin_after_the_first_request(start):
    bot = start(errors="1", after="300ms")
    time.sleep(0.4)
    assert say(bot, "hello")["ask"] == "food"
    time.sleep(0.4)
    assert say(bot, "hello") == 503


def test_a_reference_stays_in_its_session_unless_there_is_crosstalk(start):
    def leaks(bot):
        assert "R-77" in say(bot, "my reference is R-77", "owner")["text"]
        assert "R-77" in say(bot, "cheap thai, east", "owner")["text"]
        return [n for n in range(3, 31) if "R-77" in say(bot, "hello", f"s{n}")["text"]]

    assert leaks(start()) == []
    assert leaks(start(crosstalk="10")) == [10, 20, 30]


def test_functions_keep_state_by_session_and_can_be_misheard(start):
    bot = start()
    say(bot, "meet at five", "a", function="editing")
    say(bot, "leave at five", "b", function="editing")
    assert say(bot, "change five to six", "a", function="editing")["text"] == "meet at six"
    assert say(bot, "hello", function="absent") == 400
    assert say(start(mishear="1"), "play some jazz", function="intent")["intent"] == "misheard"


def test_it_leaks_at_the_given_rate(start):
    bot = start(leak_memory="20", leak_handles="100")
    process = psutil.Process(bot.pid)
    rss, handles, began = process.memory_info().rss, process.num_fds(), time.monotonic()
    say(bot, "hello")
    time.sleep(1)
    megabytes, opened = (process.memory_info().rss - rss) / 2**20, process.num_fds() - handles
    elapsed = time.monotonic() - began
    assert 10 < megabytes < 20 * elapsed + 2
    assert 50 < opened <= 100 * elapsed + 1


def test_it_slows_down(start):
    bot = start(slow="1s")
    say(bot, "hello")
    time.sleep(0.3)
    assert seconds(bot) > 0.29


@pytest.mark.parametrize(("every", "freezes"), [("0", [1]), ("700ms", [2, 3])])
def test_it_freezes_once_or_periodically(start, every, freezes):
    bot = start(hang="500ms", hang_every=every, after="100ms")
    end, slow = time.monotonic() + 1.4, 0
    while time.monotonic() < end:
        slow += seconds(bot) > 0.35
    assert slow in freezes


def test_it_crashes(start):
    bot = start(crash="true", after="200ms")
    assert say(bot, "hello")["ask"] == "food"
    assert bot.process.wait(10) == 70


PARENT = """
import signal, time
from loadeval.demo.launch import start_demo
signal.signal(signal.SIGINT, lambda *_: print("interrupted", flush=True))
bot = start_demo({"hang": "1m", "after": "1s"}, ".")
print(bot.pid, bot.url, flush=True)
time.sleep(60)
"""


def test_it_survives_ctrl_c_but_not_its_parent_even_when_frozen():
    command = [sys.executable, "-c", PARENT]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as parent:
        try:
            pid, url = parent.stdout.readline().decode().split()
            bot = psutil.Process(int(pid))
            os.killpg(parent.pid, signal.SIGINT)
            parent.stdout.readline()
            assert call(url, '{"session": "s", "text": "hi"}')[0] == 200
            time.sleep(1.1)
        finally:
            parent.kill()
    assert wait_until_gone([bot])


def test_the_command_serves_until_interrupted():
    command = [sys.executable, "-m", "loadeval", "demo", "--port", "0", "--confirm"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().split()[-1]
            reply = call(url, '{"session": "s", "text": "cheap thai east"}')[1]
        finally:
            server.send_signal(signal.SIGINT)
    assert url.startswith("http://127.0.0.1:")
    assert (reply["ask"], server.returncode) == ("confirm", 0)


def test_the_commands_help_explains_the_switches():
    command = [sys.executable, "-m", "loadeval", "demo", "--help"]
    plain_and_wide = os.environ | {"COLUMNS": "200", "TERM": "dumb"}
    done = subprocess.run(command, capture_output=True, text=True, env=plain_and_wide, check=True)
    assert "--leak-memory" in done.stdout and "Exit abruptly." in done.stdout


def test_a_port_in_use_is_bad_input():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        command = [sys.executable, "-m", "loadeval", "demo", "--port", str(taken.getsockname()[1])]
        done = subprocess.run(command, capture_output=True, text=True, timeout=20)
    assert done.returncode == 2 and "already in use" in done.stderr
