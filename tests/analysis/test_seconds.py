"""Reading a run second by second, against plain counting."""

from random import Random

import numpy as np
import pytest

from loadeval.analysis.history import WindowList
from loadeval.analysis.seconds import EpisodeFinder, stretches
from loadeval.core.counts import CountArray
from loadeval.core.window import Window


@pytest.mark.parametrize("seed", range(10))
def test_each_count_is_read_once_and_in_its_own_second_across_hours_and_gaps(seed):
    random, at_s, windows, counted = Random(seed), 0.0, [], {}
    for _ in range(random.choice([3, 60, 200])):
        length_s = random.choice([10, 60, 600])
        windows.append(window := Window(at_s, at_s + length_s, length_s))
        for second in (int(at_s), int(at_s + length_s * random.random()), int(window.end_s - 0.01)):
            window.per_second("answered", random.choice("ab")).add(second, 3)
            counted[second] = counted.get(second, 0) + 3
        at_s += length_s + random.choice([0] * 20 + [0.4, 90, 20_000])
    read = [
        (stretch.start + int(at), int(column[at]))
        for stretch in stretches(WindowList(windows, None).hours())
        for column in [stretch.column("answered")]
        for at in np.flatnonzero(column)
    ]
    assert read == sorted(counted.items())


@pytest.mark.parametrize("cut", [1, 4, 11, 29])
def test_episodes_do_not_depend_on_where_the_stretches_are_cut(cut):
    turns, bad = np.full(30, 5), np.array([3, 4, 6, 20, 21])
    finder = EpisodeFinder(most_good_turns=10, turns_per_s=5)
    finder.feed(0, bad[bad < cut], turns=turns[:cut])
    finder.feed(cut, bad[bad >= cut] - cut, turns=turns[cut:])
    episodes = finder.episodes()
    assert (episodes.first.tolist(), episodes.last.tolist()) == ([3, 20], [6, 21])
    assert episodes.sums["turns"].tolist() == [20, 10]
    assert episodes.sums["turns_since"].tolist() == [115, 40]


@pytest.mark.parametrize("seed", range(5))
def test_count_arrays_add_up_in_any_order_and_leave_their_parts_alone(seed):
    random, total, expected, parts = np.random.default_rng(seed), CountArray(), np.zeros(300), []
    for _ in range(20):
        indexes = random.integers(0, 40, random.integers(0, 9)) + random.integers(0, 250)
        part = CountArray()
        part.add_each(indexes)
        total.merge(part)
        np.add.at(expected, indexes, 1)
        parts.append((part, len(indexes)))
    assert total.between(0, 300).tolist() == expected.tolist()
    assert all(part.counts.sum() == count for part, count in parts)
