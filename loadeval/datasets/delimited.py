"""Rows of CSV and TSV, whatever the separator."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from loadeval.core.errors import InputError
from loadeval.datasets.files import open_text
from loadeval.datasets.header import SAMPLE_ROWS, Row, find_header

MAX_CELL = 2**20
_ONE_COLUMN = "\x1f"  # a separator that no file has
_FENCE = re.compile(r"```\w*")  # left round a table that was pasted from a chat
_SEPARATORS = (",", ";", "\t", "|", _ONE_COLUMN)


def delimited_rows(path: Path, encoding: str, expect: Collection[str]) -> Iterator[Row]:
    csv.field_size_limit(MAX_CELL)
    with open_text(path, encoding) as file:
        head = list(islice(file, 10 * SAMPLE_ROWS))
        if head and (declared := re.match(r'"?sep=(.)"?[,;\t ]*$', head[0], re.IGNORECASE)):
            separator, head[0] = declared[1], "\n"
        else:
            separator = max(_SEPARATORS, key=lambda separator: _fit(head, separator, expect))
        yield from _rows(path, chain(head, file), separator, strict=True)


def _fit(head: list[str], separator: str, expect: Collection[str]) -> tuple[int, ...]:
    sample: list[Row] = []
    with suppress(InputError):  # the real reading reports it
        sample.extend(islice(_rows(Path(), head, separator, strict=False), SAMPLE_ROWS))
    return find_header(sample, expect) if sample else ()


def _rows(path: Path, lines: Iterable[str], separator: str, strict: bool) -> Iterator[Row]:
    # Strict, since one quote left open would otherwise swallow the rows after it.
    reader = csv.reader(
        lines, delimiter=separator, skipinitialspace=separator != " ", strict=strict
    )
    line = 1
    try:
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            if cells and cells[0].startswith("\ufeff"):  # where two files were joined
                cells[0] = cells[0][1:].strip('"')
            # In TSV, quotes are often only text, and two stray ones would swallow the rows between.
            if reader.line_num > line and separator == "\t" and strict and _whole_rows(cells):
                raise csv.Error
            if any(cells) and not (len(cells) == 1 and _FENCE.fullmatch(cells[0])):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        cause = 'a cell that opens with " must end with one, and write any inside it as ""'
        if "limit" in str(error):
            cause = f"a cell is longer than the limit of {MAX_CELL:,} characters; is a quote open?"
        raise InputError(f"{path}, line {line}: {cause}") from None


def _whole_rows(cells: list[str]) -> bool:
    """Whether each line of these cells, without the quotes, would be a full row."""
    lines = "\t".join(cells).split("\n")
    return len(lines) > 1 and all(line.count("\t") == len(cells) - 1 > 0 for line in lines)
