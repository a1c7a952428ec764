"""k6's CSV: a row for each value of each metric, with the time at which it was taken.

A request gives a dozen rows. Its `http_req_duration` says all that is needed, and is taken as the
request ends.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from enum import IntEnum
from functools import lru_cache

import numpy as np

from loadeval.core.counts import Array
from loadeval.logs.converter import Converter, outcomes_of
from loadeval.logs.requests import UNKNOWN, Requests
from loadeval.logs.rows import Rows, truth_or_unknown
from loadeval.logs.times import DateOptions, TimeReader
from loadeval.messages.phrase import Phrase, phrase
from loadeval.scenario.root import MAX_USERS

# One of our own runs may fall this far short of its planned load, too.
_MOST_DROPPED_SHARE = 0.1
_OUTSIDE_THE_LOAD = re.compile(r"::(setup|teardown)(::|$)").match
# k6 takes these statuses for success, unless the script says otherwise.
_EXPECTED_STATUSES = range(200, 400)


class _Metric(IntEnum):
    OTHER = 0
    HTTP_REQ_DURATION = 1
    VUS = 2
    CHECKS = 3
    ITERATIONS = 4
    DROPPED_ITERATIONS = 5


_COUNTED = (_Metric.CHECKS, _Metric.ITERATIONS, _Metric.DROPPED_ITERATIONS)


class K6Converter(Converter):
    def __init__(self, dates: DateOptions) -> None:
        super().__init__(TimeReader("timestamp", dates))
        self._vus = UNKNOWN
        self._rows: Counter[_Metric] = Counter()
        self._sums: Counter[_Metric] = Counter()

    def convert(self, rows: Rows) -> Requests:
        metrics = rows.codes("metric_name", _metric_of)
        for metric in _COUNTED:
            if (own := metrics == metric).any():
                self._rows[metric] += int(own.sum())
                self._sums[metric] += int(rows.only(own).numbers("metric_value").sum())
        durations = rows.only(metrics == _Metric.HTTP_REQ_DURATION)
        requests = self._requests(durations) if len(durations) else Requests.joined([])
        requests.active_users = self._active_users(rows.only(metrics == _Metric.VUS), requests.line)
        outside = durations.codes("group", _is_outside_the_load) == 1
        if outside.any():
            self.leave_out("setup", requests[outside])
            return requests[~outside]
        return requests

    def notes(self) -> Iterator[Phrase]:
        checks = self._rows[_Metric.CHECKS]
        if failed := checks - self._sums[_Metric.CHECKS]:
            yield phrase("logs.failed_checks", failed=failed, checks=checks)
        if self._sums[_Metric.DROPPED_ITERATIONS] and not self.shortfall():
            yield phrase("logs.some_dropped", count=self._sums[_Metric.DROPPED_ITERATIONS])

    def shortfall(self) -> Phrase | None:
        done, dropped = self._sums[_Metric.ITERATIONS], self._sums[_Metric.DROPPED_ITERATIONS]
        if dropped > _MOST_DROPPED_SHARE * (done + dropped):
            return phrase("logs.dropped", share=dropped / (done + dropped))
        return None

    def _requests(self, rows: Rows) -> Requests:
        rows = _with_tag(_with_tag(rows, "vu"), "right")
        self.asks_right |= "right" in rows
        elapsed_ns = rows.durations_ns("metric_value")
        return Requests(
            start_ns=self.times.spread(self.times.read(rows), rows.lines) - elapsed_ns,
            elapsed_ns=elapsed_ns,
            workload=rows.codes("name" if "name" in rows else "url", self._label_number),
            outcome=outcomes_of(rows, self._succeeded(rows), "status", "error"),
            right=rows.codes("right", truth_or_unknown),
            user=rows.codes("vu", self._user_number),
            active_users=np.full(len(rows), UNKNOWN),
            line=rows.lines,
        )

    def _succeeded(self, rows: Rows) -> Array:
        succeeded = rows.codes("expected_response", truth_or_unknown)
        if (unsaid := succeeded == UNKNOWN).any():
            succeeded[unsaid] = rows.only(unsaid).codes("status", _is_expected)
        return succeeded

    def _active_users(self, rows: Rows, lines: Array) -> Array:
        """For each of these lines, the last count of VUs above it. k6 writes one a second."""
        if not len(rows):
            return np.full(len(lines), self._vus)
        counts = rows.numbers("metric_value")
        rows.require((counts >= 0) & (counts <= MAX_USERS), "metric_value", "is no count of VUs")
        if counts.any():
            times_ns = self.times.read(rows)[counts > 0]
            self.last_active_ns = max(self.last_active_ns, int(times_ns.max()))
        # A request shows that somebody was running, whatever was counted a moment before.
        known = np.append(self._vus, np.where(counts > 0, counts, UNKNOWN)).astype(np.int64)
        self._vus = int(known[-1])
        return known[np.searchsorted(rows.lines, lines)]


def _with_tag(rows: Rows, tag: str) -> Rows:
    """Gives a tag a column. k6 writes those that have none as `name=value&name=value`."""
    cells = list(map("&".join, zip(rows.texts("extra_tags"), rows.texts("metadata"), strict=True)))
    if tag in rows or f"{tag}=" not in "".join(cells):
        return rows
    found = [re.search(rf"(?:^|&){tag}=([^&]*)", cell) for cell in cells]
    if not any(found):
        return rows
    widened = [[*row, one[1] if one else ""] for row, one in zip(rows.cells, found, strict=True)]
    return replace(rows, places={**rows.places, tag: len(rows.cells[0])}, cells=widened)


@lru_cache(maxsize=1024)
def _metric_of(name: str) -> int:
    return int(_Metric.__members__.get(name.strip().upper(), _Metric.OTHER))


@lru_cache(maxsize=1024)
def _is_outside_the_load(group: str) -> int:
    return int(bool(_OUTSIDE_THE_LOAD(group.strip())))


def _is_expected(status: str) -> int:
    if not status.strip().isdecimal():
        raise ValueError("does not say whether the request failed; keep k6's system tag `status`")
    return int(int(status) in _EXPECTED_STATUSES)
