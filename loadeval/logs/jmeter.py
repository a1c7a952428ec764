"""JMeter's CSV: a row for each sample, written as it ends, with the time at which it began."""

from functools import lru_cache

import numpy as np

from loadeval.logs.converter import Converter, outcomes_of
from loadeval.logs.jmeter_nesting import Nesting, Role
from loadeval.logs.requests import MILLISECOND_NS, SECOND_NS, UNKNOWN, Requests
from loadeval.logs.rows import Rows, truth, truth_or_unknown
from loadeval.logs.times import DateOptions, TimeReader
from loadeval.scenario.root import MAX_USERS


class JMeterConverter(Converter):
    def __init__(self, dates: DateOptions) -> None:
        super().__init__(TimeReader("timeStamp", dates))
        self._nesting = Nesting(lambda label: self._label_number(label, True))

    def convert(self, rows: Rows) -> Requests:
        if "SampleCount" in rows:
            cause = "samples are added up in this row; save each sample, not statistics"
            rows.require(rows.numbers("SampleCount") <= 1, "SampleCount", cause)
        self.asks_right |= "right" in rows
        threads = rows.texts("threadName")
        if "Hostname" in rows and "threadName" in rows:
            # Each injector gives its threads the same names.
            threads = list(map(" ".join, zip(rows.texts("Hostname"), threads, strict=True)))
        succeeded = rows.codes("success", truth)
        requests = Requests(
            start_ns=self.times.read(rows),
            elapsed_ns=rows.durations_ns("elapsed"),
            workload=rows.codes("label", self._label_number),
            outcome=outcomes_of(rows, succeeded, "responseCode", "responseMessage"),
            right=rows.codes("right", truth_or_unknown),
            user=np.fromiter(map(self._user_number, threads), np.int64, len(rows)),
            active_users=rows.codes("allThreads", _thread_count),
            line=rows.lines,
        )
        requests = self._without_nested(rows, requests, threads)
        requests.start_ns = self.times.spread(requests.start_ns, requests.line)
        return requests

    def repeated_labels(self) -> list[int]:
        return self._nesting.repeated_labels()

    def _without_nested(self, rows: Rows, requests: Requests, threads: list[str]) -> Requests:
        resolution_ns = MILLISECOND_NS if self.times.has_fractions else SECOND_NS
        roles = self._nesting.roles(rows, requests, threads, resolution_ns)
        if not roles.any():
            return requests
        transactions = roles == Role.TRANSACTION
        labels = rows.only(transactions).texts("label")
        requests.workload[transactions] = [self._label_number(label, True) for label in labels]
        self.leave_out("sub_sample", requests[roles == Role.SUB_SAMPLE])
        self.leave_out("transaction", requests[roles == Role.EMPTY_TRANSACTION])
        return requests[transactions | (roles == Role.REQUEST)]


@lru_cache(maxsize=4096)
def _thread_count(text: str) -> int:
    """JMeter writes 0 where it did not count them."""
    try:
        count = float(text.strip() or 0)
    except ValueError:
        count = -1
    if not 0 <= count <= MAX_USERS:
        raise ValueError("is not a number of threads")
    return int(count) or UNKNOWN
