import re
from pathlib import Path

import pytest
from pytest import approx

from loadeval.monitor.pages.gauge_reader import shows_anything
from loadeval.monitor.pages.page import Page
from loadeval.monitor.pages.runtimes import RUNTIME_SERIES, HeapReader


def real(name):
    return (Path(__file__).parent / "pages" / f"{name}.txt").read_text()


def heaps(*pages, every_s=1):
    reader = HeapReader()
    return [
        reader.read(Page(page), at * every_s).levels.get("heap") for at, page in enumerate(pages)
    ]


def test_a_heap_that_is_zero_before_the_first_collection_has_no_data():
    page = (
        'jvm_memory_used_bytes{area="heap"} 900\njvm_gc_live_data_size_bytes 0\n'
        "jvm_heap_after_gc_bytes %d\njvm_gc_pause_seconds_count %d\n"
    )
    assert heaps(page % (0, 0), page % (250, 1)) == [None, 250]


def test_the_heap_of_go_is_its_goal_less_the_room_to_grow():
    page = "go_memstats_next_gc_bytes 300\ngo_goroutines 7\n"
    assert heaps(page, page + "go_gc_gogc_percent 50\n") == [150, 200]
    assert Page(page).read({}).levels == {"goroutines": 7}


def test_heap_in_use_counts_only_just_after_a_collection():
    page = 'nodejs_heap_size_used_bytes %d\nnodejs_gc_duration_seconds_count{kind="major"} %d\n'
    seen = [(500, 1), (600, 1), (200, 2), (150, 2), (700, 2), (260, 3)]
    assert heaps(*(page % each for each in seen), every_s=5) == [None, None, 200, 200, 200, 260]


def test_with_no_count_of_collections_a_fall_is_taken_for_one():
    pages = [f"nodejs_heap_size_used_bytes {size}" for size in (500, 200, 400, 600, 230, 300)]
    assert heaps(*pages, every_s=5) == [None, 200, 200, 200, 230, 230]


def test_an_exemplar_and_a_timestamp_are_not_values():
    page = Page('a_total{q="}"} 7 1700000000 # {trace_id="x"} 0.25\nb 3 # {trace_id="y"} 9 17\n')
    assert (page.value("a_total"), page.value("b")) == (7, 3)


def test_client_golangs_page_gives_what_the_runtime_counted():
    assert heaps(real("client_golang")) == [approx(21_251_904, rel=0.01)]
    assert Page(real("client_golang")).read({}).levels["goroutines"] == 4


def test_prom_clients_pages_give_what_the_major_collection_left():
    found = heaps(real("prom-client-1"), real("prom-client-2"))
    assert found == [None, approx(26_323_344, rel=0.01)]


def test_python_shows_its_process_and_no_heap():
    assert heaps(real("prometheus-client")) == [None]
    assert Page(real("prometheus-client")).read({}).levels["rss"] == 23_527_424


def test_near_gos_memory_limit_its_capped_goal_is_not_the_heap():
    page = (
        "go_gc_gomemlimit_bytes 1000\ngo_memstats_next_gc_bytes 950\n"
        "go_memstats_heap_alloc_bytes %d\ngo_gc_duration_seconds_count %d\n"
    )
    assert heaps(page % (900, 1), page % (700, 2), page % (800, 3), every_s=20) == [None, 700, 800]


MICROMETER = """
jvm_memory_used_bytes{area="heap",id="G1 Eden Space"} 600
jvm_memory_used_bytes{area="heap",id="G1 Old Gen"} 200
jvm_memory_used_bytes{area="heap",id="G1 Survivor Space"} 30
jvm_memory_used_bytes{area="nonheap",id="Metaspace"} 77
jvm_memory_max_bytes{area="heap",id="G1 Eden Space"} -1.0
jvm_memory_max_bytes{area="heap",id="G1 Old Gen"} 5000
jvm_memory_max_bytes{area="heap",id="G1 Survivor Space"} -1.0
jvm_gc_live_data_size_bytes 0.0
jvm_gc_pause_seconds_count{action="end of minor GC",cause="G1 Evacuation Pause"} 4
"""
JAVA_CLIENT = """
jvm_memory_used_bytes{area="heap"} 830
jvm_memory_max_bytes{area="heap"} 5000
jvm_memory_pool_used_bytes{pool="G1 Eden Space"} 600
jvm_memory_pool_used_bytes{pool="G1 Old Gen"} 200
jvm_memory_pool_collection_used_bytes{pool="G1 Old Gen"} 0
jvm_gc_collection_seconds_count{gc="G1 Young Generation"} 4
jvm_gc_collection_seconds_count{gc="G1 Old Generation"} 0
"""
OLD_JAVA_CLIENT_WITH_ZGC = """
jvm_memory_bytes_used{area="heap",} 830
jvm_memory_bytes_max{area="heap",} 5000
jvm_memory_pool_bytes_used{pool="ZHeap",} 830
jvm_memory_pool_collection_used_bytes{pool="ZHeap",} 230
jvm_gc_collection_seconds_count{gc="ZGC Cycles",} 4
"""


@pytest.mark.parametrize("page", [MICROMETER, JAVA_CLIENT, OLD_JAVA_CLIENT_WITH_ZGC])
def test_each_java_library_gives_the_heap_without_its_new_objects(page):
    found = HeapReader().read(Page(page), 0)
    off_heap = {"off_heap": 77} if page is MICROMETER else {}
    assert found == ({"heap": 230, "heap_limit": 5000} | off_heap, {"collections": 4})
    asked_for = [line for line in page.split("\n") if re.match(f"({RUNTIME_SERIES})[{{ ]", line)]
    assert HeapReader().read(Page("\n".join(asked_for)), 0) == found


def test_a_jvms_direct_buffers_and_classes_are_read_together():
    page = MICROMETER + 'jvm_buffer_memory_used_bytes{id="direct"} 400\n'
    page += 'jvm_buffer_memory_used_bytes{id="mapped"} 9000\n'
    assert HeapReader().read(Page(page), 0).levels["off_heap"] == 477


@pytest.mark.parametrize(
    "sign",
    [
        'cadvisor_version_info{cadvisorVersion="v0.49.1"} 1',
        'kube_pod_info{pod="a"} 1',
        "kube_state_metrics_build_info 1",
        'jmx_exporter_build_info{name="jmx_prometheus_httpserver"} 1',
        "redis_up 1",
        real("nginx-exporter"),
        real("redis-exporter"),
    ],
    ids=lambda sign: sign[:12],
)
def test_an_exporters_own_process_and_runtime_are_not_read(sign):
    page = Page(real("client_golang") + sign)
    assert not shows_anything(page, {})
    assert page.read({"own": "process_max_fds"}).levels["own"] > 0


@pytest.mark.parametrize(
    "line", ['jmx_exporter_build_info{name="jmx_prometheus_javaagent"} 1', "redis_up 1"]
)
def test_a_bot_with_an_agent_or_a_database_is_no_exporter(line):
    assert heaps(JAVA_CLIENT + line) == [230]
