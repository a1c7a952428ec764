"""Which of the record's samples of conversations the report shows."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import chain, zip_longest

from loadeval.core.transcript import Transcript

_FAILED, _SLOW, _ORDINARY = 8, 3, 2
# The first breaches come with the dialogues that they leaked from, so they are shown together.
_FIRST_BREACHES, _LATER_BREACHES = 10, 10


def chosen_samples(transcripts: Iterable[Transcript], end_s: float) -> dict[str, list[Transcript]]:
    """By kind. Each kind is spread over the whole run, and is in order of time."""
    kinds: dict[str, list[Transcript]] = {"failed": [], "slow": [], "ordinary": [], "breach": []}
    for one in sorted(transcripts, key=lambda one: one.at_s):
        kinds.get(one.kind, []).append(one)
    slowest: dict[int, Transcript] = {}
    for one in sorted(kinds["slow"], key=lambda one: one.slowest_ms):
        slowest[min(int(_SLOW * one.at_s / (end_s or 1)), _SLOW - 1)] = one
    first, later = kinds["breach"][:_FIRST_BREACHES], kinds["breach"][_FIRST_BREACHES:]
    return {
        "failed": _spread(kinds["failed"], _FAILED, lambda one: (one.workload, one.outcome)),
        "slow": [slowest[part] for part in sorted(slowest)],
        "ordinary": _spread(kinds["ordinary"], _ORDINARY, lambda one: one.workload),
        "breach": first + _spread(later, _LATER_BREACHES, lambda one: one.invariant),
    }


def _spread(
    in_order: Sequence[Transcript], count: int, sort_of: Callable[[Transcript], Hashable]
) -> list[Transcript]:
    """The sorts take turns, so that a common one does not hide the rest.

    Each turn aims at a later time than the one before, and takes the nearest of its sort.
    """
    if len(in_order) <= count:
        return list(in_order)
    sizes = Counter(map(sort_of, in_order))
    rounds = zip_longest(*([sort] * size for sort, size in sizes.items()))
    turns = [sort for sort in chain(*rounds) if sort is not None][:count]
    left, chosen = list(in_order), []
    start_s, span_s = in_order[0].at_s, in_order[-1].at_s - in_order[0].at_s
    for turn, sort in enumerate(turns):
        aim_s = start_s + span_s * turn / (count - 1)
        _, place = min((abs(t.at_s - aim_s), n) for n, t in enumerate(left) if sort_of(t) == sort)
        chosen.append(left.pop(place))
    return sorted(chosen, key=lambda one: one.at_s)
