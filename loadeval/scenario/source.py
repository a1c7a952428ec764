"""The keys that say where a suite's cases come from."""

from typing import Literal

from loadeval.core.case import Case
from loadeval.core.errors import suggest
from loadeval.scenario.base import Name, Section, Setting

Format = Literal["jsonl", "table", "rasa", "clinc", "snips", "bio", "conll", "qrels"]
FIELDS = tuple(field for field in Case.__struct_encode_fields__ if field != "columns")


class Source(Section, kw_only=True):
    data: Name
    # By default it is told from the file.
    format: Format | None = None
    # By default it is the scenario's.
    encoding: Name | None = None
    sheet: Name | None = None
    # For each field of a case, the file's own name for it.
    columns: dict[str, Setting] = {}
    # Which splits to read, of a file that holds several. By default the test ones are read.
    split: Name | list[Name] | None = None
    # The table of query ids and texts that qrels need.
    queries: Name | None = None
    # The values of these columns are masked in every output.
    secret: list[Name] = []
    # What the audit should assume of every case that does not say so itself.
    declare: dict[Literal["class", "business", "source"], Name] = {}

    def __post_init__(self) -> None:
        for field in self.columns:
            if field not in FIELDS:
                raise ValueError(f"columns: a case has no '{field}'; {suggest(field, FIELDS)}")
        if len({name.casefold() for name in self.columns.values()}) < len(self.columns):
            raise ValueError("columns: two fields name one column")
        if self.format == "qrels" and not self.queries:
            raise ValueError("qrels need `queries`, a table of query ids and texts")
