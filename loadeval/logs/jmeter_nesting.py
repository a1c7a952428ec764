"""Finds the rows of a JMeter log that repeat other rows, so that nothing is counted twice.

A *sub-sample* is a redirect or an embedded resource. It follows its parent, which covers its time,
and is named after it: `home-0`, `home-1`. The parent is what the user waited for, and is kept.

A *transaction* adds up several requests. They come before it, or after it, or are not in the log at
all, as the controller's "Generate parent sample" and the log's settings have it. Its rows are kept
only where they are all that there is. For each label, most of its rows decide that.
"""

import re
from collections import Counter, deque
from collections.abc import Callable, Iterator
from enum import IntEnum

import numpy as np

from loadeval.core.counts import Array
from loadeval.logs.converter import MOST_USER_NAMES
from loadeval.logs.requests import MILLISECOND_NS, Requests
from loadeval.logs.rows import Rows

_TRANSACTION = "Number of samples in transaction"
_EMPTY_TRANSACTION = f"{_TRANSACTION} : 0,"
_IS_NUMBERING = re.compile(r"(-\d+)+").fullmatch
# A row's start and its length are each rounded, so ends may differ by this many of their steps.
_ROUNDING_STEPS = 2
# Transactions nest only so deep, and those that a thread wrote earlier than these are over.
_MOST_OPEN = 8
# A thread writes a row and those that repeat it at once, so few of other threads' lie between.
_BATCHES_REMEMBERED = 4

# These are a request's label, start and end.
_Request = tuple[str, int, int]
# These are a transaction's label number, start, end with its pauses, and length without them.
_Transaction = tuple[int, int, int, int]
# These are the threads, labels, starts and ends of a batch of plain requests.
_Batch = tuple[list[str], list[str], Array, Array]


class Role(IntEnum):
    REQUEST = 0
    SUB_SAMPLE = 1
    TRANSACTION = 2
    EMPTY_TRANSACTION = 3


class Nesting:
    """It must be given the rows in the order of the log, in which each thread's are in turn."""

    def __init__(self, transaction_number: Callable[[str], int]) -> None:
        self._transaction_number = transaction_number
        # These three are by thread.
        self._last: dict[str, _Request] = {}
        self._in_sub_samples: set[str] = set()
        self._open: dict[str, list[_Transaction]] = {}
        self._passed_over: deque[_Batch] = deque(maxlen=_BATCHES_REMEMBERED)
        # These count each label's transactions, and those of them whose requests were found.
        self._seen: Counter[int] = Counter()
        self._repeating: Counter[int] = Counter()

    def repeated_labels(self) -> list[int]:
        return [label for label, seen in self._seen.items() if 2 * self._repeating[label] >= seen]

    def roles(
        self, rows: Rows, requests: Requests, threads: list[str], resolution_ns: int
    ) -> Array:
        # Threads' names may never repeat, so what is kept by thread must be bounded.
        if len(self._last) + len(self._open) > 2 * MOST_USER_NAMES:
            self._last, self._in_sub_samples, self._open = {}, set(), {}
        labels, messages = rows.texts("label"), rows.texts("responseMessage")
        roles, slack_ns = np.full(len(rows), Role.REQUEST), _ROUNDING_STEPS * resolution_ns
        # Most logs have neither kind of row, and need not be followed one row at a time.
        has_transactions = _TRANSACTION in "".join(messages)
        has_sub_samples = self._in_sub_samples or "-0\n" in "\n".join([*labels, ""])
        if not (has_transactions or has_sub_samples or self._open):
            self._passed_over.append((threads, labels, requests.start_ns, requests.end_ns))
            return roles
        while self._passed_over:
            its_threads, its_labels, starts_ns, ends_ns = self._passed_over.popleft()
            self._last.update(zip(its_threads, _spans(its_labels, starts_ns, ends_ns), strict=True))
        spans = _spans(labels, requests.start_ns, requests.end_ns)
        pauses_ns = [0] * len(rows)
        if has_transactions and "IdleTime" in rows:
            pauses_ns = (rows.numbers("IdleTime") * MILLISECOND_NS).tolist()
        for row, (thread, message, span) in enumerate(zip(threads, messages, spans, strict=True)):
            if message.startswith(_EMPTY_TRANSACTION):
                roles[row] = Role.EMPTY_TRANSACTION
            elif message.startswith(_TRANSACTION):
                roles[row] = Role.TRANSACTION
                self._note_transaction(thread, span, int(pauses_ns[row]))
            elif self._is_sub_sample(thread, span, slack_ns):
                roles[row] = Role.SUB_SAMPLE
            else:
                self._note_request(thread, span)
        return roles

    def _note_transaction(self, thread: str, span: _Request, pauses_ns: int) -> None:
        label, start_ns, end_ns = span
        number, length_ns = self._transaction_number(label), end_ns - start_ns
        self._seen[number] += 1
        if last := self._last.get(thread):
            _, last_start_ns, last_end_ns = last
            # The thread's last request was written before it, and yet did not begin before it.
            if last_start_ns >= start_ns and last_end_ns - last_start_ns <= length_ns:
                self._repeating[number] += 1
                return
        earlier = self._open.get(thread, [])[-_MOST_OPEN:]
        self._open[thread] = [*earlier, (number, start_ns, end_ns + pauses_ns, length_ns)]

    def _note_request(self, thread: str, span: _Request) -> None:
        _, start_ns, end_ns = self._last[thread] = span
        self._in_sub_samples.discard(thread)
        for number, first_ns, last_ns, length_ns in self._open.pop(thread, ()):
            # It was written after the transaction, and yet began before that had ended.
            is_inside = first_ns <= start_ns < last_ns - MILLISECOND_NS
            self._repeating[number] += is_inside and end_ns - start_ns <= length_ns

    def _is_sub_sample(self, thread: str, span: _Request, slack_ns: int) -> bool:
        label, start_ns, end_ns = span
        if thread not in self._last:
            return False
        parent, parent_start_ns, parent_end_ns = self._last[thread]
        if not label.startswith(parent):
            return False
        ending = label.removeprefix(parent)
        is_named = ending == "-0" or (thread in self._in_sub_samples and _IS_NUMBERING(ending))
        is_inside = parent_start_ns - slack_ns <= start_ns and end_ns <= parent_end_ns + slack_ns
        if is_named and is_inside:
            self._in_sub_samples.add(thread)
            return True
        return False


def _spans(labels: list[str], starts_ns: Array, ends_ns: Array) -> Iterator[_Request]:
    return zip(labels, starts_ns.tolist(), ends_ns.tolist(), strict=True)
