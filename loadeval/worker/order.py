"""Which workload each of a worker's conversations comes from, and its number there."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle, repeat

from loadeval.worker.counters import WorkloadCounters

# The mix of workloads repeats after about this many conversations, so shares hold to 0.1%.
_MIX_LENGTH = 1000


def conversations_in_order(
    workloads: Sequence[WorkloadCounters], weights: Mapping[str, float], once: bool
) -> Iterator[tuple[WorkloadCounters, int]]:
    """With `once`, each workload is run to its end in turn. Otherwise they are mixed for ever."""
    if once:
        return ((counters, number) for counters in workloads for number in counters.numbers)
    if len(workloads) == 1:
        # This is the usual case, and it costs no Python frame.
        return zip(repeat(workloads[0]), workloads[0].numbers)
    return ((counters, next(counters.numbers)) for counters in cycle(_mix(workloads, weights)))


def _mix(
    workloads: Sequence[WorkloadCounters], weights: Mapping[str, float]
) -> list[WorkloadCounters]:
    """Each workload as often as its weight asks, spread evenly so that none comes in a burst."""
    total = sum(weights.values())
    placed: list[tuple[float, WorkloadCounters]] = []
    for counters in workloads:
        if weight := weights[counters.name]:
            times = max(1, round(_MIX_LENGTH * weight / total))
            placed += [((nth + 0.5) / times, counters) for nth in range(times)]
    placed.sort(key=lambda entry: entry[0])
    return [counters for _, counters in placed]
