"""The periods of `events.maintenance`, in run time."""

import re
from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta
from math import ceil, floor
from typing import NamedTuple

from loadeval.core.progress import Period
from loadeval.scenario.base import DAY_S, Span

_CLOCK = r"(?:(\d{4}-\d\d-\d\d)[ t])?(\d\d?):(\d\d)(?::(\d\d))?\s*(?:z|utc)?"
_CLOCKS = re.compile(rf"(?:daily\s+)?{_CLOCK}\s*\.\.\s*{_CLOCK}")


class _Schedule(NamedTuple):
    """One entry of `maintenance`, in run time."""

    start_s: float
    end_s: float
    is_daily: bool

    def periods(self, start_s: float, end_s: float) -> list[Period]:
        """Its periods that touch this span."""
        first_day = ceil((start_s - self.end_s) / DAY_S)
        last_day = floor((end_s - self.start_s) / DAY_S)
        if not self.is_daily:
            first_day, last_day = max(first_day, 0), min(last_day, 0)
        days = range(first_day, last_day + 1)
        return [Period(self.start_s + day * DAY_S, self.end_s + day * DAY_S) for day in days]


class Maintenance:
    """The scenario's maintenance periods, in the run time of a run that began at `started`."""

    def __init__(self, entries: Sequence[str], started: datetime) -> None:
        """Raises ValueError for an entry that is no period."""
        self._schedules = [_parse(text, started.astimezone(UTC)) for text in entries]

    def periods(self, start_s: float, end_s: float) -> list[Period]:
        """The periods that touch this span, in order and whole; those that meet are joined."""
        found = [period for each in self._schedules for period in each.periods(start_s, end_s)]
        joined: list[Period] = []
        for period in sorted(found, key=lambda period: period.start_s):
            if joined and period.start_s <= joined[-1].end_s:
                joined[-1].end_s = max(period.end_s, joined[-1].end_s)
            else:
                joined.append(period)
        return joined


def _parse(text: str, started: datetime) -> _Schedule:
    try:
        if clocks := _CLOCKS.fullmatch(text.strip().lower()):
            schedule = _by_calendar(clocks, started)
        else:
            span = Span.parse(text)
            schedule = _Schedule(span.low, span.high, is_daily=False)
        if schedule.end_s <= schedule.start_s:
            raise ValueError("it must end after it starts")
    except (ValueError, OverflowError) as error:
        raise ValueError(
            f"maintenance: '{text}' is not a period ({str(error).partition(';')[0]}); write it "
            "like '2h..2h30m', 'daily 03:00..03:30' or '2030-01-31 03:00..03:30', in UTC"
        ) from None
    return schedule


def _by_calendar(clocks: re.Match[str], started: datetime) -> _Schedule:
    """Each of the two clocks has four groups: its date, hour, minute and second."""
    start_parts, end_parts = clocks.groups()[:4], clocks.groups()[4:]
    start_date, end_date = start_parts[0], end_parts[0]
    if end_date and not start_date:
        raise ValueError("its start has no date")
    start = _moment(start_parts, started.date())
    end = _moment(end_parts, start.date())
    if end < start and not end_date:
        # The period runs past midnight.
        end += timedelta(days=1)
    start_s, end_s = (start - started).total_seconds(), (end - started).total_seconds()
    return _Schedule(start_s, end_s, is_daily=not start_date)


def _moment(parts: tuple[str | None, ...], default: date) -> datetime:
    day = date.fromisoformat(parts[0]) if parts[0] else default
    hour, minute, second = (int(part or 0) for part in parts[1:])
    return datetime.combine(day, time(hour, minute, second), UTC)
