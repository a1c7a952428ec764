"""One reader for every table: CSV, TSV, workbooks, JSON and JSON Lines."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import jmespath
import msgspec
from msgspec import Struct

from loadeval.core.errors import InputError, suggest
from loadeval.core.reading import Reading
from loadeval.datasets.delimited import delimited_rows
from loadeval.datasets.files import (
    is_json,
    is_json_lines,
    parse_json,
    read_head,
    read_json,
    read_lines,
)
from loadeval.datasets.header import SAMPLE_ROWS, NumberedCells, find_header, name_key, width

# This is a row by column name, without its empty cells. Values are text, except those from JSON.
TableRow = dict[str, Any]
UNNAMED = "unnamed column "


class Scan(Struct):
    """A table, read as it is used. JSON's columns are not all known until its last row."""

    path: Path
    unit: str  # This is what the rows' numbers count: line, row or item.
    columns: list[str]
    rows: Iterator[tuple[int, TableRow]]
    reading: Reading  # It is complete once the rows have all been read.
    typed: bool = False  # The values are JSON's, and not only text.
    notes: list[str] = []

    def place(self, number: int) -> str:
        return f"{self.path}, {self.unit} {number}"


class Table(Struct):
    path: Path
    unit: str
    columns: list[str]
    rows: list[TableRow]
    numbers: list[int]
    notes: list[str]  # These tell the user of a guess that they may want to check.

    def place(self, index: int) -> str:
        """Where `rows[index]` is, to start a message."""
        return f"{self.path}, {self.unit} {self.numbers[index]}"


def read_table(
    path: Path, *, encoding: str = "utf-8", sheet: str | None = None, expect: Sequence[str] = ()
) -> Table:
    """`expect` names columns that the table may have, which helps to find its header."""
    scan = scan_table(path, encoding=encoding, sheet=sheet, expect=expect)
    table = Table(path, scan.unit, scan.columns, [], [], scan.notes)
    for number, row in scan.rows:
        table.numbers.append(number)
        table.rows.append(row)
    return table


def scan_table(
    path: Path,
    *,
    encoding: str = "utf-8",
    sheet: str | None = None,
    expect: Iterable[str] = (),
    rows: str | None = None,
    has_header: bool = True,
) -> Scan:
    """`rows` is a JMESPath to the rows of JSON. With no header, the columns are 1, 2 and so on."""
    keys = {name_key(name) for name in expect}
    if is_workbook(path):
        # The workbook library is loaded only for those who need it.
        from loadeval.datasets.workbook import workbook_rows

        return _under_header(path, "row", workbook_rows(path, sheet, keys), keys, has_header)
    if is_json(path, read_head(path, encoding)):
        return _json(path, encoding, keys, rows, has_header)
    return _under_header(path, "line", delimited_rows(path, encoding, keys), keys, has_header)


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def find_column(path: Path, columns: Sequence[str], name: str, key: str) -> str:
    """The column that the scenario's `key` calls `name`."""
    for column in columns:
        if name_key(column) == name_key(name):
            return column
    nearest = suggest(name, map(name_key, columns))
    raise InputError(f"{path}: no column '{name}', which `{key}` names; {nearest}")


def check_secrets(path: Path, columns: Sequence[str], secret: Iterable[str]) -> None:
    """A misspelt name would mask nothing. No columns are listed: a secret may stand as one."""
    for name in secret:
        if name_key(name) not in map(name_key, columns):
            raise InputError(f"{path}: no column '{name}', which `secret` names")


def as_text(value: Any) -> str:
    """A list is its items with commas between them; anything nested deeper is JSON."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, list) and not any(isinstance(item, list | dict) for item in value):
        return ", ".join(filter(None, map(as_text, value)))
    return "" if value is None or value == {} else msgspec.json.encode(value).decode()


def _under_header(
    path: Path, unit: str, rows: Iterator[NumberedCells], expect: Collection[str], has_header: bool
) -> Scan:
    reading = Reading(path.name, "CSV" if unit == "line" else path.suffix[1:].upper(), unit)
    sample = list(islice(rows, SAMPLE_ROWS))
    if not sample:
        raise InputError(f"{path}: the table is empty")
    if not has_header:
        widest = max(width(cells) for _, cells in sample)
        by_position = (
            (number, {str(place): cell for place, cell in enumerate(cells[:widest], 1) if cell})
            for number, cells in chain(sample, rows)
        )
        return Scan(path, unit, [str(n + 1) for n in range(widest)], by_position, reading)
    header = find_header(sample, expect)
    (header_number, names), *body = sample[header.place :]
    names = names[: header.width]
    # Empty columns to the left of the table are a margin.
    margin = min(next(place for place, cell in enumerate(cells) if cell) for _, cells in sample)
    columns = [name or f"{UNNAMED}{place}" for place, name in enumerate(names, 1)]
    keys = [name_key(column) for column in columns]
    if len(set(keys)) < len(keys):
        places = [str(n) for n, key in enumerate(keys, 1) if keys.count(key) > 1][:2]
        raise InputError(
            f"{path}, {unit} {header_number}: columns {' and '.join(places)} have one name"
        )
    # One unknown word with a gap under it could as well be the title of a column with no header.
    numbers = [number for number, _ in body[:2]]
    stands_apart = (
        len(numbers) == 2 and numbers[0] > header_number + 1 and numbers[1] == numbers[0] + 1
    )
    if stands_apart and not header.has_several_columns and not header.expected_names:
        raise InputError(
            f"{path}, {unit} {header_number}: this may be a title or the column's name; "
            "remove the title, or the empty row below the name"
        )

    def table_rows() -> Iterator[tuple[int, TableRow]]:
        size = len(columns)
        for number, cells in chain(body, rows):
            if len(cells) > size:
                if any(cells[size:]):
                    raise InputError(
                        f"{path}, {unit} {number}: {width(cells)} cells, but the header "
                        f"({unit} {header_number}) has {size}; name the column, quote a cell that "
                        "holds the separator, or put an empty row under a title"
                    )
                del cells[size:]
            # Files joined end to end repeat the header. In one column, a repeat may be a value.
            if cells != names or size == 1:
                yield (
                    number,
                    {column: cell for column, cell in zip(columns, cells, strict=False) if cell},
                )

    scan = Scan(path, unit, columns[margin:], table_rows(), reading)
    if header.place and not header.expected_names:
        scan.notes.append(
            f"{scan.place(header_number)}: read as the header, and all above as a title"
        )
    return scan


def _json(
    path: Path, encoding: str, expect: Collection[str], rows: str | None, has_header: bool
) -> Scan:
    items: Iterable[tuple[int, Any]]
    if is_json_lines(path, encoding):
        lines = read_lines(path, encoding)
        unit = "line"
        items = ((n, parse_json(line, path, n)) for n, line in lines if not line.isspace())
        if rows:
            find = jmespath.compile(rows).search
            items = ((n, row) for n, line in items for row in _listed(find(line)))
    elif rows:
        unit, items = (
            "item",
            enumerate(_listed(jmespath.search(rows, read_json(path, encoding))), 1),
        )
    else:
        document = read_json(path, encoding)
        if isinstance(document, dict) and not any(name_key(key) in expect for key in document):
            # The object is no row itself, so the rows may be the one list of objects inside it.
            lists = [value for value in document.values() if value and isinstance(value, list)]
            tables = [items for items in lists if isinstance(items[0], dict)]
            document = tables[0] if len(tables) == 1 else document
        if isinstance(document, list):
            unit, items = "item", enumerate(document, 1)
        else:
            unit, items = "line", [(1, document)]
    if not has_header:
        items = (
            (n, {str(at): cell for at, cell in enumerate(_listed(row), 1)}) for n, row in items
        )
    columns: list[str] = []
    found = _objects(f"{path}, {unit}", items, columns)
    return Scan(path, unit, columns, found, Reading(path.name, "JSON", unit), typed=True)


def _listed(found: Any) -> list[Any]:
    return found if isinstance(found, list) else [] if found is None else [found]


def _objects(
    where: str, items: Iterable[tuple[int, Any]], columns: list[str]
) -> Iterator[tuple[int, TableRow]]:
    """Adds each new key to `columns`; later spellings of it take the first."""
    spellings: dict[str, str] = {}
    by_key: dict[str, str] = {}
    for number, item in items:
        if not isinstance(item, dict):
            match item:
                # CrossWOZ puts a name before each row, which is also among its fields.
                case [str(), dict() as fields]:
                    item = fields
                case _:
                    raise InputError(f'{where} {number}: expected an object, {{"column": ...}}')
        if not item.keys() <= spellings.keys():
            for name in item:
                if (key := name_key(name)) not in by_key:
                    by_key[key] = name.strip()
                    columns.append(name.strip())
                spellings[name] = by_key[key]
        row = {
            spellings[name]: cell for name, cell in item.items() if cell is not None and cell != ""
        }
        yield number, row
