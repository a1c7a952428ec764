"""Gives names to the cells of CSV and of sheets: by the header, or else by position."""

import re
from collections.abc import Callable, Collection, Iterator
from itertools import chain, islice
from pathlib import Path

from loadeval.core.errors import InputError
from loadeval.core.reading import Reading
from loadeval.datasets.tables.header import (
    SAMPLE_ROWS,
    Header,
    NumberedCells,
    NumberedRow,
    find_header,
    name_key,
    width,
)
from loadeval.messages.phrase import phrase

UNNAMED = "unnamed column "
# This is a cell of the line that Markdown draws under a header.
_RULE = re.compile(r":?-{3,}:?|")
NamedRows = tuple[list[str], Iterator[NumberedRow]]


def by_position(rows: Iterator[NumberedCells]) -> NamedRows:
    """The columns are 1, 2 and so on. A row that is longer than those before it adds more."""
    sample = list(islice(rows, SAMPLE_ROWS))
    columns = [str(at + 1) for at in range(max((width(cells) for _, cells in sample), default=0))]

    def table_rows() -> Iterator[NumberedRow]:
        for number, cells in chain(sample, rows):
            columns.extend(str(at + 1) for at in range(len(columns), width(cells)))
            yield number, {name: cell for name, cell in zip(columns, cells, strict=False) if cell}

    return columns, table_rows()


def under_header(
    path: Path,
    rows: Iterator[NumberedCells],
    expect: Collection[str],
    reading: Reading,
    misfit: Callable[[int, str], None],
) -> NamedRows:
    sample, unit = list(islice(rows, SAMPLE_ROWS)), reading.unit
    if not sample:
        raise InputError(f"{path}: the table is empty")
    header = find_header(sample, expect)
    (header_number, header_cells), *body = sample[header.place :]
    names, size = header_cells[: header.width], header.width
    # Empty columns to the left of the table are a margin.
    margin = min(next(place for place, cell in enumerate(cells) if cell) for _, cells in sample)
    columns = [name or f"{UNNAMED}{place}" for place, name in enumerate(names, 1)]
    header_place = f"{path}, {unit} {header_number}"
    _refuse_repeated_names(header_place, columns)
    if _may_be_title(header, header_number, body):
        raise InputError(
            f"{header_place}: this may be a title or the column's name; "
            "remove the title, or the empty row below the name"
        )
    for number, _ in sample[: header.place]:
        reading.leave_out_row(number, phrase("data_file.title"))
    has_one_column = size - margin == 1
    if body and not has_one_column and all(map(_RULE.fullmatch, body[0][1])):
        reading.leave_out_row(body.pop(0)[0], phrase("data_file.rule"))
    header_keys = list(map(name_key, names))
    if body and not has_one_column and _translates(body[0][1], names, expect):
        reading.leave_out_row(body.pop(0)[0], phrase("data_file.repeated_header"))

    def cut_to_size(number: int, cells: list[str]) -> bool:
        """Whether the row fits the table."""
        # A sheet gives every row the same length, so there an empty column sets a remark apart.
        if any(cells[size:]) and (cells[size] or len(cells) > len(header_cells)):
            quote = "" if reading.sheet else "quote a cell that holds the separator, "
            misfit(
                number,
                f"{width(cells)} cells, but the header "
                f"({unit} {header_number}) has {size}; name the column, {quote}"
                "or put an empty row under a title or a row of group names",
            )
            return False
        if any(cells[size:]):
            reading.leave_out_column(f"{UNNAMED}{width(cells)}", phrase("data_file.beside"))
        del cells[size:]
        return True

    def table_rows() -> Iterator[NumberedRow]:
        column_of, order = dict(zip(header_keys, columns, strict=True)), columns
        sorted_keys = sorted(header_keys)
        for number, cells in chain(body, rows):
            if len(cells) > size and not cut_to_size(number, cells):
                continue
            # Files joined end to end repeat the header, perhaps in another order.
            # In one column, a repeat may be a value.
            if cells[-1].casefold() in column_of and sorted(map(name_key, cells)) == sorted_keys:
                if not has_one_column:
                    is_same = list(map(name_key, cells)) == header_keys
                    order = columns if is_same else [column_of[name_key(cell)] for cell in cells]
                    reading.leave_out_row(number, phrase("data_file.repeated_header"))
                    continue
                reading.note(phrase("data_file.may_be_header", place=reading.place(number)))
            if all(cells):
                yield number, dict(zip(order, cells))  # noqa: B905 (A keyword doubles the cost.)
            elif row := {name: cell for name, cell in zip(order, cells, strict=False) if cell}:
                yield number, row

    return columns[margin:], table_rows()


def _refuse_repeated_names(header_place: str, columns: list[str]) -> None:
    keys = [name_key(column) for column in columns]
    if len(set(keys)) < len(keys):
        repeated = next(key for key in keys if keys.count(key) > 1)
        first, second, *_ = (number for number, key in enumerate(keys, 1) if key == repeated)
        raise InputError(f"{header_place}: columns {first} and {second} have one name")


def _may_be_title(header: Header, header_number: int, body: list[NumberedCells]) -> bool:
    """One unknown word with a gap under it could be the title of a column with no header."""
    if header.has_several_columns or header.expected_names or len(body) < 2:
        return False
    (first, _), (second, _), *_ = body
    return first > header_number + 1 and second == first + 1


def _translates(cells: list[str], names: list[str], expect: Collection[str]) -> bool:
    """Whether a row gives the header again in another language, as 意图 under `intent`."""
    known = [
        (cell, name) for cell, name in zip(cells, names, strict=False) if name_key(name) in expect
    ]
    return len(known) > 1 and all(
        name_key(cell) in expect and cell.isascii() != name.isascii() for cell, name in known
    )
