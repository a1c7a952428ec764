"""The ranking judge. Its formulas are trec_eval's."""

from collections.abc import Container, Iterable, Mapping
from math import log2


def first_rank(ranked: Iterable[str], wanted: Container[str]) -> int | None:
    return next((rank for rank, item in enumerate(ranked, 1) if item in wanted), None)


def ndcg(
    ranked: list[str], grades: Mapping[str, float], cutoff: int | None, exponential: bool
) -> float:
    """`grades` holds every relevant item, so one that was not returned lowers the figure."""
    gains = {item: 2**grade - 1 if exponential else grade for item, grade in grades.items()}
    ideal = _discounted(sorted(gains.values(), reverse=True)[:cutoff])
    # `pop`, so that an item returned twice gains once.
    return _discounted(gains.pop(item, 0) for item in ranked[:cutoff]) / ideal if ideal else 0.0


def _discounted(gains: Iterable[float]) -> float:
    return sum(gain / log2(rank + 1) for rank, gain in enumerate(gains, 1) if gain)
