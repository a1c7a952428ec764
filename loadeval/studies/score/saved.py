"""Reads saved results: those of `loadeval eval`, another tool's table, or a TREC run."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Struct, to_builtins

from loadeval.core.case import Case
from loadeval.core.conversation import REPLY_FIELDS, Reply
from loadeval.core.errors import InputError, suggest
from loadeval.core.matching import fold
from loadeval.datasets.cases.cells import FROM_TEXT
from loadeval.datasets.files import read_head, read_lines
from loadeval.datasets.tables.header import name_key
from loadeval.datasets.tables.table import Scan, TableRow, is_binary_table, scan_table
from loadeval.scenario.root import Scenario
from loadeval.scenario.suite import Suite
from loadeval.targets.path import compile_path
from loadeval.targets.reply.needs import main_field
from loadeval.targets.reply.reader import ReplyReader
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
_OUTPUT = ("output", "prediction", "predicted", "pred", "response", "reply")
_PREDICTED = ("predicted_{}", "predicted {}", "pred_{}", "{}_prediction", "{}_pred")
_LABELS = Case.__struct_fields__
# In a table, these answers are written as the labels that they are compared with would be.
_CELL_PARSERS = {
    field: FROM_TEXT[field] for field in ("intent", "entities", "triples", "slots", "score")
} | dict.fromkeys(("keywords", "results", "ranking"), FROM_TEXT["keywords"])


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
    def __init__(self, path: Path, encoding: str, people: str | None = None) -> None:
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
        expect = [*(name for names in _KEYS.values() for name in names), *_OUTPUT, *REPLY_FIELDS]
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


class Answers:
    """Where one suite's replies are in the results.

    That is settled for the whole file, so that a missing prediction is never taken from a column
    of labels beside it.
    """

    def __init__(self, results: SavedResults, scenario: Scenario, suite: Suite) -> None:
        columns, mapping = results.columns, scenario.reply_paths(suite) or {}
        self.is_from_eval = "outcome" in columns and "output" in columns
        # `eval` writes what it has understood, so the target's own words do not apply to that.
        self._reader = ReplyReader(scenario, suite, in_own_words=not self.is_from_eval)
        self._typed = results.typed
        self._main = main_field(suite)
        self._output = first_of(columns, _OUTPUT)
        self._sources: dict[str, str] = {}
        self._paths = {}
        for field in REPLY_FIELDS:
            if column := first_of(columns, tuple(form.format(field) for form in _PREDICTED)):
                self._sources[field] = column
        predicted = bool(self._output or self._sources)
        for field in REPLY_FIELDS:
            path = mapping.get(field, field)
            if field in self._sources or (self._output and field == self._main):
                continue
            # Its outputs have been through the mapping already.
            if self.is_from_eval:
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

    def replies(self, record: TableRow) -> list[Reply]:
        fields = {field: record.get(column) for field, column in self._sources.items()}
        fields |= {field: path(record) for field, path in self._paths.items()}
        output = record.get(self._output) if self._output else None
        # A list of texts is a reply for each turn, but a list of intents or results is one answer.
        turns = output if isinstance(output, list) and self._main == "text" else [output]
        replies = []
        for turn in turns:
            if not isinstance(turn, dict) or turn.keys().isdisjoint(REPLY_FIELDS):
                turn = {self._main: turn} if self._output else {}
            replies.append(self._reply(turn | fields))
        return replies

    def _reply(self, fields: Mapping[str, Any]) -> Reply:
        sent = {field: fields[field] for field in REPLY_FIELDS if field in fields}
        sent.pop("items", None)
        if not self._typed:
            for field, parse in _CELL_PARSERS.items():
                # What is not written as a label may still be written as a target sends it.
                with suppress(ValueError):
                    if sent.get(field) is not None:
                        sent[field] = to_builtins(parse(sent[field]))
            # An empty cell is a table's way to say that no entity was found.
            if "entities" in sent and sent["entities"] is None:
                sent["entities"] = []
        reply = self._reader.read(sent)
        if self._main == "rejected" and reply.rejected is None and self._output:
            # The prediction is no flag, so it is an intent, which may be a fallback.
            reply = self._reader.read({"intent": sent.pop("rejected", None)} | sent)
        return reply


def _root(path: str) -> str:
    """The column in which a path such as `intent.name` starts."""
    return name_key(re.split(r"[.\[ |]", path)[0])
