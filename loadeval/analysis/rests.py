"""How much memory and how many handles came back in each rest: a time with no load, or hardly any.

What is still held at rest is what the load left behind, so its rise is the plainest sign of a leak.
"""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from loadeval.analysis.formulas import spans_where
from loadeval.analysis.run import Run
from loadeval.analysis.series import MEAN, Column
from loadeval.core.resources import FIXED_OWNERS, kind_of

_REST_SHARE = 0.1  # A rest has at most this share of the run's median load.
# Each level is the median of up to this many rows, from the later half of the rest or of the load.
_ROWS = 10
_MOST_LISTED = 50


class AtRest(Struct):
    unit: str
    under_load: float
    at_rest: float
    came_back: float
    since_last_rest: float | None


class Rest(Struct):
    name: str
    start_s: float
    end_s: float
    resources: dict[str, dict[str, AtRest]]  # These are by owner, and then by resource.


def rests_of(run: Run) -> list[Rest]:
    """Of many rests, the first and the last are listed. One too brief for a reading is not."""
    if not (run.shape and run.shape.is_planned):
        return []
    quiet = run.shape.levels <= _REST_SHARE * run.shape.median
    rests: list[Rest] = []
    last: dict[tuple[str, str], float] = {}
    gauges, loaded_from_s = dict(_gauges(run)), 0
    for start_s, end_s in spans_where(quiet):
        rest = Rest(run.timeline.name_at((start_s + end_s) / 2), start_s, end_s, {})
        rows = _late_rows(run, loaded_from_s, start_s), _late_rows(run, start_s, end_s)
        for (owner, name), values in gauges.items():
            loaded, resting = (values[each][np.isfinite(values[each])] for each in rows)
            if len(loaded) and len(resting):
                # Bytes and handles are both whole numbers.
                before, after = (float(round(np.median(each))) for each in (loaded, resting))
                change = after - last[owner, name] if (owner, name) in last else None
                figures = AtRest(kind_of(owner, name).unit, before, after, before - after, change)
                rest.resources.setdefault(owner, {})[name], last[owner, name] = figures, after
        rests += [rest] if rest.resources else []
        loaded_from_s = end_s
    del rests[_MOST_LISTED // 2 : -_MOST_LISTED // 2]
    return rests


def _gauges(run: Run) -> Iterator[tuple[tuple[str, str], Column]]:
    gauges = run.series.gauges
    for (owner, name), gauge in gauges.items():
        memory = "memory" if np.nansum(gauges.get((owner, "memory"), 0)) else "rss"
        if owner not in FIXED_OWNERS and name in (memory, "handles"):
            yield (owner, name), gauge[:, MEAN]


def _late_rows(run: Run, start_s: float, end_s: float) -> slice:
    first = int(np.searchsorted(run.series["start_s"], start_s))
    stop = int(np.searchsorted(run.series["end_s"], end_s, "right"))
    return slice(max((first + stop) // 2, stop - _ROWS, first), stop)
