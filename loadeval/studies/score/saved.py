"""Reads saved results: those of `loadeval eval`, another tool's table, or a TREC run."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from loadeval.core.conversation import REPLY_FIELDS
from loadeval.core.errors import InputError, suggest
from loadeval.core.matching import fold
from loadeval.datasets.files import read_head, read_lines
from loadeval.datasets.tables.header import name_key
from loadeval.datasets.tables.table import Scan, TableRow, is_binary_table, scan_table
from loadeval.targets.reply.values import first_of
from loadeval.workloads.judge.answers import verdict_in
from loadeval.workloads.suite.values import number

_TREC_LINE = re.compile(r"\S+[ \t]+Q?0[ \t]+\S+[ \t]+\d+[ \t]+[-+.\deE]+[ \t]+\S")
# These are the columns that can say which case a result is for, under their usual names.
_KEYS = {
    "workload": ("stream", "suite"),
    "row": ("row",),
    "id": ("id", "qid", "query_id", "_id"),
    "text": ("text", "query", "utterance", "sentence", "question", "input", "text1", "sentence1"),
    "text2": ("text2", "sentence2"),
    "variant": ("variant",),
    "original": ("original",),
}
OUTPUT_NAMES = ("output", "prediction", "predicted", "pred", "response", "reply")


class Saved(Struct):
    """One result, and what it says of its case."""

    workload: Any = None
    row: Any = None
    id: Any = None
    text: Any = None
    text2: Any = None
    variant: Any = None
    original: Any = None  # A perturbed text has here the text that it was made from.
    record: TableRow = {}


class SavedResults:
    def __init__(self, path: Path, encoding: str, people: str | None) -> None:
        self.path, self._encoding = path, encoding
        self._trec = not is_binary_table(path) and bool(_TREC_LINE.match(read_head(path, encoding)))
        self.columns, self.typed = {"id": "id", "results": "results"}, True
        if not self._trec:
            scan = self._scan()
            # JSON shows its columns only by using them, so every row is read once for that.
            for _ in scan.rows:
                pass
            self.columns = {name_key(column): column for column in scan.columns}
            self.typed = scan.typed
        self._people = people and self.columns.get(name_key(people))
        if people is not None and not self._people:
            hint = suggest(people, self.columns.values())
            raise InputError(f"--people: {path} has no column '{people}'; {hint}")
        self._keys = {key: first_of(self.columns, names) for key, names in _KEYS.items()}
        self.names_workloads = bool(self._keys["workload"])
        if not any(self._keys[key] for key in ("id", "text", "row")) and not self.names_workloads:
            raise InputError(
                f"{path}: no `id` or `text` column, to tell which case a result is for"
            )

    def __iter__(self) -> Iterator[tuple[str, Saved]]:
        """Each result with its place."""
        if self._trec:
            for query, ranked in self._trec_rankings().items():
                yield str(self.path), Saved(id=query, record={"results": ranked})
            return
        scan = self._scan()
        for place, record in scan.rows:
            keys = {key: record.get(column) for key, column in self._keys.items() if column}
            yield scan.place(place), Saved(**keys, record=record)

    def by_people(self, record: TableRow) -> bool | None:
        """People's verdict on a result, if it has one. Raises ValueError for any other value."""
        cell = record.get(self._people) if self._people else None
        if cell is None or not str(cell).strip():
            return None
        if (verdict := verdict_in(fold(cell))) is None:
            raise ValueError(f"column '{self._people}': '{cell}' is neither yes nor no")
        return verdict

    def _scan(self) -> Scan:
        expect = [
            *(name for names in _KEYS.values() for name in names),
            *OUTPUT_NAMES,
            *REPLY_FIELDS,
        ]
        return scan_table(self.path, encoding=self._encoding, expect=expect)

    def _trec_rankings(self) -> dict[str, list[str]]:
        """As in trec_eval, the rank column is ignored: by score, and ties by descending id."""
        scored: dict[str, list[tuple[float, str]]] = {}
        for place, line in read_lines(self.path, self._encoding):
            if (cells := line.split()) and cells[0][0] != "#":
                if len(cells) < 6 or (score := number(cells[4])) is None:
                    raise InputError(
                        f"{self.path}, line {place}: expected `query Q0 item rank score tag`"
                    )
                query, _, item, *_ = cells
                scored.setdefault(query, []).append((score, item))
        return {
            query: [item for _, item in sorted(items, reverse=True)]
            for query, items in scored.items()
        }
