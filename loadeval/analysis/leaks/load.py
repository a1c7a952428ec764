"""Takes the load's part out of a resource, so that what is left can be judged as if it were flat.

The part is fitted together with a slow trend, so that it takes none of a leak with it.
"""

from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from loadeval.analysis.load_shape import LoadShape
from loadeval.analysis.series import Column, Series

_RAMPS = 6  # A resource may follow the load along any rising line of this many pieces.
# Sessions and pools outlive their load by times like these, up to this share of the run.
_LAGS_S, _MOST_LAG_SHARE = (4, 15, 60, 300, 900, 1800, 3600, 7200), 0.1
# The trend may bend once for every so many times that the load crosses its mean, up to a limit.
# With more bends, it could follow the load itself.
_CROSSINGS_PER_BEND, _MOST_BENDS = 4, 7
# Load and time cannot be told apart if a straight line leaves under this share of the load's swing.
_LEAST_OWN_SWING = 0.15
# A sample taken as the load jumps by this share of its swing may be of either side.
_JUMP_SHARE = 0.25
_LEAST_ROWS = 16
_LEAST_TREND_GAIN = 0.05  # A trend is fitted only if it takes this share off what is left over.


class LoadPart:
    def __init__(self, shape: LoadShape, series: Series, warm_s: float, users: Column | None):
        """`users` is how many were active in each row, where the target has no say in that."""
        self._shape, self._series, self._warm_s, self._users = shape, series, warm_s, users
        self._times = series.middles_s
        self.levels = shape.mean_between(series["start_s"], series["end_s"])
        self._load_so_far = np.cumsum(self.levels * series["loaded_s"])

    @cached_property
    def follows_time(self) -> bool:
        """Whether the load only rose, or only fell, as evenly as a leak would."""
        warm = self._times >= self._warm_s
        times, levels = self._times[warm], self.levels[warm]
        if len(times) < _LEAST_ROWS or np.ptp(levels) < _JUMP_SHARE * levels.max():
            return False
        left = levels - np.polyval(np.polyfit(times - times[0], levels, 1), times - times[0])
        return bool(np.std(left) < _LEAST_OWN_SWING * np.std(levels))

    def of_gauge(self, values: Column, is_low: bool) -> Column:
        """What the load added to each row's low or mean, beside its average; NaN if not known."""
        starts_s, ends_s = self._series["start_s"], self._series["end_s"]
        levels = self._lowest_levels if is_low else self.levels
        terms = [*_ramps(levels), *([] if self._users is None else [self._users])]
        lags_s = (lag_s for lag_s in _LAGS_S if lag_s <= _MOST_LAG_SHARE * ends_s[-1])
        terms += [self._shape.mean_between(starts_s - lag_s, ends_s) for lag_s in lags_s]
        values = np.where(self._is_clear, values, np.nan)
        part = self._fit(self._times, values, levels, terms, self._load_so_far)
        return np.where(self._is_clear, part, np.nan)

    def of_cost(self, times: Column, costs: Column, levels: Column) -> Column:
        """A turn may cost more under load, or less, since idle work is then shared more widely."""
        terms = [*_ramps(levels), 1 / levels]
        return self._fit(times, costs, levels, [*terms, *(-term for term in terms)], times)

    def by_load(self, times: Column) -> Column:
        """Run times on a clock that runs as fast as the load, and ends when the run does."""
        ends_s = np.append(0, self._series["end_s"])
        so_far = np.append(0, self._load_so_far)
        return np.asarray(np.interp(times, ends_s, so_far / so_far[-1] * ends_s[-1]))

    @cached_property
    def _lowest_levels(self) -> Column:
        levels = self._shape.levels
        firsts = np.minimum(self._series["start_s"].astype(int), len(levels) - 1)
        return np.minimum.reduceat(levels, firsts)

    @cached_property
    def _is_clear(self) -> NDArray[np.bool_]:
        """The rows away from any jump in the load, unless those are too few."""
        jumps = np.abs(np.diff(self.levels, prepend=self.levels[0]))
        jumped_s = self._series["start_s"][jumps > _JUMP_SHARE * np.ptp(self.levels)]
        near = np.searchsorted(jumped_s, self._series["start_s"] - self._shape.linger_s)
        clear = near == np.searchsorted(jumped_s, self._series["end_s"], "right")
        return np.asarray(clear | (clear.mean() < 0.5))

    def _fit(
        self, times: Column, values: Column, levels: Column, terms: list[Column], leak: Column
    ) -> Column:
        """No term may count against the resource. `leak` is fitted with them, and is left in."""
        rows = np.isfinite(values) & (times >= self._warm_s)
        if rows.sum() < _LEAST_ROWS or self.follows_time or not np.ptp(values[rows]):
            return np.zeros(len(values))
        crossings = int(np.diff(levels[rows] > levels[rows].mean()).sum())
        bends = min(crossings // _CROSSINGS_PER_BEND, _MOST_BENDS)
        slow = np.array([np.ones(rows.sum()), *_ramps(times[rows], bends + 1)]).T
        columns = np.array([*terms, leak]).T
        columns = (columns - columns[rows].mean(axis=0)) / np.maximum(columns.std(axis=0), 1e-12)
        sizes, left = _sizes(columns[rows], values[rows], slow)
        # A trend that is only noise would tilt the load's part, and so come out as a certain one.
        level_sizes, level_left = _sizes(columns[rows, :-1], values[rows], slow[:, :1])
        has_trend = left < (1 - _LEAST_TREND_GAIN) * level_left
        return np.asarray(columns[:, :-1] @ (sizes[:-1] if has_trend else level_sizes))


def _sizes(columns: Column, values: Column, slow: Column) -> tuple[Column, float]:
    """The size of each column, once the `slow` ones have had their say, and what is left over."""
    from scipy.optimize import nnls

    both = np.column_stack([columns, values])
    both -= slow @ np.linalg.lstsq(slow, both, rcond=None)[0]
    # What the slow columns can nearly express cannot be told from them, and gets no weight.
    both[:, :-1] *= both[:, :-1].std(axis=0) > _LEAST_OWN_SWING * columns.std(axis=0) + 1e-6
    sizes, left = nnls(both[:, :-1], both[:, -1], maxiter=100 * both.shape[1])
    return sizes, float(left)


def _ramps(values: Column, count: int = _RAMPS) -> list[Column]:
    """Lines that each rise over one stretch of the values, and are level on either side of it."""
    knots = np.linspace(values.min(), values.max(), count + 1)
    return [np.clip(values, low, high) - low for low, high in pairwise(knots)]
