"""Which cases each of a suite's conversations sends."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from math import ceil

from msgspec import Struct

from loadeval.core.case import Case
from loadeval.core.shuffle import DRAW_RANGE
from loadeval.workloads.suite.judgement import Judgement
from loadeval.workloads.suite.perturb import Perturber


class SentCase(Struct):
    row: int  # This is its place in the suite's data, from 0.
    case: Case  # Under a perturbation, this is the twin of the case in that row.
    judgement: Judgement | None = None


class Batches:
    """One pass over a suite, cut into numbered batches. Most suites have one case in a batch.

    The cases as they are come first. Then, for each perturbation, come the twins of those that it
    can change. No batch holds cases from two of these groups.
    """

    def __init__(self, cases: Sequence[Case], size: int, perturbers: Sequence[Perturber]) -> None:
        self._cases, self._size = cases, size
        self._groups: list[tuple[Perturber | None, Sequence[int]]] = [(None, range(len(cases)))]
        for perturber in perturbers:
            rows = [row for row, case in enumerate(cases) if perturber.fits(case)]
            self._groups.append((perturber, rows))
        self._group_starts = [0, *accumulate(ceil(len(rows) / size) for _, rows in self._groups)]
        self.count = self._group_starts[-1]

    def fault(self) -> str | None:
        """A perturbation that changes nothing would be reported as costing nothing."""
        for perturber, rows in self._groups:
            if perturber and not rows:
                hint = "; no text holds any of `synonyms`" if perturber.kind == "synonym" else ""
                return f"`perturb: {perturber.kind}` can change no case{hint}"
        return None

    def batch(self, number: int, draw: int) -> tuple[str, list[SentCase]]:
        """The name of its perturbation, if it has one, and its cases."""
        group = bisect_right(self._group_starts, number) - 1
        perturber, rows = self._groups[group]
        first = (number - self._group_starts[group]) * self._size
        rows = rows[first : first + self._size]
        if perturber is None:
            return "", [SentCase(row, self._cases[row]) for row in rows]
        # Each row gets a draw of its own, so that a batch's texts are not all changed alike.
        return perturber.kind, [
            SentCase(row, perturber.twin(self._cases[row], draw * (row + 1) % DRAW_RANGE))
            for row in rows
        ]
