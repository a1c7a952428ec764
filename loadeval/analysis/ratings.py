"""People's ratings of a sample of conversations: means, intervals and agreement."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from loadeval.core.window import ratio


class Ratings(Struct):
    items: list[str]
    scale: int  # Scores run from 1 to this.
    sample: list[str]  # These are the conversations' ids.
    # Scores are kept by sheet, then by item, then by conversation.
    sheets: dict[str, dict[str, dict[str, float]]] = {}


class ItemRating(Struct):
    """`low` and `high` bound the mean at 95%, and `alpha` is how well the raters agree."""

    rated: int
    mean: float | None
    low: float | None
    high: float | None
    alpha: float | None


class RatingFigures(Struct):
    raters: int
    sample: int
    scale: int
    items: dict[str, ItemRating]


def rating_figures(ratings: Ratings) -> RatingFigures:
    items = {}
    for item in ratings.items:
        columns = [sheet.get(item, {}) for sheet in ratings.sheets.values()]
        scores = [[column[one] for column in columns if one in column] for one in ratings.sample]
        items[item] = _item([given for given in scores if given], ratings.scale)
    return RatingFigures(len(ratings.sheets), len(ratings.sample), ratings.scale, items)


def _item(scores: list[list[float]], scale: int) -> ItemRating:
    """A conversation's scores count as one: a second rater is not a second conversation."""
    means = [sum(given) / len(given) for given in scores]
    mean, low, high = ratio(sum(means), len(means)), None, None
    if mean is not None and len(means) > 1:
        from scipy.special import stdtrit

        half = float(stdtrit(len(means) - 1, 0.975) * np.std(means, ddof=1) / len(means) ** 0.5)
        low, high = max(mean - half, 1), min(mean + half, scale)
    return ItemRating(len(means), mean, low, high, alpha(scores))


def alpha(scores: Sequence[Sequence[float]]) -> float | None:
    """Krippendorff's alpha for interval data; None without two raters, or if all scores are one."""
    paired = [given for given in scores if len(given) > 1]
    pooled = [score for given in paired for score in given]
    if len(set(pooled)) < 2:
        return None
    within = sum(len(given) * np.var(given, ddof=1) for given in paired) / len(pooled)
    return float(1 - within / np.var(pooled, ddof=1))
