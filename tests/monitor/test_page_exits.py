"""What `loadeval watch` serves, as a tester on another host reads it."""

from contextlib import closing
from itertools import count
from types import SimpleNamespace

import pytest

from loadeval.core.errors import InputError
from loadeval.core.lives import WORKER_EXITS, WorkerExit, exits_by_second
from loadeval.core.window import MAX_PROCESS_EVENTS, Window
from loadeval.monitor.polling import prometheus_source
from loadeval.monitor.polling.page_source import MetricsSource
from loadeval.monitor.sampler import Watcher
from loadeval.monitor.serve import serving
from loadeval.scenario.watch import Watch
from tests.monitor.scripted import FakePrometheus, SetClock, Watched, watch_pages

MEMORY = "loadeval_target_memory_bytes 100\n"


def page(other, out_of_memory=0):
    return (
        f'{MEMORY}loadeval_target_worker_exits_total{{how="other"}} {other}.0\n'
        f'loadeval_target_worker_exits_total{{how="out_of_memory"}} {out_of_memory}.0\n'
    )


def exits_at(window, how, owner="bot"):
    """The count for each second that has any."""
    counts = window.per_second(exits_by_second(how), owner).between(0, 100).tolist()
    return {second: exits for second, exits in enumerate(counts) if exits}


@pytest.mark.parametrize(
    ("pages", "others", "kills"),
    [
        ([page(7, 2), page(7, 2)], {}, {}),
        ([page(7, 2), page(9, 2), page(9, 3), page(10, 3)], {1: 2, 3: 1}, {2: 1}),
        ([page(7, 2), page(0, 0), page(1, 0)], {2: 1}, {}),
        ([page(7, 1), page(2, 1)], {1: 2}, {1: 1}),
        ([page(7, 2), MEMORY, page(8, 2)], {2: 1}, {}),
        ([MEMORY, page(7, 2), page(8, 2)], {2: 1}, {}),
    ],
    ids=["before the run", "rises", "from zero", "both start again", "left out", "first seen late"],
)
def test_each_rise_of_the_count_is_that_many_exits(pages, others, kills):
    total = watch_pages(lambda now_s: pages[int(now_s)]).poll_at(range(1, len(pages))).total
    assert exits_at(total, WorkerExit.OTHER) == others
    assert exits_at(total, WorkerExit.OUT_OF_MEMORY) == kills
    assert total.total(WORKER_EXITS, "bot") == sum([*others.values(), *kills.values()])


def test_exits_during_a_failed_scrape_are_counted_at_the_next():
    def page_at(now_s):
        if now_s == 1:
            raise InputError("Connection refused")
        return page(5 + int(now_s))

    watched = watch_pages(page_at)
    with pytest.raises(InputError):
        watched.poll_at([1])
    assert exits_at(watched.poll_at([2]).total, WorkerExit.OTHER) == {2: 2}


def test_a_new_process_does_not_start_the_count_again():
    def page_at(now_s):
        return page(5 + int(now_s)) + f"loadeval_target_restarts_total {now_s}\n"

    watched = watch_pages(page_at).poll_at([1])
    assert watched.lives == [("bot", "exit"), ("bot", "start")]
    assert exits_at(watched.total, WorkerExit.OTHER) == {1: 1}


def served(identity, restarts=0, up=1):
    """The series of one page. A target that is down has no gauges."""
    series = {"up": up, "restarts_total": restarts, "identity": identity}
    series |= {"memory_bytes": 100} if up else {}
    return {f"loadeval_target_{name}": value for name, value in series.items()}


@pytest.fixture
def through_prometheus(monkeypatch):
    """Takes a page's series for each second. None stands for a scrape that failed."""

    def watch(pages, exits=lambda at_s: {}):
        server, target = FakePrometheus(), {"job": "far", "instance": "host"}
        for at_s, series in enumerate([pages[0]] * 3 + pages, -3):
            server.add(at_s, target, up=int(bool(series)), **series or {})
            for how, total in exits(at_s).items():
                server.add(at_s, target | {"how": how}, loadeval_target_worker_exits_total=total)
        monkeypatch.setattr(prometheus_source, "Endpoint", lambda *_: server)
        keys = {"prometheus": "http://127.0.0.1:9090", "select": 'job="far"', "every": 3600}
        source = prometheus_source.PrometheusSource(Watch(name="bot", **keys), server.clock)
        return Watched(source, server.clock).poll_at(range(1, len(pages)))

    return watch


@pytest.mark.parametrize(
    ("pages", "deaths"),
    [
        ([served(7, 2), *[None] * 5, served(7), served(7)], 0),
        ([served(7), None, served(8), served(8)], 1),
        ([served(7, 2), served(8, 3), served(8, 3)], 1),
        ([served(7), *[served(7, up=0)] * 4, served(8, 1), served(8, 1)], 1),
        ([served(7), *[served(7, up=0)] * 4], 1),
    ],
    ids=["the watch restarts", "both restart", "the target restarts", "it is down", "for good"],
)
def test_only_the_targets_restart_is_a_death(through_prometheus, pages, deaths):
    answered = [
        "".join(f"{name} {value}\n" for name, value in each.items()) + "host_memory_used 1"
        for each in filter(None, pages)
    ]
    by_url = watch_pages(lambda now_s: answered[int(now_s)]).poll_at(range(1, len(answered)))
    for watched in (by_url, through_prometheus(pages)):
        assert [kind for _, kind in watched.lives].count("exit") == deaths


def test_a_resumed_run_can_tell_the_watchs_restart_from_the_targets(through_prometheus):
    def by_url(pages):
        return watch_pages(lambda _: "".join(f"{k} {v}\n" for k, v in pages[0].items()))

    for watch in (by_url, through_prometheus):
        before, same, other = (
            next(iter(watch([series]).identities.values()))
            for series in (served(7, 2), served(7), served(8, 2))
        )
        assert (same.differs_from(before), other.differs_from(before)) == (False, True)


def test_prometheus_gives_each_replicas_exits_since_the_run_began(through_prometheus):
    total = through_prometheus(
        [served(7)] * 5, lambda at_s: {"other": 9 + min(at_s, 2), "out_of_memory": int(at_s >= 3)}
    ).total
    assert exits_at(total, WorkerExit.OTHER, "bot/host") == {1: 1, 2: 1}
    assert exits_at(total, WorkerExit.OUT_OF_MEMORY, "bot/host") == {3: 1}


def test_exits_that_wait_for_a_late_sample_keep_their_number_and_their_times():
    watched = watch_pages(lambda now_s: page(int(now_s)))
    polls = range(1, 2 * MAX_PROCESS_EVENTS)
    for watched.clock.now_s in polls:
        watched.source.poll()
    watched.clock.now_s += 3
    # The run's time is not the clock's: here it is 20 s ahead.
    watched.source.sample(window := Window(), watched.clock.now_s + 20)
    assert window.total(WORKER_EXITS, "bot") == len(polls)
    assert exits_at(window, WorkerExit.OTHER) == dict.fromkeys(range(21, 100), 1)


def test_a_watch_by_url_gets_every_gauge_and_exit_of_a_real_process(puppet):
    bot = puppet()
    bot.do("listen(); pid = fork()")
    bot.do("import tempfile; held = tempfile.TemporaryFile(); os.write(held.fileno(), b'x' * 9000)")
    sampled, clock = [], SetClock()
    with closing(Watcher([Watch(name="bot", pid=bot.pid)])) as watcher:

        def sample(window, at_s):
            watcher.sample(window, at_s)
            window.observe("bot", "heap_limit", 2**29)  # Only a JVM or Node would have one.
            sampled.append(window)

        recording = SimpleNamespace(sample=sample, watched=watcher.watched)
        its_clock = SimpleNamespace(elapsed_s=count(0, 10).__next__)
        with serving(recording, "127.0.0.1", 0, its_clock) as port:
            watch = Watch(name="far", url=f"http://127.0.0.1:{port}/metrics", every=3600)
            watched = Watched(MetricsSource(watch, clock, "."), clock)
            bot.do("os.kill(pid, 9); os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)")
            watched.poll_at([1])

    there = {
        name: each.mean for (owner, name), each in sampled[-1].gauges.items() if owner == "bot"
    }
    here = {name: values[-1] for (_, name), values in watched.gauges.items()}
    assert there.keys() >= {"memory", "rss", "processes", "memory_limit", "handles_limit"}
    assert {name: here[name] for name in here if not name.startswith("host_")} == there
    assert here["zombies"] == 1
    assert here["host_memory_used"] == sampled[-1].gauges["host", "memory_used"].mean
    assert "disk_held" in here
    assert (watched.owners, watched.events) == ({"far"}, [])
    assert exits_at(watched.total, WorkerExit.OTHER, "far") == {1: 1}
