"""The sheets of an ODS file, which stores each cell's shown text beside its value."""

import re
from collections.abc import Iterator
from functools import partial
from xml.etree.ElementTree import Element, parse
from zipfile import ZipFile

from loadeval.datasets.tables.workbooks.number_formats import plain_text
from loadeval.datasets.tables.workbooks.sheet import UNCALCULATED, Merge, Sheet, SheetEntry

CONTENT_PART = "content.xml"
_OFFICE, _STYLE, _TABLE, _TEXT = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}"
    for name in ("office", "style", "table", "text")
)
# A row or a cell may be stored once with a count, so a small file can stand for any number.
_MAX_CELLS = 20_000_000
# These are the numbers that are read as they are shown: 007, 555-0123 and 50%.
_KEPT = re.compile(r"0\d+|\d+(-\d+)+|.*%")
_LONGEST_GAP = 1000  # Spaces are stored with a count too.


def ods_entries(archive: ZipFile, as_shown: bool) -> list[SheetEntry]:
    content = parse(archive.open(CONTENT_PART)).getroot()
    hidden_styles = {
        style.get(f"{_STYLE}name")
        for style in content.iter(f"{_STYLE}style")
        if any(part.get(f"{_TABLE}display") == "false" for part in style)
    }
    return [
        SheetEntry(
            table.get(f"{_TABLE}name", ""),
            table.get(f"{_TABLE}style-name") not in hidden_styles,
            partial(_read, table, as_shown),
        )
        for table in content.iterfind(f"*/{_OFFICE}spreadsheet/{_TABLE}table")
    ]


def _read(table: Element, as_shown: bool) -> Sheet:
    sheet, number, filled = Sheet(), 1, 0
    sheet.has_hidden_cells = any(part.get(f"{_TABLE}visibility") for part in table.iter())
    for row in table.iter(f"{_TABLE}table-row"):
        cells: dict[int, str] = {}
        column, repeats = 1, _count(row, "rows-repeated")
        for cell in row:
            copies = _count(cell, "columns-repeated")
            if text := _cell_text(cell, as_shown):
                if (filled := filled + copies * repeats) > _MAX_CELLS:
                    raise ValueError(f"a sheet has more than the limit of {_MAX_CELLS:,} cells")
                cells |= dict.fromkeys(range(column, column + copies), text)
                down, across = (_count(cell, f"{way}-spanned") - 1 for way in ("rows", "columns"))
                if down or across:
                    sheet.merges.append(Merge(number, column, number + down, column + across))
            column += copies
        if cells:
            sheet.rows |= {copy: dict(cells) for copy in range(number, number + repeats)}
        number += repeats
    return sheet


def _count(element: Element, name: str) -> int:
    return int(element.get(f"{_TABLE}number-{name}", 1))


def _cell_text(cell: Element, as_shown: bool) -> str:
    """As in XLSX, a number is not rounded as it is shown, unless it is a percentage."""
    lines = cell.findall(f"{_TEXT}p")
    shown = "\n".join("".join(_pieces(line)) for line in lines).strip()
    match cell.get(f"{_OFFICE}value-type"):
        case None if not lines and cell.get(f"{_TABLE}formula"):
            return UNCALCULATED
        case "boolean" | "float" if shown in ("TRUE", "FALSE"):
            return shown.lower()
        case "date" if not (as_shown and shown):
            return cell.attrib[f"{_OFFICE}date-value"].replace("T", " ")
        case "date" | "time" if shown.count(":") == 2:
            return shown.removesuffix(":00")
        case "float" | "currency" | "percentage" if not (as_shown and _KEPT.fullmatch(shown)):
            return plain_text(float(cell.attrib[f"{_OFFICE}value"]))
    return cell.get(f"{_OFFICE}boolean-value") or shown or cell.get(f"{_OFFICE}string-value", "")


def _pieces(element: Element) -> Iterator[str]:
    spaces = " " * min(int(element.get(f"{_TEXT}c", 1)), _LONGEST_GAP)
    marks = {f"{_TEXT}s": spaces, f"{_TEXT}tab": "\t", f"{_TEXT}line-break": "\n"}
    yield marks.get(element.tag) or element.text or ""
    for child in element:
        yield from _pieces(child)
        yield child.tail or ""
