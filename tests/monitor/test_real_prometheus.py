"""A `prometheus` watch through the real server, which scrapes pods that the test runs."""

import json
import shutil
import signal
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from loadeval.core.clock import Clock
from loadeval.core.errors import InputError
from loadeval.core.window import Window
from loadeval.monitor.prometheus_source import PrometheusSource
from loadeval.scenario.watch import Watch
from tests.report.scraped import Prometheus
from tests.support.bots import FormBot, serve
from tests.support.cli import finish, free_port, loadeval, start, wait_until, write_scenario

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("prometheus"), reason="needs Prometheus"),
]
MB = 2**20
SELECT = 'namespace="cs", container="bot"'
GRACE_S = 30  # Kubernetes shows a pod as being deleted for up to this long.


@contextmanager
def page_server(page):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/plain; version=0.0.4")
            self.end_headers()
            self.wfile.write(page().encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class Pod:
    def __init__(self, name, megabytes, leak_mb_s):
        self.name, self.started_s, self.is_running = name, time.time(), True
        self._megabytes, self._leak_mb_s = megabytes, leak_mb_s
        self._stack = ExitStack()
        self.address = self._stack.enter_context(page_server(self._own_page))

    def stop(self):
        self.is_running = False
        self._stack.close()

    def _memory(self):
        return (self._megabytes + self._leak_mb_s * (time.time() - self.started_s)) * MB

    def _own_page(self):
        return (
            f"process_start_time_seconds {self.started_s}\nprocess_open_fds 20\n"
            f"process_resident_memory_bytes {self._memory()}\n"
        )

    def cadvisor_lines(self):
        """The container, and also the pod's total and its pause container."""
        stamp = int(time.time() * 1000) - 300
        for container, memory in (("bot", self._memory()), ("", self._memory() + MB), ("POD", MB)):
            labels = (
                f'{{namespace="cs",pod="{self.name}",container="{container}",'
                f'id="/kubepods/{self.name}/{container}"}}'
            )
            yield f"container_memory_rss{labels} {memory} {stamp}"
            yield f"container_memory_working_set_bytes{labels} {memory} {stamp}"
            yield f"container_start_time_seconds{labels} {int(self.started_s)}"
            yield f"container_spec_memory_limit_bytes{labels} {4096 * MB}"

    def kube_lines(self):
        labels = f'{{namespace="cs",pod="{self.name}",container="bot",uid="{self.name}"}}'
        yield f"kube_pod_container_status_restarts_total{labels} 0"
        yield f"kube_pod_container_status_running{labels} {int(self.is_running)}"


class Cluster:
    def __init__(self, folder):
        self.folder, self.url = folder, None
        self.pods, self.deleting = {}, {}
        self._publish()

    def add(self, name, megabytes, leak_mb_s=0):
        self.pods = self.pods | {name: Pod(name, megabytes, leak_mb_s)}
        self._publish()

    def delete(self, name):
        """As in Kubernetes, it stays a target for a moment after it has been told to stop."""
        pod = self.pods[name]
        self.pods = {other: each for other, each in self.pods.items() if other != name}
        self.deleting[name] = time.time()
        pod.stop()
        self._publish()

    def cadvisor_page(self):
        running = [pod for pod in self.pods.values() if pod.is_running]
        lines = [line for pod in running for line in pod.cadvisor_lines()]
        return "\n".join(
            ["process_resident_memory_bytes 9e7", "cadvisor_version_info 1", *lines, ""]
        )

    def kube_page(self):
        lines = [line for pod in self.pods.values() for line in pod.kube_lines()]
        for name, deleted_s in list(self.deleting.items()):
            if time.time() < deleted_s + GRACE_S:
                lines.append(
                    f'kube_pod_deletion_timestamp{{namespace="cs",pod="{name}"}} {deleted_s}'
                )
        return "\n".join([*lines, ""])

    def _publish(self):
        targets = [
            {
                "targets": [pod.address],
                "labels": {"namespace": "cs", "pod": name, "container": "bot"},
            }
            for name, pod in self.pods.items()
        ]
        (self.folder / "pods.new").write_text(json.dumps(targets))
        (self.folder / "pods.new").rename(self.folder / "pods.json")

    def wait_for_scrapes(self):
        query = "count_over_time(process_open_fds[1m]) > 2"
        server = Prometheus(self.url)
        wait_until(
            lambda: (
                len((server.api("query", query=query) or {}).get("result", ())) == len(self.pods)
            ),
            90,
        )

    def scenario(self, url, **sections):
        watch = {"name": "bot", "prometheus": self.url, "select": SELECT, "every": "1s"}
        load = {"users": 4, "think": "100ms"}
        return write_scenario(self.folder, url, **{"watch": [watch], "load": load} | sections)


@pytest.fixture
def cluster(tmp_path):
    made = Cluster(tmp_path)
    made.add("large-1", 2000)
    made.add("large-2", 2000)
    with page_server(made.cadvisor_page) as cadvisor, page_server(made.kube_page) as kube:
        jobs = [
            {"job_name": "bot", "file_sd_configs": [{"files": ["pods.json"]}]},
            {"job_name": "kube", "static_configs": [{"targets": [kube]}]},
            # Two jobs scrape one cAdvisor, as in many clusters.
            {"job_name": "kubelet", "static_configs": [{"targets": [cadvisor]}]},
            {"job_name": "cadvisor", "static_configs": [{"targets": [cadvisor]}]},
        ]
        config = {"global": {"scrape_interval": "1s"}, "scrape_configs": jobs}
        (tmp_path / "prometheus.yml").write_text(json.dumps(config))
        address = f"127.0.0.1:{free_port()}"
        command = ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
        with subprocess.Popen(
            [*command, f"--web.listen-address={address}"], cwd=tmp_path, stderr=subprocess.DEVNULL
        ) as server:
            try:
                made.url = f"http://{address}"
                yield made
            finally:
                server.kill()
                for pod in made.pods.values():
                    pod.stop()


def soak(cluster, duration, during=lambda: None, **sections):
    cluster.wait_for_scrapes()
    with serve(FormBot()) as url:
        run = start(
            cluster.folder, "soak", cluster.scenario(url, **sections), "--duration", duration
        )
        try:
            wait_until(lambda: (cluster.folder / "out").exists(), 60)
            during()
        finally:
            result = finish(run, cluster.folder)
    return result


def failures(result):
    return [each for each in result.summary["findings"] if each["status"] == "fail"]


def test_one_small_pod_that_leaks_beside_two_large_ones_fails_by_name(cluster):
    cluster.add("small", 100, leak_mb_s=1)
    result = soak(cluster, "60s")
    assert result.status == 1, result.output
    assert failures(result)
    assert all("bot/small" in json.dumps(each) for each in failures(result)), result.output


def test_a_killed_pod_is_a_crash(cluster):
    def kill():
        time.sleep(15)
        cluster.pods["large-2"].stop()

    result = soak(cluster, "35s", kill)
    assert result.status == 1, result.output
    (event,) = result.summary["stability"]["events"]
    assert event["kind"] == "crash"
    assert "bot/large-2" in json.dumps(event)


def test_a_rolling_deployment_inside_maintenance_passes(cluster):
    def deploy():
        time.sleep(12)
        for number in (1, 2):
            cluster.add(f"new-{number}", 2000)
            time.sleep(6)
            cluster.delete(f"large-{number}")

    result = soak(cluster, "100s", deploy, events={"maintenance": ["5s..40s"]})
    assert result.status == 0, result.output
    assert {"bot/new-1", "bot/new-2"} <= set(result.summary["stability"]["resources"])


def test_a_restart_while_the_run_lay_interrupted_is_a_crash(cluster):
    cluster.wait_for_scrapes()
    with serve(FormBot()) as url:
        run = start(cluster.folder, "soak", cluster.scenario(url), "--duration", "30s")
        try:
            wait_until(lambda: (cluster.folder / "out").exists(), 60)
            time.sleep(12)
            run.send_signal(signal.SIGINT)
        finally:
            finish(run, cluster.folder)
        cluster.pods["large-2"].started_s = time.time()
        time.sleep(4)
        result = loadeval(cluster.folder, "resume", "out")
    crashes = [each for each in result.summary["stability"]["events"] if each["kind"] == "crash"]
    assert (result.status, len(crashes)) == (1, 1), result.output
    assert "bot/large-2" in json.dumps(crashes)


def test_the_server_takes_a_select_as_text_and_one_that_matches_nothing_stops_the_run(cluster):
    cluster.wait_for_scrapes()

    def open_with(select):
        watch = Watch(name="bot", prometheus=cluster.url, select=select)
        source = PrometheusSource(watch, Clock())
        source.close()
        source.sample(window := Window(), 0)
        return {owner for owner, _ in window.gauges}

    assert open_with(r'pod=~"large-\d"') == {"bot/large-1", "bot/large-2"}
    with pytest.raises(InputError, match="matches no running"):
        open_with(r'pod="x\"}[1m] or {pod=\"large-1", container="机器人\n"')
    with pytest.raises(InputError, match="HTTP 400; check the patterns"):
        open_with('pod=~"("')
    watch = [{"name": "bot", "prometheus": cluster.url, "select": 'namespace="sc"'}]
    scenario = cluster.scenario(None, target={"kind": "demo"}, watch=watch)
    result = loadeval(cluster.folder, "soak", scenario, "--duration", "30s")
    assert result.status == 2
    assert "matches no running container" in " ".join(result.output.split())
