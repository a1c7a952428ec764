import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest
from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest

from loadeval.core.clock import Clock
from loadeval.core.errors import InputError
from loadeval.core.window import Window
from loadeval.monitor.pages.page import Page
from loadeval.monitor.polling import page_source, polled_source
from loadeval.monitor.polling.page_source import MetricsSource
from loadeval.scenario.watch import Watch
from tests.monitor.conftest import kill, read, until

NODE = """\
# TYPE node_cpu_seconds_total counter
node_cpu_seconds_total{cpu="0",mode="idle"} 100
node_cpu_seconds_total{cpu="0",mode="user"} 30
node_cpu_seconds_total{cpu="1",mode="idle"} 120
node_cpu_seconds_total{cpu="1",mode="system"} 10
node_memory_MemTotal_bytes 8e+09
node_memory_MemAvailable_bytes 5e+09
node_network_receive_bytes_total{device="eth0"} 700
node_network_receive_bytes_total{device="lo"} 9000
node_network_transmit_bytes_total{device="eth0"} 300
process_resident_memory_bytes 2e+07
DCGM_FI_DEV_GPU_UTIL{gpu="0",modelName="A {big} one"} 80
DCGM_FI_DEV_GPU_UTIL{gpu="1"} 45
DCGM_FI_DEV_FB_USED{gpu="0"} 1024
"""


class SetClock(Clock):
    now_s = 0.0

    def elapsed_s(self):
        return self.now_s

    def wall_s(self):
        return 896 + self.now_s


@pytest.fixture
def exporter():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.logins.append(self.headers["Authorization"])
            server.path = self.path
            server.go.wait()
            self.send_response(server.status)
            self.end_headers()
            self.wfile.write(server.page.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.page, server.status, server.logins = "process_open_fds 9\n", 200, []
        server.go = threading.Event()
        server.go.set()
        server.url = f"http://me:s3cret@127.0.0.1:{server.server_port}/metrics?key=s3cret"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.go.set()
        server.shutdown()


def test_the_official_clients_names_agree_with_psutil(puppet, sampler, exporter):
    bot = puppet()
    registry = CollectorRegistry()
    ProcessCollector(pid=lambda: bot.pid, registry=registry)
    exporter.page = generate_latest(registry).decode()
    watching = sampler({"url": exporter.url})
    scraped, local = read(watching, 0)[0], read(sampler({"pid": bot.pid}), 0)[0]
    assert scraped.pop("rss") == pytest.approx(local["rss"], rel=0.1)
    assert scraped == {name: local[name] for name in ("vms", "handles", "handles_limit")}
    assert list(watching.watched) == ["bot"]
    assert str(watching.watched["bot"]) == f"the metrics at 127.0.0.1:{exporter.server_port}"
    assert exporter.logins[0] == "Basic bWU6czNjcmV0"


def test_a_login_with_no_password_is_sent_with_its_colon(sampler, exporter):
    sampler({"url": exporter.url.replace("me:s3cret@", "me@")})
    assert exporter.logins[0] == "Basic bWU6"


def test_an_exporters_own_process_is_not_the_target():
    levels, counters = Page(NODE).read({})
    host = {"host_memory_total": 8e9, "host_memory_used": 3e9}
    assert levels == {"gpu": 1.25, "gpu_memory": 2**30, **host}
    assert counters == {"host_cpu": 20, "host_network": 1000}


def test_named_series_are_summed_over_their_other_labels():
    page = Page(
        'jvm_bytes{area="heap",id="Eden",} 5 1700000000\njvm_bytes{id="Old",area="heap"} 7\n'
        'jvm_bytes{area="nonheap"} 100\nqueue:depth NaN\n'
    )
    named = {"heap": 'jvm_bytes{area="heap"}', "queue": "queue:depth"}
    assert page.read(named) == ({"heap": 12}, {})


@pytest.mark.parametrize(
    "output",
    [
        "Name:\tbot\r\nVmRSS:\t    2048 kB\r\nThreads:\t3\r\n",
        "rss=2097152\nthreads = 3",
        "rss 2 MB\n\nthreads 3\n",
        "rss: 2MB\nthreads:3\n",
        '{"rss": 2097152, "threads": 3, "note": "fine"}',
    ],
)
def test_a_commands_output_in_each_form(sampler, tmp_path, output):
    (tmp_path / "out").write_text(output)
    watching = sampler({"command": ["cat", str(tmp_path / "out")]})
    assert read(watching, 0) == ({"rss": 2 * 2**20, "threads": 3}, [])


def test_rates_and_restarts(exporter):
    clock = SetClock()
    watched = MetricsSource(Watch(name="bot", url=exporter.url, every=3600), clock, ".")
    watched.close()
    seen = []
    for now, (cpu, started) in enumerate([(10, 500), (11, 501), (12, 900), (12.5, 900)], 1):
        exporter.page = f"process_cpu_seconds_total {cpu}\nprocess_start_time_seconds {started}"
        clock.now_s = now * 2
        watched.poll()
        watched.sample(window := Window(), now)
        gauge = window.gauges.get(("bot", "cpu"))
        seen.append((gauge and gauge.mean, [event.kind for event in window.marks]))
    assert seen == [(None, []), (0.5, []), (None, ["exit", "start"]), (0.25, [])]


def test_a_stuck_or_failing_scrape_is_absent_and_holds_nothing_up(sampler, exporter):
    watching = sampler({"url": exporter.url, "every": "100ms"})
    exporter.go.clear()
    asked = len(exporter.logins)
    until(lambda: len(exporter.logins) > asked)
    read(watching, 0)
    assert read(watching, 1) == ({}, [])
    assert "memory_used" in read(watching, 2, "host")[0]
    exporter.status = 500
    exporter.go.set()
    until(lambda: len(exporter.logins) > asked + 1)
    assert read(watching, 3) == ({}, [])
    exporter.status = 200
    assert until(lambda: read(watching, 4)[0]) == {"handles": 9}


def test_a_watch_that_shows_nothing_is_refused_with_no_secret(sampler, exporter, monkeypatch):
    for module in (polled_source, page_source):
        monkeypatch.setattr(module, "MAX_BYTES", 2**20)
    for watch, cause in (
        ({"url": exporter.url, "gauges": {"queue": "depth"}}, "gauges.queue: depth is not in"),
        ({"command": ["echo", "s3cret"]}, "no known series in the output of echo"),
        ({"command": ["false", "s3cret"]}, "exit status 1"),
        ({"command": ["no-such-program", "s3cret"]}, "No such file"),
        ({"command": ["yes", "s3cret"]}, "over the limit of 1 MB"),
    ):
        with pytest.raises(InputError, match=cause) as caught:
            sampler(watch)
        assert "s3cret" not in str(caught.value)
    monkeypatch.setattr(page_source, "TIMEOUT_S", 0.1)
    with pytest.raises(InputError, match="took over"):
        sampler({"command": ["sh", "-c", "sleep 300; echo rss 1"]})


def test_loadeval_watch_is_read_back_through_a_crash_and_a_restart(puppet, sampler):
    bot = puppet()
    port = bot.do("out = listen()")
    command = [sys.executable, "-m", "loadeval", "watch", f"--port={port}", "--metrics-port=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            said = server.stdout.readline() + server.stdout.readline()
            watching = sampler({"url": re.search(r"http://127.0.0.1:\S+", said)[0], "every": 0.1})
            local = read(sampler({"pid": bot.pid}), 0)[0]
            scraped = until(lambda: "cpu" in (gauges := read(watching, 0)[0]) and gauges)
            assert {name: scraped[name] for name in local} == local
            assert scraped["host_memory_used"] > 0
            kill(bot)
            assert until(lambda: read(watching, 0)[1]) == ["exit"]
            puppet().do(f"listen({port})")
            assert until(lambda: read(watching, 0)[1]) == ["start"]
        finally:
            server.terminate()
    assert server.returncode == 0


def test_failed_scrapes_are_logged_with_no_secret(sampler, exporter, caplog):
    sampler({"name": "failing", "url": exporter.url, "every": "100ms"})
    exporter.status = 503
    until(lambda: "HTTP 503" in caplog.text)
    assert "Could not read watch 'failing' (failure 1)" in caplog.text
    exporter.status, exporter.page = 200, "<html>Bad gateway</html>"
    until(lambda: "no known series" in caplog.text)
    assert "s3cret" not in caplog.text


def test_closing_ends_the_threads_and_a_stuck_command(sampler, exporter, tmp_path):
    before = set(threading.enumerate())
    script = 'if [ -e "$0" ]; then echo $$ > "$0"; sleep 300; fi; touch "$0"; echo rss 1'
    command = {"name": "car", "command": ["sh", "-c", script, str(tmp_path / "pid")], "every": 0.1}
    watching = sampler({"url": exporter.url}, command)
    pid = int(until((tmp_path / "pid").read_text))
    watching.close()
    until(lambda: set(threading.enumerate()) <= before)
    assert not psutil.pid_exists(pid)


def test_prometheus_is_asked_under_its_prefix_with_its_headers(sampler, exporter):
    server = f"http://127.0.0.1:{exporter.server_port}/prefix/"
    watch = {"prometheus": server, "select": 'job="a"', "headers": {"Authorization": "s3cret"}}
    with pytest.raises(InputError, match="not from Prometheus's query API") as caught:
        sampler(watch)
    assert (exporter.path, exporter.logins) == ("/prefix/api/v1/query?query=time%28%29", ["s3cret"])
    assert "s3cret" not in str(caught.value)
