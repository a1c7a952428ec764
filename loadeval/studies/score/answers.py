"""Finds one suite's replies among the columns of saved results."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from msgspec import to_builtins

from loadeval.core.case import Case
from loadeval.core.conversation import REPLY_FIELDS, Reply
from loadeval.core.errors import InputError
from loadeval.datasets.cases.cells import FROM_TEXT
from loadeval.datasets.tables.header import name_key
from loadeval.datasets.tables.table import TableRow
from loadeval.scenario.root import Scenario
from loadeval.scenario.suite import Suite
from loadeval.studies.score.saved import OUTPUT_NAMES, SavedResults
from loadeval.targets.path import compile_path
from loadeval.targets.reply.needs import main_field
from loadeval.targets.reply.reader import ReplyReader
from loadeval.targets.reply.values import first_of

_PREDICTED = ("predicted_{}", "predicted {}", "pred_{}", "{}_prediction", "{}_pred")
_LABELS = Case.__struct_fields__
# In a table, these answers are written as the labels that they are compared with would be.
_CELL_PARSERS = {
    field: FROM_TEXT[field] for field in ("intent", "entities", "triples", "slots", "score")
} | dict.fromkeys(("keywords", "results", "ranking"), FROM_TEXT["keywords"])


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
        self._output = first_of(columns, OUTPUT_NAMES)
        self._sources: dict[str, str] = {}
        self._paths: dict[str, Callable[[TableRow], Any]] = {}
        for field in REPLY_FIELDS:
            if column := first_of(columns, tuple(form.format(field) for form in _PREDICTED)):
                self._sources[field] = column
        if not self.is_from_eval:  # An eval's outputs have been through the mapping already.
            self._find_other_fields(columns, mapping)
        self.columns = {self._main: self._output} if self._output else {}
        self.columns |= self._sources | {field: mapping[field] for field in self._paths}
        if not self.columns:
            raise InputError(
                f"{results.path}: no column holds the answers. Call it `output`, "
                f"or name it in the suite, like `reply: {{{self._main}: COLUMN}}`"
            )

    def _find_other_fields(self, columns: Mapping[str, str], mapping: Mapping[str, str]) -> None:
        """A field with no column of predictions is found by its `reply` path, or by its name."""
        predicted = bool(self._output or self._sources)
        for field in REPLY_FIELDS:
            if field in self._sources or (self._output and field == self._main):
                continue
            path = mapping.get(field, field)
            if path != field and name_key(path) in columns:
                self._sources[field] = columns[name_key(path)]
            elif path != field and _root(path) in columns:
                self._paths[field] = compile_path(path)
            # `text` is what was sent, and beside predictions a plain `intent` is the label.
            elif field in columns and field != "text" and not (predicted and field in _LABELS):
                self._sources[field] = columns[field]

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
