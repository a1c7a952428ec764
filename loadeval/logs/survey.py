"""What must be known of a whole log before its first window can be written."""

from collections.abc import Iterable

import numpy as np

from loadeval.logs.requests import UNKNOWN, Requests
from loadeval.logs.silence import Silences


class Survey:
    def __init__(self, batches: Iterable[Requests], labels: int) -> None:
        """The requests come in order, with the run's own times, and with labels for workloads."""
        self.requests = np.zeros(labels, np.int64)  # These two are by label.
        self.verdicts = np.zeros(labels, np.int64)
        self.end_ns = 0
        self.most_users = 0
        self.silences = Silences()
        self._timeouts, self._timeouts_ns = 0, 0.0
        for batch in filter(len, batches):
            self._add(batch)

    @property
    def timeout_s(self) -> float | None:
        """A log does not state its timeout, but the requests that ran into it show it."""
        return self._timeouts_ns / self._timeouts / 1e9 if self._timeouts else None

    def _add(self, batch: Requests) -> None:
        labels = len(self.requests)
        self.requests += np.bincount(batch.workload, minlength=labels)
        self.verdicts += np.bincount(batch.workload[batch.right != UNKNOWN], minlength=labels)
        self.end_ns = max(self.end_ns, int(batch.end_ns.max()))
        self.most_users = max(self.most_users, int(batch.active_users.max()))
        self.silences.add(batch)
        waits_ns = batch.elapsed_ns[batch.has_outcome("timeout")]
        self._timeouts += len(waits_ns)
        self._timeouts_ns += float(waits_ns.sum(dtype=float))
