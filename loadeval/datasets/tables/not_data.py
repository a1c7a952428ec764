"""What people write in a table that is not data: units, totals, signatures and marks for none.

A row is left out only if both its words and its place say so. One that merely looks the part is
read, with a note.
"""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from itertools import chain, islice
from unicodedata import normalize

import numpy as np

from loadeval.core.reading import Reading
from loadeval.datasets.tables.amounts import BadCell, read_amounts
from loadeval.datasets.tables.header import SAMPLE_ROWS, NumberedRow, TableRow, name_key
from loadeval.datasets.tables.workbooks.sheet import UNCALCULATED
from loadeval.messages.phrase import Phrase, phrase

_NONE_MARKS = frozenset(("-", "--", "–", "—", "——", "−", "/", "\\", "无", "無", "n/a", "n.a."))
# Numbers, prices, dates and times all start like this.
_NUMBER = re.compile(r"[-+−$€£¥￥]?\s?\d")
_UNIT = re.compile(
    r"[(\[（【].{1,20}[)\]）】]|[$€£¥￥%‰℃#]|°[cf]|eur|usd|gbp|cny|rmb|jpy|[kmgt]i?b|b|bytes"
    r"|[mµμn]?s|secs?|seconds|mins?|minutes|h|hours|days|nights|years|[kcm]?m|[km]?g|m?l|pcs|pax"
    r"|persons?|people|count|cores|percent|utc|(yyyy|mm|dd|hh)[-/:. ymdhs]+|\w{1,5}/(s|min|h)"
    r"|万?元|美元|毫秒|分钟|小时|公里|千克|公斤|[人个位间张次件条天晚秒分岁米克核]",
    re.IGNORECASE,
)
_UNITS_LABEL = re.compile(r"(units?|单位)[:：]?", re.IGNORECASE)
_TOTAL = re.compile(
    r"((grand |sub-? ?)?totals?|sum|average|mean|[合总小共]\s*计|汇总|平均值?)\s?"
    r"[:：]?\s?(\d{1,9}\s?\w{0,5})?",
    re.IGNORECASE,
)
_STATISTIC = re.compile(r"([数率计量]|\b(count|rate|total|cases|accuracy))[:：]?$", re.IGNORECASE)
_SIGNER = (
    r"(?:(?:prepared|reviewed|approved|checked|tested|compiled|written) by|signature|reviewer"
    r"|(?:编\s*制|审\s*核|批\s*准|制\s*表|校\s*对|复\s*核|审\s*批|编\s*写|填\s*表)(?:人员?)?|测试人员?|签[字名])"
)
_SIGN_OFF = re.compile(rf"{_SIGNER}\s*([:：]|$)", re.IGNORECASE)
# Unlike 审核 or `signature`, these are hardly ever said to a bot.
_ONLY_SIGNS = re.compile(r"\w+ by\s*([:：]|$)|(编\s*制|制\s*表|\w+人)\s*[:：]", re.IGNORECASE)
_LABEL = re.compile(rf"({_SIGNER}|date|日\s*期)\s*(?:[:：]|$)", re.IGNORECASE)
_FOOTNOTE = re.compile(r"(notes?|remarks?|source|备\s*注|注|说\s*明)\s*[:：]", re.IGNORECASE)
_may_be_no_data = re.compile(
    f"{_TOTAL.pattern}$|{_SIGN_OFF.pattern}|{_FOOTNOTE.pattern}", re.IGNORECASE
).match
# Totals are checked against the rows above them. A longer table's last one is taken on trust.
_MOST_HELD_ROWS = 1000
# A total may have been rounded, but by less than this share.
_TOTAL_TOLERANCE = 0.001
# Nobody leaves this many empty rows inside a table, so a lone cell below them was typed by mistake.
_FAR_ROWS = 100
# So few rows under a table's only empty row may be its statistics or remarks.
_MOST_FOOT_ROWS = 5
_ROW_NUMBER_NAME = re.compile(
    r"(?P<certain>序\s*号|行号|(row|s|sr|serial)[ ._/]*no?\.?|__index_level_\d__|unnamed: 0)"
    r"|(?P<nameless>unnamed column \d+)|no\.?|nr\.?|[#№]|index|idx|row"
)


class _LeaveOut(Enum):
    ANYWHERE = auto()
    AT_THE_FOOT = auto()
    UNCLEAR = auto()  # The row is read, with a note.
    NEVER = auto()


def is_none_mark(text: str) -> bool:
    """Whether a cell says that it has no value. `NA` and `none` do not, since they are words."""
    return text == "NaN" or normalize("NFKC", text).strip().casefold() in _NONE_MARKS


def holds_row_numbers(column: str, cells: Sequence[str]) -> bool:
    """A name such as `No.` may also be a quantity's, so there the cells must count up."""
    if not (name := _ROW_NUMBER_NAME.fullmatch(name_key(column))):
        return False
    if name["certain"] or not cells:
        return bool(cells)
    if not all(re.fullmatch(r"\d{1,9}", cell) for cell in cells):
        return False
    numbers = list(map(int, cells))
    if name["nameless"]:
        # This is the index that pandas writes, which keeps its numbers when rows are shuffled.
        return len(set(numbers)) == len(numbers) and column.endswith(" 1")
    return numbers[0] <= 1 and numbers == sorted(set(numbers))


def take_units(
    rows: Iterator[NumberedRow], reading: Reading
) -> tuple[TableRow, Iterator[NumberedRow]]:
    """The row of units under the header, if there is one, and the rows without it."""
    sample = list(islice(rows, SAMPLE_ROWS))
    if len(sample) > 1:
        (number, first), below = sample[0], [row for _, row in sample[1:]]
        words = {name: cell for name, cell in first.items() if not is_none_mark(cell)}
        over_numbers = [name for name in words if _holds_numbers(name, below)]
        is_only_marks = not words and any(_holds_numbers(name, below) for name in first)
        if is_only_marks or (over_numbers and not any(map(_NUMBER.match, words.values()))):
            if all(
                _UNITS_LABEL.fullmatch(cell) or (name in over_numbers and _UNIT.fullmatch(cell))
                for name, cell in words.items()
            ):
                reading.leave_out_row(number, phrase("data_file.units"))
                return words, chain(sample[1:], rows)
            reading.note(phrase("data_file.may_be_units", place=reading.place(number)))
    return {}, chain(sample, rows)


def data_rows(rows: Iterator[NumberedRow], reading: Reading) -> Iterator[NumberedRow]:
    """The rows, less totals, signatures, footnotes and stray cells."""
    doubtful = _DoubtfulRows(reading)
    last_number, last_row = 0, TableRow()
    for number, row in rows:
        gap = 0
        if last_number and number != last_number + 1:
            gap = _empty_rows(last_number, last_row, number, reading)
        last_number, last_row = number, row
        if gap or doubtful.is_watching or _may_be_no_data(next(iter(row.values()), "")):
            yield from doubtful.add(number, row, gap)
        else:
            # Nearly every row is settled here.
            doubtful.above.append(row)
            yield number, row
    doubtful.finish()


class _DoubtfulRows:
    """Decides on the rows whose words or place suggest that they are no data."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self.above: deque[TableRow] = deque(maxlen=_MOST_HELD_ROWS)  # These were read as data.
        # While this is true the next row must be added too, whatever it looks like.
        self.is_watching = False
        # These are no data if nothing comes after them that is.
        self._foot: list[tuple[int, TableRow, Phrase]] = []
        self._data_words: set[str] = set()  # A word such as `sum` that has once been data stays so.
        self._sign_off: TableRow = {}  # This is the row before, if it was a sign-off row.
        self._gaps = 0
        self._under_gap: list[int] = []  # These rows were read from under the table's only gap.

    def add(self, number: int, row: TableRow, gap: int) -> list[NumberedRow]:
        """The rows that are now known to be data. `gap` counts the empty rows above this one."""
        first = next(iter(row.values()), "")
        is_odd = bool(_may_be_no_data(first)) or (gap >= _FAR_ROWS and len(row) == 1)
        is_data = not self._set_aside(number, row, gap, is_odd)
        found = self._take_as_data(number, row, gap, is_odd) if is_data else []
        self.is_watching = bool(self._foot or self._sign_off or self._under_gap)
        return found

    def finish(self) -> None:
        reading = self._reading
        for number, _, why in self._foot:
            reading.leave_out_row(number, why)
        if self._under_gap and 2 * len(self._under_gap) < len(self.above):
            reading.note(phrase("data_file.under_gap", place=reading.place(*self._under_gap)))

    def _set_aside(self, number: int, row: TableRow, gap: int, is_odd: bool) -> bool:
        """Leaves the row out or holds it with the foot, and says whether it did either."""
        first = next(iter(row.values()), "")
        # Where empty rows part groups of data, one more does not mark the table's foot.
        is_set_apart = bool(self._foot or (gap and not self._gaps))
        if is_set_apart and _is_statistic(row, self.above):
            self._foot.append((number, row, phrase("data_file.totals")))
            return True
        sign_off, self._sign_off = self._sign_off, {}
        if sign_off and not is_odd and _continues(sign_off, first):
            self._foot.append((number, row, phrase("data_file.sign_off")))
            return True
        if not is_odd or not self.above or first in self._data_words:
            return False
        why, when = _judge(row, self.above, is_set_apart)
        match when:
            case _LeaveOut.NEVER:
                return False
            case _LeaveOut.UNCLEAR:
                self._note_doubt(number)
                return False
            case _LeaveOut.ANYWHERE:
                self._reading.leave_out_row(number, why)
            case _LeaveOut.AT_THE_FOOT:
                self._foot.append((number, row, why))
        if _SIGN_OFF.match(first):
            self._sign_off = row
        return True

    def _take_as_data(
        self, number: int, row: TableRow, gap: int, is_odd: bool
    ) -> list[NumberedRow]:
        """The rows that were held are data too, since they were not the table's foot after all."""
        held = [(held_number, held_row) for held_number, held_row, _ in self._foot]
        self._foot.clear()
        for held_number, _ in held:
            self._note_doubt(held_number)
        if is_odd:
            self._data_words.add(next(iter(row.values())))
        self._gaps += gap > 0
        is_under_only_gap = self._gaps == 1 and (gap or self._under_gap)
        if is_under_only_gap and len(self._under_gap) < _MOST_FOOT_ROWS and not is_odd:
            self._under_gap.append(number)
        else:
            self._under_gap = []
        self.above.append(row)
        return [*held, (number, row)]

    def _note_doubt(self, number: int) -> None:
        self._reading.note(phrase("data_file.may_be_no_data", place=self._reading.place(number)))


def _empty_rows(previous: int, row: TableRow, number: int, reading: Reading) -> int:
    """Those between two rows. A cell of several lines and a row that was left out are none."""
    if any(number - 1 in rows.first for rows in reading.left_out):
        return 0
    breaks = sum(cell.count("\n") for cell in row.values()) if reading.unit == "line" else 0
    return max(number - previous - 1 - breaks, 0)


def _is_statistic(row: TableRow, above: deque[TableRow]) -> bool:
    """Whether it is a name for a count or a share, and a figure in a column of words."""
    if len(row) < 2:
        return False
    name, *figures = row.values()
    if not (_STATISTIC.search(name) and all(map(_NUMBER.match, figures))):
        return False
    sample = list(islice(above, SAMPLE_ROWS))
    return not any(_holds_numbers(column, sample) for column in row)


def _continues(signed: TableRow, first: str) -> bool:
    """Whether a row gives the dates of the sign-off row above it, or the names under its labels."""
    has_only_labels = len(signed) > 1 and all(map(_LABEL.fullmatch, signed.values()))
    return has_only_labels or bool(_LABEL.match(first))


def _judge(row: TableRow, above: deque[TableRow], is_set_apart: bool) -> tuple[Phrase, _LeaveOut]:
    """What the row looks like, and how sure that is."""
    (column, first), *rest = row.items()
    sample = list(islice(reversed(above), SAMPLE_ROWS))
    is_lone = not rest and all(len(other) > 1 for other in sample)
    # A word cannot be a value in a column of numbers, such as the rows' own.
    is_sure = _holds_numbers(column, sample)
    has_colon = ":" in first or "：" in first
    if _TOTAL.fullmatch(first):
        why = phrase("data_file.totals")
        amounts = [(name, cell) for name, cell in rest if not is_none_mark(cell)]
        if not all(_NUMBER.match(cell) or cell == UNCALCULATED for _, cell in amounts):
            return why, _LeaveOut.NEVER
        is_sure = is_sure or any(_adds_up(cell, name, above) for name, cell in amounts)
        is_likely = has_colon or is_set_apart or len(above) == _MOST_HELD_ROWS
    elif _SIGN_OFF.match(first):
        why = phrase("data_file.sign_off")
        labels = {found[1] for cell in row.values() for found in _LABEL.finditer(cell)}
        # Without a colon, 审核 and 批准 in two cells could as well be a text and its intent.
        is_sure = is_sure or (len(labels) > 1 and (has_colon or len(row) > 2))
        is_labelled = has_colon or "人" in first
        is_likely = (is_set_apart and is_labelled) or bool(_ONLY_SIGNS.match(first))
    elif _FOOTNOTE.match(first):
        why, is_likely = phrase("data_file.footnote"), False
    else:
        why, is_sure, is_likely = phrase("data_file.stray_row"), False, False
    if is_sure:
        return why, _LeaveOut.ANYWHERE
    return why, _LeaveOut.AT_THE_FOOT if is_likely or is_lone else _LeaveOut.UNCLEAR


def _holds_numbers(column: str, rows: list[TableRow]) -> bool:
    """Whether most of its cells do, which allows for a word in a row of totals."""
    cells = [row[column] for row in rows if column in row and not is_none_mark(row[column])]
    return 2 * sum(1 for cell in cells if _NUMBER.match(cell)) > len(cells)


def _adds_up(total: str, column: str, above: deque[TableRow]) -> bool:
    """Whether this is the sum of the cells right above it: all of them, or those of one group."""
    if total == UNCALCULATED:
        return True
    cells = [total, *(row[column] for row in reversed(above) if _NUMBER.match(row.get(column, "")))]
    try:
        amounts, _, _ = read_amounts(column, [cell.lstrip("$€£¥￥") for cell in cells], None, ".")
    except BadCell:
        return False
    # A label such as 1 is the sum of 0 and 1, so a total must differ from every cell.
    wanted, parts = amounts[0], amounts[1:]
    return wanted not in parts and bool(np.isclose(parts.cumsum(), wanted, _TOTAL_TOLERANCE).any())
