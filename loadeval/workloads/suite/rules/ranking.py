"""Scores a ranked list, of intents or of search results. The formulas are trec_eval's."""

from collections.abc import Container, Iterable, Mapping
from math import log2

from loadeval.workloads.suite.judgement import TOP_RANKS, Judgement


def first_rank(ranked: Iterable[str], wanted: Container[str]) -> int | None:
    return next((rank for rank, item in enumerate(ranked, 1) if item in wanted), None)


def count_rank(rank: int | None, result: Judgement) -> None:
    """Counts the rank of the first hit toward MRR, and toward the nearest of `TOP_RANKS`."""
    result.add("scores", "ranking", "cases")
    if rank:
        result.add("scores", "ranking", "reciprocal", amount=1 / rank)
        if top := next((top for top in TOP_RANKS if rank <= top), None):
            result.add("scores", "first_hit", str(top))


def ndcg(
    ranked: list[str], grades: Mapping[str, float], cutoff: int | None, exponential: bool
) -> float:
    """`grades` holds every relevant item, so one that was not returned lowers the figure."""
    gains = {item: 2**grade - 1 if exponential else grade for item, grade in grades.items()}
    ideal = _discounted(sorted(gains.values(), reverse=True)[:cutoff])
    # Each gain is removed as it is used, so that an item returned twice gains once.
    return _discounted(gains.pop(item, 0) for item in ranked[:cutoff]) / ideal if ideal else 0.0


def _discounted(gains: Iterable[float]) -> float:
    return sum(gain / log2(rank + 1) for rank, gain in enumerate(gains, 1) if gain)
