"""The keys that say where a suite's cases come from."""

from typing import Literal

from loadeval.core.case import Case
from loadeval.core.errors import suggest
from loadeval.scenario.base import Name, Section, Setting
from loadeval.scenario.expressions import JmesPath

Format = Literal["jsonl", "table", "rasa", "clinc", "snips", "bio", "conll", "qrels"]
FIELDS = tuple(field for field in Case.__struct_encode_fields__ if field != "columns")
# These columns are no fields of a case. They say which rows are read, and how rows make cases.
LAYOUT_FIELDS = ("split", "examples", "dialogue", "turn", "speaker")
# In `columns`, this stands for the file's name, or for the part of it that `*` in `data` matched.
FILE_NAME = "$file"


class Source(Section, kw_only=True):
    data: Name
    # By default it is told from the file.
    format: Format | None = None
    # By default it is the scenario's.
    encoding: Name | None = None
    sheet: Name | None = None
    # Where the rows are in JSON.
    rows: JmesPath | None = None
    # For each field of a case, its column's name or position, a JMESPath into the row, or null
    # if no column is to fill it.
    columns: dict[str, Setting | int | None] = {}
    # Which splits to read, of a file that holds several. By default the test ones are read.
    split: Name | list[Name] | None = None
    # The table of query ids and texts that qrels need.
    queries: Name | None = None
    # The values of these columns are masked in every output.
    secret: list[Name] = []
    # What the audit should assume of every case that does not say so itself.
    declare: dict[Literal["class", "business", "source"], Name] = {}

    def __post_init__(self) -> None:
        known = FIELDS + LAYOUT_FIELDS
        for field in self.columns:
            if field not in known:
                raise ValueError(f"columns: a case has no '{field}'; {suggest(field, known)}")
        names = [name.casefold() for name in self.named_columns.values()]
        if len(set(names)) < len(names):
            raise ValueError("columns: two fields name one column")
        if self.format == "qrels" and not self.queries:
            raise ValueError("qrels need `queries`, a table of query ids and texts")

    @property
    def named_columns(self) -> dict[str, str]:
        """`columns` without its nulls, and with each position as text."""
        return {field: str(name) for field, name in self.columns.items() if name is not None}
