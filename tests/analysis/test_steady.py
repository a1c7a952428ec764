"""The part `steady`, for runs whose gauges are made by hand."""

from types import SimpleNamespace

import numpy as np
import pytest

from loadeval.analysis.leaks.resources import judge_resources
from loadeval.analysis.run import Run
from loadeval.analysis.series import Series
from loadeval.analysis.steady import steady_findings
from loadeval.analysis.verdict import verdict_of
from loadeval.core.resources import MB
from loadeval.core.window import ProcessEvent, Window
from loadeval.messages.phrase import render
from loadeval.scenario.root import from_plain

HOUR, DAY = 3600, 86400
SECONDS, MINUTES = np.arange(0.0, 3000, 5), np.arange(0.0, 7 * DAY, 60)
TURNS_PER_S, TURNS_PER_CONVERSATION = 8, 4
EVERY_100_S = (SECONDS % 100 == 0) / 5  # These are collections a second.


def steady(gauges, times=SECONDS, events=(), unseen=(), planned_s=0):
    """`gauges` are keyed "owner.resource", and the one watch is `bot`."""
    rows, row_s = np.ones(len(times)), times[1]
    columns = {"start_s": times, "end_s": times + row_s, "loaded_s": rows * row_s}
    columns |= {"turns": rows * row_s * TURNS_PER_S, "failed": 0 * rows}
    tables = {tuple(k.split(".")): np.outer(rows * v, np.ones(3)) for k, v in gauges.items()}
    series = Series(columns, tables, [ProcessEvent(*event) for event in events])
    watch = [{"name": "bot", "port": 1}]
    scenario = from_plain({"target": {"kind": "demo"}, "dialogues": {"tasks": "t"}, "watch": watch})
    run_s = times[-1] + row_s
    manifest = SimpleNamespace(
        watched={"bot": ""},
        unseen=unseen,
        planned_s=run_s,
        started="2026-03-02T00:00:00+00:00",
        zone="UTC",
    )
    run = Run(manifest, scenario, None, None, Window(0, run_s, run_s), series)
    conversations = run_s * TURNS_PER_S / TURNS_PER_CONVERSATION
    trends = judge_resources(series, scenario, conversations, planned_s)
    findings = list(steady_findings(run, {k: v for k, v in trends.items() if k != "host"}))
    assert all(render(found.text, "zh") for found in findings)
    return SimpleNamespace(
        status=verdict_of(findings),
        trends=trends,
        codes=[found.code for found in findings if found.code != "slow_leaks"],
        said=" ".join(str(found.text) for found in findings),
    )


def after_collections(megabytes, every_s=100):
    """A heap gauge, which keeps its value from one collection to the next."""
    return np.interp(SECONDS // every_s * every_s, SECONDS, megabytes + 0 * SECONDS) * MB


def pod(name, from_s, to_s, megabytes):
    alive = (from_s <= MINUTES) & (to_s > MINUTES)
    events = [(to_s, "retired", f"bot/{name}")] if to_s < 7 * DAY else []
    return {f"bot/{name}.memory": np.where(alive, megabytes * MB, np.nan)}, events


def with_pods(*pods):
    gauges = {key: values for gauges, _ in pods for key, values in gauges.items()}
    return steady(gauges, MINUTES, [event for _, events in pods for event in events])


def test_a_leak_is_stated_per_conversation_and_per_day():
    found = steady({"bot.memory": 100 * MB + 20_000 * SECONDS})  # Two conversations end a second.
    assert (found.status, found.codes) == ("fail", ["growing"])
    assert found.trends["bot"]["memory"].per_conversation == pytest.approx(10_000)
    assert "9.77 KB a conversation, and 1.61 GB a day" in found.said
    assert "2026-03-02 00:10:02 UTC" in found.said


@pytest.mark.parametrize(
    ("resource", "limits", "named"),
    [
        ("memory", {"bot.memory_limit": 1, "host.memory_total": 1}, "the host's 1 GB"),
        ("memory", {"bot.memory_limit": 1, "host.memory_total": 8}, "group's limit of 1 GB"),
        ("heap", {"bot.heap_limit": 1}, "the heap's limit of 1 GB"),
    ],
)
def test_the_limit_is_named(resource, limits, named):
    gauges = {name: gigabytes * 1024 * MB for name, gigabytes in limits.items()}
    found = steady({f"bot.{resource}": (100 + SECONDS / 10) * MB} | gauges)
    assert named in found.said
    assert found.trends["bot"][resource].exhaustion_s == pytest.approx(6240, rel=0.01)


def test_memory_is_judged_in_place_of_rss():
    rising = (100 + SECONDS / 100) * MB
    hidden = steady({"bot.memory": rising, "bot.rss": 200 * MB})
    assert (hidden.status, hidden.codes) == ("fail", ["growing"])
    assert hidden.trends["bot"]["rss"].verdict == "inconclusive"
    file_pages = steady({"bot.memory": 100 * MB, "bot.rss": rising})
    assert (file_pages.status, file_pages.trends["bot"]["rss"].verdict) == ("pass", "stable")
    assert steady({"bot.memory": 0, "bot.rss": rising}).status == "fail"


def test_a_flat_heap_settles_a_creep_but_not_clear_growth():
    flat = {"bot.heap": after_collections(30), "bot.collections": EVERY_100_S}
    creeping = {"bot.rss": (200 + SECONDS / 1000) * MB}
    assert steady(creeping).status == "inconclusive"
    assert (steady(creeping | flat).status, steady(creeping | flat).codes) == ("pass", ["settled"])
    native = steady({"bot.rss": (200 + SECONDS / 50) * MB} | flat)
    assert native.status == "fail"
    assert "native memory" in native.said


@pytest.mark.parametrize(("rise_mb", "status"), [(18, "inconclusive"), (90, "fail")])
def test_memory_that_follows_a_cache_as_it_fills_is_no_native_leak(rise_mb, status):
    heap = after_collections(np.interp(SECONDS, [0, 1000], [26, 42]))
    gauges = {"bot.heap": heap, "bot.collections": EVERY_100_S}
    judged = steady(gauges | {"bot.rss": (80 + rise_mb * SECONDS / 3000) * MB})
    assert (judged.trends["bot"]["heap"].verdict, judged.status) == ("stable", status)


@pytest.mark.parametrize(
    ("megabytes", "status"),
    [
        (30 + SECONDS / 12 - 150 * (SECONDS > 2450), "inconclusive"),
        (30 + SECONDS / 12 - 10 * (SECONDS > 2450), "fail"),
        (30 + SECONDS / 12 + 80 * (SECONDS == 1500), "fail"),
        (30 + SECONDS / 12 + SECONDS % 400 / 3, "fail"),
    ],
    ids=["one old collection", "one that frees little", "one high reading", "many"],
)
def test_a_heap_that_one_collection_emptied_is_no_proved_leak(megabytes, status):
    gauges = {"bot.heap": after_collections(megabytes), "bot.collections": EVERY_100_S}
    assert steady(gauges).status == status


def test_a_flat_heap_does_not_settle_missing_samples_or_a_large_step():
    flat = {"bot.heap": after_collections(30), "bot.collections": EVERY_100_S}
    for rss in (np.where(SECONDS < 2000, 200, np.nan), 200 + 100 * (SECONDS > 2000)):
        assert steady({"bot.rss": rss * MB} | flat).status == "inconclusive"


def test_a_heap_that_grows_inside_flat_memory_fails():
    heap = {"bot.heap": after_collections(30 + SECONDS / 200, 500)}
    found = steady({"bot.rss": 600 * MB, "bot.collections": (SECONDS % 500 == 0) / 5} | heap)
    assert (found.status, found.codes) == ("fail", ["growing"])
    assert found.trends["bot"]["heap"].pace_per_day == pytest.approx(432 * MB)
    assert found.trends["bot"]["rss"].verdict == "inconclusive"


def test_the_heap_is_read_at_the_first_sample_after_each_collection():
    heap = np.where(SECONDS % 100 == 5, np.nan, after_collections(30 + SECONDS / 200))
    found = steady({"bot.rss": 600 * MB, "bot.collections": EVERY_100_S, "bot.heap": heap})
    assert found.trends["bot"]["heap"].verdict == "growing"


@pytest.mark.parametrize("rss", [200 + 0 * SECONDS, 200 + SECONDS / 100], ids=["flat", "rising"])
def test_too_few_collections_prove_nothing_either_way(rss):
    rare = {"bot.heap": after_collections(30), "bot.collections": (SECONDS % 1600 == 0) / 5}
    found = steady({"bot.rss": rss * MB} | rare)
    assert found.status == "inconclusive"
    assert "too few collections" in found.said


@pytest.mark.parametrize(
    ("megabytes", "status"),
    [((25, 25, 25), "pass"), ((25, 29, 33), "fail"), ((25, 45, 45), "inconclusive")],
    ids=["flat", "leak", "cache"],
)
def test_two_collections_are_judged_with_the_last_of_the_warm_up(megabytes, status):
    heap = after_collections(np.interp(SECONDS, [0, 1400, 2800], megabytes), 1400)
    rare = {"bot.heap": heap, "bot.collections": (SECONDS % 1400 == 0) / 5}
    assert steady({"bot.rss": 200 * MB} | rare).status == status


def test_growth_that_fits_in_a_heap_that_is_not_shown_is_a_doubt_in_a_short_run():
    def status(times, rise_mb):
        memory = (300 + rise_mb * times / times[-1]) * MB
        return steady({"bot.memory": memory, "bot.heap_limit": 512 * MB}, times).status

    assert status(SECONDS, 200) == "inconclusive"
    assert status(SECONDS, 900) == "fail"
    assert status(MINUTES, 200) == "fail"


@pytest.mark.parametrize(("rise_mb", "status"), [(60, "inconclusive"), (600, "fail")])
def test_resident_growth_may_only_follow_a_heap_that_has_just_filled(rise_mb, status):
    heap = after_collections(np.interp(SECONDS, [0, 2200], [20, 60]))
    rss = (200 + rise_mb * SECONDS / 3000) * MB
    found = steady({"bot.rss": rss, "bot.heap": heap, "bot.collections": EVERY_100_S})
    assert found.status == status


@pytest.mark.parametrize(("planned_s", "status"), [(7 * DAY, "inconclusive"), (5000, "fail")])
def test_a_run_that_has_shown_only_its_planned_warm_up_cannot_fail(planned_s, status):
    found = steady({"bot.memory": (100 + SECONDS / 10) * MB}, planned_s=planned_s)
    assert found.status == status
    assert "It rises by 6 MB a minute" in found.said


def test_a_gauge_that_is_always_zero_has_no_data():
    assert steady({"bot.rss": 0}).status == "inconclusive"
    assert steady({"bot.live_data": 0}).codes == ["unwatched", "no_data"]
    healthy = {"bot.rss": 99 * MB, "bot.zombies": 0, "bot.disk_held": 0, "bot.sockets": 0}
    assert (steady(healthy).status, steady(healthy).codes) == ("pass", [])
    assert steady(healthy | {"bot.heap": 0}).status == "pass"


@pytest.mark.parametrize(
    ("resource", "each_s", "advice"),
    [
        ("processes", 0.1, "children"),
        ("zombies", 0.1, "children"),
        ("goroutines", 0.1, "stacks"),
        ("disk_held", MB, "lsof"),
    ],
)
def test_whatever_can_run_out_can_fail(resource, each_s, advice):
    found = steady({"bot.rss": 99 * MB, f"bot.{resource}": np.floor(each_s * SECONDS)})
    assert (found.status, found.codes) == ("fail", ["growing"])
    assert advice in found.said


def test_a_slow_but_certain_rise_of_threads_does_not_pass():
    assert steady({"bot.rss": 99 * MB, "bot.handles": 20 + SECONDS // 300}).status == "inconclusive"
    assert steady({"bot.rss": 99 * MB, "bot.threads": 9 + 40 * (SECONDS > 2000)}).codes == [
        "undecided"
    ]


def test_work_that_could_not_be_seen_does_not_pass():
    found = steady({"bot.rss": 99 * MB}, unseen=["It only relays."])
    assert (found.status, found.codes) == ("inconclusive", ["unseen"])


@pytest.mark.parametrize(
    ("times", "factor", "status"),
    [
        (MINUTES, 1.4, "pass"),
        (MINUTES, 1.6, "fail"),
        (SECONDS, 2.4, "pass"),
        (SECONDS, 2.6, "fail"),
    ],
)
def test_cpu_per_turn_follows_the_rule_for_ageing(times, factor, status):
    cpu = 0.1 * np.where(times > 0.6 * times[-1], factor, 1)
    assert steady({"bot.rss": 99 * MB, "bot.cpu": cpu}, times).status == status


def test_one_small_replica_that_leaks_fails_by_name():
    large = [pod(name, 0, 7 * DAY, 4000) for name in "ab"]
    found = with_pods(*large, pod("c", 0, 7 * DAY, 100 + 20 * MINUTES / DAY))
    assert (found.status, found.codes) == ("fail", ["growing"])
    assert "bot/c memory is growing" in found.said
    # It serves a third of two conversations a second.
    each = found.trends["bot/c"]["memory"].per_conversation
    assert each == pytest.approx(20 * MB / (DAY * 2 / 3))


def test_a_rolling_deployment_passes():
    warming = 100 + 100 * np.minimum((MINUTES - 3 * DAY) / HOUR, 1)
    found = with_pods(pod("old", 0, 3 * DAY, 200), pod("new", 3 * DAY, 7 * DAY, warming))
    assert (found.status, found.codes) == ("pass", [])


def test_brief_replicas_do_not_spoil_a_week():
    def warming(day):
        return pod(f"peak{day}", day * DAY, day * DAY + 900, 100 + (MINUTES - day * DAY) / 10)

    found = with_pods(pod("a", 0, 7 * DAY, 200), pod("gone", 0, HOUR, 200), *map(warming, (2, 4)))
    assert (found.status, found.codes) == ("pass", ["brief_replicas"])
    assert "bot/gone, bot/peak2, bot/peak4" in found.said
    assert with_pods(warming(2), warming(4)).codes == ["replicas_too_brief"]


@pytest.mark.parametrize(("mb_an_hour", "status"), [(0, "pass"), (20, "fail")])
def test_replicas_that_are_all_brief_are_judged_together(mb_an_hour, status):
    starts = range(0, 7 * DAY, 12 * HOUR)
    pods = (pod(s, s, s + 12 * HOUR, 100 + mb_an_hour * (MINUTES - s) / HOUR) for s in starts)
    assert with_pods(*pods).status == status


def test_scaling_down_does_not_age_the_replica_that_is_left():
    gone = [pod(name, 0, 4 * DAY, 200) for name in "ab"]
    gauges, _ = left = pod("c", 0, 7 * DAY, 200)
    gauges["bot/c.cpu"] = np.where(MINUTES < 4 * DAY, 0.1, 0.3)
    assert with_pods(*gone, left).status == "pass"
