"""When users were served as before again, after a drill."""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from loadeval.analysis.drill_periods import SLACK_S
from loadeval.analysis.events import Occurrence
from loadeval.analysis.load_shape import LIKE_LOAD, linger_s
from loadeval.analysis.recovery import (
    Heavier,
    Trouble,
    as_loaded_before,
    recovery_after,
    seconds_between,
    wrong_after,
)
from loadeval.analysis.run import Run
from loadeval.core.counts import Array
from loadeval.core.measures import ANSWERED
from loadeval.core.progress import EventKind, Period

# The last seconds with answers before a drill, up to this many, show how users were served.
_USUAL_S = 300
# They are sought this far back, to reach over a night's rest. Recovery is followed as far.
_REACH_S = 86400
# The end of a shorter command is seen by the first search, which outlasts a good half minute.
_LONG_COMMAND_S = 20


class Comeback(NamedTuple):
    """All are run times. The harm's end and the next answer lie apart where few turns were sent."""

    began_s: float  # This is the start of the first trouble that the counts of turns show.
    bad_until_s: float  # It is the drill's start if users saw no harm.
    served_s: float  # This is the first answer after that. It is infinite if that showed nothing.
    # Users fared worse until then, under a load that no earlier time bore. Either may be the cause.
    doubt_until_s: float
    heavier_from_s: float  # This is when the load first rose above that before the drill.


class _Seconds(NamedTuple):
    later: Array  # These can be compared with earlier ones.
    heavier: Heavier | None = None
    in_doubt: Array | None = None  # These are all the later ones, where some cannot be compared.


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
    earlier = seconds_between(run, at_s - _REACH_S, int(at_s))
    earlier = earlier[(answered[earlier] > 0) & ~harmed[earlier]]
    # A death that no user noticed has no length, and is nothing to recover from.
    felt = [one for one in incidents if one.length_s]
    # The harm may begin well after the command does, and may come back after a pause.
    from_s = max([at_s, *(one.start_s for one in felt)])
    since = seconds_between(run, from_s, until_s)
    usual = _usual(run, at_s, earlier)
    is_heavier = _is_heavier(run, usual, since)
    later, heavier, in_doubt = _comparable(run, period, from_s, earlier, usual, since)

    found = recovery_after(run, from_s, usual, later, heavier)
    troubles = [found.errors, found.latency] if found else []
    # A long command may slow the target only at its end, long after all seemed well.
    if from_s + _LONG_COMMAND_S < command_ended_s < period.end_s:
        kept = later >= int(command_ended_s)
        rest = heavier and heavier._replace(is_heavier=heavier.is_heavier[kept])
        if at_end := recovery_after(run, from_s, usual, later[kept], rest):
            troubles.append(at_end.latency)
    ends_s = [one.end_s for one in felt if not (found and _is_counted(run, one, later))]
    bad_until_s = max([from_s, *ends_s, *(_end_of(one, from_s) for one in troubles)])
    # Dialogues that were under way when their sessions were lost go wrong for a while afterwards.
    wrong = wrong_after(run, from_s, usual, later)
    if _end_of(wrong, from_s) > max(bad_until_s, command_ended_s) + linger_s(run.total):
        bad_until_s = _end_of(wrong, from_s)
        troubles.append(wrong)

    began_s = from_s + min((one.began_s for one in troubles if one.lasted_s), default=0)
    doubt_until_s = bad_until_s
    if in_doubt is not None and (blind := recovery_after(run, from_s, usual, in_doubt)):
        each = (blind.errors, blind.latency, wrong_after(run, from_s, usual, in_doubt))
        doubt_until_s = max(bad_until_s, *(_end_of(one, from_s) for one in each))
        # Seconds that are as good as before under a heavier load show a recovery all the more.
        troubles = list(each)
    first = since[(since >= int(bad_until_s)) & (answered[since] > 0)][:1]
    is_over = len(first) and all(one.is_over for one in troubles)
    served_s = max(float(first[0]), bad_until_s) if is_over else inf
    heavier_from_s = float(since[is_heavier][0]) if is_heavier.any() else inf
    return Comeback(began_s, bad_until_s, served_s, doubt_until_s, heavier_from_s)


def _usual(run: Run, at_s: float, earlier: Array) -> Array:
    """Where the load varies, these bore that of the drill's start, if any did."""
    level = float(run.shape.levels.take(int(at_s), mode="clip")) if run.shape else 0
    alike = as_loaded_before(run, earlier, level, _USUAL_S) if level else earlier[:0]
    return alike if len(alike) else earlier[-_USUAL_S:]


def _comparable(
    run: Run,
    period: Period,
    from_s: float,
    earlier: Array,
    usual: Array,
    since: Array,
) -> _Seconds:
    """A heavier load is slower anyway, so its seconds are held against earlier ones as heavy."""
    is_heavier = _is_heavier(run, usual, since)
    if not (run.shape and is_heavier.any()):
        return _Seconds(since)
    first_s = since[is_heavier][0]
    if first_s + SLACK_S >= period.end_s:
        # A load that rises only after the target is back is another event.
        before = since[since < first_s]
        if (found := recovery_after(run, from_s, usual, before)) and found.recovery_s is not None:
            return _Seconds(before)
    borne = run.shape.borne.take(since, mode="clip")
    level = float(borne[since <= max(period.end_s, first_s)].max())
    if not len(as_heavy := as_loaded_before(run, earlier, level, _USUAL_S)):
        return _Seconds(since[~is_heavier], in_doubt=since)
    kept = LIKE_LOAD * borne <= level
    return _Seconds(since[kept], Heavier(as_heavy, is_heavier[kept]))


def _is_counted(run: Run, incident: Occurrence, later: Array) -> bool:
    """Whether the failed turns of these seconds show its end.

    Users who wait for a reply, or who were told to come back later, end no turns to count.
    """
    last = seconds_between(run, incident.end_s, incident.end_s + 1e-6)
    is_seen = run.by_second.column(ANSWERED)[last].any() and np.isin(last, later).all()
    return incident.kind is not EventKind.HANG and bool(is_seen)


def _end_of(trouble: Trouble, from_s: float) -> float:
    """Trouble that is over ended in the middle of its last second."""
    return max(from_s + trouble.lasted_s - 0.5 * trouble.is_over, from_s)


def _is_heavier(run: Run, usual: Array, later: Array) -> NDArray[np.bool_]:
    if not (run.shape and len(usual)):
        return np.zeros(len(later), np.bool_)
    borne = run.shape.borne
    return np.asarray(
        LIKE_LOAD * borne.take(later, mode="clip") > np.median(borne.take(usual, mode="clip"))
    )
