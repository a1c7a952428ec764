"""Which transcripts the record keeps. Their number is bounded however long the run is.

Each goes into a category, called its `sort`, which holds only those of the highest rank. Samples
stand for the whole run. Moments are brief transcripts that are kept for each short slice of it,
since incidents are only found afterwards.
"""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from loadeval.analysis.history import era_of
from loadeval.core.manifest import Manifest
from loadeval.core.transcript import Transcript
from loadeval.core.window import Window

# A moment's sort begins with a digit, and so comes before this and before every sample's.
FIRST_SAMPLE_SORT = "a"
# These say how many transcripts each sort holds.
_ORDINARY, _TRIAL, _FAILED_ALIKE = 200, 100, 10
_SLOW_IN_AN_ERA, _SLOW_IN_AN_EVAL, _BREACHES_IN_AN_ERA = 2, 20, 10
# A run is cut into this many slices at most. In a week, each is a minute.
_SLICES = 10_080
_EVAL_SLICE_S = 60
_FAILED_TURNS_IN_A_SLICE = 3


class Place(NamedTuple):
    sort: str
    capacity: int
    rank: float
    is_moment: bool = False
    keeps_first: bool = False


def places_of(transcript: Transcript, window: Window | None, manifest: Manifest) -> Iterator[Place]:
    """`window` is the one that it came with. The trial has none."""
    yield _as_sample(transcript, manifest)
    if not window:
        return
    start = slice_sort(transcript.moment_s, manifest)
    # The worst window of a slice speaks for it, so that everyday failures cannot hide an outage.
    if transcript.kind == "slow":
        yield Place(f"{start} slow", 1, transcript.slowest_ms, is_moment=True)
    elif transcript.kind == "failed" and transcript.has_failed_turn:
        failed = window.total("turns") - window.total("turns", None, "ok")
        yield Place(f"{start} failed", _FAILED_TURNS_IN_A_SLICE, failed, is_moment=True)
    elif transcript.kind == "failed":
        wrong = window.total("judged", transcript.workload, "wrong")
        yield Place(f"{start} wrong", 1, wrong, is_moment=True)


def slice_sort(at_s: float, manifest: Manifest) -> str:
    """The sorts of the moments in this time's slice begin with it. Later slices sort later."""
    slice_s = max(manifest.planned_s / _SLICES or _EVAL_SLICE_S, manifest.window_s)
    return f"{int(max(at_s, 0) / slice_s):010d}"


def _as_sample(transcript: Transcript, manifest: Manifest) -> Place:
    kind, era = transcript.kind, era_of(transcript.at_s, manifest)
    if kind == "slow":
        # The slowest of a whole run would all be from its cold start, or from one hang.
        capacity = _SLOW_IN_AN_ERA if manifest.planned_s else _SLOW_IN_AN_EVAL
        return Place(f"slow {era}", capacity, transcript.slowest_ms)
    if kind == "breach":
        return Place(f"breach {era} {transcript.invariant}", _BREACHES_IN_AN_ERA, -transcript.at_s)
    # Keeping the highest of random ranks gives each the same chance, whenever it came.
    rank = Random(f"{transcript.workload} {transcript.number}").random()
    if kind == "failed":
        sort = f"failed {transcript.workload} {transcript.outcome}"
        return Place(sort, _FAILED_ALIKE, rank, keeps_first=True)
    return Place(kind, _TRIAL if kind == "trial" else _ORDINARY, rank, keeps_first=True)
