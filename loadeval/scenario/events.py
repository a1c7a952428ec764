"""The `events` keys: what is excused, and who is told."""

import re
from datetime import UTC, date, datetime, time, timedelta
from math import ceil, floor
from typing import Annotated

from msgspec import Meta, field

from loadeval.core.errors import suggest
from loadeval.scenario.base import Seconds, Section, Span
from loadeval.scenario.target import check_url

KINDS = ("crash", "hang", "errors", "wrong_answers", "slowdown")
DAY_S = 86400
_CLOCK = r"(?:(\d{4}-\d\d-\d\d)[ t])?(\d\d?):(\d\d)(?::(\d\d))?\s*(?:z|utc)?"
_CLOCKS = re.compile(rf"(?:daily\s+)?{_CLOCK}\s*\.\.\s*{_CLOCK}")
Period = tuple[float, float]


class Events(Section, kw_only=True):
    maintenance: Annotated[list[str], Meta(max_length=100)] = []
    allow: dict[str, Annotated[int, Meta(ge=0)]] = {}  # how many events of each kind may pass
    allow_up_to: Seconds = field(default_factory=lambda: Seconds(300))  # and how long each may last
    webhook: str | None = None

    def __post_init__(self) -> None:
        for kind in self.allow:
            if kind not in KINDS:
                raise ValueError(f"unknown key 'allow.{kind}'; {suggest(kind, KINDS)}")
        Maintenance(self, datetime.fromtimestamp(0, UTC))
        if self.webhook is not None:
            check_url(self.webhook, "http", "https")


class Maintenance:
    """The scenario's maintenance periods, in the run time of a run that began at `started`."""

    def __init__(self, events: Events, started: datetime) -> None:
        self._rules = [_parse(text, started.astimezone(UTC)) for text in events.maintenance]

    def periods(self, start_s: float, end_s: float) -> list[Period]:
        """The periods that touch this span, in order and whole; those that meet are joined."""
        found: list[Period] = []
        for low, high, daily in self._rules:
            first, last = ceil((start_s - high) / DAY_S), floor((end_s - low) / DAY_S)
            days = range(first, last + 1) if daily else [0] * (first <= 0 <= last)
            found += [(low + day * DAY_S, high + day * DAY_S) for day in days]
        joined: list[Period] = []
        for low, high in sorted(found):
            if joined and low <= joined[-1][1]:
                joined[-1] = (joined[-1][0], max(high, joined[-1][1]))
            else:
                joined.append((low, high))
        return joined

    def covers(self, start_s: float, end_s: float, slack_s: float = 0.0) -> bool:
        """Whether the whole span is in maintenance, give or take `slack_s` at each end."""
        periods = self.periods(start_s, end_s)
        return any(low - slack_s <= start_s and end_s <= high + slack_s for low, high in periods)

    def touches(self, start_s: float, end_s: float) -> bool:
        """Whether any of the span is in maintenance."""
        return any(low < end_s and start_s < high for low, high in self.periods(start_s, end_s))


def _parse(text: str, started: datetime) -> tuple[float, float, bool]:
    """Start and end in run time, and whether the period comes again every day."""
    try:
        if clocks := _CLOCKS.fullmatch(text.strip().lower()):
            day, end_day = clocks[1], clocks[5]
            if end_day and not day:
                raise ValueError("its start has no date")
            start = _moment(clocks.groups()[:4], started.date())
            end = _moment(clocks.groups()[4:], start.date())
            if end < start and not end_day:
                end += timedelta(days=1)
            low, high = (start - started).total_seconds(), (end - started).total_seconds()
        else:
            span = Span.parse(text)
            low, high = span.low, span.high
        if high <= low:
            raise ValueError("it must end after it starts")
    except (ValueError, OverflowError) as error:
        raise ValueError(
            f"maintenance: '{text}' is not a period ({str(error).partition(';')[0]}); write it "
            "like '2h..2h30m', 'daily 03:00..03:30' or '2030-01-31 03:00..03:30', in UTC"
        ) from None
    return low, high, bool(clocks and not clocks[1])


def _moment(parts: tuple[str | None, ...], default: date) -> datetime:
    day = date.fromisoformat(parts[0]) if parts[0] else default
    hour, minute, second = (int(part or 0) for part in parts[1:])
    return datetime.combine(day, time(hour, minute, second), UTC)
