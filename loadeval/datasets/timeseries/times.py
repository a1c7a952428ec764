"""A column of times, as seconds: durations, epoch times, or dates in their usual spellings."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from loadeval.datasets.tables.amounts import (
    MAX_CELL_LENGTH,
    BadCell,
    is_number,
    read_amounts,
    seconds_in,
)
from loadeval.scenario.base import DAY_S

# No test lasts ten years, so a wider span comes from a misread cell.
MAX_SPAN_S = 3660 * DAY_S
# A time since 1970 above each bound is in nanoseconds, microseconds or milliseconds. Each bound is
# 1973 in its own unit, and thousands of years ahead in the next larger one.
_EPOCH_UNITS_PER_S = ((1e17, 1e9), (1e14, 1e6), (1e11, 1e3))
# A spreadsheet's dates, shown as numbers, count days from 1900. These are 1998 and 2099.
_FIRST_SHEET_DAY, _LAST_SHEET_DAY = 36_000, 73_000
# As seconds, such numbers would span only a few minutes, at more than 20 readings a second.
_MAX_SHEET_SPAN, _MAX_SHEET_SPACING = 400, 0.05
_CLOCK = re.compile(
    r"t?(\d+):([0-5]\d)(?::([0-6]\d(?:[.,]\d+)?))? ?(?:([ap])\.?m\.?)? ?"
    r"(?:z|utc|gmt)? ?(?:([-+])(\d\d?):?(\d\d)?(?!\d))?"
)
_COMPACT = re.compile(r"^(\d{8})[t_ -](\d\d)(\d\d)(\d\d)")
_BARE_DATE = re.compile(r"\d\d?\.\d\d?\.\d{2,4}|20\d\d[01]\d[0-3]\d")
_WEEKDAY = re.compile(r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|\bat\b")
_DATES = (
    "%Y %m %d",
    "%Y%m%d",
    "%d %m %Y",
    "%m %d %Y",
    "%d %m %y",
    "%m %d %y",
    "%y %m %d",
    "%d %b %Y",
    "%b %d %Y",
    "%d %B %Y",
    "%B %d %Y",
    "%d %b %y",
    "%Y %b %d",
)
_ADVICE = "write seconds, or a date such as 2025-03-14 15:09:26"


def read_times(
    name: str, texts: Sequence[str], decimal: str | None, usual: str | None
) -> NDArray[np.float64]:
    if is_number(texts[0]) and not _BARE_DATE.fullmatch(texts[0]):
        seconds = _from_numbers(name, texts, decimal, usual)
    else:
        seconds = _from_dates(texts)
    if np.ptp(seconds) > MAX_SPAN_S:
        farthest = int(np.argmax(np.abs(seconds - np.median(seconds))))
        raise BadCell(farthest, "is years away from the other times")
    return seconds


def _from_numbers(
    name: str, texts: Sequence[str], decimal: str | None, usual: str | None
) -> NDArray[np.float64]:
    values, unit, _ = read_amounts("", texts, decimal, usual)
    if unit == "s":
        return values
    if unit or not texts[-1][-1].isdigit():
        raise BadCell(len(texts) - 1, f"is not a time; {_ADVICE}")
    middle = float(np.median(values))
    for least, per_s in _EPOCH_UNITS_PER_S:
        if middle > least:
            return values / per_s
    for word in re.findall(r"[^\W\d_]+", name.casefold()):
        if scale := seconds_in(word):
            return values * scale
    return values * DAY_S if _are_sheet_dates(values) else values


def _are_sheet_dates(values: NDArray[np.float64]) -> bool:
    first, last = values.min(), values.max()
    if not _FIRST_SHEET_DAY < first < last < min(first + _MAX_SHEET_SPAN, _LAST_SHEET_DAY):
        return False
    if np.median(np.diff(np.unique(values))) >= _MAX_SHEET_SPACING:
        raise BadCell(0, "may be a spreadsheet's date or seconds; name the column days or seconds")
    return True


def _from_dates(texts: Sequence[str]) -> NDArray[np.float64]:
    dates: dict[str, int] = {}  # This is each date as written, and the first row that has it.
    rows, clocks = np.empty(len(texts), int), np.zeros(len(texts))
    for index, text in enumerate(texts):
        date = normalize("NFKC", text[:MAX_CELL_LENGTH]).casefold()
        date = _COMPACT.sub(r"\1 \2:\3:\4", date)
        if clock := _CLOCK.search(date):
            clocks[index] = _seconds_after_midnight(clock)
            date = date.replace(clock[0], " ")
        rows[index] = dates.setdefault(date, index)
    if not "".join(dates).strip():
        if (back := np.flatnonzero(np.diff(clocks) < -DAY_S / 2)).size:
            raise BadCell(int(back[0]) + 1, "passes midnight with no date; add the dates")
        return clocks
    # Every spelling is tried, and gives a reading if all the dates fit it.
    readings, failed_at = [], 0
    for spelling in _DATES:
        days = np.zeros(len(texts))
        for date, first in dates.items():
            if (day := _midnight(date, spelling)) is None:
                failed_at = max(failed_at, first)
                break
            days[first] = day
        else:
            readings.append(days[rows] + clocks)
    if not readings:
        raise BadCell(failed_at, f"is not a time spelt like the others; {_ADVICE}")
    # Day and month swapped would put a month's hole between one day and the next.
    best = min(readings, key=np.ptp)
    differ = any(np.ptp(reading - best) for reading in readings)
    if differ and np.median(np.diff(np.unique(best))) >= DAY_S:
        raise BadCell(0, f"could have its day or its month first; {_ADVICE}")
    return best


def _seconds_after_midnight(clock: re.Match[str]) -> float:
    """This is in UTC where the time names its zone."""
    hour, minute, second, half_of_day, sign, zone_hour, zone_minute = clock.groups("")
    hours = int(hour)
    if half_of_day:
        hours = hours % 12 + (12 if half_of_day == "p" else 0)
    zone_minutes = 60 * int(zone_hour or 0) + int(zone_minute or 0)
    minutes = 60 * hours + int(minute) + (zone_minutes if sign == "-" else -zone_minutes)
    return 60 * minutes + float(second.replace(",", ".") or 0)


def _midnight(date: str, spelling: str) -> float | None:
    parts = re.findall(r"\d+|[a-z]+", _WEEKDAY.sub(" ", date))
    # Most spellings are expected not to fit.
    with suppress(ValueError):
        return datetime.strptime(" ".join(parts), spelling).replace(tzinfo=UTC).timestamp()
    return None
