"""Cases in the native form, from JSON Lines or any other table."""

from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

import msgspec

from loadeval.core.case import Case
from loadeval.core.errors import InputError
from loadeval.datasets.cells import FROM_JSON, FROM_TEXT, Parsers
from loadeval.datasets.columns import ColumnMatcher
from loadeval.datasets.files import PlacedCase
from loadeval.datasets.header import name_key
from loadeval.datasets.table import Scan, TableRow, find_column

# JSON shows its columns only by using them, so this many rows are read before they are matched.
_LOOK_AHEAD_ROWS = 1000
# Cases whose other columns are alike share one mapping, to save memory. Past this many different
# ones, the columns vary too much for that to pay.
_MAX_SHARED_MAPPINGS = 10_000


class _ColumnUse(NamedTuple):
    field: str | None  # This is the case's field that the column fills.
    parse: Callable[[Any], Any] | None
    carried_as: str | None  # This is its key in `Case.columns`, if it is kept there.


class _CaseBuilder:
    """Turns rows into cases, with all that depends on the columns alone worked out once."""

    def __init__(
        self, names: Sequence[str], columns: ColumnMatcher, parsers: Parsers, keep: Collection[str]
    ) -> None:
        self.fields = columns.match(names)
        self.column_count = len(names)
        self._columns = columns
        self._uses: dict[str, _ColumnUse] = {}
        for name in names:
            field, key = self.fields.get(name), name_key(name)
            carried_as = key if field is None or key in keep else None
            self._uses[name] = _ColumnUse(field, parsers.get(field or ""), carried_as)
        self._turn_builders: dict[tuple[str, ...], _CaseBuilder] = {}
        self._shared_mappings: dict[str, TableRow] = {}

    def build(self, row: TableRow) -> Case:
        fields: TableRow = {}
        for name, value in row.items():
            field, parse, carried_as = self._uses[name]
            if field:
                try:
                    fields[field] = parse(value) if parse else value
                except ValueError as error:
                    raise ValueError(f"column '{name}': {error}") from None
            if carried_as:
                fields.setdefault("columns", {})[carried_as] = value
        turns = fields.pop("turns", None)
        case = msgspec.convert(fields, Case, strict=False)
        if case.columns and len(self._shared_mappings) < _MAX_SHARED_MAPPINGS:
            case.columns = self._shared_mappings.setdefault(str(case.columns), case.columns)
        if turns is not None:
            if not isinstance(turns, list):
                raise ValueError("`turns` must be a list")
            case.turns = [self._turn(turn) for turn in turns]
        return case

    def _turn(self, turn: object) -> Case:
        """A turn is a bare text, or an object that is read like a row of its own."""
        written = turn if isinstance(turn, dict) else {"text": turn}
        if "turns" in (names := tuple(map(str, written))):
            raise ValueError("a turn cannot have `turns` of its own")
        if names not in self._turn_builders:
            self._turn_builders[names] = _CaseBuilder(names, self._columns, FROM_JSON, ())
        row = {str(name): value for name, value in written.items() if value not in (None, "")}
        return self._turn_builders[names].build(row)


def read_native(
    scan: Scan, columns: ColumnMatcher, keep: Collection[str] = ()
) -> Iterator[PlacedCase]:
    """`keep` names columns to carry along under their own name even when they fill a field."""
    ahead = list(islice(scan.rows, _LOOK_AHEAD_ROWS))
    if not ahead:
        return
    parsers = FROM_JSON if scan.typed else FROM_TEXT
    number = 0
    try:
        builder = _CaseBuilder(scan.columns, columns, parsers, keep)
        _check_text(scan, columns, builder.fields.values())
        for number, row in chain(ahead, scan.rows):
            if len(scan.columns) != builder.column_count:
                # A JSON row has brought a new column, which must not take a field from another.
                before = builder.fields
                builder = _CaseBuilder(scan.columns, columns, parsers, keep)
                for name, field in before.items() - builder.fields.items():
                    raise ValueError(f"earlier rows have their {field} in '{name}'; set `columns`")
            yield scan.unit, number, builder.build(row)
    except ValueError as error:
        raise InputError(f"{scan.place(number) if number else scan.path}: {error}") from None
    _check_mapped_columns(scan, columns)


def _check_mapped_columns(scan: Scan, columns: ColumnMatcher) -> None:
    for key, field in columns.mapped.items():
        find_column(scan.path, scan.columns, key, f"columns.{field}")


def _check_text(scan: Scan, columns: ColumnMatcher, found: Collection[str]) -> None:
    # In JSON a mapped column may still turn up, but there is no reading on without the text.
    if not scan.typed or "text" not in found:
        _check_mapped_columns(scan, columns)
    if "text" not in found and "turns" not in found:
        raise ValueError(
            "no column is called text, query or the like. Give the table a header, "
            "or name the column, like `columns: {text: wording}`"
        )
