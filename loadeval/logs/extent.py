"""Where a log begins and ends, once the rows with stray times are set aside."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from loadeval.analysis.history import HOUR_S
from loadeval.core.counts import Array
from loadeval.core.errors import InputError
from loadeval.logs.requests import SECOND_NS, Requests
from loadeval.logs.sorting import SortedRequests
from loadeval.logs.times import LATEST_NS
from loadeval.scenario.base import MAX_SECONDS

# A few rows this far from all the others have wrong times, as when JMeter writes a time of 0. More
# rows than these may be a real part of the test, and the silence beside them is then a gap.
_STRAY_NS = HOUR_S * SECOND_NS
_MOST_STRAYS, _MOST_STRAY_SHARE = 10, 0.01


@dataclass
class Extent:
    first_start_ns: int
    last_start_ns: int
    strays: Requests


def find_extent(path: Path, requests: SortedRequests) -> Extent:
    allowed = min(_MOST_STRAYS, max(int(_MOST_STRAY_SHARE * requests.count), 1))
    # The strays at both ends together must be fewer than the rest.
    allowed = min(allowed, (requests.count - 1) // 4)
    earliest, latest = requests.ends(allowed + 1)
    latest = latest[::-1]
    early, late = _count_strays(earliest.start_ns), _count_strays(latest.start_ns)
    first_ns, last_ns = int(earliest.start_ns[early]), int(latest.start_ns[late])
    first_line, last_line = earliest.line[early], latest.line[late]
    if last_ns - first_ns > MAX_SECONDS * SECOND_NS:
        raise InputError(
            f"{path}, line {first_line}: its time is over a year before that of line {last_line}; "
            "remove the rows whose times are wrong"
        )
    if last_ns >= LATEST_NS - MAX_SECONDS * SECOND_NS:
        raise InputError(f"{path}, line {last_line}: its time is centuries from now")
    return Extent(first_ns, last_ns, Requests.joined([earliest[:early], latest[:late]]))


def _count_strays(starts_ns: Array) -> int:
    """`starts_ns` run inwards from one end of the log."""
    leaps = np.flatnonzero(np.abs(np.diff(starts_ns)) > _STRAY_NS)
    return int(leaps[-1]) + 1 if len(leaps) else 0
