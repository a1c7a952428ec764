"""Rows of JSON and JSON Lines."""

from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError

from loadeval.core.errors import InputError
from loadeval.core.reading import Reading
from loadeval.datasets.files import is_json_lines, json_lines, parse_json, read_json
from loadeval.datasets.tables.header import NumberedRow, TableRow, name_key
from loadeval.messages.phrase import phrase

Items = Iterable[tuple[int, Any]]


def json_items(
    path: Path, encoding: str, expect: Collection[str], rows: str | None, reading: Reading
) -> Items:
    """Each value that is a row. `rows` is a JMESPath into the document, or into each line."""
    if is_json_lines(path, encoding):
        reading.format = "JSON Lines"
        lines = ((n, parse_json(line, path, n)) for n, line in json_lines(path, encoding))
        return rows_inside(path, lines, rows, reading)
    document = read_json(path, encoding)
    if rows:
        document = [row for _, row in rows_inside(path, [(1, document)], rows, Reading("", ""))]
    elif frame := rows_of_frame(document):
        document = frame
    elif isinstance(document, dict) and not any(name_key(key) in expect for key in document):
        # The object is no row itself, so the rows may be the one list of objects inside it.
        lists = {key: value for key, value in document.items() if value and isinstance(value, list)}
        tables = [key for key, items in lists.items() if isinstance(items[0], dict)]
        if len(tables) == 1:
            reading.note(phrase("data_file.rows_under", key=tables[0]))
            document = lists[tables[0]]
    if isinstance(document, list):
        reading.unit = "item"
        return enumerate(document, 1)
    return [(1, document)]


def rows_of_frame(document: Any) -> list[TableRow]:
    """The rows, if pandas wrote this: a column at a time as by default, or with `orient=split`."""
    match document:
        case {"columns": list(names), "data": list(rows)}:
            if all(isinstance(row, list) and len(row) == len(names) for row in rows):
                return [dict(zip(map(str, names), row, strict=True)) for row in rows]
        case dict() if len(document) > 1:
            return _rows_of_columns(document)
    return []


def _rows_of_columns(columns: dict[str, Any]) -> list[TableRow]:
    """Each column must be an object that has a cell under every number of the frame's index."""
    if not all(isinstance(cells, dict) for cells in columns.values()):
        return []
    index = dict.fromkeys(at for cells in columns.values() for at in cells)
    is_full = all(len(cells) == len(index) for cells in columns.values())
    if not (is_full and all(map(str.isdigit, index))):
        return []
    return [{name: cells[at] for name, cells in columns.items()} for at in index]


def rows_inside(path: Path, items: Items, rows: str | None, reading: Reading) -> Items:
    """The rows that a JMESPath finds in each item, under that item's number."""
    if not rows:
        yield from items
        return
    find, found_any = jmespath.compile(rows).search, False
    for number, item in items:
        try:
            found = _listed(find(item))
        except (JMESPathError, TypeError) as error:
            # The library's own words may quote a value, which could be a secret.
            cause = type(error).__name__
            raise InputError(f"{path}: `rows: {rows}` does not fit this file ({cause})") from None
        if not found:
            reading.leave_out_row(number, phrase("data_file.no_rows_inside"))
        found_any |= bool(found)
        yield from ((number, row) for row in found)
    if not found_any:
        raise InputError(f"{path}: `rows: {rows}` finds nothing in it")


def as_rows(
    items: Items, has_header: bool, columns: list[str], misfit: Callable[[int, str], None]
) -> Iterator[NumberedRow]:
    """Adds each new key to `columns`; later spellings of it take the first."""
    spellings: dict[str, str] = {}
    by_key: dict[str, str] = {}
    for number, item in items:
        if not has_header:
            cells = item.values() if isinstance(item, dict) else _listed(item)
            item = {str(place): cell for place, cell in enumerate(cells, 1)}
        elif not isinstance(item, dict):
            match item:
                # CrossWOZ puts a name before each row, which is also among its fields.
                case [str(), dict() as fields]:
                    item = fields
                case _:
                    misfit(number, 'expected an object, {"column": ...}')
                    continue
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


def _listed(found: Any) -> list[Any]:
    if found is None:
        return []
    return found if isinstance(found, list) else [found]
