"""A `prometheus` watch through the real server, which scrapes pods that the test runs."""

import json
import shutil
import signal
import time

import pytest

from loadeval.core.clock import Clock
from loadeval.core.errors import InputError
from loadeval.core.window import Window
from loadeval.monitor.polling.prometheus_source import PrometheusSource
from loadeval.scenario.watch import Watch
from tests.monitor.pods import running_cluster
from tests.support.bots import FormBot, serve
from tests.support.cli import finish, loadeval, start, wait_until

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("prometheus"), reason="needs Prometheus"),
]


@pytest.fixture
def cluster(tmp_path):
    with running_cluster(tmp_path) as made:
        yield made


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
