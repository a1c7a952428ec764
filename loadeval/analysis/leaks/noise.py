"""The noise in a series of blocks: what a bent line leaves over, and how that is correlated.

A resource wanders, so neighbouring blocks err together. A slope's error that ignored this would
be far too small, and every wander would prove a leak.
"""

from itertools import combinations

import numpy as np

from loadeval.analysis.series import Column

MAX_BENDS = 2  # This allows for a cache that fills and a leak that begins later.
BLOCKS_PER_BEND = 8  # With fewer, a bend would fit the noise itself.
BEND_CANDIDATES = 36
# A bend must cut the squared residuals to this share. Wandering alone seldom gains that much.
BEND_RESIDUAL_SHARE = 0.6
MAX_CORRELATION = 0.97  # At 1 the wander would be a constant, and add no error to a slope.
_RIDGE = 1e-12  # It keeps the equations solvable when two terms are nearly the same.
_LINE_TERMS = 2  # A straight line has a constant and a slope.
_TERMS_PER_BEND = 2  # A bend has a place and a size.


def fit_bent_line(times: Column, values: Column) -> tuple[list[float], Column]:
    """The times of the best line's bends, and what that line leaves unexplained.

    Without bends, a late leak or a filling cache would count as noise and hide itself.
    """
    count = len(times)
    x, y = (times - times[0]) / (times[-1] - times[0]), values - values.mean()
    bends: list[float] = []
    residuals = y - x * np.polyfit(x, y, 1)[0]
    residuals -= residuals.mean()

    # A bend needs one block before it and two after. Its term is zero up to it, and then rises.
    candidates = np.unique(np.linspace(1, count - 3, BEND_CANDIDATES).round().astype(int))
    terms = np.vstack([np.ones(count), x, np.maximum(x - x[candidates, None], 0)])
    gram, moments = terms @ terms.T + _RIDGE * np.eye(len(terms)), terms @ y
    for bend_count in range(1, min(MAX_BENDS, count // BLOCKS_PER_BEND) + 1):
        # Each row names the terms of one model. All their normal equations are solved at once.
        choices = combinations(range(_LINE_TERMS, len(terms)), bend_count)
        models = np.array([(*range(_LINE_TERMS), *choice) for choice in choices])
        grams = gram[models[:, :, None], models[:, None]]
        coefficients = np.linalg.solve(grams, moments[models, None])[..., 0]
        explained = (coefficients * moments[models]).sum(axis=1)
        best = int(np.argmax(explained))
        left = y - coefficients[best] @ terms[models[best]]
        if left @ left < BEND_RESIDUAL_SHARE * (residuals @ residuals):
            chosen = models[best, _LINE_TERMS:] - _LINE_TERMS
            bends, residuals = times[candidates[chosen]].tolist(), left
    return bends, residuals


def noise_covariance(numbers: Column, residuals: Column, bend_count: int) -> Column:
    """The covariance of each pair of blocks, as white noise plus a slow wander.

    The wander is an AR(1) process, whose covariance falls by `correlation` with each block. White
    noise shows only at lag 0, so lags 1 to 3 give the wander, and the rest of lag 0 is white.
    """
    count = len(residuals)
    total, lag1, lag2, lag3 = (
        float(residuals[lag:] @ residuals[: count - lag]) for lag in range(4)
    )
    correlation = 0.0
    if lag1 > 0 and lag2 > 0:
        correlation = float(np.clip((lag2 + lag3) / (lag1 + lag2), 0, 1))
    if total:  # It can be no less than if there were no white noise at all.
        correlation = max(correlation, lag1 / total)
    wander = max(min(lag1 / correlation, total), 0) if correlation > 0 else 0.0

    # Fitting takes up some of the noise, and the slow part most, so the estimate is too low.
    fitted = _LINE_TERMS + _TERMS_PER_BEND * bend_count
    correlation = min(correlation + fitted * (1 + correlation) / count / 2, MAX_CORRELATION)
    lags = np.abs(numbers[:, None] - numbers)
    squares = wander * correlation**lags + (total - wander) * (lags == 0)
    # An estimate from few blocks is uncertain, so it is widened about as Student's t would be.
    freedom = max(count - fitted, 1)
    return np.asarray(squares / freedom * (1 + 2 / freedom) ** 2)
