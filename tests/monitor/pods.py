"""Pods that a test runs, and a real Prometheus that scrapes them as it would in a cluster."""

import json
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.report.scraped import Prometheus
from tests.support.cli import free_port, wait_until, write_scenario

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


@contextmanager
def running_cluster(folder):
    made = Cluster(folder)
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
        (folder / "prometheus.yml").write_text(json.dumps(config))
        address = f"127.0.0.1:{free_port()}"
        command = ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
        with subprocess.Popen(
            [*command, f"--web.listen-address={address}"], cwd=folder, stderr=subprocess.DEVNULL
        ) as server:
            try:
                made.url = f"http://{address}"
                yield made
            finally:
                server.kill()
                for pod in made.pods.values():
                    pod.stop()
