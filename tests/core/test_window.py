from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from loadeval.core.matching import Matcher, fold
from loadeval.core.shuffle import ShuffledOrder
from loadeval.core.window import MAX_DETAIL_LABELS, Window


def test_a_new_label_on_every_turn_leaves_labels_bounded_and_totals_exact():
    total = Window()
    for part in range(30):
        window = Window(part, part + 1, 1)
        for turn in range(1000):
            window.detail("labels", ("suite", f"intent-{part}-{turn}"))
        total.extend(window)
    assert len(total.details["labels"]) == MAX_DETAIL_LABELS + 1
    assert total.total("labels") == 30_000
    assert total.details["labels"]["suite", "other"] == 30_000 - MAX_DETAIL_LABELS


def test_workers_share_their_time_and_later_windows_add_theirs():
    one, other = Window(5, 6, 1), Window(5, 6, 1)
    one.observe("bot", "rss", 10)
    other.observe("bot", "rss", 30)
    one.merge(other)
    assert (one.loaded_s, one.gauges["bot", "rss"].mean) == (1, 20)
    one.extend(Window(9, 10, 1))
    assert (one.start_s, one.end_s, one.loaded_s) == (5, 10, 2)


@given(st.sampled_from([1, 2, 7, 110, 5000, 9000]), st.integers(0, 9), st.integers(0, 3000))
def test_each_pass_deals_every_row_once_whatever_was_dealt_before(size, seed, lap):
    deck, fresh = ShuffledOrder(size, seed, "x"), ShuffledOrder(size, seed, "x")
    numbers = range(lap * size, (lap + 1) * size)
    assert Counter(deck.pick(n)[0] for n in numbers) == Counter(range(size))
    deck.pick(10**12)
    assert deck.pick(numbers[-1]) == fresh.pick(numbers[-1])


def test_values_match_as_text():
    assert fold(4) == fold(4.0) == fold(" ４ ") == "4"
    assert fold("007") != fold(7)
    assert fold("STRASSE") == fold("Straße")
    synonyms = Matcher({"centre": ["Center", "downtown"]})
    assert synonyms.canonical("CENTER") == synonyms.canonical("downtown") == "centre"


def test_counts_add_up_whether_or_not_the_span_must_grow():
    counts = Window().per_item("cases", "s")
    for indexes, amounts in ([5, 7], [1, 2]), ([6, 6, 7], [3, 4, 5]), ([4, 8], [6, 7]):
        counts.add_each(np.array(indexes), np.array(amounts))
    counts.add_each(np.array([8, 8]))
    assert counts.between(3, 10).tolist() == [0, 6, 1, 7, 7, 9, 0]
