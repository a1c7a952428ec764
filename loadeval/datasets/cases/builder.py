"""Turns one row into a case."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import pairwise
from typing import Any

import msgspec

from loadeval.core.case import Case, takes_turns
from loadeval.core.reading import Reading
from loadeval.datasets.cases.cells import FROM_JSON, Parsers, nested
from loadeval.datasets.cases.columns import ColumnMatcher
from loadeval.datasets.cases.entities import are_native, read_entities
from loadeval.datasets.cases.markup import SEGMENT_KEYS, join_segments, read_marks
from loadeval.datasets.cases.odd_rows import OddRow
from loadeval.datasets.cases.tags import join_tokens
from loadeval.datasets.cases.turns import is_the_user
from loadeval.datasets.tables.header import name_key
from loadeval.datasets.tables.table import TableRow, as_text
from loadeval.messages.phrase import phrase
from loadeval.scenario.source import FIELDS

# Cases whose other columns are alike share one mapping, to save memory. Past this many different
# ones, the columns vary too much for that to pay.
_MAX_SHARED_MAPPINGS = 10_000
# These are a case's fields by their names in a file, with values that are not yet checked.
Fields = dict[str, Any]
# The columns that choose and join rows are only carried along here.
_READ_FIELDS = frozenset({*FIELDS, "examples"})


class FileContext(msgspec.Struct):
    """What the builders of one file's rows, turns and examples have in common."""

    columns: ColumnMatcher
    reading: Reading
    keep: Collection[str]  # These columns are carried along even when they fill a field.
    has_marked_texts: bool = False
    # This is set once a text has given its own entities, so that one with no mark has none.
    is_marked_up: bool = False


class CaseBuilder:
    """All that depends on the columns alone is worked out once. Its methods raise OddRow."""

    def __init__(
        self, names: Sequence[str], parsers: Parsers, context: FileContext, in_turn: bool = False
    ) -> None:
        self.column_of = {
            field: name for name, field in context.columns.match(names, in_turn).items()
        }
        self._context = context
        read = {name: field for field, name in self.column_of.items() if field in _READ_FIELDS}
        # A row is copied whole, so only the columns that are not fields as they stand cost time.
        self._to_drop = [name for name in names if read.get(name) != name]
        self._to_read: list[tuple[str, str, Callable[[Any], Any] | None]] = []
        for name, field in read.items():
            if name not in context.reading.columns:
                context.reading.use_column(name, field)
            # These two may hold one another, so `_read_nested` reads them together.
            parse = None if field in ("text", "entities") else parsers.get(field)
            if parse or name != field:
                self._to_read.append((name, field, parse))
        keys = ((name, name_key(name)) for name in names)
        self._to_carry = [
            (name, key) for name, key in keys if name not in read or key in context.keep
        ]
        self._tokens = next((name for name in names if name_key(name) == "tokens"), "")
        if self._tokens and self._tokens not in read and "entities" in self.column_of:
            context.reading.use_column(self._tokens, "tokens")
        # In Alpaca's layout, `input` is only what the `instruction` is about.
        self._has_instruction = (
            read.get("input") == "text"
            and "instruction" in set(names).difference(context.keep, read)
            and "input" not in context.columns.mapped
        )
        if self._has_instruction:
            context.reading.use_column("instruction", "text")
        self._inner_builders: dict[tuple[bool, tuple[str, ...]], CaseBuilder] = {}
        self._shared_mappings: dict[str, TableRow] = {}

    def build(self, row: TableRow, shared: Fields | None = None) -> Case:
        """`shared` are the fields that the row gets from the one that it lies in."""
        fields = self._parsed(row)
        if shared:
            carried = shared.get("columns", {}) | fields.get("columns", {})
            fields = shared | fields | {"columns": carried or None}
        if self._has_instruction:
            parts = (as_text(row.get(name)) for name in ("instruction", "input"))
            fields["text"] = "\n".join(filter(None, parts))
        text = fields.get("text")
        if (
            type(text) is not str
            or "turns" in fields
            or self._context.has_marked_texts
            or ("entities" in fields and not are_native(fields["entities"], text))
        ):
            self._read_nested(fields, row)
        while True:
            try:
                case = msgspec.convert(fields, Case, strict=False)
                break
            except msgspec.ValidationError as error:
                field = re.findall(r"at `\$\.(\w+)", str(error))[0]
                self._unreadable(field, self._type_fault(field, fields.pop(field), error))
        if case.columns and len(self._shared_mappings) < _MAX_SHARED_MAPPINGS:
            case.columns = self._shared_mappings.setdefault(str(case.columns), case.columns)
        return case

    def examples(self, row: TableRow) -> Iterator[Case | OddRow]:
        """A case for each of the row's examples, with the row's labels."""
        shared = self._parsed(row)
        shared.pop("id", None)
        for example in self._list("examples", shared.pop("examples", [])):
            try:
                builder, inner = self._inner(example, in_turn=False)
                yield builder.build(inner, shared)
            except OddRow as odd:
                yield odd

    def _parsed(self, row: TableRow) -> Fields:
        fields = row.copy()
        for name in self._to_drop:
            fields.pop(name, None)
        for name, field, parse in self._to_read:
            if name in row:
                try:
                    fields[field] = parse(row[name]) if parse else row[name]
                except ValueError as error:
                    fields.pop(field, None)
                    self._unreadable(field, error)
        for name, key in self._to_carry:
            if name in row:
                fields.setdefault("columns", {})[key] = row[name]
        return fields

    def _unreadable(self, field: str, cause: object) -> None:
        """Raises OddRow if the suite needs the field. Any other is only noted as left out."""
        column = self.column_of.get(field, field)
        if field in self._context.columns.needed:
            why = phrase("case_file.bad_cell", column=column)
            raise OddRow(f"column '{column}': {cause}", why) from None
        self._context.reading.leave_out_column(column, phrase("case_file.unreadable_column"))

    def _type_fault(self, field: str, value: object, error: Exception) -> str:
        cause = str(error).partition(" - at ")[0]
        if isinstance(value, dict) and "got `object`" in cause and field in self.column_of:
            return (
                f"{cause}; point into it, like `columns: {{{field}: {self.column_of[field]}.KEY}}`"
            )
        return cause

    def _read_nested(self, fields: Fields, row: TableRow) -> None:
        """Reads the fields that hold others, and those that need the text to be understood."""
        tokens = self._tokens_of(row)
        try:
            marked = self._read_text(fields, tokens)
        except ValueError as error:
            self._unreadable("text", error)
        if "turns" in fields:
            turns = fields["turns"] = self._turns(fields["turns"])
            if len(turns) == 1 and not takes_turns(self._context.columns.function):
                fields |= msgspec.to_builtins(fields.pop("turns")[0])
        text = fields["turns"][-1].text if fields.get("turns") else fields.get("text")
        if "entities" in fields and text and isinstance(text, str):
            try:
                fields["entities"] = read_entities(fields.pop("entities"), text, tokens)
            except (ValueError, RecursionError) as error:
                self._unreadable("entities", error)
        elif marked is not None and "entities" in self._context.columns.fields:
            fields["entities"], self._context.is_marked_up = marked.entities, True

    def _read_text(self, fields: Fields, tokens: list[str] | None) -> Case | None:
        """Makes the text plain. Returns it with its entities, if it had any way to mark them."""
        marked = None
        match fields.get("text"):
            case str(text) if self._context.has_marked_texts:
                marked = read_marks(text)
            case int() | float():
                fields["text"] = as_text(fields["text"])
            case _ if tokens and self.column_of.get("text") == self._tokens:
                fields["text"] = join_tokens(tokens)
            case [{"role": _} | {"from": _}, *_]:
                fields["turns"] = fields.pop("text")
            case list(parts):
                marked = _joined_parts(parts, self.column_of["text"])
        if marked:
            fields["text"] = marked.text
        # The parts of a chat message are no way to label it.
        return None if "speaker" in self.column_of else marked

    def _tokens_of(self, row: TableRow) -> list[str] | None:
        if not isinstance(tokens := row.get(self._tokens), list):
            return None
        return [
            str(token.get("surface", token.get("text")) if isinstance(token, dict) else token)
            for token in tokens
        ]

    def _turns(self, written: object) -> list[Case]:
        turns = []
        for turn in self._list("turns", written):
            if turn is None:
                continue
            builder, row = self._inner(turn, in_turn=True)
            if "turns" in builder.column_of:
                raise OddRow("a turn cannot have `turns` of its own")
            if is_the_user(row.pop(builder.column_of.get("speaker", ""), None)):
                turns.append(builder.build(row))
            else:
                self._context.reading.note(phrase("case_file.only_users_turns"))
        return turns

    def _list(self, field: str, written: object) -> list[Any]:
        try:
            if isinstance(items := nested(written), list):
                return items
        except ValueError:
            pass
        self._unreadable(field, "expected a JSON list")
        return []

    def _inner(self, item: object, in_turn: bool) -> tuple["CaseBuilder", TableRow]:
        """A turn or an example is a bare text, or an object that is read like a row of its own."""
        written = item if isinstance(item, dict) else {"text": item}
        key = in_turn, tuple(map(str, written))
        if key not in self._inner_builders:
            try:
                builder = CaseBuilder(key[1], FROM_JSON, self._context, in_turn)
            except ValueError as error:
                raise OddRow(str(error)) from None
            for name in set(key[1]).difference(builder.column_of.values()):
                self._context.reading.leave_out_column(name, phrase("data_file.unused"))
            self._inner_builders[key] = builder
        row = {str(name): value for name, value in written.items() if value not in (None, "")}
        return self._inner_builders[key], row


def _joined_parts(parts: list[Any], column: str) -> Case:
    """A list of whole texts must not be run together as if it were the segments of one."""
    is_plain = [
        not isinstance(part, dict) or part.keys().isdisjoint(SEGMENT_KEYS) for part in parts
    ]
    if any(map(all, pairwise(is_plain))) or not all(isinstance(part, dict) for part in parts):
        raise ValueError(
            "expected one text, not a list; for a case from each, "
            f"say `columns: {{examples: {column}}}`"
        )
    return join_segments(parts)
