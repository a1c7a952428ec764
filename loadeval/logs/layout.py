"""Which tool wrote a log, and where its columns are, from its first lines."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path

from loadeval.core.errors import InputError


class Tool(StrEnum):
    JMETER = "JMeter"
    K6 = "k6"


_REQUIRED = {
    Tool.JMETER: ("timeStamp", "elapsed", "label", "success"),
    Tool.K6: ("metric_name", "timestamp", "metric_value"),
}
_OPTIONAL = {
    Tool.JMETER: (
        *("responseCode", "responseMessage", "threadName", "allThreads"),
        *("IdleTime", "SampleCount", "Hostname", "right"),
    ),
    Tool.K6: (
        *("name", "url", "status", "expected_response", "error", "group"),
        *("vu", "extra_tags", "metadata", "right"),
    ),
}
_SEPARATORS = ",;\t|"
# A line that names this many of the required columns is a header, even if it lacks the rest.
_LEAST_NAMES = 2
# JMeter can leave the header out, and did so by default before version 3. These are the columns
# that it saves by default, in version 2.13 and in version 5, by their number.
_FIRST_COLUMNS = "timeStamp,elapsed,label,responseCode,responseMessage,threadName,dataType,success"
_DEFAULT_HEADERS = {
    12: f"{_FIRST_COLUMNS},bytes,grpThreads,allThreads,Latency",
    17: f"{_FIRST_COLUMNS},failureMessage,bytes,sentBytes,grpThreads,allThreads,URL,Latency,"
    "IdleTime,Connect",
}
_LEAST_CELLS_IN_A_ROW = 4
_OTHER_FORMATS = {
    r"\s*<": "this is XML. Have JMeter write CSV, with "
    "-Jjmeter.save.saveservice.output_format=csv, or convert it: open it in a listener's "
    "window, or with the Filter Results Tool plugin, and save it as CSV",
    r"\s*[{\[]": "this is JSON. Have k6 write CSV, with --out csv=FILE",
    r"PK\x03\x04": "this is a zip archive or a workbook. Give the CSV itself, plain or gzipped",
    r"(?s).{0,3}\x00": "this is not plain text. If it is UTF-16, pass --encoding utf-16",
}


@dataclass(frozen=True)
class Layout:
    tool: Tool
    separator: str
    width: int
    places: dict[str, int]  # These are by the tool's own names for the columns that are read.
    is_assumed: bool = False  # The log has no header.

    @property
    def time_place(self) -> int:
        return self.places["timeStamp" if self.tool is Tool.JMETER else "timestamp"]


def find_layout(path: Path, head: Sequence[str]) -> tuple[Layout, int]:
    """The layout, and how many of the lines in `head` come before the first row."""
    text = "".join(head)
    if not text.strip():
        raise InputError(f"{path}: the file is empty")
    for start, advice in _OTHER_FORMATS.items():
        if re.match(start, text):
            raise InputError(f"{path}: {advice}")
    for number, line in enumerate(head, 1):
        place = f"{path}, line {number}"
        readings = list(_split(line))
        for separator, cells in readings:
            if layout := header_layout(cells, separator, place):
                return layout, number
        # A title may stand above the header, but a row of requests must not be passed over.
        for separator, cells in readings:
            if len(cells) >= _LEAST_CELLS_IN_A_ROW and any(c[:1].isdigit() for c in cells[:2]):
                return _default_layout(cells, separator, place), number - 1
    raise InputError(
        f"{path}, line 1: not a JMeter or k6 log. Its header must name the columns "
        + ", or ".join(" ".join(names) for names in _REQUIRED.values())
    )


def header_layout(cells: Sequence[str], separator: str, place: str) -> Layout | None:
    """None if these cells are no header."""
    # Where files were joined, a byte-order mark is left in front of the first name and its quotes.
    keys = [_key(cell.strip('\ufeff" ')) for cell in cells]
    tool = max(Tool, key=lambda tool: sum(_key(name) in keys for name in _REQUIRED[tool]))
    missing = [name for name in _REQUIRED[tool] if _key(name) not in keys]
    if len(_REQUIRED[tool]) - len(missing) < _LEAST_NAMES:
        return None
    if missing:
        raise InputError(f"{place}: the header has no {missing[0]}, which a {tool} log needs")
    names = [name for name in _REQUIRED[tool] + _OPTIONAL[tool] if _key(name) in keys]
    for name in names:
        if keys.count(_key(name)) > 1:
            raise InputError(f"{place}: the header has {name} twice")
    return Layout(tool, separator, len(cells), {name: keys.index(_key(name)) for name in names})


def _default_layout(cells: Sequence[str], separator: str, place: str) -> Layout:
    layout = header_layout(_DEFAULT_HEADERS.get(len(cells), "").split(","), separator, place)
    if not layout or cells[layout.places["success"]].casefold() not in ("true", "false"):
        raise InputError(
            f"{place}: the log has no header, and these are not JMeter's default columns. Add a "
            "first line that names them. JMeter writes one with "
            "-Jjmeter.save.saveservice.print_field_names=true"
        )
    return replace(layout, is_assumed=True)


def _split(line: str) -> Iterator[tuple[str, list[str]]]:
    for separator in _SEPARATORS:
        # A line that cannot be split is no header.
        with suppress(csv.Error):
            yield separator, next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def _key(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).casefold()
