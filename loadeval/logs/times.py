"""A log's column of times, as nanoseconds since 1970."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from functools import lru_cache
from typing import Literal, get_args

import numpy as np

from loadeval.core.counts import Array
from loadeval.logs.requests import MILLISECOND_NS, SECOND_NS
from loadeval.logs.rows import Rows

DateOrder = Literal["ymd", "dmy", "mdy"]
# Later times are held at this one, in the year 2223, so that no sum of nanoseconds overflows.
LATEST_NS = 8 * 10**18
# A number above each bound counts this many nanoseconds. Each bound is 2001 or earlier in its own
# unit. Smaller numbers can only be milliseconds from the start of the test.
_UNITS_NS = ((1e17, 1), (1e14, 1000), (1e11, MILLISECOND_NS), (1e9, SECOND_NS))
_DATE_AND_TIME = re.compile(
    r"^ *(\d{1,4}[-/.]\d\d?[-/.]\d{1,4}[T ]+\d\d?:\d\d):(\d\d)(?:[.,:](\d{1,9}))?"
    r" *(Z|UTC|GMT|[-+]\d\d:?(?:\d\d)?|) *$",
    re.MULTILINE | re.ASCII,
)
_NOT_A_TIME = "is not a time; write milliseconds since 1970, or such as 2025-03-14 15:09:26.535"
# Its multiples fall evenly within a whole, whichever of them are taken.
_GOLDEN_RATIO = 0.618033988749895


@dataclass(frozen=True)
class DateOptions:
    zone: tzinfo | None = None  # This is the zone of dates that name none.
    order: DateOrder | None = None


class TimeReader:
    """The first rows settle how the times are written. One wild time cannot change that."""

    def __init__(self, column: str, options: DateOptions) -> None:
        self._column, self._zone, self._order = column, options.zone, options.order
        self._are_dates: bool | None = None
        self._unit_ns = 0
        self._minute_s = lru_cache(maxsize=4096)(self._read_minute)
        self.has_fractions = False  # Some time has been finer than a second.
        self.assumed_utc = False

    def read(self, rows: Rows) -> Array:
        if self._are_dates is None:
            dates = sum(":" in text for text in rows.texts(self._column))
            self._are_dates = 2 * dates > len(rows)
        return self._dates(rows) if self._are_dates else self._numbers(rows)

    def spread(self, times_ns: Array, lines: Array) -> Array:
        """Times in whole seconds are spread over their second.

        Left at its start, users who waited one after another would seem to have waited together.
        """
        if self.has_fractions:
            return times_ns
        return times_ns + (lines * _GOLDEN_RATIO % 1 * 1000).astype(np.int64) * MILLISECOND_NS

    def _numbers(self, rows: Rows) -> Array:
        numbers = rows.numbers(self._column, _NOT_A_TIME)
        if not self._unit_ns:
            rounded = np.array(["e" in text.casefold() for text in rows.texts(self._column)])
            cause = "was rounded by a spreadsheet; import the file that the tool wrote"
            rows.require(~rounded, self._column, cause)
            middle = np.median(numbers)
            units_ns = (unit_ns for least, unit_ns in _UNITS_NS if middle > least)
            self._unit_ns = next(units_ns, MILLISECOND_NS)
        self.has_fractions |= self._unit_ns < SECOND_NS or bool((numbers % 1).any())
        # A float holds such times exactly in microseconds, but not in nanoseconds.
        micros = np.clip(numbers, 0, LATEST_NS / self._unit_ns) * (self._unit_ns / 1000)
        return np.asarray(np.rint(micros), np.int64) * 1000

    def _dates(self, rows: Rows) -> Array:
        texts = rows.texts(self._column)
        parts = _DATE_AND_TIME.findall("\n".join(texts))
        if len(parts) != len(texts):
            fits = [bool(_DATE_AND_TIME.fullmatch(text)) for text in texts]
            rows.refuse(fits.index(False), self._column, _NOT_A_TIME)
        times_ns = []
        for row, (minute, second, fraction, zone) in enumerate(parts):
            try:
                whole_s = self._minute_s(minute, zone) + int(second)
            except ValueError as error:
                rows.refuse(row, self._column, str(error))
            times_ns.append(whole_s * SECOND_NS + int(fraction.ljust(9, "0")))
        self.has_fractions = self.has_fractions or any(part[2] for part in parts)
        return np.array(times_ns, np.int64)

    def _read_minute(self, minute: str, zone: str) -> int:
        *date, hour, minutes = re.findall(r"\d+", minute)
        orders = [self._order] if self._order else get_args(DateOrder)
        readings = dict(_readings(date, f"{hour:0>2}:{minutes}{zone.strip('UTCGM')}", orders))
        if not readings:
            order = f" in the order {self._order}; pass the right --date-order"
            raise ValueError("is not a date" + (order if self._order else ""))
        if len(readings) > 1:
            choices = " or ".join(readings)
            raise ValueError(f"can be read in more than one way; pass --date-order {choices}")
        self._order, moment = readings.popitem()
        if not moment.tzinfo:
            self.assumed_utc |= not (zone or self._zone)
            moment = moment.replace(tzinfo=UTC if zone else self._zone or UTC)
        return min(max(int(moment.timestamp()), 0), LATEST_NS // SECOND_NS)


def _readings(
    date: list[str], clock: str, orders: Iterable[DateOrder]
) -> Iterator[tuple[DateOrder, datetime]]:
    for order in orders:
        year, month, day = (date[order.index(part)] for part in "ymd")
        century = "20" if len(year) == 2 else ""
        # Most orders are expected not to fit.
        with suppress(ValueError):
            yield order, datetime.fromisoformat(f"{century}{year}-{month:0>2}-{day:0>2}T{clock}")
