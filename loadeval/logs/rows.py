"""A batch of a log's rows, read a column at a time, with errors that name the line."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from operator import itemgetter
from pathlib import Path
from typing import NoReturn, Self

import numpy as np
from numpy.typing import NDArray

from loadeval.core.counts import Array
from loadeval.core.errors import InputError
from loadeval.logs.labels import without_secrets
from loadeval.logs.requests import MILLISECOND_NS, UNKNOWN
from loadeval.scenario.base import MAX_SECONDS

_MOST_SHOWN = 40
_TRUTHS = {"true": 1, "yes": 1, "1": 1, "false": 0, "no": 0, "0": 0}
# JMeter writes "null" for a variable that has not been set.
_BLANKS = ("", "null")


@dataclass
class Rows:
    """Columns go by the tool's own names. One that the log lacks reads as blank."""

    path: Path
    places: Mapping[str, int]
    cells: Sequence[Sequence[str]]
    lines: Array

    def __len__(self) -> int:
        return len(self.cells)

    def __contains__(self, name: str) -> bool:
        return name in self.places

    def only(self, wanted: NDArray[np.bool_]) -> Self:
        rows = np.flatnonzero(wanted)
        cells = [self.cells[row] for row in rows.tolist()]
        return replace(self, cells=cells, lines=self.lines[rows])

    def texts(self, name: str) -> list[str]:
        if name not in self.places:
            return [""] * len(self)
        return list(map(itemgetter(self.places[name]), self.cells))

    def codes(self, name: str, read: Callable[[str], int]) -> Array:
        """`read` raises a ValueError that says what is wrong with a cell."""
        if name not in self.places:
            return np.full(len(self), read(""))
        texts = self.texts(name)
        try:
            return np.fromiter(map(read, texts), np.int64, len(texts))
        except ValueError as error:
            self.refuse(_first_unreadable(texts, read), name, str(error))

    def numbers(self, name: str, cause: str = "is not a number") -> NDArray[np.float64]:
        texts = self.texts(name)
        try:
            numbers = np.fromiter(map(float, texts), float, len(texts))
        except ValueError:
            self.refuse(_first_unreadable(texts, float), name, cause)
        self.require(np.isfinite(numbers), name, cause)
        return numbers

    def durations_ns(self, name: str) -> Array:
        cause = "is not a duration; write milliseconds, such as 1250 or 12.5"
        millis = self.numbers(name, cause)
        self.require(millis >= 0, name, "is a negative duration")
        self.require(millis <= 1000 * MAX_SECONDS, name, "is a duration of over a year")
        return np.asarray(np.rint(millis * MILLISECOND_NS), np.int64)

    def require(self, holds: NDArray[np.bool_], name: str, cause: str) -> None:
        if not holds.all():
            self.refuse(int(np.argmin(holds)), name, cause)

    def refuse(self, row: int, name: str, cause: str) -> NoReturn:
        # In a row whose cells have slipped, this one may be a URL.
        cell = without_secrets(self.texts(name)[row])[:_MOST_SHOWN]
        raise InputError(f"{self.path}, line {self.lines[row]}, {name}: {cell!r} {cause}") from None


@lru_cache
def truth(text: str) -> int:
    word = text.strip().casefold()
    if word not in _TRUTHS:
        raise ValueError("is neither true nor false")
    return _TRUTHS[word]


@lru_cache
def truth_or_unknown(text: str) -> int:
    return UNKNOWN if text.strip().casefold() in _BLANKS else truth(text)


def _first_unreadable(texts: Sequence[str], read: Callable[[str], object]) -> int:
    for row, text in enumerate(texts):
        try:
            read(text)
        except ValueError:
            return row
    return 0
