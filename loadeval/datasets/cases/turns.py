"""Dialogues that are written a turn to a row, and whose turn each message of a chat log is."""

import re
from collections.abc import Iterable, Iterator
from operator import attrgetter
from typing import NamedTuple
from unicodedata import numeric

from loadeval.core.matching import fold
from loadeval.datasets.cases.odd_rows import OddRow
from loadeval.datasets.tables.header import NumberedRow
from loadeval.datasets.tables.not_data import is_none_mark
from loadeval.datasets.tables.table import TableRow
from loadeval.messages.phrase import phrase

USER_WORDS = "user human usr customer prompter 用户 客户"
BOT_WORDS = "assistant gpt chatgpt bing bot model ai agent 助手 机器人 客服"
OTHER_WORDS = "system sys developer tool function function_call observation 系统"
_IS_THE_USER = dict.fromkeys(USER_WORDS.split(), True)
_IS_THE_USER |= dict.fromkeys(f"{BOT_WORDS} {OTHER_WORDS}".split(), False)
# A turn's number may have a word round it, as in `Turn 2` or `第二轮`.
_TURN_NUMBER = re.compile(r"[^\d\s]* ?(\d{1,9}) ?轮?|第?([一二三四五六七八九十])轮?")
_UNREADABLE = -1


class TurnRow(NamedTuple):
    number: int  # This is its place in the file.
    row: TableRow
    turn: int | None  # This is its place in the dialogue, if a column gives that.


class Layout(NamedTuple):
    """The columns that join rows into dialogues. Each is "" if the table lacks it."""

    dialogue: str
    turn: str
    id: str
    # In a sheet, a row with no id belongs to the one above, as it did under a merged cell.
    blank_goes_on: bool


def is_the_user(speaker: object) -> bool:
    if speaker is None:
        return True
    if (known := _IS_THE_USER.get(fold(speaker))) is None:
        raise OddRow(
            "a speaker is neither `user` nor `assistant`; "
            "to send every turn, say `columns: {speaker: null}`"
        )
    return known


def dialogues_in(
    rows: Iterable[NumberedRow], layout: Layout
) -> Iterator[tuple[int, list[TurnRow] | OddRow]]:
    """Each dialogue's rows in the order of their turns, after the number of its first row."""
    turn_rows = [TurnRow(number, row, turn_number(row.get(layout.turn))) for number, row in rows]
    # The user's first turn is 0 or 1, or 2 if the system always opens.
    first_turn = min((row.turn for row in turn_rows if row.turn and row.turn > 0), default=1)
    for group in _groups(turn_rows, layout):
        turns = {row.turn for row in group if row.turn is not None}
        if not turns:
            yield group[0].number, group
        elif len(turns) == len(group) and _UNREADABLE < min(turns) <= first_turn:
            yield group[0].number, sorted(group, key=attrgetter("turn"))
        else:
            cause = (
                f"column '{layout.turn}' must number a dialogue's turns from the first, each once; "
                "if it counts something else, say `columns: {turn: null}`"
            )
            yield group[0].number, OddRow(cause, phrase("case_file.bad_turns"))


def _groups(rows: list[TurnRow], layout: Layout) -> list[list[TurnRow]]:
    groups: list[list[TurnRow]] = []
    by_name: dict[str, list[TurnRow]] = {}
    group: list[TurnRow] = []
    for row in rows:
        if layout.dialogue in row.row:
            # A log may interleave its dialogues.
            group = by_name.setdefault(fold(row.row[layout.dialogue]), [])
        elif not (group and _goes_on(group, row, layout)):
            group = []
        if not group:
            groups.append(group)
        group.append(row)
    return groups


def _goes_on(group: list[TurnRow], row: TurnRow, layout: Layout) -> bool:
    """Whether a row that names no dialogue is the next turn of the one above it."""
    if layout.turn:
        before = group[-1].turn
        return row.turn is not None and before is not None and row.turn > before
    column = layout.dialogue or layout.id
    name = group[0].row.get(column)
    return name is not None and row.row.get(column, name if layout.blank_goes_on else None) == name


def is_turn_number(cell: object) -> bool:
    return turn_number(cell) not in (None, _UNREADABLE)


def turn_number(cell: object) -> int | None:
    if cell is None or is_none_mark(str(cell)):
        return None
    if not (found := _TURN_NUMBER.fullmatch(fold(cell))):
        return _UNREADABLE
    return int(found[1] or numeric(found[2]))
