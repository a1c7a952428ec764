"""The unit of a gate's figure, and an amount of it as people write it."""

from decimal import Decimal
from enum import StrEnum

from loadeval.analysis.paths import Path
from loadeval.core.figures import Meaning

# These run from 0 to 1 as shares do, but nobody writes them as percentages.
RANKING_SCORES = ("ndcg", "mrr")
_USUAL_DIGITS, _MOST_DIGITS = 4, 17


class Unit(StrEnum):
    SHARE = "share"
    MILLISECONDS = "ms"
    NUMBER = "number"


def unit_of(path: Path, meanings: set[Meaning]) -> Unit:
    if Meaning.SHARE in meanings and path[-1] not in RANKING_SCORES:
        return Unit.SHARE
    return Unit.MILLISECONDS if Meaning.MILLISECONDS in meanings else Unit.NUMBER


def written(value: float, unit: Unit, limit: float = 0, digits: int | None = None) -> str:
    """It has more digits where these would hide its side of the limit, or make a share 100%."""
    if digits is None:
        # A share has two decimals, as it has everywhere else.
        digits = _USUAL_DIGITS - (unit is Unit.SHARE) * ((value < 0.1) + (value < 0.01))
    bounds = (limit, 1) if unit is Unit.SHARE else (limit,)
    for shown in range(max(digits, len(f"{abs(value):.0f}")), _MOST_DIGITS + 1):
        short = float(f"{value:.{shown}g}")
        if all((short > end, short < end) == (value > end, value < end) for end in bounds):
            break
    scale, suffix = {Unit.SHARE: (100, "%"), Unit.MILLISECONDS: (1, " ms")}.get(unit, (1, ""))
    return format((Decimal(repr(short)) * scale).normalize(), ",f") + suffix
