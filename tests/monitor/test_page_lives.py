"""Workers, restarts, containers and forced collections, as a metrics page shows them."""

import random

import pytest
from pytest import approx

from loadeval.core.errors import InputError
from loadeval.scenario.watch import Collect
from tests.monitor.scripted import EPOCH_S, watch_pages


def process(started_s, rss=100, cpu_s=0):
    return (
        f"process_start_time_seconds {EPOCH_S + started_s}\n"
        f"process_resident_memory_bytes {rss}\nprocess_cpu_seconds_total {cpu_s}\n"
    )


@pytest.mark.parametrize("apart_s", [0.07, 3, 500])
@pytest.mark.parametrize("seed", range(3))
def test_workers_that_take_turns_are_judged_alone(apart_s, seed):
    chance = random.Random(seed)

    def page(now_s):
        worker = chance.randrange(3)
        return process(-2000 + apart_s * worker, 100 * (worker + 1), now_s * (worker + 1) / 10)

    watched = watch_pages(page).poll_at(range(1, 150))
    assert watched.events == []
    assert watched.owners == {"bot", "bot/worker-2", "bot/worker-3"}
    for owner in watched.owners:
        (rss,) = set(watched.gauges[owner, "rss"][-20:])
        assert watched.gauges[owner, "cpu"][-15:] == [approx(rss / 1000)] * 15


def test_a_restart_of_all_the_workers_is_one_death():
    def page(now_s):
        return process((-100 if now_s < 50 else 49.5) + 0.1 * (now_s % 2))

    watched = watch_pages(page).poll_at(range(1, 120))
    assert sorted(watched.lives) == [("bot", "exit"), ("bot", "start"), ("bot/worker-2", "retired")]
    assert [event.at_s for event in watched.events if event.kind == "exit"] == [50]


def test_after_a_refused_scrape_a_restart_of_the_workers_is_known_at_once():
    def page(now_s):
        if now_s == 50:
            raise InputError("Connection refused")
        return process((-100 if now_s < 50 else 50.5) + 3 * (now_s % 2))

    watched = watch_pages(page).poll_at(range(1, 50))
    with pytest.raises(InputError):
        watched.poll_at([50])
    assert ("bot", "exit") in watched.poll_at([52]).lives


def test_a_recycled_worker_is_no_death_and_its_name_is_used_again():
    def page(now_s):
        return process((now_s // 100 * 100 or -98) - 0.5 if now_s % 2 else -100)

    watched = watch_pages(page).poll_at(range(1, 400))
    assert {kind for _, kind in watched.lives} == {"retired"}
    assert len(watched.owners) == 3


def test_workers_that_are_all_recycled_in_turn_are_no_restart():
    def page(now_s):
        worker = now_s % 3
        started_s = (now_s - 5 * worker) // 15 * 15 + 5 * worker - 0.5
        return process(started_s if now_s > 20 else -100 - 3 * worker)

    watched = watch_pages(page).poll_at(range(1, 300))
    assert ("bot", "exit") not in watched.lives


def test_a_restart_on_a_host_whose_clock_is_slow_is_still_a_death():
    watched = watch_pages(lambda now_s: process(-900 if now_s < 10 else -590))
    assert watched.poll_at(range(1, 60)).lives == [("bot", "exit"), ("bot", "start")]
    assert watched.events[0].at_s == 10


def test_a_start_time_that_is_rounded_either_way_is_one_process():
    watched = watch_pages(lambda now_s: process(-99.25 + now_s % 2)).poll_at(range(1, 20))
    assert (watched.owners, watched.events) == ({"bot"}, [])


@pytest.mark.parametrize(
    ("before", "after", "differs"),
    [
        ([-100], -100, False),
        ([-100], -90, True),
        ([-100, -97], -97, False),
        ([-100, -97], 30, True),
        ([-500, -97], -97, False),
    ],
)
def test_a_resumed_run_can_tell_a_restart_from_another_worker(before, after, differs):
    first = watch_pages(lambda now_s: process(before[now_s % len(before)])).poll_at(range(1, 10))
    resumed = watch_pages(lambda _: process(after), at_s=40)
    assert resumed.identities["bot"].differs_from(first.identities["bot"]) is differs


def cadvisor(now_s, *containers):
    """It measures every 10 s. Each container is its labels and its memory."""
    measured_s = now_s // 10 * 10
    lines = ["process_resident_memory_bytes 9e7", 'container_memory_rss{id="/"} 8e9']
    for labels, memory in containers:
        stamp = (EPOCH_S + measured_s) * 1000
        lines += [
            f"container_memory_rss{{{labels}}} {memory + measured_s} {stamp}",
            f"container_memory_working_set_bytes{{{labels}}} {2 * memory} {stamp}",
            f'container_cpu_usage_seconds_total{{{labels},cpu="total"}} {measured_s / 4} {stamp}',
            f"container_last_seen{{{labels}}} 1 {(EPOCH_S + now_s) * 1000}",
            f"container_spec_memory_limit_bytes{{{labels}}} 0",
        ]
    return "\n".join(lines)


BOTS = [(f'id="/docker/{n}",name="bot-{n}",image="bot:1.{n}"', 1000 * n) for n in (1, 2)]
DATABASE = ('id="/docker/9",name="db",image="postgres:16"', 5000)


def test_cadvisors_containers_are_replicas_and_each_measurement_counts_once():
    watched = watch_pages(lambda now_s: cadvisor(now_s, *BOTS)).poll_at(range(1, 31))
    assert watched.owners == {"bot/bot-1", "bot/bot-2"}
    assert watched.gauges["bot/bot-2", "memory"] == [2000, 2010, 2020, 2030]
    assert watched.gauges["bot/bot-2", "cpu"] == [0.25] * 3
    assert ("bot/bot-2", "memory_limit") not in watched.gauges


def test_which_container_is_meant_must_be_clear():
    def page(now_s):
        return cadvisor(now_s, *BOTS, DATABASE, ('id="/system/bot.service"', 70))

    with pytest.raises(InputError, match=r'\(bot-1, bot-2, db\).*such as name="bot-1"'):
        watch_pages(page)
    with pytest.raises(InputError, match="matches no running container"):
        watch_pages(page, select='name="bit"')
    assert watch_pages(page, select='name=~"bot-\\d"').owners == {"bot/bot-1", "bot/bot-2"}
    assert watch_pages(page, select='id=~".*/bot.service"').owners == {"bot/system/bot.service"}
    named = watch_pages(page, gauges={"rss": 'container_memory_rss{name="db"}'})
    assert named.gauges == {("bot", "rss"): [5000]}


def test_an_exporter_with_nothing_named_is_refused():
    with pytest.raises(InputError, match="redis_up shows that it is an exporter"):
        watch_pages(lambda _: process(0) + "redis_up 1")


def test_with_collect_the_heap_is_read_only_just_after_the_command(tmp_path):
    runs = tmp_path / "runs; echo"
    runs.touch()

    def page(now_s):
        count = len(runs.read_text().split())
        return (
            f'jvm_memory_used_bytes{{area="heap"}} {1000 + now_s}\n'
            f"jvm_gc_pause_seconds_count {count + now_s}\n"
        )

    command = ["sh", "-c", 'echo once >> "$0"', runs.name]
    watched = watch_pages(page, folder=tmp_path, collect=Collect(command=command, every=10))
    watched.poll_at(range(1, 30))
    assert watched.gauges["bot", "heap"] == [1001] * 10 + [1011] * 10 + [1021] * 9
    assert sum(watched.gauges["bot", "collections"]) == 3
    runs.unlink()
    runs.mkdir()  # The command now fails.
    runs = tmp_path / "other"
    runs.touch()
    assert sum(watched.poll_at(range(30, 50)).gauges["bot", "collections"]) == 3


def test_a_collect_that_cannot_work_stops_the_run():
    with pytest.raises(InputError, match=r"collect: cannot run false: exit status 1$"):
        watch_pages(lambda _: "heap 5", collect=Collect(command="false s3cret"))
    with pytest.raises(InputError, match="collect: found no heap"):
        watch_pages(lambda _: process(0), collect=Collect(command="true"))
