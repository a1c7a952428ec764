"""What `loadeval watch` serves, as a tester on another host reads it."""

from contextlib import closing
from itertools import count
from types import SimpleNamespace

import pytest

from loadeval.core.errors import InputError
from loadeval.core.lives import WORKER_EXITS, WorkerExit, exits_by_second
from loadeval.core.window import MAX_PROCESS_EVENTS, Window
from loadeval.monitor.metrics_source import MetricsSource
from loadeval.monitor.sampler import Watcher
from loadeval.monitor.serve import serving
from loadeval.scenario.watch import Watch
from tests.monitor.scripted import SetClock, Watched, watch_pages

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
            watched = Watched(MetricsSource(watch, clock), clock)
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
