"""How much worse a figure is at the end of a run than after its warm-up, at equal load.

The noise is measured from how the run's own blocks differ, since real systems wander far more than
their counts of turns suggest.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import sqrt
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from loadeval.analysis.ageing.blocks import as_loaded
from loadeval.analysis.formulas import median_deviation, onset
from loadeval.analysis.series import Column
from loadeval.core.window import Window
from loadeval.scenario.base import DAY_S

LEAST_BLOCKS = 8
# A run of this many days compares its last day with its first, so that the daily cycle cancels.
# A shorter one compares its last quarter with its first.
_DAYS_TO_COMPARE_DAYS = 3
_QUARTERS = 4
# A change that began late hardly moves a whole day, so the last part of that is looked at too.
_LEAST_RECENT_BLOCKS, _LEAST_RECENT_S = 3, 5
# A block's reference is this many of the early blocks whose load is nearest its own, or more if
# they are all alike.
_NEAREST = 3
# The ends are compared only if this share of the late blocks has a reference.
_LEAST_COMPARABLE = 0.25
# The start bore the end's turns a second if it bore those of this share of the late blocks.
_SAME_RATE_SHARE = 0.75
# Few blocks often understate the wander by chance, so it is raised by this over their number.
_FEW_BLOCKS = 8
# Under a profile, this share of the time may go unjudged for want of a like load.
_MOST_UNLIKE_SHARE = 1 / 3
_MAD_TO_SD = 1.4826


@dataclass
class Change:
    """The figure is such that more is worse. `wander` is one standard deviation of `rise`."""

    before: float
    rise: float
    wander: float
    start_s: float  # From here on, the figure stayed more than half-way up.
    early: slice
    late: slice
    like_load: bool = True  # It is false if the end bore more load than the start ever did.
    recovered: bool = False  # It is of a stretch in the middle of the run, and not of its end.

    @property
    def after(self) -> float:
        return self.before + self.rise


def changes(blocks: Sequence[Window], values: Column, loads: Column) -> Iterator[Change]:
    """The change over the last day or quarter, of its last hours, and of the worst one before."""
    span = _span(blocks)
    # At a fixed rate, more users are busy when the target slows down. That is no greater load, and
    # a later reference would itself be slow already.
    rates = loads[:, 1:]
    bore_the_rate = as_loaded(rates[-span:], rates[:span]).any(axis=1).mean() > _SAME_RATE_SHARE
    most_early = span if bore_the_rate else len(values) // 2
    for may_be_busier in (False, True):
        rises = _rises_at_like_load(values, loads, span, most_early, may_be_busier)
        if rises is not None:
            return _changes(blocks, values, rises)
    return _changes(blocks, values, values - _middle(values[:span]), like_load=False)


class UnderProfile(NamedTuple):
    changes: list[Change]
    like_until_s: float | None = None  # From here on, no early block bore the same load.
    has_busier: bool = False  # The end was held against a busier time instead.


def changes_under_profile(blocks: Sequence[Window], values: Column, loads: Column) -> UnderProfile:
    """A planned load is the cause of whatever goes with it.

    So a brief end that bore a load of its own raises no doubt, and the run is judged as far as its
    load has a like. A long one is held against the start, which is a doubt if it is worse.
    """
    span = _span(blocks)
    found: list[Change] = []
    busier, like_until_s = None, blocks[0].start_s
    for stop in range(len(blocks), LEAST_BLOCKS - 1, -max(span // _QUARTERS, 1)):
        kept = blocks[:stop]
        rises = _rises_at_like_load(values[:stop], loads[:stop], _span(kept), stop // 2, False)
        if rises is not None:
            found += _changes(kept, values[:stop], rises)
            if stop == len(blocks):
                return UnderProfile(found)
            like_until_s = kept[-1].end_s
            break
        if stop == len(blocks):
            busier = _rises_at_like_load(values, loads, span, stop // 2, may_be_busier=True)
    end_s = blocks[-1].end_s
    if busier is not None:
        found += _changes(blocks, values, busier)
    elif end_s - like_until_s > _MOST_UNLIKE_SHARE * (end_s - blocks[0].start_s):
        found += _changes(blocks, values, values - _middle(values[:span]), like_load=False)
    return UnderProfile(found, like_until_s, busier is not None)


def _span(blocks: Sequence[Window]) -> int:
    """How many blocks make a day, or a quarter of a shorter run."""
    loaded_s = sum(block.loaded_s for block in blocks)
    if loaded_s >= _DAYS_TO_COMPARE_DAYS * DAY_S:
        return max(round(DAY_S / (loaded_s / len(blocks))), 2)
    return len(blocks) // _QUARTERS


def _changes(
    blocks: Sequence[Window], values: Column, rises: Column, like_load: bool = True
) -> Iterator[Change]:
    block_s, span = sum(block.loaded_s for block in blocks) / len(blocks), _span(blocks)
    known = np.flatnonzero(np.isfinite(rises))
    late = known[known >= len(blocks) - span]
    rises, starts_s = rises[known], [blocks[at].start_s for at in known.tolist()]
    noise = _without_ageing(rises)

    def change(count: int, rise: float) -> Change:
        after = _middle(values[known[-count:]])
        start_s, wander = starts_s[onset(rises, rise / 2)], _wander(noise, count)
        wander *= 1 + _FEW_BLOCKS / len(noise)
        last = slice(int(known[-count]), None)
        return Change(after - rise, rise, wander, start_s, slice(span), last, like_load)

    yield change(len(late), _middle(rises[-len(late) :]))
    recent = max(span // _QUARTERS, _LEAST_RECENT_BLOCKS, round(_LEAST_RECENT_S / block_s))
    if recent < len(late) <= len(rises) - recent:
        # So short a stretch may be a nightly job, so it is held against the worst one before it.
        worst = np.median(sliding_window_view(rises[: -len(late)], recent), axis=1).max()
        yield change(recent, _middle(rises[-recent:]) - max(float(worst), 0))
    if len(rises) >= 2 * span:
        middles = np.median(sliding_window_view(rises[: -len(late)], span), axis=1)
        at, rise = int(middles.argmax()), float(middles.max())
        worst_span = slice(int(known[at]), int(known[at + span - 1]) + 1)
        before, wander = _middle(values[worst_span]) - rise, _scatter(np.diff(rises)) / sqrt(span)
        yield Change(before, rise, wander, starts_s[at], slice(span), worst_span, recovered=True)


def _middle(values: Column) -> float:
    """The lower of two averages. A spike lifts the mean, and a figure with two modes the median."""
    return float(min(np.mean(values), np.median(values)))


def _rises_at_like_load(
    values: Column, loads: Column, span: int, most_early: int, may_be_busier: bool
) -> Column | None:
    """How far each block lies above its reference, unless too few late blocks have one.

    A busier reference can hide ageing, so it is used only where no equal one will do. A run that
    began on a quiet day may have borne the load of its end only on a later one.
    """
    for early in range(span, most_early + 1, span):
        rises = values - _references(values[:early], loads, may_be_busier)
        if np.isfinite(rises[-span:]).mean() >= _LEAST_COMPARABLE:
            return rises
    return None


def _references(early: Column, loads: Column, may_be_busier: bool) -> Column:
    """What each block would have shown early on at its own load; NaN where that is not known."""
    early_loads = loads[: len(early)]
    distances = np.abs(loads[:, None] - early_loads[None]).sum(axis=2)
    distances[~as_loaded(loads, early_loads)] = np.inf
    if not may_be_busier:
        # Only the users count here, since the turns a second fall when the target slows down.
        distances[~as_loaded(early_loads[:, :1], loads[:, :1]).T] = np.inf
    reach = np.sort(distances, axis=1)[:, min(_NEAREST, len(early)) - 1]
    references = np.full(len(loads), np.nan)
    for at, near in enumerate(np.isfinite(distances) & (distances <= reach[:, None])):
        if near.any():
            references[at] = -_middle(-early[near])
    return references


def _without_ageing(rises: Column) -> Column:
    """Takes out the one step, or the one straight rise from some block on, that fits best.

    Otherwise ageing would count as wander, and hide itself.
    """
    blocks_since = np.arange(len(rises))[None] - np.arange(len(rises) - 1)[:, None]
    shapes = np.vstack([blocks_since > 0, np.maximum(blocks_since, 0)]).astype(float)
    shapes -= shapes.mean(axis=1, keepdims=True)
    shapes /= np.linalg.norm(shapes, axis=1, keepdims=True)
    fits = shapes @ rises
    return np.asarray(rises - fits.max() * shapes[fits.argmax()])


def _wander(noise: Column, span: int) -> float:
    """The scatter of the differences between stretches that lie one span apart."""
    from_block_to_block = _scatter(np.diff(noise)) / sqrt(span)
    smooth = sliding_window_view(noise, max(span // 2, 1)).mean(axis=1)
    if len(smooth) <= span:
        return from_block_to_block
    return max(_scatter(smooth[span:] - smooth[:-span]), from_block_to_block)


def _scatter(values: Column) -> float:
    return _MAD_TO_SD * median_deviation(values)
