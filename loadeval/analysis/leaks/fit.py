"""The line through a baseline, with the bends, the step and the weekend that it clearly has.

A resource wanders, so neighbouring blocks err together. A fit that ignored this would take every
wander for a leak. So this is generalised least squares, with noise that is part white and part
wander (an Ornstein-Uhlenbeck process) or swing (a damped cosine). It starts from a straight line,
and adds a feature only where that makes the baseline far likelier than any such noise does.
"""

from functools import lru_cache

import numpy as np

from loadeval.analysis.leaks.baseline import Baseline
from loadeval.analysis.leaks.line import Feature, Line, Shape, terms_at
from loadeval.analysis.leaks.units import DAY, WEEK
from loadeval.analysis.series import Column

# The times in which wander may fade, as shares of the run. The longest is a day in a week. Slower
# wander cannot be told from a leak.
WANDER_MEMORIES = (1 / 7, 1 / 14, 1 / 28, 1 / 70)
WHITE_SHARES = (0.03, 0.4)  # These are the white noise's variance, as a share of the wander's.
# Memory that follows the traffic swings back by itself, and so hides less of a leak than wander
# does. These are the times in which such a swing may repeat, as shares of the run.
SWING_PERIODS = (1 / 3, 1 / 6, 1 / 12)
SWING_WHITE_SHARES = (0.1, 0.6)
# A block's low point lacks about this share of what the wander does from one block to the next.
QUICKEST_SHARE = 0.28
LEAST_NOISE_SHARE = 0.01  # A wiggle of under this share of the least rise is not worth fitting.

# The next five are differences in log likelihood.
CLEAR_GAIN = 9.0  # Wander alone gains this much from a bend in about one week in a hundred.
ENDING_GAIN = 11.0  # A feature that explains a rise away could hide a leak, so it needs more.
SURE_GAIN = 13.0
HINTED_GAIN = 4.5
PLAUSIBLE_LOSS = 1.5  # Errors are those of the worst noise that is this close to the likeliest.
# Noise under this share of the least rise seldom fakes a rise that matters. So a gain that leaves
# no more than that counts for more.
CALM_SHARE, CALM_WEIGHT = 0.7, 1.8

MOST_FEATURES = 4  # This allows for a cache that fills, a step, and a leak that begins later.
BLOCKS_PER_FEATURE = 6  # With fewer, a feature would fit the noise itself.
LAST_BEND = 0.9  # After this share of the run, too little is left to show a slope.
WEEKEND_S, LONG_WEEKEND_S = 2 * DAY, 2.5 * DAY  # The long one is Friday evening to Monday morning.
WEEKENDS_FROM_S = 5 * DAY  # In a shorter run, two low days are no exception.
_DEPENDENT = 1e-9  # A feature with under this share of itself left adds nothing to the others.


def fit_line(baseline: Baseline, least_rise: float) -> tuple[Line, list[Line]]:
    """The line with its clear features, and any other lines that may be the true one.

    `least_rise` is the smallest rise that matters.
    """
    fitter = _Fitter(baseline, least_rise)
    line = simpler = fitter.fit([])
    most_features = min(MOST_FEATURES, len(baseline.times) // BLOCKS_PER_FEATURE)
    if not most_features or np.ptp(baseline.lows) < LEAST_NOISE_SHARE * least_rise:
        return line, []
    while len(line.features) < most_features and (richer := fitter.clearly_better(line)):
        line, simpler = richer, line
    # A rise that the last feature only just explained away may be a leak all the same.
    rivals = [simpler] if line.features and line.likelihood < simpler.likelihood + SURE_GAIN else []
    # A leak that began late may have been too faint for a bend, or been taken for a step.
    bent = fitter.with_best_feature(line.features, line.noise, upward_bend=True)
    if fitter.gain(bent, line) >= HINTED_GAIN:
        rivals.append(bent)
    if line.step:
        others = [feature for feature in line.features if feature.shape is not Shape.STEP]
        bent = fitter.with_best_feature(others, line.noise, upward_bend=True)
        if line.likelihood < bent.likelihood + SURE_GAIN:
            rivals.append(bent)
    return line, rivals


class _Grid:
    """The noises and the features that are tried, which depend only on the times of the blocks."""

    def __init__(self, times: Column, weekend_block_s: float | None) -> None:
        roots = np.linalg.cholesky(_noises(times))
        # Multiplying by these turns each noise into white noise, for plain least squares.
        self.whiten = np.linalg.inv(roots)
        self.log_volumes = np.log(np.diagonal(roots, axis1=1, axis2=2)).sum(axis=1)
        self.features = _candidates(times, weekend_block_s)
        self.shapes = np.array([feature.shape.value for feature in self.features])
        self.columns = terms_at(times, times, self.features)[:, 2:]


@lru_cache(maxsize=8)
def _grid(times: tuple[float, ...], weekend_block_s: float | None) -> _Grid:
    """A run's gauges are sampled together, so most of them share a few grids."""
    return _Grid(np.array(times), weekend_block_s)


def _noises(times: Column) -> Column:
    """The covariance of each pair of blocks, up to a scale, under each noise that is tried."""
    span_s, white = times[-1] - times[0], np.eye(len(times))
    apart = np.abs(times[:, None] - times) / span_s
    noises = [white]
    for memory in WANDER_MEMORIES:
        wander = np.exp(-apart / memory)
        noises += [wander + share * white for share in WHITE_SHARES]
        # A low point leaves out the wander's quickest part, which is like taking white noise
        # away. Without this, a pure wander would look smoother than noise can be, and so bent.
        quickest = QUICKEST_SHARE * (1 - np.exp(-np.diff(times).min() / span_s / memory))
        noises.append(wander - quickest * white)
    for period in SWING_PERIODS:
        phase = 2 * np.pi * apart / period
        swing = np.exp(-phase / 2) * np.cos(phase)
        noises += [swing + share * white for share in SWING_WHITE_SHARES]
    return np.array(noises)


def _candidates(times: Column, weekend_block_s: float | None) -> list[Feature]:
    last_bend_s = times[0] + LAST_BEND * (times[-1] - times[0])
    features = [Feature(Shape.BEND, s) for s in times[1:-2].tolist() if s <= last_bend_s]
    # A step may fall between two blocks, or leave one block halfway up.
    for blocks in (1, 2):
        for from_s, to_s in zip(times.tolist(), times[blocks:].tolist(), strict=False):
            features.append(Feature(Shape.STEP, to_s, to_s - from_s))
    if weekend_block_s:
        starts = times[-1] - np.arange(weekend_block_s / 2, WEEK, weekend_block_s)
        # A block is low if any part of it is, which can lengthen the weekend by one.
        for lasts_s in (WEEKEND_S, WEEKEND_S + weekend_block_s, LONG_WEEKEND_S):
            features += [Feature(Shape.WEEKEND, at_s, lasts_s) for at_s in starts.tolist()]
    return features


class _Fitter:
    """Fits under every noise at once: the first axis of its arrays is the noise."""

    def __init__(self, baseline: Baseline, least_rise: float) -> None:
        self._times, self._lows, self._least_rise = baseline.times, baseline.lows, least_rise
        # Only memory that follows the traffic by day has a reason to be low at weekends.
        has_weekend = baseline.leaves_out_busy_hours and np.ptp(self._times) >= WEEKENDS_FROM_S
        self._grid = _grid(tuple(self._times.tolist()), baseline.block_s if has_weekend else None)
        self._whitened = self._grid.whiten @ baseline.lows[:, None]

    def clearly_better(self, line: Line) -> Line | None:
        """The line with one more feature, if there is a clear one."""
        for upward_bend in (False, True):
            richer = self.with_best_feature(line.features, line.noise, upward_bend)
            if self.gain(richer, line) < HINTED_GAIN:
                continue
            # Each feature was placed without the later ones, and may have a better place now.
            newest = richer.features[-1]
            for feature in richer.features:
                others = [other for other in richer.features if other != feature]
                richer = self.with_best_feature(
                    others, richer.noise, upward_bend and feature is newest
                )
            needed = ENDING_GAIN if richer.final_slope < line.final_slope else CLEAR_GAIN
            if self.gain(richer, line) >= needed:
                return richer
        return None

    def gain(self, line: Line, other: Line) -> float:
        residuals = self._lows - terms_at(self._times, self._times, line.features) @ line.sizes
        is_calm = np.std(residuals) < CALM_SHARE * self._least_rise
        return (line.likelihood - other.likelihood) * (CALM_WEIGHT if is_calm else 1)

    def fit(self, features: list[Feature]) -> Line:
        count, least_variance = len(self._times), (LEAST_NOISE_SHARE * self._least_rise) ** 2
        terms = self._grid.whiten @ terms_at(self._times, self._times, features)
        basis, triangle = np.linalg.qr(terms)
        along = basis.transpose(0, 2, 1) @ self._whitened
        squares = np.square(self._whitened - basis @ along).sum(axis=(1, 2))
        # This is the likelihood restricted to what the level and slope leave (REML). The plain one
        # favours a short memory, since the fit has already taken up the slowest of the wander.
        likelihoods = -(count - 2) / 2 * np.log(squares / count + least_variance)
        likelihoods -= self._grid.log_volumes + np.log(
            np.abs(triangle[:, 0, 0] * triangle[:, 1, 1])
        )

        best = int(np.argmax(likelihoods))
        plausible = likelihoods >= likelihoods[best] - PLAUSIBLE_LOSS
        sizes = (np.linalg.pinv(triangle[best]) @ along[best])[:, 0]
        # A feature's place was fitted too. An estimate from the few blocks that may be left is
        # uncertain, so it is widened about as Student's t would be.
        freedom = max(count - len(sizes) - len(features), 1)
        variances = (squares[plausible] / freedom + least_variance) * (1 + 2 / freedom) ** 2
        solvers = np.linalg.pinv(triangle[plausible])
        covariances = variances[:, None, None] * (solvers @ solvers.transpose(0, 2, 1))
        return Line(self._times, features, sizes, covariances, best, float(likelihoods[best]))

    def with_best_feature(self, features: list[Feature], noise: int, upward_bend: bool) -> Line:
        """Adds the feature that explains most under one noise, or else the best `upward_bend`."""
        grid = self._grid
        basis, _ = np.linalg.qr(grid.whiten[noise] @ terms_at(self._times, self._times, features))
        columns = grid.whiten[noise] @ grid.columns
        # Only the part of a candidate that the present terms cannot express explains anything.
        own = columns - basis @ (basis.T @ columns)
        squares, along = np.square(own).sum(axis=0), self._whitened[noise, :, 0] @ own
        is_new = squares > _DEPENDENT * np.square(columns).sum(axis=0)
        explained = np.square(along) / np.where(is_new, squares, np.inf)
        # A weekend is never higher than the week. And a leak that comes in steps must not be
        # explained away, so there is one step at most.
        explained[(grid.shapes == Shape.WEEKEND.value) & (along < 0)] = -1
        taken = {feature.shape for feature in features} - {Shape.BEND}
        explained[np.isin(grid.shapes, [shape.value for shape in taken])] = -1
        if upward_bend:
            explained[(grid.shapes != Shape.BEND.value) | (along < 0)] = -1
        return self.fit([*features, grid.features[int(np.argmax(explained))]])
