"""A fitted line: a level and a slope, with any bends, one step and a weekend."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from loadeval.analysis.leaks.units import WEEK
from loadeval.analysis.series import Column


class Shape(Enum):
    BEND = auto()
    STEP = auto()
    WEEKEND = auto()


class Feature(NamedTuple):
    shape: Shape
    at_s: float
    lasts_s: float = 0.0  # A step takes this long to reach `at_s`. A weekend lasts this long.


class Step(NamedTuple):
    at_s: float
    before: float
    size: float


@dataclass(frozen=True)
class Slope:
    """A straight stretch of a line."""

    start_s: float
    end_s: float
    per_s: float
    error: float  # This is the standard error of `per_s`.
    end_value: float

    @property
    def seconds(self) -> float:
        return self.end_s - self.start_s

    @property
    def rise(self) -> float:
        return self.per_s * self.seconds

    def lower(self, errors: float) -> float:
        return self.per_s - errors * self.error

    def upper(self, errors: float) -> float:
        return self.per_s + errors * self.error


def terms_at(at: Column, times: Column, features: Sequence[Feature]) -> Column:
    """What the level, the slope and each feature add at each of `at`, for a size of 1.

    `times` are those of the blocks, over which a slope of size 1 rises by 1.
    """
    span_s = times[-1] - times[0]
    columns = [np.ones(len(at)), (at - times[0]) / span_s]
    for shape, at_s, lasts_s in features:
        match shape:
            case Shape.BEND:
                columns.append(np.maximum(at - at_s, 0) / span_s)
            case Shape.STEP:
                columns.append(np.minimum(np.maximum(1 + (at - at_s) / lasts_s, 0), 1))
            case Shape.WEEKEND:
                columns.append(np.where((at - at_s) % WEEK < lasts_s, -1.0, 0.0))
    return np.array(columns).T


@dataclass(frozen=True)
class Line:
    times: Column
    features: list[Feature]
    sizes: Column  # These are of the level, of the slope, and then of each feature.
    covariances: Column  # These are of `sizes`, under each noise that is plausible.
    noise: int  # This is the number of the likeliest noise.
    likelihood: float  # This is a logarithm, and means something only beside another line's.

    @property
    def bends(self) -> list[float]:
        return sorted({feature.at_s for feature in self.features if feature.shape is Shape.BEND})

    @property
    def step(self) -> Step | None:
        for feature, size in zip(self.features, self.sizes[2:].tolist(), strict=True):
            if feature.shape is Shape.STEP:
                return Step(feature.at_s, self.value_at(feature.at_s) - size, size)
        return None

    @property
    def final_slope(self) -> float:
        return self.slope(self.times[-2], self.times[-1]).per_s

    def value_at(self, at_s: float) -> float:
        """The value on a weekday."""
        return float(self._terms(at_s, Shape.BEND, Shape.STEP) @ self.sizes)

    def slope(self, start_s: float, end_s: float) -> Slope:
        """The mean slope from one time to another, which a step or a weekend is no part of."""
        change = self._terms(end_s, Shape.BEND) - self._terms(start_s, Shape.BEND)
        weights = change / (end_s - start_s)
        error = max(float((self.covariances @ weights @ weights).max()), 0) ** 0.5
        return Slope(start_s, end_s, float(weights @ self.sizes), error, self.value_at(end_s))

    def _terms(self, at_s: float, *shapes: Shape) -> Column:
        """The terms of features of other shapes are zero."""
        counted = [True, True, *(feature.shape in shapes for feature in self.features)]
        return np.asarray(terms_at(np.array([at_s]), self.times, self.features)[0] * counted)
