"""The times in which a drill may do harm. They follow from the record of its command alone."""

from collections.abc import Iterable
from math import inf

from loadeval.analysis.run import Run
from loadeval.core.progress import DrillRun, Period

# A turn is known only by its second, so harm may seem to begin this much early or late.
SLACK_S = 1.0


def period_of(run: Run, drill: DrillRun) -> Period:
    """A command that failed can have caused only what began while it ran."""
    if drill.failure and drill.ended_s is not None:
        return Period(drill.at_s, drill.ended_s + SLACK_S)
    return Period(drill.at_s, drill.at_s + recover_within_s(run, drill))


def recover_within_s(run: Run, drill: DrillRun) -> float:
    return next(float(its.recover_within) for its in run.scenario.drills if its.name == drill.name)


def drill_periods(run: Run, start_s: float = 0.0, end_s: float = inf) -> list[Period]:
    """Those that reach into this span, in order, with those that meet joined."""
    longest_s = max((max(d.recover_within, d.timeout_s) for d in run.scenario.drills), default=0)
    earliest_s = start_s - longest_s - 2 * SLACK_S
    near = (d for d in run.progress.drills if earliest_s <= d.at_s < end_s and d.has_started)
    periods = (period_of(run, drill) for drill in near)
    return united(period for period in periods if period.end_s > start_s)


def united(periods: Iterable[Period]) -> list[Period]:
    joined: list[Period] = []
    for period in sorted(periods, key=lambda period: period.start_s):
        if joined and period.start_s <= joined[-1].end_s:
            joined[-1].end_s = max(joined[-1].end_s, period.end_s)
        else:
            joined.append(Period(period.start_s, period.end_s))
    return joined
