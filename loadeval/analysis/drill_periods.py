"""The times in which a drill may do harm. They follow from the record of its command alone."""

from collections.abc import Iterable

from loadeval.analysis.run import Run
from loadeval.core.progress import DrillRun, Period

# A turn is known only by its second, so harm may seem to begin this much early or late.
SLACK_S = 1.0


def period_of(run: Run, drill: DrillRun) -> Period:
    """A command that failed can have caused only what began while it ran."""
    if drill.failure and drill.ended_s is not None:
        return Period(drill.at_s, drill.ended_s + SLACK_S)
    keys = next(each for each in run.scenario.drills if each.name == drill.name)
    return Period(drill.at_s, drill.at_s + keys.recover_within)


def drill_periods(run: Run) -> list[Period]:
    """In order, with those that meet joined."""
    return united(period_of(run, drill) for drill in run.progress.drills if drill.has_started)


def united(periods: Iterable[Period]) -> list[Period]:
    joined: list[Period] = []
    for period in sorted(periods, key=lambda period: period.start_s):
        if joined and period.start_s <= joined[-1].end_s:
            joined[-1].end_s = max(joined[-1].end_s, period.end_s)
        else:
            joined.append(Period(period.start_s, period.end_s))
    return joined


def in_drill(run: Run, start_s: float, end_s: float) -> bool:
    return any(one.start_s < end_s and start_s < one.end_s for one in drill_periods(run))
