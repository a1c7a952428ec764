"""Reads saved results: those of `loadeval eval`, another tool's table, or a TREC run."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from loadeval.core.case import Case
from loadeval.core.conversation import REPLY_FIELDS, Reply
from loadeval.core.errors import InputError
from loadeval.datasets.cells import FROM_TEXT
from loadeval.datasets.files import read_head, read_lines
from loadeval.datasets.header import name_key
from loadeval.datasets.table import Record, Scan, is_workbook, scan_table
from loadeval.targets.path import compile_path
from loadeval.workloads.suite.values import number, pick

_TREC_LINE = re.compile(r"\S+[ \t]+Q?0[ \t]+\S+[ \t]+\d+[ \t]+[-+.\deE]+[ \t]+\S")
_KEYS = {
    "workload": ("stream", "suite"),
    "row": ("row",),
    "id": ("id", "qid", "query_id", "_id"),
    "text": ("text", "query", "utterance", "sentence", "question", "input", "text1", "sentence1"),
    "text2": ("text2", "sentence2"),
    "variant": ("variant",),
    "original": ("original",),
}
_OUTPUT = ("output", "prediction", "predicted", "pred", "response", "reply")
_PREDICTED = ("predicted_{}", "predicted {}", "pred_{}", "{}_prediction", "{}_pred")
_LABELS = Case.__struct_fields__
# The reply's field that a bare prediction fills.
_MAIN = {
    "intent": "intent",
    "entities": "entities",
    "sensitive": "sensitive",
    "rejection": "rejected",
    "retrieval": "results",
    "similarity": "score",
}
_CELLS = {x: FROM_TEXT[x] for x in ("intent", "entities", "keywords", "triples", "slots", "ask")}
_CELLS |= dict.fromkeys(("results", "ranking"), FROM_TEXT["keywords"])
_CELLS |= dict.fromkeys(("score", "confidence"), FROM_TEXT["score"])


class Saved(Struct):
    """One result, and what it says of its case."""

    workload: Any = None
    row: Any = None
    id: Any = None
    text: Any = None
    text2: Any = None
    variant: Any = None
    original: Any = None  # of a perturbed text
    record: Record = {}


class SavedResults:
    def __init__(self, path: Path, encoding: str) -> None:
        self.path, self._encoding = path, encoding
        self._trec = not is_workbook(path) and bool(_TREC_LINE.match(read_head(path, encoding)))
        self.columns, self.typed = {"id": "id", "results": "results"}, True
        if not self._trec:
            scan = self._scan()
            for _ in scan.rows:  # JSON shows its columns only by using them
                pass
            self.columns, self.typed = {name_key(x): x for x in scan.columns}, scan.typed
        self._keys = {key: pick(self.columns, names) for key, names in _KEYS.items()}
        self.names_workloads = bool(self._keys["workload"])
        if not any(self._keys[key] for key in ("id", "text", "row")) and not self.names_workloads:
            raise InputError(
                f"{path}: no `id` or `text` column, to tell which case a result is for"
            )

    def __iter__(self) -> Iterator[tuple[str, Saved]]:
        """Each result with its place."""
        if self._trec:
            for query, ranked in self._run().items():
                yield str(self.path), Saved(id=query, record={"results": ranked})
            return
        scan = self._scan()
        for place, record in scan.rows:
            keys = {key: record.get(column) for key, column in self._keys.items() if column}
            yield scan.place(place), Saved(**keys, record=record)

    def _scan(self) -> Scan:
        expect = [*(name for names in _KEYS.values() for name in names), *_OUTPUT, *REPLY_FIELDS]
        return scan_table(self.path, encoding=self._encoding, expect=expect)

    def _run(self) -> dict[str, list[str]]:
        """As in trec_eval, the rank column is ignored: by score, and ties by descending id."""
        scored: dict[str, list[tuple[float, str]]] = {}
        for place, line in read_lines(self.path, self._encoding):
            if (cells := line.split()) and cells[0][0] != "#":
                if len(cells) < 6 or (score := number(cells[4])) is None:
                    raise InputError(
                        f"{self.path}, line {place}: expected `query Q0 item rank score tag`"
                    )
                scored.setdefault(cells[0], []).append((score, cells[2]))
        return {query: [x for _, x in sorted(xs, reverse=True)] for query, xs in scored.items()}


class Answers:
    """Where one suite's replies are in the results.

    That is settled for the whole file, so that a missing prediction is never taken from a column
    of labels beside it.
    """

    def __init__(self, results: SavedResults, function: str, mapping: dict[str, str]) -> None:
        columns = results.columns
        self._typed = results.typed
        self._main = _MAIN.get(function, "text")
        self._output = pick(columns, _OUTPUT)
        self._sources: dict[str, str] = {}
        self._paths = {}
        for field in REPLY_FIELDS:
            if column := pick(columns, tuple(form.format(field) for form in _PREDICTED)):
                self._sources[field] = column
        predicted = bool(self._output or self._sources)
        for field in REPLY_FIELDS:
            path = mapping.get(field, field)
            if field in self._sources or (self._output and field == self._main):
                continue
            if self._output and "outcome" in columns:  # eval's own: its outputs are already mapped
                continue
            if path != field and name_key(path) in columns:
                self._sources[field] = columns[name_key(path)]
            elif path != field and _root(path) in columns:
                self._paths[field] = compile_path(path)
            # `text` is what was sent, and beside predictions a plain `intent` is the label.
            elif field in columns and field != "text" and not (predicted and field in _LABELS):
                self._sources[field] = columns[field]
        self.columns = {self._main: self._output} if self._output else {}
        self.columns |= self._sources | {field: mapping[field] for field in self._paths}
        if not self.columns:
            raise InputError(
                f"{results.path}: no column holds the answers. Call it `output`, "
                f"or name it in the suite, like `reply: {{{self._main}: COLUMN}}`"
            )

    def replies(self, record: Record) -> list[Reply]:
        """Raises ValueError for a cell that cannot be read."""
        fields = {field: record.get(column) for field, column in self._sources.items()}
        fields |= {field: path(record) for field, path in self._paths.items()}
        output = record.get(self._output) if self._output else None
        turns = output if isinstance(output, list) and self._main == "text" else [output]
        replies = []
        for turn in turns:
            if not isinstance(turn, dict) or turn.keys().isdisjoint(REPLY_FIELDS):
                turn = {self._main: turn} if self._output else {}
            replies.append(self._reply(turn | fields))
        return replies

    def _reply(self, fields: dict[str, Any]) -> Reply:
        reply = Reply(**{field: fields[field] for field in REPLY_FIELDS if field in fields})
        if not self._typed:
            for field, parse in _CELLS.items():
                if (cell := fields.get(field)) is not None:
                    try:
                        setattr(reply, field, parse(cell))
                    except ValueError as error:
                        raise ValueError(f"column '{self.columns.get(field)}': {error}") from None
            if "entities" in fields and reply.entities is None:  # a table's way to say "none"
                reply.entities = []
        if self._main == "rejected" and isinstance(reply.rejected, str):
            try:
                FROM_TEXT["reject"](reply.rejected)
            except ValueError:  # no flag, but an intent, which may be a fallback
                reply.intent, reply.rejected = reply.rejected, None
        return reply


def _root(path: str) -> str:
    return name_key(re.split(r"[.\[ |]", path)[0])
