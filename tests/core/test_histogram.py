from math import ceil

import msgspec
import numpy as np
import pytest
from hdrh.histogram import HdrHistogram
from hypothesis import given
from hypothesis import strategies as st

from loadeval.core.histogram import Histogram, pack_counts, unpack_counts

durations = st.lists(st.integers(0, 10**13), min_size=1, max_size=60)
PERCENTS = (0.1, 50, 90, 99, 99.9, 100)


def of(nanos):
    histogram = Histogram()
    histogram.record(np.array(nanos, np.int64))
    return histogram


@given(durations)
def test_percentiles_are_within_a_thousandth_of_the_exact_ones_and_inside_the_range(nanos):
    for percent, got in zip(PERCENTS, of(nanos).percentiles_ms(*PERCENTS), strict=True):
        exact = sorted(nanos)[ceil(percent * len(nanos) / 100) - 1] / 1e6
        assert got == pytest.approx(exact, rel=0.001, abs=0.001)
        assert min(nanos) / 1e6 <= got <= max(nanos) / 1e6


@given(durations)
def test_buckets_are_those_of_the_reference_library(nanos):
    reference = HdrHistogram(1, 10**11, 3)
    tops = [reference.get_highest_equivalent_value(value // 1000) for value in nanos]
    assert of(nanos).items() == [(top, tops.count(top)) for top in sorted(set(tops))]


@given(st.lists(st.lists(st.integers(1, 10**11), max_size=20), max_size=6))
def test_merging_stored_parts_equals_recording_everything(parts):
    merged = Histogram()
    for part in parts:
        packed = msgspec.msgpack.encode(of(part), enc_hook=pack_counts)
        merged.merge(msgspec.msgpack.decode(packed, type=Histogram, dec_hook=unpack_counts))
    every = [value for part in parts for value in part]
    assert merged.items() == of(every).items()
    assert (merged.count, merged.sum_ns) == (len(every), sum(every))
    assert (merged.min_ns, merged.max_ns) == (min(every, default=0), max(every, default=0))
