"""What `Window.seconds` holds, worked out from when each request began and ended."""

from collections.abc import Iterator, Sequence

import numpy as np

from loadeval.core import measures
from loadeval.core.counts import Array
from loadeval.core.errors import OVERDUE, TESTER_LIMIT, UNREACHABLE
from loadeval.logs.requests import CUT_OFF, MILLISECOND_NS, OK, SECOND_NS, UNKNOWN, Requests

# This is a name in `Window.seconds`, its workload, and a count for each second.
Counts = tuple[str, str, Array]


def turns_by_second(
    ended: Requests, workloads: Sequence[str], start: int, stop: int
) -> Iterator[Counts]:
    """`ended` holds the requests that ended from the second `start` up to the second `stop`."""
    length, seconds = stop - start, ended.end_ns // SECOND_NS - start
    answered = ended.outcome == OK
    cells = ended.workload * length + seconds
    for name, rows, weights in (
        (measures.ANSWERED, answered, None),
        (measures.LOG_LATENCY, answered, measures.log_latency(ended.elapsed_ns[answered])),
        (measures.FAILED, ~ended.has_outcome("ok", CUT_OFF, TESTER_LIMIT), None),
        (measures.UNREACHABLE, ended.has_outcome(*UNREACHABLE), None),
        (measures.OVERDUE, ended.has_outcome(*OVERDUE), None),
    ):
        table = np.bincount(cells[rows], weights, len(workloads) * length).astype(np.int64)
        for workload, counts in zip(workloads, table.reshape(-1, length), strict=True):
            yield name, workload, counts


def users_by_second(ended: Requests, start: int, stop: int, before: float) -> Array:
    """The milliseconds for which users were active in each second.

    A second in which no request ended keeps the number of users from the one before it, or
    `before`. Users who are all waiting for a reply write no rows, and are still there.
    """
    known = ended.active_users != UNKNOWN
    seconds = ended.end_ns[known] // SECOND_NS - start
    rows = np.append(1, np.bincount(seconds, minlength=stop - start))
    sums = np.append(before, np.bincount(seconds, ended.active_users[known], stop - start))
    latest = np.maximum.accumulate(np.where(rows > 0, np.arange(len(rows)), 0))[1:]
    return np.asarray(np.rint(1000 * sums[latest] / rows[latest]), np.int64)


def waits_by_second(
    requests: Requests, workloads: Sequence[str], start: int, stop: int
) -> Iterator[Counts]:
    """`requests` must hold all that were in flight at any moment of these seconds."""
    slow = requests[requests.elapsed_ns > min(measures.WAIT_AGES_S) * SECOND_NS]
    origin_ns, length_ns = start * SECOND_NS, (stop - start) * SECOND_NS
    for workload in np.unique(slow.workload).tolist():
        own = slow[slow.workload == workload]
        ends_ns = np.minimum(own.end_ns - origin_ns, length_ns)
        for age_s in measures.WAIT_AGES_S:
            reached_ns = np.maximum(own.start_ns + age_s * SECOND_NS - origin_ns, 0)
            waited = reached_ns < ends_ns
            if waited.any():
                spans = np.sort(reached_ns[waited]), np.sort(ends_ns[waited])
                name = workloads[workload]
                yield measures.most_waiting(age_s), name, _most_at_once(*spans, stop - start)
                yield measures.waiting_ms(age_s), name, _covered_ms(*spans, stop - start)


def _most_at_once(opens_ns: Array, closes_ns: Array, seconds: int) -> Array:
    """The most spans that overlap within each second. Both arrays are sorted."""

    def open_at(moments_ns: Array) -> Array:
        opened = np.searchsorted(opens_ns, moments_ns, "right")
        return opened - np.searchsorted(closes_ns, moments_ns, "right")

    # The number can peak only as a second begins, or as a span opens.
    most = open_at(np.arange(seconds) * SECOND_NS)
    np.maximum.at(most, opens_ns // SECOND_NS, open_at(opens_ns))
    return most


def _covered_ms(opens_ns: Array, closes_ns: Array, seconds: int) -> Array:
    """The time that the spans spend in each second, added up. Both arrays are sorted."""
    edges_ms = np.arange(seconds + 1) * 1000.0

    def time_since(moments_ns: Array) -> Array:
        """At each edge of a second, the time since each of the earlier moments, added up."""
        moments_ms = moments_ns / MILLISECOND_NS
        earlier = np.searchsorted(moments_ms, edges_ms)
        return np.asarray(earlier * edges_ms - np.append(0, np.cumsum(moments_ms))[earlier])

    return np.asarray(np.rint(np.diff(time_since(opens_ns) - time_since(closes_ns))), np.int64)
