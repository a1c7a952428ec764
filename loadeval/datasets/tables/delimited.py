"""Rows of CSV and TSV, whatever the separator."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from loadeval.core.errors import InputError
from loadeval.core.reading import Reading
from loadeval.datasets.files import open_text
from loadeval.datasets.tables.header import SAMPLE_ROWS, NumberedCells, find_header

MAX_CELL = 2**20
OPEN_QUOTE = 'a cell that opens with " must end with one, and write any inside it as ""'
# A row may span several lines, and some lines are empty, so more lines than rows are sampled.
_SAMPLE_LINES = 10 * SAMPLE_ROWS
# No file has this separator, so it reads each line as one cell.
_ONE_COLUMN = "\x1f"
# Such lines are left round a table that was pasted from a chat.
_FENCE = re.compile(r"```\w*")
# Excel reads a first line like `sep=;` as naming the separator.
_DECLARED_SEPARATOR = re.compile(r'"?sep=(.)"?[,;\t ]*$', re.IGNORECASE)
# In TSV, a cell that goes on after its closing quote was never quoted: "Jaws" is good.
_OPENS_WITH_QUOTATION = re.compile(r'(?<![^\t])"[^"\t\n]+" *[^"\s][^\t\r\n]*')
_OFFSETS = re.compile(r"""\[\s*(?:[\[(]\s*\d+\s*,|\{.*["']start)""")
_SEPARATORS = (",", ";", "\t", "|", _ONE_COLUMN)


def delimited_rows(
    path: Path, encoding: str, expect: Collection[str], has_header: bool, reading: Reading
) -> Iterator[NumberedCells]:
    csv.field_size_limit(MAX_CELL)
    with open_text(path, encoding, streamed=True) as file:
        head = list(islice(file, _SAMPLE_LINES))
        if head and (declared := _DECLARED_SEPARATOR.match(head[0])):
            separator = declared[1]
            head[0] = "\n"  # The line is emptied, so that the others keep their numbers.
        elif not has_header and path.suffix.lower() == ".txt":
            # Without a header to go by, the commas of sentences would pass for separators.
            separator = "\t"
        else:
            separator = max(_SEPARATORS, key=lambda separator: _fit(head, separator, expect))
        reading.format = "TSV" if separator == "\t" else "CSV"
        yield from _rows(path, chain(head, file), separator, strict=True)


def _fit(head: list[str], separator: str, expect: Collection[str]) -> tuple[int, ...]:
    """How well the lines read as a table with this separator. The greater is the better."""
    sample: list[NumberedCells] = []
    # A broken row only ends the sample. It is reported when the file is read in earnest.
    with suppress(InputError):
        sample.extend(islice(_rows(Path(), head, separator, strict=False), SAMPLE_ROWS))
    return find_header(sample, expect) if sample else ()


def _rows(
    path: Path, lines: Iterable[str], separator: str, strict: bool
) -> Iterator[NumberedCells]:
    if separator == "\t":
        lines = (_OPENS_WITH_QUOTATION.sub(_quoted, it) if '"' in it else it for it in lines)
    # Unless the reader is strict, one quote left open swallows the rows after it.
    reader = csv.reader(
        lines, delimiter=separator, skipinitialspace=separator != " ", strict=strict
    )
    line = 1
    try:
        for typed in reader:
            cells = list(map(str.strip, typed))
            # Offsets count the spaces before a text, so a row that has offsets keeps those.
            if cells != typed and any(map(_OFFSETS.match, cells)):
                cells = [
                    cell.strip() if _OFFSETS.match(cell.strip()) else cell.rstrip()
                    for cell in typed
                ]
            # A byte-order mark is left in the middle where two files were joined.
            if cells and cells[0].startswith("\ufeff"):
                cells[0] = cells[0][1:].strip('"')
            # In TSV, quotes are often only text, and two stray ones would swallow the rows between.
            if reader.line_num > line and separator == "\t" and strict and _are_whole_rows(cells):
                raise csv.Error
            if any(cells) and not (len(cells) == 1 and _FENCE.fullmatch(cells[0])):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        cause = OPEN_QUOTE
        if "limit" in str(error):
            cause = f"a cell is longer than the limit of {MAX_CELL:,} characters; is a quote open?"
        raise InputError(f"{path}, line {line}: {cause}") from None


def _quoted(cell: re.Match[str]) -> str:
    return '"' + cell[0].replace('"', '""') + '"'


def _are_whole_rows(cells: list[str]) -> bool:
    """Whether each line of these cells, without the quotes, would be a full row."""
    lines = "\t".join(cells).split("\n")
    return len(lines) > 1 and all(line.count("\t") == len(cells) - 1 > 0 for line in lines)
