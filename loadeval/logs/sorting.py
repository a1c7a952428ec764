"""Puts any number of requests in the order of their starts, with a file to hold them.

JMeter writes a row as its request ends, and logs of several injectors may be joined in any order.
This is an external merge sort: sorted runs go to the file, and are read back side by side.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import BinaryIO

import numpy as np

from loadeval.core.counts import Array
from loadeval.logs.requests import Requests

# About this many requests are in memory at once.
RUN_LENGTH = 200_000
# Each run is indexed by the start of the first request of each of this many pages.
_PAGES = 200
# These are the types of the columns of `Requests`, in their order.
_STORED = np.dtype("i8,i8,i4,i2,i1,i4,i4,i8")


@dataclass
class _Run:
    first: int  # This is the place in the file of its first request.
    length: int
    page_starts_ns: Array
    last_start_ns: int


class SortedRequests:
    def __init__(self, batches: Iterable[Requests], file: BinaryIO) -> None:
        """`file` must be empty, and open for writing and reading."""
        self._file, self._page_length = file, RUN_LENGTH // _PAGES
        self._runs: list[_Run] = []
        self.count = 0
        held: list[Requests] = []
        held_count = 0
        for batch in filter(len, batches):
            held.append(batch)
            held_count += len(batch)
            if held_count >= RUN_LENGTH:
                self._write(Requests.joined(held))
                held, held_count = [], 0
        if held:
            self._write(Requests.joined(held))

    def ends(self, count: int) -> tuple[Requests, Requests]:
        """The earliest and the latest this many requests, each in order."""
        earliest = latest = Requests.joined([])
        for run in self._runs:
            head, tail = self._read(run, 0, count), self._read(run, run.length - count, run.length)
            earliest = Requests.joined([earliest, head]).by_start()[:count]
            latest = Requests.joined([latest, tail]).by_start()[-count:]
        return earliest, latest

    def between(self, first_ns: int, last_ns: int) -> Iterator[Requests]:
        """The requests that start from `first_ns` to `last_ns` inclusive, in sorted batches."""
        pages_ns = np.sort(np.concatenate([run.page_starts_ns for run in self._runs]))
        cuts_ns = np.unique(pages_ns[::_PAGES])
        cuts_ns = cuts_ns[(cuts_ns > first_ns) & (cuts_ns <= last_ns)]
        for low_ns, high_ns in pairwise([first_ns, *cuts_ns.tolist(), last_ns + 1]):
            runs = (run for run in self._runs if run.last_start_ns >= low_ns)
            yield Requests.joined([self._part(run, low_ns, high_ns) for run in runs]).by_start()

    def _part(self, run: _Run, low_ns: int, high_ns: int) -> Requests:
        low, high = np.searchsorted(run.page_starts_ns, [low_ns, high_ns]).tolist()
        pages = self._read(run, (low - 1) * self._page_length, high * self._page_length)
        return pages[slice(*np.searchsorted(pages.start_ns, [low_ns, high_ns]))]

    def _write(self, requests: Requests) -> None:
        requests = requests.by_start()
        stored = np.empty(len(requests), _STORED)
        for name, column in zip(_STORED.names or (), requests.columns, strict=True):
            stored[name] = column
        self._file.write(stored.tobytes())
        page_starts_ns = requests.start_ns[:: self._page_length].copy()
        last_start_ns = int(requests.start_ns[-1])
        self._runs.append(_Run(self.count, len(requests), page_starts_ns, last_start_ns))
        self.count += len(requests)

    def _read(self, run: _Run, start: int, stop: int) -> Requests:
        start, stop = max(start, 0), min(stop, run.length)
        self._file.seek((run.first + start) * _STORED.itemsize)
        stored = np.frombuffer(self._file.read((stop - start) * _STORED.itemsize), _STORED)
        return Requests(*(stored[name].astype(np.int64) for name in _STORED.names or ()))
