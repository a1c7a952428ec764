"""A case as the placeholder `{case.COLUMN}` reads it."""

from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import to_builtins

from loadeval.core.case import Case

# A field's name in a file leads to its name in the struct, which differs for `class`.
_FIELDS = dict(zip(Case.__struct_encode_fields__, Case.__struct_fields__, strict=True))
del _FIELDS["columns"]


class CaseColumns(Mapping[str, Any]):
    """A case with no id goes by its place in the data, counted from 1.

    One is made for every conversation, so it has no `__init__` to call: set both attributes.
    """

    __slots__ = ("case", "row")
    case: Case
    row: int

    def __getitem__(self, key: str) -> Any:
        case = self.case
        if case.columns and key in case.columns:
            return case.columns[key]
        if (value := getattr(case, _FIELDS[key])) is not None:
            return to_builtins(value)
        if key == "id":
            return self.row + 1
        raise KeyError(key)

    def __iter__(self) -> Iterator[str]:
        return (key for key in _FIELDS | (self.case.columns or {}) if key in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)
