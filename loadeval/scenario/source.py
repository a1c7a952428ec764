"""The keys that say where a suite's cases come from."""

from typing import Literal

from loadeval.core.case import Case
from loadeval.core.errors import suggest
from loadeval.scenario.base import Section

Format = Literal["jsonl", "table", "rasa", "clinc", "snips", "bio", "conll", "qrels"]
FIELDS = tuple(field for field in Case.__struct_encode_fields__ if field != "columns")


class Source(Section, kw_only=True):
    data: str
    format: Format | None = None  # default: told from the file
    encoding: str | None = None  # default: the scenario's
    sheet: str | None = None  # of a workbook
    columns: dict[str, str] = {}  # a case's field: the file's name for it
    split: str | list[str] | None = None  # of a file that holds several; default: the test ones
    queries: str | None = None  # for qrels: the table of query ids and texts
    secret: list[str] = []  # columns whose values are masked in every output
    # What the audit should assume of every case that does not say so itself.
    declare: dict[Literal["class", "business", "source"], str] = {}

    def __post_init__(self) -> None:
        for field in self.columns:
            if field not in FIELDS:
                raise ValueError(f"columns: a case has no '{field}'; {suggest(field, FIELDS)}")
        if len({name.casefold() for name in self.columns.values()}) < len(self.columns):
            raise ValueError("columns: two fields name one column")
        if self.format == "qrels" and not self.queries:
            raise ValueError("qrels need `queries`, a table of query ids and texts")
