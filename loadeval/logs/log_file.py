"""Reads a log of any size, a few hundred rows at a time."""

import csv
import gzip
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from typing import TextIO

import numpy as np

from loadeval.core.counts import Array
from loadeval.core.errors import InputError
from loadeval.datasets.files import check_file
from loadeval.datasets.tables.delimited import MAX_CELL, OPEN_QUOTE
from loadeval.logs.layout import find_layout, header_layout
from loadeval.logs.requests import Requests
from loadeval.logs.rows import Rows

# A batch of this size stays in the processor's cache, and under the count of new objects that
# starts Python's garbage collector. Batches of 2,000 rows take over twice as long to read.
_BATCH_ROWS = 500
_HEAD_LINES = 50
_GZIP_START = b"\x1f\x8b"

Cells = list[list[str]]


@contextmanager
def open_log(path: Path, encoding: str) -> Iterator["LogFile"]:
    check_file(path, streamed=True)
    with _open(path, encoding) as file:
        yield LogFile(path, file)


def _open(path: Path, encoding: str) -> TextIO:
    try:
        with path.open("rb") as file:
            is_gzip = file.read(len(_GZIP_START)) == _GZIP_START
        # A stray byte in a server's message does no harm. One in a label is refused later.
        if is_gzip:
            return gzip.open(path, "rt", encoding=encoding, errors="surrogateescape")
        return path.open(encoding=encoding, errors="surrogateescape")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except LookupError:
        raise InputError(f"--encoding: '{encoding}' is not a known encoding") from None


class LogFile:
    def __init__(self, path: Path, file: TextIO) -> None:
        self.path, self._file = path, file
        # If the log was cut short, this is the line from which it could not be read.
        self.cut_at: int | None = None
        self._lines_read, self._ends_mid_line = 0, False
        head = self._read_lines(_HEAD_LINES)
        self.layout, self._skipped = find_layout(path, head)
        blocks = chain([head[self._skipped :]], iter(self._read_lines, []))
        csv.field_size_limit(MAX_CELL)
        # Unless the reader is strict, one quote left open swallows the rows after it.
        self._reader = csv.reader(
            chain.from_iterable(blocks),
            delimiter=self.layout.separator,
            skipinitialspace=True,
            strict=True,
        )

    def read(self, convert: Callable[[Rows], Requests]) -> Iterator[Requests]:
        while True:
            cells, lines = self._read_rows()
            if not cells:
                return
            # A tool that was killed may have written only the start of its last row.
            whole = len(cells) - (self._at_unended_line() and self.cut_at is None)
            yield from map(convert, self._under_headers(cells[:whole], lines[:whole]))
            if whole < len(cells):
                yield from self._last_row(cells[-1], lines[whole:], convert)

    def _read_lines(self, count: int = _BATCH_ROWS) -> list[str]:
        lines: list[str] = []
        try:
            lines.extend(islice(self._file, count))
        except EOFError:  # The tool was killed before it could finish its gzip stream.
            self.cut_at = self._lines_read + len(lines) + 1
        except (OSError, zlib.error, UnicodeError) as error:
            line = self._lines_read + len(lines) + 1
            raise InputError(f"{self.path}, line {line}: cannot be read: {error}") from None
        if lines and not self._lines_read:
            lines[0] = lines[0].removeprefix("\ufeff")
        if lines:
            self._lines_read += len(lines)
            self._ends_mid_line = not lines[-1].endswith("\n")
        return lines

    def _at_unended_line(self) -> bool:
        is_at_end = self._skipped + self._reader.line_num == self._lines_read
        return is_at_end and self._ends_mid_line

    def _read_rows(self) -> tuple[Cells, Array]:
        """The next rows, and the line on which each begins."""
        first_line = self._skipped + self._reader.line_num + 1
        cells: Cells = []
        try:
            cells.extend(islice(self._reader, _BATCH_ROWS))
        except csv.Error as error:
            line = int(_first_lines(cells, first_line)[-1])
            was_cut = self._ends_mid_line or self.cut_at
            if not (was_cut and "end of data" in str(error)):
                cause = f"{OPEN_QUOTE}; mend or remove that row"
                raise InputError(f"{self.path}, line {line}: {cause}") from None
            self.cut_at = line
        if self._skipped + self._reader.line_num + 1 == first_line + len(cells):
            return cells, first_line + np.arange(len(cells))
        return cells, _first_lines(cells, first_line)[:-1]

    def _last_row(
        self, row: list[str], lines: Array, convert: Callable[[Rows], Requests]
    ) -> Iterator[Requests]:
        if any(map(str.strip, row)) and len(row) < self.layout.width:
            self.cut_at = int(lines[0])
            return
        try:
            yield from map(convert, self._under_headers([row], lines))
        except InputError:  # It was cut within its last cell.
            self.cut_at = int(lines[0])

    def _under_headers(self, cells: Cells, lines: Array) -> Iterator[Rows]:
        """Leaves out blank rows, and follows the header of each log that was joined on."""
        if self._are_plain(cells):
            yield Rows(self.path, self.layout.places, cells, lines)
            return
        kept: list[int] = []
        for at, row in enumerate(cells):
            if not self._are_plain([row]):
                if not "".join(row).strip("\ufeff\0 \t"):
                    continue
                place = f"{self.path}, line {lines[at]}"
                if layout := header_layout(row, self.layout.separator, place):
                    if layout.tool is not self.layout.tool:
                        raise InputError(f"{place}: a {layout.tool} log begins; import it apart")
                    yield from self._rows(cells, lines, kept)
                    self.layout, kept = layout, []
                    continue
                self._fit(row, place)
            kept.append(at)
        yield from self._rows(cells, lines, kept)

    def _are_plain(self, cells: Cells) -> bool:
        """Whether each row is as wide as the header, and has a time that begins with a digit."""
        if set(map(len, cells)) != {self.layout.width}:
            return False
        times: list[str] = list(map(itemgetter(self.layout.time_place), cells))
        return min(times)[:1] >= "0" and max(times)[:1] <= "9"

    def _fit(self, row: list[str], place: str) -> None:
        """Blank cells at the end of a row may have been trimmed or added. Others have slipped."""
        width = self.layout.width
        if any(map(str.strip, row[width:])):
            raise InputError(
                f"{place}: the row has {len(row)} cells and the header has {width}; "
                "mend or remove that row"
            )
        row[width:] = []
        row += [""] * (width - len(row))

    def _rows(self, cells: Cells, lines: Array, kept: list[int]) -> Iterator[Rows]:
        if kept:
            yield Rows(self.path, self.layout.places, [cells[at] for at in kept], lines[kept])


def _first_lines(cells: Cells, first_line: int) -> Array:
    """The line on which each row begins, and then the line after the last."""
    return np.cumsum([first_line, *(1 + "".join(row).count("\n") for row in cells)])
