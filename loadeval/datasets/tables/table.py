"""One reader for every table: CSV, TSV, workbooks, JSON, JSON Lines and Parquet."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from loadeval.core.errors import InputError, suggest
from loadeval.core.reading import Reading
from loadeval.datasets.files import check_file, is_json, read_head
from loadeval.datasets.signatures import OFFICE, PARQUET, ZIP, binary_kind
from loadeval.datasets.tables.delimited import delimited_rows
from loadeval.datasets.tables.grid import by_position, under_header
from loadeval.datasets.tables.header import NumberedRow, name_key
from loadeval.datasets.tables.header import TableRow as TableRow
from loadeval.datasets.tables.json_rows import as_rows, json_items, rows_inside
from loadeval.datasets.tables.not_data import data_rows, take_units
from loadeval.datasets.tables.parquet import parquet_rows
from loadeval.datasets.tables.workbooks.sheet import UNCALCULATED

_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
# A spreadsheet shows these where a formula has failed, and writes them into the CSV that it saves.
_ERRORS = frozenset(
    ("#N/A", "#REF!", "#NAME?", "#VALUE!", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!", UNCALCULATED)
)


class Scan(Struct):
    """A table, read as it is used. JSON's columns are not all known until its last row."""

    path: Path
    columns: list[str]
    rows: Iterator[NumberedRow]
    reading: Reading  # It is complete once the rows have all been read.
    typed: bool = False  # The values are JSON's, and not only text.
    units: dict[str, str] = {}  # These are from a row of units under the header.
    errors: dict[str, tuple[int, str]] = {}  # This is each column's first failed formula.

    @property
    def unit(self) -> str:
        """What the rows' numbers count: line, row or item."""
        return self.reading.unit

    def place(self, number: int) -> str:
        return f"{self.path}, {self.unit} {number}"

    def refuse_errors(self, used_columns: Iterable[str]) -> None:
        """Call it once the rows are read. A failed formula in any other column does no harm."""
        for column in used_columns:
            if column in self.errors:
                number, error = self.errors[column]
                cause = f"holds the spreadsheet's error {error}; correct or empty the cell"
                if error == UNCALCULATED:
                    cause = "holds a formula with no result; open the file and save it again"
                raise InputError(f"{self.place(number)}: column '{column}' {cause}")


def scan_table(
    path: Path,
    *,
    encoding: str = "utf-8",
    sheet: str | None = None,
    expect: Iterable[str] = (),
    rows: str | None = None,
    has_header: bool = True,
    as_shown: bool = True,
    misfits: list[tuple[int, str]] | None = None,
    streamed: bool = False,
) -> Scan:
    """`expect` names columns that the table may have, which helps to find its header.

    `rows` is a JMESPath to the rows of JSON. With no header, the columns are 1, 2 and so on.
    Unless `as_shown`, a workbook's dates and percentages keep what their formats would hide.
    A row that does not fit the table is refused, or else put in `misfits` with the cause.
    A caller that keeps no rows says `streamed`, which lifts the limit on the file's size.
    """

    def misfit(number: int, cause: str) -> None:
        if misfits is None:
            raise InputError(f"{path}, {reading.unit} {number}: {cause}")
        misfits.append((number, cause))

    check_file(path, streamed)
    keys = {name_key(name) for name in expect}
    reading = Reading(path.name, "CSV")
    items = None
    if binary_kind(path) == PARQUET:
        reading.format, reading.unit = "Parquet", "row"
        items = rows_inside(path, parquet_rows(path, streamed), rows, reading)
    elif is_binary_table(path):
        # The workbook library is loaded only for those who need it.
        from loadeval.datasets.tables.workbooks.workbook import workbook_rows

        reading.unit = "row"
        cells = workbook_rows(path, sheet, keys, as_shown, reading)
    elif is_json(path, read_head(path, encoding, streamed)):
        reading.format = "JSON"
        items = json_items(path, encoding, keys, rows, reading)
    else:
        cells = delimited_rows(path, encoding, keys, has_header, reading)
    if items is not None:
        columns: list[str] = []
        objects = as_rows(items, has_header, columns, misfit)
        return Scan(path, columns, objects, reading, typed=True)
    if rows:
        raise InputError(f"{path}: `rows` finds rows inside JSON, and this is a plain table")
    columns, named = (
        under_header(path, cells, keys, reading, misfit) if has_header else by_position(cells)
    )
    scan = Scan(path, columns, named, reading)
    if has_header:
        scan.units, named = take_units(named, reading)
    scan.rows = _noting_errors(data_rows(named, reading), scan)
    return scan


def is_binary_table(path: Path) -> bool:
    """Whether it is a workbook or Parquet, and so must not be opened as text."""
    return path.suffix.lower() in _WORKBOOK_SUFFIXES or binary_kind(path) in (ZIP, OFFICE, PARQUET)


def _noting_errors(rows: Iterator[NumberedRow], scan: Scan) -> Iterator[NumberedRow]:
    for number, row in rows:
        if not _ERRORS.isdisjoint(row.values()):
            for column, cell in row.items():
                if cell in _ERRORS:
                    scan.errors.setdefault(column, (number, cell))
        yield number, row


def find_column(scan: Scan, name: str, key: str) -> str:
    """The column that the scenario's `key` calls `name`."""
    for column in scan.columns:
        if name_key(column) == name_key(name):
            return column
    nearest = suggest(name, map(name_key, scan.columns))
    raise InputError(f"{scan.path}: no column '{name}', which `{key}` names; {nearest}")


def check_secrets(scan: Scan, secret: Iterable[str]) -> None:
    """A misspelt name would mask nothing. No columns are listed: a secret may stand as one."""
    for name in secret:
        if name_key(name) not in map(name_key, scan.columns):
            raise InputError(f"{scan.path}: no column '{name}', which `secret` names")


def as_text(value: Any) -> str:
    """A list is its items with commas between them; anything nested deeper is JSON."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, list) and not any(isinstance(item, list | dict) for item in value):
        return ", ".join(filter(None, map(as_text, value)))
    return "" if value is None or value == {} else msgspec.json.encode(value).decode()
