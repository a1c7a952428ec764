from loadeval.monitor.page import Page
from loadeval.monitor.runtimes import HeapReader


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
