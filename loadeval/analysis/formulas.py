"""Small formulas that several parts of the analysis share."""

from math import sqrt

import numpy as np
from numpy.typing import NDArray


def spans_where(mask: NDArray[np.bool_]) -> list[tuple[int, int]]:
    """The first place and the stop of each unbroken stretch of true values."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def onset(values: NDArray[np.float64], level: float) -> int:
    """The place from which the rest of the values, taken together, lie furthest above a level."""
    return int(np.argmax(np.cumsum((values - level)[::-1])[::-1]))


def median_deviation(values: NDArray[np.float64]) -> float:
    """The median absolute deviation, a measure of scatter that a few outliers do not move."""
    return float(np.median(np.abs(values - np.median(values))))


def error_of_difference(share: float, count: float, other_count: float) -> float:
    """The standard error of the difference between two samples' shares, if both are `share`."""
    return sqrt(share * (1 - share) * (1 / count + 1 / other_count))
