"""The sheets of an XLSX file.

The library that reads XLS gives no number formats, and fills in the whole rectangle
round a sheet's cells, which one stray cell can make larger than any memory.
"""

import posixpath
import re
from datetime import datetime
from functools import cache, partial
from typing import IO
from xml.etree.ElementTree import Element, iterparse, parse
from zipfile import ZipFile

from loadeval.datasets.tables.workbooks.number_formats import (
    BUILT_IN_FORMATS,
    number_text,
    plain_text,
)
from loadeval.datasets.tables.workbooks.sheet import UNCALCULATED, Merge, Sheet, SheetEntry

WORKBOOK_PART = "xl/workbook.xml"
_TRUE = ("1", "true")
# This is how a control character is written in a text, such as _x000D_.
_ESCAPE = re.compile(r"_x(00[0-9A-Fa-f]{2})_")
_DIGITS = "0123456789"


class XlsxBook:
    def __init__(self, archive: ZipFile, as_shown: bool) -> None:
        self._archive, self._as_shown = archive, as_shown
        self._names = {name.replace("\\", "/").lower(): name for name in archive.namelist()}
        self._book = parse(self._open(WORKBOOK_PART)).getroot()
        self._links = parse(self._open("xl/_rels/workbook.xml.rels")).getroot()
        is_1904 = any(it.get("date1904") in _TRUE for it in self._book.iterfind("{*}workbookPr"))
        self._day_zero = datetime(1904, 1, 1) if is_1904 else datetime(1899, 12, 30)
        self._texts: list[str] = []
        for part in self._parts("sharedStrings").values():
            for _, item in iterparse(self._open(part)):
                if item.tag.endswith("}si"):
                    self._texts.append(_text(item))
                    item.clear()
        self._formats: dict[int, str] = {}  # This is the number format of each style.
        for part in self._parts("styles").values():
            styles = parse(self._open(part)).getroot()
            codes = BUILT_IN_FORMATS | {
                int(own.attrib["numFmtId"]): own.get("formatCode", "")
                for own in styles.iterfind("{*}numFmts/{*}numFmt")
            }
            for style, about in enumerate(styles.iterfind("{*}cellXfs/{*}xf")):
                self._formats[style] = codes.get(int(about.get("numFmtId", 0)), "")

    def entries(self) -> list[SheetEntry]:
        parts, entries = self._parts("worksheet"), []
        for sheet in self._book.iterfind("{*}sheets/{*}sheet"):
            link = next((value for key, value in sheet.items() if key.endswith("}id")), "")
            if link in parts:
                is_visible = sheet.get("state", "visible") == "visible"
                read = partial(self._read, parts[link])
                entries.append(SheetEntry(sheet.attrib["name"], is_visible, read))
        return entries

    def _open(self, part: str) -> IO[bytes]:
        return self._archive.open(self._names[part.lower()])

    def _parts(self, kind: str) -> dict[str, str]:
        return {
            link.attrib["Id"]: posixpath.normpath(posixpath.join("/xl", link.attrib["Target"]))[1:]
            for link in self._links
            if link.attrib["Type"].endswith(f"/{kind}")
        }

    def _read(self, part: str) -> Sheet:
        sheet, number = Sheet(), 0
        for _, element in iterparse(self._open(part)):
            tag = element.tag
            if tag.endswith("}row"):
                number = int(element.get("r", number + 1))
                if cells := self._cells(element, tag.removesuffix("row")):
                    sheet.rows[number] = cells
                    sheet.has_hidden_cells |= element.get("hidden") in _TRUE
                element.clear()
            elif tag.endswith("}col"):
                sheet.has_hidden_cells |= element.get("hidden") in _TRUE
            elif tag.endswith("}mergeCell"):
                first, _, last = element.attrib["ref"].partition(":")
                sheet.merges.append(Merge(*_place(first), *_place(last or first)))
        return sheet

    def _cells(self, row: Element, namespace: str) -> dict[int, str]:
        cells, column = {}, 0
        for cell in row:
            name, kind = cell.get("r"), cell.get("t", "n")
            column = _column(name.rstrip(_DIGITS)) if name else column + 1
            stored = cell.findtext(namespace + "v")
            if (inline := cell.find(namespace + "is")) is not None:
                text = _text(inline)
            elif not stored:
                # A formula whose result is an empty text is marked as a text.
                has_result = kind == "str" and stored is not None
                text = "" if has_result or cell.find(namespace + "f") is None else UNCALCULATED
            else:
                text = self._value(stored, kind, int(cell.get("s", 0)))
            if text:
                cells[column] = text
        return cells

    def _value(self, stored: str, kind: str, style: int) -> str:
        match kind:
            case "s":
                return self._texts[int(stored)]
            case "n":
                code = self._formats.get(style, "")
                return number_text(stored, code, self._day_zero, self._as_shown)
            case "b":
                return plain_text(stored in _TRUE)
            case "d":
                return stored.removesuffix("T00:00:00").replace("T", " ")
        return stored.strip()


def _text(item: Element) -> str:
    """A text may be in several runs. Its phonetic guide, which lies beside them, is no part."""
    runs = [*item.iterfind("{*}t"), *item.iterfind("{*}r/{*}t")]
    text = _ESCAPE.sub(lambda found: chr(int(found[1], 16)), "".join(t.text or "" for t in runs))
    return text.replace("\r\n", "\n").strip()


def _place(name: str) -> tuple[int, int]:
    letters = name.rstrip(_DIGITS)
    return int(name[len(letters) :]), _column(letters)


@cache
def _column(letters: str) -> int:
    if not re.fullmatch("[A-Z]{1,3}", letters):
        raise ValueError("a cell's address has no column")
    return sum((ord(letter) - ord("A") + 1) * 26**at for at, letter in enumerate(letters[::-1]))
