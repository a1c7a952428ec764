"""When users were served as before again, after a drill."""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from loadeval.analysis.events import Occurrence
from loadeval.analysis.load_shape import LIKE_LOAD
from loadeval.analysis.recovery import recovery_after, seconds_between
from loadeval.analysis.run import Run
from loadeval.core.counts import Array
from loadeval.core.measures import ANSWERED, FAILED
from loadeval.core.progress import EventKind, Period

# The last seconds with answers before a drill, up to this many, show how users were served.
_USUAL_S = 300
# They are sought this far back, to reach over a night's rest. Recovery is followed as far.
_REACH_S = 86400
# The end of a shorter command is seen by the first search, which outlasts a good half minute.
_LONG_COMMAND_S = 20


class Comeback(NamedTuple):
    """Both are run times. They lie apart where few turns were sent."""

    bad_until_s: float  # It is the drill's start if users saw no harm.
    served_s: float  # This is the first answer after that. It is infinite if none came.


def comeback_of(
    run: Run,
    period: Period,
    until_s: float,
    incidents: Sequence[Occurrence],
    harmed: NDArray[np.bool_],
    command_ended_s: float,
) -> Comeback:
    """It looks no further than `until_s`.

    `incidents` are those of this drill, and `harmed` marks the seconds that earlier drills spoilt.
    """
    at_s, answered = period.start_s, run.by_second.column(ANSWERED)
    until_s = min(until_s, period.end_s + _REACH_S)
    usual = seconds_between(run, at_s - _REACH_S, int(at_s))
    usual = usual[(answered[usual] > 0) & ~harmed[usual]][-_USUAL_S:]
    # A death that no user noticed has no length, and is nothing to recover from.
    felt = [one for one in incidents if one.length_s]
    # The harm may begin well after the command does, and may come back after a pause.
    from_s = max([at_s, *(one.start_s for one in felt)])
    # Users who wait for a reply, or who were told to come back later, end no turns to count.
    ends_s = [one.end_s for one in felt if one.kind is EventKind.HANG or _ends_in_silence(run, one)]
    later = seconds_between(run, from_s, until_s)
    if errors := recovery_after(run, from_s, usual, later):
        ends_s.append(_end_of(errors.errors_s, from_s, later, run))
    else:
        ends_s += [one.end_s for one in felt]
    later = later[_as_light(run, usual, later)]
    if latency := recovery_after(run, from_s, usual, later):
        ends_s.append(_end_of(latency.latency_s, from_s, later, run))
    # A long command may slow the target only at its end, long after all seemed well.
    if from_s + _LONG_COMMAND_S < command_ended_s < period.end_s:
        later = later[later >= int(command_ended_s)]
        if (latency := recovery_after(run, from_s, usual, later)) and latency.latency_s != 0:
            ends_s.append(_end_of(latency.latency_s, from_s, later, run))
    bad_until_s = max([from_s, *ends_s])
    since = seconds_between(run, bad_until_s, until_s)
    first = since[answered[since] > 0][:1]
    return Comeback(bad_until_s, max(float(first[0]), bad_until_s) if len(first) else inf)


def _ends_in_silence(run: Run, incident: Occurrence) -> bool:
    last = seconds_between(run, incident.end_s, incident.end_s + 1e-6)
    return not run.by_second.column(ANSWERED)[last].any()


def _end_of(back_after_s: float | None, from_s: float, seconds: Array, run: Run) -> float:
    """Trouble ends in the middle of its last second. If it never ends, it lasts while turns do."""
    if back_after_s is not None:
        return from_s + back_after_s - 0.5
    turns = run.by_second.column(ANSWERED)[seconds] + run.by_second.column(FAILED)[seconds]
    return float(seconds[turns > 0][-1] + 1)


def _as_light(run: Run, usual: Array, later: Array) -> NDArray[np.bool_]:
    """A heavier load is slower anyway, so its seconds say nothing of latency."""
    if not (run.shape and len(usual)):
        return np.ones(len(later), np.bool_)
    borne = run.shape.borne
    return np.asarray(
        LIKE_LOAD * borne.take(later, mode="clip") <= borne.take(usual, mode="clip").mean()
    )
