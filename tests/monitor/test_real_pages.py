"""Figures from real programs' pages, against what those programs' own tools showed."""

from pathlib import Path

import pytest
from pytest import approx

from loadeval.core.errors import InputError
from tests.monitor.scripted import watch_pages

MB = 2**20


def watch(name, **keys):
    page = (Path(__file__).parent / "pages" / f"{name}.txt").read_text()
    return watch_pages(lambda _: page, **keys)


@pytest.mark.parametrize(
    ("collector", "heap_kb"),
    [("g1", 89_912 - 3072), ("serial", 78_413 + 741), ("z", 88 * 1024)],
)
def test_micrometers_heap_is_what_the_last_collection_left(collector, heap_kb):
    """The figures are `jcmd GC.heap_info`'s less Eden, and for ZGC those of its log."""
    gauges = watch(f"micrometer-{collector}").gauges
    assert gauges["bot", "heap"] == [approx(heap_kb * 1024, rel=0.01)]
    assert gauges["bot", "heap_limit"] == [approx(256 * MB, rel=0.01)]
    assert {("bot", "handles"), ("bot", "threads")} <= gauges.keys()


def test_cadvisor_gives_the_cgroup_that_is_selected_and_not_its_own_process():
    watched = watch("cadvisor", select='id="/lewatch/bot"')
    assert watched.owners == {"bot/lewatch/bot"}
    assert watched.gauges["bot/lewatch/bot", "memory"] == [47_411_200]
    assert watched.gauges["bot/lewatch/bot", "memory_limit"] == [150 * MB]


def test_cgroups_that_are_no_containers_are_offered_for_select():
    with pytest.raises(InputError, match='under `select`, such as id="/lewatch/bot"'):
        watch("cadvisor")
