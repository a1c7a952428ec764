"""Replicas' gauges and lives, from samples laid out as Kubernetes' exporters give them."""

import json

import pytest
from pytest import approx

from loadeval.core.errors import InputError
from loadeval.monitor.polling import prometheus_source
from loadeval.monitor.replicas import replica_set
from loadeval.scenario.root import from_plain
from loadeval.scenario.secrets import masked, secrets_of
from loadeval.scenario.watch import Collect, Watch
from tests.monitor.scripted import EPOCH_S, FakePrometheus, Watched

SELECT = 'namespace="cs", container="bot"'
FAMILIES = ("cadvisor", "kube", "client")
BEFORE_S = -90  # Prometheus has been scraping since this long before the run.


class Cluster(FakePrometheus):
    """It scrapes every 15 s."""

    def run(self, pod, start_s, end_s, *, restarts=0, uid=1, seen_by=FAMILIES, memory=1000, **more):
        """One life of a pod's container, which uses a quarter of a core."""
        labels = {"namespace": "cs", "pod": pod, "container": "bot", **more}
        started = EPOCH_S + start_s
        for at_s in scrapes(start_s, end_s):
            if "cadvisor" in seen_by:
                cgroup = f"/kubepods/pod{uid:08}-0000-0000-0000-000000000000/{pod}-{restarts}"
                its = labels | {"job": "kubelet", "instance": "node:10250", "id": cgroup}
                measured_s = max(at_s - 7 - at_s % 4, start_s)
                self.add(
                    measured_s,
                    its,
                    stored_s=at_s + 1,
                    container_memory_rss=memory,
                    container_memory_working_set_bytes=memory + 50,
                    container_cpu_usage_seconds_total=(measured_s - start_s) / 4,
                )
                self.add(at_s + 1, its, container_start_time_seconds=started)
            if "kube" in seen_by:
                self.add(
                    at_s + 5,
                    kube(labels, uid),
                    kube_pod_container_status_restarts_total=restarts,
                    kube_pod_container_status_running=1,
                    kube_pod_container_state_started=started,
                )
            if "client" in seen_by:
                self.add(
                    at_s,
                    client(labels, uid),
                    up=1,
                    process_start_time_seconds=started + 0.3,
                    process_resident_memory_bytes=memory - 100,
                    process_cpu_seconds_total=(at_s - start_s) / 5,
                    go_goroutines=12,
                )

    def down(self, pod, start_s, end_s, *, restarts=0, seen_by=FAMILIES):
        labels = {"namespace": "cs", "pod": pod, "container": "bot"}
        for at_s in scrapes(start_s, end_s):
            if "client" in seen_by:
                self.add(at_s, client(labels, 1), up=0)
            if "kube" in seen_by:
                self.add(
                    at_s + 5,
                    kube(labels, 1),
                    kube_pod_container_status_restarts_total=restarts,
                    kube_pod_container_status_running=0,
                )

    def watch(self, select=SELECT, until_s=400, **keys):
        watch = Watch(name="bot", prometheus="http://127.0.0.1:9090", select=select, **keys)
        watched = Watched(prometheus_source.PrometheusSource(watch, self.clock), self.clock)
        return watched.poll_at(range(int(self.clock.now_s) + 10, until_s, 10))


def scrapes(start_s, end_s):
    return [at_s for at_s in range(BEFORE_S, end_s, 15) if at_s > start_s]


def kube(labels, uid):
    return labels | {"job": "kube-state-metrics", "instance": "ksm:8080", "uid": str(uid)}


def client(labels, uid):
    return {"job": "bot", "instance": f"{labels['pod']}.{uid}:5005"} | labels


@pytest.fixture
def cluster(monkeypatch):
    made = Cluster()
    monkeypatch.setattr(prometheus_source, "Endpoint", lambda *_: made)
    return made


each_witness = pytest.mark.parametrize(
    "seen_by", [FAMILIES, ("cadvisor",), ("client",), ("cadvisor", "kube")], ids="+".join
)


def test_each_pod_is_read_alone_once_for_each_scrape(cluster):
    for copy in ("a", "b"):  # Two servers store the same cluster, under a label of their own.
        cluster.run("small", -1000, 400, memory=1000, copy=copy)
        cluster.run("large", -1000, 400, memory=9000, copy=copy)
    for container in ("", "POD"):
        cluster.run("small", -1000, 400, seen_by=["cadvisor"], container=container)
    watched = cluster.watch('namespace="cs"')
    assert (watched.owners, watched.events) == ({"bot/small", "bot/large"}, [])
    small = {name: values for (owner, name), values in watched.gauges.items() if "small" in owner}
    levels = {name: set(values) for name, values in small.items()}
    assert levels == {"memory": {1000}, "rss": {1050}, "cpu": {0.25}, "goroutines": {12}}
    assert len(small["goroutines"]) == 1 + 390 // 15


def test_series_that_stop_are_not_repeated_and_are_no_death(cluster):
    cluster.run("a", -1000, 100)
    watched = cluster.watch(until_s=160)
    assert (len(watched.gauges["bot/a", "goroutines"]), watched.events) == (7, [])


@each_witness
def test_a_restart_is_one_death_however_many_see_it(cluster, seen_by):
    cluster.run("a", -1000, 100, seen_by=seen_by)
    cluster.down("a", 100, 160, seen_by=seen_by)
    cluster.run("a", 160, 250, restarts=1, seen_by=seen_by)
    cluster.run("a", 252, 400, restarts=2, seen_by=seen_by)
    cluster.run("b", -1000, 400, restarts=7, seen_by=seen_by)
    watched = cluster.watch()
    deaths = [(event.owner, event.at_s) for event in watched.events if event.kind == "exit"]
    assert deaths == [("bot/a", approx(130, abs=30)), ("bot/a", approx(252, abs=1))]
    assert watched.lives[-1] == ("bot/a", "start")


def test_a_kill_for_memory_is_named(cluster):
    cluster.run("a", -1000, 400, seen_by=["cadvisor"])
    for key, samples in list(cluster._samples.items()):
        if ("__name__", "container_memory_rss") in key:
            for at_s, stored_s, _ in samples:
                cluster.add(at_s, dict(key), stored_s, container_oom_events_total=int(at_s > 100))
    died, _ = cluster.watch().events
    assert (died.kind, str(died.detail)) == ("exit", "it was killed for want of memory")


def test_a_target_that_stays_down_has_died_and_one_failed_scrape_has_not(cluster):
    for pod, back_s in (("dead", 400), ("busy", 130)):
        cluster.run(pod, -1000, 100, seen_by=["client"])
        cluster.down(pod, 100, back_s, seen_by=["client"])
    for at_s in scrapes(130, 400):
        labels = client({"namespace": "cs", "pod": "busy", "container": "bot"}, 1)
        cluster.add(at_s, labels, up=1, process_start_time_seconds=EPOCH_S - 999.7, go_goroutines=1)
    watched = cluster.watch()
    assert (watched.lives, watched.events[0].at_s) == ([("bot/dead", "exit")], 105)


@each_witness
def test_a_rolling_deployment_is_no_death(cluster, seen_by):
    cluster.run("old", -1000, 100, seen_by=seen_by)
    cluster.down("old", 100, 130, seen_by=seen_by)
    cluster.down("new", 20, 80, seen_by=seen_by)
    cluster.run("new", 80, 400, seen_by=seen_by)
    assert cluster.watch().lives == [("bot/new", "start"), ("bot/old", "retired")]


@each_witness
def test_a_pod_that_is_replaced_under_its_own_name_is_no_death(cluster, seen_by):
    cluster.run("bot-0", -1000, 100, restarts=3, seen_by=seen_by)
    cluster.run("bot-0", 130, 400, uid=2, seen_by=seen_by)
    assert cluster.watch().lives == [("bot/bot-0", "retired"), ("bot/bot-0", "start")]


def test_a_pod_that_is_being_deleted_may_drain_for_long(cluster):
    cluster.run("a", -1000, 400)
    cluster.run("b", -1000, 100)
    cluster.down("b", 100, 250)
    for at_s in scrapes(100, 250):
        pod = kube({"namespace": "cs", "pod": "b"}, 1)
        cluster.add(at_s + 5, pod, kube_pod_deletion_timestamp=EPOCH_S + 250)
    assert cluster.watch().lives == [("bot/b", "retired")]


def test_the_workers_of_a_pod_are_told_apart_and_go_with_it(cluster):
    cluster.run("a", -1000, 400)
    labels = client({"namespace": "cs", "pod": "b", "container": "bot"}, 1)
    for at_s in scrapes(-1000, 200):
        started = EPOCH_S - 1000 + 3 * (at_s % 2)
        cluster.add(at_s, labels, up=1, process_start_time_seconds=started, process_open_fds=9)
    assert cluster.watch().lives == [("bot/b", "retired"), ("bot/b/worker-2", "retired")]


def test_a_new_pod_that_crashed_before_its_first_scrape_has_died(cluster):
    cluster.run("a", -1000, 400)
    cluster.run("b", 100, 400, restarts=1)
    assert ("bot/b", "exit") in cluster.watch().lives


def test_what_happened_before_the_run_is_not_reported(cluster):
    cluster.run("a", -1000, -50)
    cluster.run("a", -48, 400, restarts=1)
    cluster.run("gone", -1000, -70)
    watched = cluster.watch()
    assert (watched.owners, watched.events) == ({"bot/a"}, [])


@each_witness
@pytest.mark.parametrize(("life", "differs"), [({"restarts": 1}, True), ({"uid": 2}, False)])
def test_a_resumed_run_can_tell_a_restart_from_a_replacement(cluster, seen_by, life, differs):
    cluster.run("a", -1000, 100, seen_by=seen_by)
    cluster.run("a", 110, 400, seen_by=seen_by, **life)
    before = cluster.watch(until_s=90).identities["bot/a"]
    cluster.clock.now_s = 300
    assert cluster.watch().identities["bot/a"].differs_from(before) is differs


def test_named_gauges_may_come_from_a_sidecar_whose_own_process_is_left_out(cluster):
    cluster.run("a", -1000, 400, seen_by=["client"])
    sidecar = {"namespace": "cs", "pod": "a", "job": "redis", "instance": "a.1:9121"}
    for at_s in scrapes(-1000, 400):
        cluster.add(
            at_s + 2, sidecar, up=1, redis_exporter_build_info=1, go_goroutines=99, jobs_total=at_s
        )
    gauges = cluster.watch('pod="a"', gauges={"jobs": "jobs_total"}).gauges
    assert (set(gauges["bot/a", "jobs"]), set(gauges["bot/a", "goroutines"])) == ({1}, {12})


def test_with_collect_the_heap_is_that_of_the_next_scrape(cluster):
    for at_s in scrapes(-1000, 200):
        cluster.add(at_s, {"instance": "a:1"}, nodejs_heap_size_used_bytes=1000 + at_s)
    watched = cluster.watch('instance="a:1"', 200, collect=Collect(command="true", every=60))
    assert set(watched.gauges["bot/a:1", "heap"]) == {1015, 1075, 1135}


def test_what_is_unclear_or_empty_stops_the_run(cluster, monkeypatch):
    cluster.run("a", -1000, 10)
    cluster.run("b", -1000, 10)
    cluster.run("a", -1000, 10, seen_by=["cadvisor"], container="envoy")
    cluster.run("b", -1000, 10, seen_by=["client"], instance="b.1:4191")
    cluster.run("a", -1000, 10, namespace="test")
    cluster.run("c", -1000, 10, seen_by=["kube"])
    cluster.add(-5, {"job": "node", "instance": "n:1"}, node_exporter_build_info=1, go_goroutines=3)
    monkeypatch.setattr(replica_set, "MAX_REPLICAS", 1)
    for select, cause in (
        ('namespace="sc"', r'select \{namespace="sc"\} matches no running container or process'),
        ('pod="c"', "matches no running"),
        ('job="node"', "not an exporter's own"),
        ('namespace="cs", pod="a"', r'more than one container .* \(bot, envoy\).*container="bot"'),
        ('container="bot", pod="a"', r"more than one namespace .* \(cs, test\)"),
        ('pod="b"', "b has processes on ports 4191, 5005"),
        (
            SELECT + ', job="kubelet"',
            "found 2 replicas in Prometheus at 127.0.0.1:9090.*limit is 1",
        ),
    ):
        with pytest.raises(InputError, match=cause):
            cluster.watch(select)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({}, "needs a select"),
        ({"select": 'job="a"} or {job="b"'}, "labels only"),
        ({"select": 'up{job="a"}'}, "labels only"),
        ({"select": '__name__="up"'}, "labels only"),
        ({"select": "job=a"}, "labels only"),
        ({"select": 'job="a"', "prometheus": "http://127.0.0.1/?key=1"}, "with no query"),
        ({"select": 'a=~"("', "prometheus": None, "url": "http://127.0.0.1/"}, "bad pattern"),
        ({"select": 'job="a"', "prometheus": None, "port": 80}, "select goes with"),
    ],
)
def test_bad_keys_are_refused(keys, cause):
    with pytest.raises(ValueError, match=cause):
        Watch(**{"name": "bot", "prometheus": "http://127.0.0.1:9090"} | keys)


def test_the_record_holds_the_select_and_no_secret():
    watch = {
        "name": "bot",
        "prometheus": "http://me:s3cret-1@127.0.0.1:9090/prefix",
        "select": SELECT,
        "headers": {"Authorization": "Bearer s3cret-2"},
        "collect": {"command": "gc --password s3cret-3"},
    }
    plain = {"target": {"kind": "demo"}, "dialogues": {"tasks": "tasks.csv"}, "watch": [watch]}
    scenario = from_plain(plain)
    stored = masked(scenario, secrets_of(scenario))
    assert "s3cret" not in json.dumps(stored)
    (again,) = from_plain(stored).watch
    assert (again.select, again.every, again.collect.every) == (SELECT, 5, 60)
