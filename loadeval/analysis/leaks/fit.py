"""A resource's baseline: what is left once peaks, the daily cycle and one step are taken out."""

from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np

from loadeval.analysis.leaks.units import DAY, HOUR
from loadeval.analysis.series import Column

MIN_BLOCKS = 6
MAX_BLOCKS = 170  # a week's hours


@dataclass(frozen=True)
class Slope:
    """The slope, per second, from `start_s` to the end, and its standard error."""

    start_s: float
    seconds: float
    per_s: float
    error: float
    centre_s: float
    centre_value: float

    def lower(self, errors: float) -> float:
        return self.per_s - errors * self.error

    def upper(self, errors: float) -> float:
        return self.per_s + errors * self.error

    def value_at(self, at_s: float) -> float:
        return self.centre_value + self.per_s * (at_s - self.centre_s)

    @property
    def rise(self) -> float:
        return self.per_s * self.seconds


class View(NamedTuple):
    block_s: float
    quantile: float = 0.0
    quiet_hours: bool = False  # days differ most in their busy hours


class Baseline:
    """A low quantile of each block of time, and a model of the noise in those."""

    def __init__(self, times: Column, values: Column, view: View, floor: float) -> None:
        self.start_s, self.end_s = float(times[0]), float(times[-1])
        self.block_s = view.block_s
        places, self.times, lows = _blocks(times, values, view.block_s, view.quantile)
        lows = _without_spikes(lows)
        per_day = round(DAY / view.block_s) if self.end_s - self.start_s >= 2 * DAY else 1
        cycle = _daily_cycle(places, lows, per_day)
        self.step, self.settled_s = 0.0, self.start_s  # its size, and when it was over
        # Each hides the other: a step bends the cycle's estimate, and the cycle has steep hours.
        for candidate in (lows, lows - cycle):
            if (shift := _lone_step(candidate, floor)) is not None:
                self.step = float(shift[-1])
                self.settled_s = float(self.times[np.argmax(shift == self.step)])
                lows = lows - shift + self.step
                cycle = _daily_cycle(places, lows, per_day)
                break
        self.values = _without_spikes(lows - cycle)
        self.daily_swing = float(np.ptp(np.quantile(cycle, [0.25, 0.75])))  # of the daily cycle
        if view.quiet_hours and np.ptp(cycle) > 2 * floor:
            quiet = cycle <= np.quantile(cycle, 0.35)
            places, self.times, self.values = places[quiet], self.times[quiet], self.values[quiet]
        self.bends, residuals = _broken_line(self.times, self.values)
        self._covariance = _covariance(places, residuals, 2 + 2 * len(self.bends))

    def slope(self, start_s: float, end_s: float = np.inf) -> Slope:
        """Least squares over the blocks in a stretch, widened to hold at least three."""
        last = max(3, int(np.searchsorted(self.times, end_s, "right")))
        first = min(int(np.searchsorted(self.times, start_s)), last - 3)
        times, values = self.times[first:last], self.values[first:last]
        weights = (times - times.mean()) / (times.var() * len(times))
        variance = weights @ self._covariance[first:last, first:last] @ weights
        start_s = max(min(start_s, float(times[0])), self.start_s)
        return Slope(
            start_s,
            min(end_s, self.end_s) - start_s,
            float(weights @ (values - values[0])),
            float(np.sqrt(max(variance, 0))),
            float(times.mean()),
            float(values.mean()),
        )

    def latest_rise(self) -> Slope:
        """From the bend at which the line took up anything like its final pace."""
        starts = [self.start_s, *self.bends]
        final = self.slope(starts[-1])
        for start, end in pairwise(starts):
            if 0.25 * final.per_s < self.slope(start, end).per_s < 4 * final.per_s:
                return self.slope(start)
        return final

    def steps_up(self, least: float) -> tuple[Column, float]:
        """When the level jumped up by at least this much and stayed up, and how far in all."""
        if len(self.values) < 12:
            return np.empty(0), 0.0
        windows = np.lib.stride_tricks.sliding_window_view(self.values, 3)
        jumps = windows[4:].min(axis=1) - windows[:-4].max(axis=1)
        spreads = np.ptp(windows, axis=1)
        abrupt = 0.7 * jumps > spreads[4:] + spreads[:-4]
        found = abrupt & (jumps > max(least, 3 * float(np.median(np.abs(np.diff(self.values))))))
        firsts = found & ~np.roll(found, 1)
        return self.times[3:-3][firsts], float(jumps[firsts].sum())

    def slope_of_last(self, share: float) -> Slope:
        return self.slope(self.end_s - share * (self.end_s - self.start_s))


def find_baselines(times: Column, values: Column, floor: float) -> list[Baseline]:
    """Ever longer blocks, each much quieter than the last: they span a sawtooth's teeth."""
    spacing = float(np.median(np.diff(times)))
    span = float(times[-1] - times[0]) + spacing
    if span < 2 * DAY:
        sizes = [spacing * np.ceil(span / spacing / MAX_BLOCKS) * 2**power for power in range(5)]
    else:  # whole fractions of a day, so that like hours can be compared
        sizes = [hours * HOUR for hours in (0.5, 1, 2, 4, 8, 12, 24)]
        least = max(span / MAX_BLOCKS, 0.99 * spacing)
        sizes += [DAY * np.ceil(least / DAY) * 2**power for power in range(5)]
        sizes = sorted({size for size in sizes if size >= least})
    found: list[Baseline] = []
    least = np.inf
    views = [View(float(sizes[0]), 0.1), *(View(float(size)) for size in sizes)]
    if span >= 2 * DAY and sizes[0] <= 2 * HOUR:
        views.insert(1, View(sizes[0], 0.1, quiet_hours=True))
    for view in views:
        if len(np.unique(_places(times, view.block_s))) < (18 if view.quiet_hours else MIN_BLOCKS):
            continue
        baseline = Baseline(times, values, view, floor)
        error = baseline.slope_of_last(1).error
        if error < 0.6 * least:
            found.append(baseline)
            least = error
    return found


def _places(times: Column, block_s: float) -> Column:
    """Each sample's block. Counted back from the end, so that the last block is whole."""
    half_sample = min(float(np.median(np.diff(times[-50:]))), block_s) / 2
    back = np.floor((times[-1] + half_sample - times) / block_s)
    return np.asarray(back[0] - back)


def _blocks(
    times: Column, values: Column, block_s: float, quantile: float
) -> tuple[Column, Column, Column]:
    places, starts, counts = np.unique(
        _places(times, block_s), return_index=True, return_counts=True
    )
    if quantile:
        parts = np.split(values, starts[1:])
        lows = np.array([np.sort(part)[int(quantile * len(part))] for part in parts])
    else:
        lows = np.minimum.reduceat(values, starts)
    # A block that a gap has mostly emptied may have missed the low point.
    keep = counts >= 0.5 * np.median(counts)
    if keep.sum() < MIN_BLOCKS:
        keep[:] = True
    return places[keep], (np.add.reduceat(times, starts) / counts)[keep], lows[keep]


def _without_spikes(values: Column) -> Column:
    """A Hampel filter, which leaves steps and slopes alone. Few blocks cannot afford one."""
    if len(values) < 70:
        return values
    padded = np.pad(values, 4, "reflect")
    usual = np.median(np.lib.stride_tricks.sliding_window_view(padded, 9), axis=1)
    spread = 4 * np.median(np.abs(np.diff(values)))
    return np.where(np.abs(values - usual) > spread, usual, values)


def _daily_cycle(places: Column, values: Column, per_day: int) -> Column:
    """For each block, how far that time of day usually lies from the day's moving mean."""
    if per_day < 2 or len(values) < 1.5 * per_day:
        return np.zeros(len(values))
    grid = np.arange(places[0], places[-1] + 1)
    means = np.convolve(np.interp(grid, places, values), np.ones(per_day) / per_day, "valid")
    centres = grid[: len(means)] + (per_day - 1) / 2
    inside = (places >= centres[0]) & (places <= centres[-1])
    offsets = values - np.interp(places, centres, means)
    hours = (places % per_day).astype(int)
    usual = np.zeros(per_day)
    for hour in np.unique(hours[inside]):
        seen = np.sort(offsets[inside & (hours == hour)])
        usual[hour] = (seen[len(seen) // 2] + seen[(len(seen) - 1) // 2]) / 2
    return np.asarray(usual[hours])


def _lone_step(values: Column, floor: float) -> Column | None:
    """The shift added by a jump twice the size of any other, if there is one.

    Stairs have no such jump, so they stay in. So does a jump too late to have settled.
    """
    if (count := len(values)) < 10:
        return None
    smooth = values.copy()
    smooth[1:-1] = np.median([values[:-2], values[1:-1], values[2:]], axis=0)
    shift: Column | None = None
    size = 0.0
    stands_out = max(2, 1 + 80 / count)  # in a few long blocks, any rise looks abrupt
    # Over two blocks, since a step may fall inside one; then over more, for a gradual step.
    for width in sorted({2, max(count // 24, 2)}):
        jumps = smooth[width:] - smooth[:-width]
        slope = np.median(jumps) / width
        jumps -= slope * width
        at = int(np.argmax(np.abs(jumps)))
        jump, end = float(jumps[at]), at + width
        others = np.abs(np.delete(jumps, slice(max(at - width, 0), end + 1))).max(initial=0)
        settled = end + max(count // 20, 2) <= count
        settled &= abs(jumps[min(end, len(jumps) - 1)]) < 0.7 * abs(jump)
        if not settled or abs(jump) <= max(stands_out * others, 1.1 * size, floor):
            continue
        # A step holds. A spike's edge does not, and it shows in the blocks on either side.
        side = min(max(count // 20, 2), at + 1, count - end)
        before, after = values[at + 1 - side : at + 1], values[end : end + side]
        held = np.median(after) - np.median(before) - slope * (width + side - 1)
        if 0.7 < held / jump < 1.4:
            shift, size = np.where(np.arange(count) > at, held, 0.0), abs(jump)
            across = np.linspace(smooth[at], smooth[end] - held, width + 1)
            shift[at + 1 : end] = values[at + 1 : end] - across[1:-1]
    return shift


def _broken_line(times: Column, values: Column) -> tuple[list[float], Column]:
    """The bends of the best line with up to two, and what that line leaves unexplained.

    Without bends, a late leak or a filling cache would count as noise and hide itself.
    """
    count = len(times)
    x, y = (times - times[0]) / (times[-1] - times[0]), values - values.mean()
    knots = np.unique(np.linspace(1, count - 3, 36).round().astype(int))
    terms = np.vstack([np.ones(count), x, np.maximum(x - x[knots, None], 0)])
    gram, moments = terms @ terms.T + 1e-12 * np.eye(len(terms)), terms @ y
    bends: list[float] = []
    residuals = y - x * np.polyfit(x, y, 1)[0]
    residuals -= residuals.mean()
    for number in range(1, min(2, count // 8) + 1):
        sets = np.array([(0, 1, *set_) for set_ in combinations(range(2, len(terms)), number)])
        sizes = np.linalg.solve(gram[sets[:, :, None], sets[:, None]], moments[sets, None])[..., 0]
        best = int(np.argmax((sizes * moments[sets]).sum(axis=1)))
        left = y - sizes[best] @ terms[sets[best]]
        if left @ left < 0.6 * (residuals @ residuals):  # wandering alone seldom gains this much
            bends, residuals = times[knots[sets[best, 2:] - 2]].tolist(), left
    return bends, residuals


def _covariance(places: Column, residuals: Column, fitted: int) -> Column:
    """The noise as white noise plus a slow wander, from the first three autocovariances."""
    count = len(residuals)
    total, one, two, three = (float(residuals[lag:] @ residuals[: count - lag]) for lag in range(4))
    memory = float(np.clip((two + three) / (one + two), 0, 1)) if one > 0 and two > 0 else 0.0
    memory = max(memory, one / total if total else 0.0)
    wander = min(one / memory, total) if memory > 0 else 0.0
    # Fitting takes up some of the noise, the slow part most.
    memory = min(memory + fitted * (1 + memory) / count / 2, 0.97)
    lags = np.abs(places[:, None] - places)
    noise = max(wander, 0) * memory**lags + (total - max(wander, 0)) * (lags == 0)
    free = max(count - fitted, 1)
    return np.asarray(noise / free * (1 + 2 / free) ** 2)  # Student's t, roughly
