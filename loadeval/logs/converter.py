"""What reading JMeter's rows and k6's have in common."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from loadeval.core.counts import Array
from loadeval.logs.failures import outcome_of_failure
from loadeval.logs.labels import OTHER_LABELS, name_of
from loadeval.logs.requests import OK, UNKNOWN, Requests
from loadeval.logs.rows import Rows
from loadeval.logs.times import TimeReader
from loadeval.messages.phrase import Phrase

# Labels and users may never repeat, so only this many of each are told apart.
_MOST_LABELS, MOST_USER_NAMES = 20_000, 100_000


class Label(NamedTuple):
    name: str
    is_transaction: bool = False


class Converter(ABC):
    """Turns rows into requests, whose `workload` is a label's number until all have been read."""

    def __init__(self, times: TimeReader) -> None:
        self.times = times
        self.labels: dict[Label, int] = {}
        self.users: dict[str, int] = {}
        self.asks_right = False
        # These are the rows that are no turns, by their purpose and by "ok" or "failed".
        self.left_out: Counter[tuple[str, str]] = Counter()
        # The tool may show that its users were still running after their last reply.
        self.last_active_ns = 0
        # A cache is far quicker than a call, and most cells repeat.
        self._label_number = lru_cache(maxsize=_MOST_LABELS)(self._number_label)
        self._user_number = lru_cache(maxsize=MOST_USER_NAMES)(self._number_user)

    @abstractmethod
    def convert(self, rows: Rows) -> Requests: ...

    def repeated_labels(self) -> list[int]:
        """The labels whose rows only add up other rows. It is known once all have been read."""
        return []

    def notes(self) -> Iterator[Phrase]:
        """What else the log showed, which its reader should know."""
        return iter(())

    def shortfall(self) -> Phrase | None:
        """Why the tool did not apply the load that it planned, if the log shows that."""
        return None

    def leave_out(self, purpose: str, requests: Requests) -> None:
        answered = int(np.sum(requests.outcome == OK))
        self.left_out += {(purpose, "ok"): answered, (purpose, "failed"): len(requests) - answered}

    def _number_label(self, written: str, is_transaction: bool = False) -> int:
        label = Label(name_of(written), is_transaction)
        if label not in self.labels and len(self.labels) >= _MOST_LABELS:
            label = Label(OTHER_LABELS, is_transaction)
        return self.labels.setdefault(label, len(self.labels))

    def _number_user(self, name: str) -> int:
        if not name or len(self.users) >= MOST_USER_NAMES:
            return self.users.get(name, UNKNOWN)
        return self.users.setdefault(name, len(self.users))


def outcomes_of(rows: Rows, succeeded: Array, code_column: str, message_column: str) -> Array:
    outcomes = np.full(len(rows), OK)
    if not succeeded.all():
        failed = rows.only(succeeded == 0)
        kinds = map(outcome_of_failure, failed.texts(code_column), failed.texts(message_column))
        outcomes[succeeded == 0] = list(kinds)
    return outcomes
