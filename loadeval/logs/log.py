"""A whole log, read and sorted: its workloads, its span and gaps, and its requests as a run's."""

from collections import Counter
from collections.abc import Collection, Iterator
from datetime import UTC, datetime, timedelta
from math import ceil
from typing import BinaryIO

import numpy as np

from loadeval.core import measures
from loadeval.core.counts import Array
from loadeval.core.errors import InputError
from loadeval.logs.converter import Converter
from loadeval.logs.extent import find_extent
from loadeval.logs.jmeter import JMeterConverter
from loadeval.logs.k6 import K6Converter
from loadeval.logs.labels import OTHER_LABELS, choose_workloads
from loadeval.logs.layout import Tool
from loadeval.logs.log_file import LogFile
from loadeval.logs.requests import (
    CUT_OFF,
    MILLISECOND_NS,
    OUTCOME_CODES,
    SECOND_NS,
    UNKNOWN,
    Requests,
)
from loadeval.logs.sorting import SortedRequests
from loadeval.logs.survey import Survey
from loadeval.logs.times import DateOptions
from loadeval.messages.phrase import Phrase, phrase

_EPOCH = datetime.fromtimestamp(0, UTC)
# A tool takes up to this long to stop. A socket that was closed earlier was not closed by that.
_STOPPING_NS = 10 * SECOND_NS
# Each user's latencies are kept for each workload, and the judging holds them all in memory.
_MOST_USERS_BY_WORKLOADS = 3000
# Where there are this many times more names than ever ran at once, or hardly more turns than names,
# a name stands for a visit and not for a user, and has too few turns for a weight of its own.
_NAMES_FOR_VISITS, _LEAST_TURNS_EACH = 10, 2


class Log:
    def __init__(
        self, file: LogFile, spill: BinaryIO, dates: DateOptions, gated: Collection[str]
    ) -> None:
        """`spill` is an empty file to sort in. The labels in `gated` are never pooled."""
        self._file = file
        is_jmeter = file.layout.tool is Tool.JMETER
        self._converter: Converter = JMeterConverter(dates) if is_jmeter else K6Converter(dates)
        self._sorted = SortedRequests(file.read(self._converter.convert), spill)
        if not self._sorted.count:
            what = "requests" if is_jmeter else "rows of http_req_duration, outside setup"
            raise InputError(f"{file.path}: the log has no {what}, so there is nothing to judge")
        self._extent = find_extent(file.path, self._sorted)
        self._origin_ns = self._extent.first_start_ns // MILLISECOND_NS * MILLISECOND_NS
        self.started = _EPOCH + timedelta(milliseconds=self._origin_ns // MILLISECOND_NS)
        self._is_repeated = np.zeros(len(self._converter.labels), bool)
        self._is_repeated[self._converter.repeated_labels()] = True

        self._survey = survey = Survey(self._by_label(), len(self._converter.labels))
        if not survey.requests.any():
            raise InputError(f"{file.path}: the log has only transactions that repeat stray rows")
        last_active_s = (self._converter.last_active_ns - self._origin_ns) // SECOND_NS
        self.gaps = survey.silences.gaps(last_active_s)
        # Even a log of one instant needs a window.
        last_ms = max(ceil(survey.end_ns / MILLISECOND_NS), 1)
        self.span_s = max([last_ms / 1000, *(gap.end_s for gap in self.gaps)])
        self.users = survey.most_users or len(self._converter.users) or 1
        self.timeout_s = survey.timeout_s

        self._counts = self._by_name(survey.requests)
        self.workloads = choose_workloads(self._counts, gated)
        self._places = {name: place for place, name in enumerate(self.workloads)}
        self.rows = self._by_workload(self._counts)
        self.judged = set(self._by_workload(self._by_name(survey.verdicts)))
        self._has_blank_column = self._converter.asks_right and not self.judged
        if self._has_blank_column:  # It was asked for and cannot be seen, which must not pass.
            self.judged = {self.workloads[0]}
        self._converter.leave_out("stray_time", self._extent.strays)

    @property
    def left_out(self) -> Counter[tuple[str, str]]:
        """The rows that are no turns. It is whole once `requests` has been read to its end."""
        return self._converter.left_out

    @property
    def shortfall(self) -> Phrase | None:
        return self._converter.shortfall()

    def requests(self) -> Iterator[Requests]:
        """In order, with the run's times and workloads. Read it only once."""
        # A label that is in no workload is either pooled, or has no request left.
        pooled = self._places.get(OTHER_LABELS, UNKNOWN)
        places = np.array(
            [self._places.get(label.name, pooled) for label in self._converter.labels]
        )
        user_numbers = self._followed_users()
        for batch in self._by_label(counts_repeats=True):
            batch.workload, batch.user = places[batch.workload], user_numbers[batch.user]
            closed_early = batch.end_ns < self._survey.end_ns - _STOPPING_NS
            batch.outcome[batch.has_outcome(CUT_OFF) & closed_early] = OUTCOME_CODES["closed"]
            self._converter.leave_out(CUT_OFF, batch[batch.has_outcome(CUT_OFF)])
            yield batch

    def notes(self) -> Iterator[Phrase]:
        """What was assumed or left out, which the reader of the verdict should know."""
        if self._file.layout.is_assumed:
            yield phrase("logs.no_header")
        if self._file.cut_at:
            yield phrase("logs.cut_short", line=self._file.cut_at)
        if len(strays := self._extent.strays):
            yield phrase("logs.strays", count=len(strays), line=int(strays.line.min()))
        if self._converter.times.assumed_utc:
            yield phrase("logs.no_zone")
        if OTHER_LABELS in self._places:
            share = self.rows[OTHER_LABELS] / self.rows.total()
            yield phrase("logs.pooled", share=share, name=OTHER_LABELS)
        if self._has_blank_column:
            yield phrase("logs.blank_right")
        yield from self._converter.notes()

    def _by_label(self, counts_repeats: bool = False) -> Iterator[Requests]:
        for batch in self._sorted.between(self._extent.first_start_ns, self._extent.last_start_ns):
            batch.start_ns -= self._origin_ns
            repeated = self._is_repeated[batch.workload]
            if counts_repeats:
                self._converter.leave_out("transaction", batch[repeated])
            yield batch[~repeated] if repeated.any() else batch

    def _by_name(self, by_label: Array) -> Counter[str]:
        counts: Counter[str] = Counter()
        for label, count in zip(self._converter.labels, by_label.tolist(), strict=True):
            counts[label.name] += count
        return +counts

    def _by_workload(self, by_name: Counter[str]) -> Counter[str]:
        counts: Counter[str] = Counter()
        for name, count in by_name.items():
            counts[name if name in self._places else OTHER_LABELS] += count
        return counts

    def _followed_users(self) -> Array:
        """For each user its number in the record, and one more entry for UNKNOWN to index.

        Those that are followed are drawn by chance, since the first to appear may all belong to one
        thread group or one injector.
        """
        names = len(self._converter.users)
        numbers = np.full(names + 1, UNKNOWN)
        are_users = names <= _NAMES_FOR_VISITS * self.users
        if are_users and _LEAST_TURNS_EACH * names <= self.rows.total():
            count = min(names, measures.MAX_USERS, _MOST_USERS_BY_WORKLOADS // len(self.workloads))
            numbers[np.random.default_rng(0).permutation(names)[:count]] = np.arange(count)
        return numbers
