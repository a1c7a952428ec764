"""Cases in the native form, from JSON Lines or any other table."""

from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import chain, islice
from typing import Any

import msgspec

from loadeval.core.case import Case
from loadeval.core.errors import InputError
from loadeval.datasets.cells import FROM_JSON, FROM_TEXT, Parsers
from loadeval.datasets.columns import Columns
from loadeval.datasets.files import Placed
from loadeval.datasets.header import name_key
from loadeval.datasets.table import Record, Scan, find_column

_LOOK_AHEAD = 1000  # rows; JSON shows its columns only by using them
_SHARED = 10_000  # cases whose other columns are alike share them, unless they vary this much


class _Builder:
    """Turns rows into cases, with all that depends on the columns alone worked out once."""

    def __init__(
        self, names: Sequence[str], columns: Columns, parsers: Parsers, keep: Collection[str]
    ) -> None:
        self.columns = columns
        self.fields = columns.match(names)
        self.size = len(names)
        self.steps: dict[str, tuple[str | None, Callable[[Any], Any] | None, str | None]] = {}
        for name in names:
            field, key = self.fields.get(name), name_key(name)
            carried = key if field is None or key in keep else None
            self.steps[name] = (field, parsers.get(field or ""), carried)
        self.turns: dict[tuple[str, ...], _Builder] = {}
        self.shared: dict[str, dict[str, Any]] = {}

    def build(self, record: Record) -> Case:
        fields: dict[str, Any] = {}
        for name, value in record.items():
            field, parse, carried = self.steps[name]
            if field:
                try:
                    fields[field] = parse(value) if parse else value
                except ValueError as error:
                    raise ValueError(f"column '{name}': {error}") from None
            if carried:
                fields.setdefault("columns", {})[carried] = value
        turns = fields.pop("turns", None)
        case = msgspec.convert(fields, Case, strict=False)
        if case.columns and len(self.shared) < _SHARED:
            case.columns = self.shared.setdefault(str(case.columns), case.columns)
        if turns is not None:
            if not isinstance(turns, list):
                raise ValueError("`turns` must be a list")
            case.turns = [self._turn(turn) for turn in turns]
        return case

    def _turn(self, turn: Any) -> Case:
        if not isinstance(turn, dict):
            turn = {"text": turn}
        if "turns" in (names := tuple(map(str, turn))):
            raise ValueError("a turn cannot have `turns` of its own")
        if names not in self.turns:
            self.turns[names] = _Builder(names, self.columns, FROM_JSON, ())
        return self.turns[names].build({str(k): v for k, v in turn.items() if v not in (None, "")})


def read_native(scan: Scan, columns: Columns, keep: Collection[str] = ()) -> Iterator[Placed]:
    """`keep` names columns to carry along under their own name even when they fill a field."""
    ahead = list(islice(scan.rows, _LOOK_AHEAD))
    if not ahead:
        return
    parsers = FROM_JSON if scan.typed else FROM_TEXT
    number = 0
    try:
        builder = _Builder(scan.columns, columns, parsers, keep)
        _check_text(scan, columns, builder.fields.values())
        for number, record in chain(ahead, scan.rows):
            if len(scan.columns) != builder.size:
                before, builder = builder.fields, _Builder(scan.columns, columns, parsers, keep)
                for name, field in before.items() - builder.fields.items():
                    raise ValueError(f"earlier rows have their {field} in '{name}'; set `columns`")
            yield scan.unit, number, builder.build(record)
    except ValueError as error:
        raise InputError(f"{scan.place(number) if number else scan.path}: {error}") from None
    for key, field in columns.mapped.items():
        find_column(scan.path, scan.columns, key, f"columns.{field}")


def _check_text(scan: Scan, columns: Columns, found: Collection[str]) -> None:
    if not scan.typed or "text" not in found:
        for key, field in columns.mapped.items():
            find_column(scan.path, scan.columns, key, f"columns.{field}")
    if "text" not in found and "turns" not in found:
        raise ValueError(
            "no column is called text, query or the like. Give the table a header, "
            "or name the column, like `columns: {text: wording}`"
        )
