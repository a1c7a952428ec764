"""A suite's files, and the reader that each one needs."""

import glob
import re
from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from loadeval.core.errors import InputError
from loadeval.core.reading import Reading
from loadeval.datasets.cases.columns import ColumnMatcher
from loadeval.datasets.cases.formats import bio, clinc, conll, qrels, snips
from loadeval.datasets.cases.formats.rasa import RasaReader
from loadeval.datasets.cases.odd_rows import OddRow, PlacedRow
from loadeval.datasets.cases.positions import scan_by_position
from loadeval.datasets.cases.row_paths import choose_rows, is_row, paths_to_rows
from loadeval.datasets.cases.table_reader import TableReader
from loadeval.datasets.files import is_json, is_json_lines, read_head, read_json, read_lines
from loadeval.datasets.tables.header import name_key
from loadeval.datasets.tables.json_rows import rows_of_frame
from loadeval.datasets.tables.table import Scan, check_secrets, is_binary_table, scan_table
from loadeval.messages.phrase import phrase
from loadeval.scenario.placeholders import columns_in
from loadeval.scenario.root import Scenario
from loadeval.scenario.source import FILE_NAME
from loadeval.scenario.suite import Suite

_FORMAT_NAMES = {"rasa": "Rasa", "clinc": "CLINC", "snips": "SNIPS", "bio": "BIO", "conll": "CoNLL"}


class CaseFiles:
    """Finds one suite's files, and hands each to the reader of its format."""

    def __init__(self, scenario: Scenario, suite: Suite) -> None:
        self.scenario, self.suite = scenario, suite
        self.encoding = suite.encoding or scenario.encoding
        self.splits = [suite.split] if isinstance(suite.split, str) else suite.split or []
        self.read_so_far: list[Path] = []
        self._columns = ColumnMatcher(suite, _unjudged_labels(scenario, suite))
        # In some formats entities are marked in the texts, so a text with no mark has no entity.
        self.marked_up = False

    def paths(self) -> list[Path]:
        data = self.scenario.path(self.suite.data)
        paths = [data]
        if not data.exists() and re.search(r"[*?[]", self.suite.data):
            pattern = str(Path(self.suite.data).expanduser())
            found = glob.glob(pattern, root_dir=self.scenario.folder, recursive=True)
            paths = [self.scenario.path(name) for name in sorted(found)] or paths
        files = []
        for path in paths:
            files += self._files_in(path) if path.is_dir() else [path]
        return files

    def _files_in(self, folder: Path) -> list[Path]:
        if (folder / bio.TOKENS).exists():
            self._refuse_split(folder)
            return [folder / bio.TOKENS]
        if splits := sorted(path.parent.name for path in folder.glob(f"*/{bio.TOKENS}")):
            wanted = self.splits or ["test"]
            if not set(wanted) <= set(splits):
                raise InputError(f"{folder}: set `split` to one of {', '.join(splits)}")
            return [folder / split / bio.TOKENS for split in wanted]
        files = [path for path in sorted(folder.rglob("*.y*ml")) if self._has_nlu(path)]
        if not files:
            raise InputError(f"{folder}: no {bio.TOKENS} or Rasa examples in it; name a file")
        return files

    @cached_property
    def _rasa(self) -> RasaReader:
        paths = [path for path in self.paths() if self.suite.format or _is_yaml(path)]
        return RasaReader(paths, self.encoding)

    def _has_nlu(self, path: Path) -> bool:
        return any(line.startswith("nlu:") for _, line in read_lines(path, self.encoding))

    def read(self, path: Path) -> tuple[Reading, Iterator[PlacedRow]]:
        """The file's account, which is complete once its rows have all been taken."""
        rows = self.suite.rows
        document = None
        if self.suite.format in (None, "jsonl", "table") and not rows and not self.suite.queries:
            document = self._json_document(path)
        kind = self.suite.format or self._tell_format(path, document)
        self.read_so_far += bio.bio_files(path) if kind == "bio" else [path]
        if kind in ("jsonl", "table"):
            return self._table(path, document)
        if kind == "qrels":
            return self._judged_queries(path)
        if self.suite.columns or self.suite.secret or rows:
            raise InputError(
                f"{path}: a {kind} file has no table for `rows`, `columns` or `secret`"
            )
        reading = Reading(path.name, _FORMAT_NAMES[kind])
        if kind in ("clinc", "snips"):
            reading.unit = "item"
            document = document or read_json(path, self.encoding)
        if kind == "clinc":
            return reading, clinc.read_clinc(path, document, self.splits)
        # The files of a BIO set have no splits, but the folders that hold them are named for one.
        if kind != "bio" or path.parent.name not in self.splits:
            self._refuse_split(path)
        self.marked_up = True
        if kind == "snips":
            return reading, snips.read_snips(path, document)
        if kind == "rasa":
            return reading, self._rasa.read(path)
        read = bio.read_bio if kind == "bio" else conll.read_conll
        return reading, read(path, self.encoding)

    def _json_document(self, path: Path) -> Any:
        """The whole file, if it is JSON other than a plain list or lines of rows."""
        if is_binary_table(path) or _is_yaml(path):
            return None
        head = read_head(path, self.encoding)
        if (
            not is_json(path, head)
            or re.match(r"\[\s*\{", head)
            or is_json_lines(path, self.encoding)
        ):
            return None
        return read_json(path, self.encoding)

    def _tell_format(self, path: Path, document: Any) -> str:
        if self.suite.queries:
            return "qrels"
        if path.name == bio.TOKENS:
            return "bio"
        if _is_yaml(path):
            return "rasa"
        if is_binary_table(path) or self.suite.rows or (document and self.suite.columns):
            return "table"
        if is_row(document, self._columns):
            return "table"
        if clinc.is_clinc(document):
            return "clinc"
        if snips.is_snips(document):
            return "snips"
        if is_json(path, head := read_head(path, self.encoding)):
            return "table"
        if path.suffix.lower() == ".conll" or conll.is_conll(head):
            return "conll"
        if qrels.is_trec(head):
            raise InputError(f"{path}: TREC qrels need `queries`, a table of query ids and texts")
        return "table"

    def _table(self, path: Path, document: Any = None) -> tuple[Reading, Iterator[PlacedRow]]:
        suite, splits = self.suite, self.splits
        rows = suite.rows
        found = []
        if is_row(document, self._columns) and not rows_of_frame(document):
            rows = "@"
        elif found := list(paths_to_rows(document, self._columns)):
            rows, splits = choose_rows(path, found, splits)
        # These are the rows that do not fit the table, each with its number and the cause.
        misfits: list[tuple[int, str]] = []
        scan = self._scan(path, rows, misfits)
        if rows == "@" and not suite.rows:
            scan.reading.unit = "line"
        if found:
            scan.reading.note(phrase("case_file.found_rows", rows=str(rows)))
        # A column that a placeholder reads is kept under its own name, even if it fills a field.
        keep = set(map(name_key, [*columns_in(self.scenario, "case"), *suite.secret]))
        reader = TableReader(scan, suite, self._columns, keep)
        before, star, after = Path(suite.data).name.partition("*")
        file_name = path.name.removeprefix(before).removesuffix(after) if star else path.stem

        def cases() -> Iterator[PlacedRow]:
            yield from reader.read(splits, file_name)
            for number, cause in misfits:
                if reader.has_joined_rows:
                    # The row may be a turn, without which the rest of its dialogue is unfair.
                    raise InputError(f"{scan.place(number)}: {cause}")
                yield scan.unit, number, OddRow(cause)
            check_secrets(scan, suite.secret)
            self.marked_up |= reader.context.is_marked_up

        return scan.reading, cases()

    def _scan(self, path: Path, rows: str | None, misfits: list[tuple[int, str]]) -> Scan:
        """Columns that are all numbers are positions, unless the table has them as its header."""
        expect = [*self._columns.names(), *self.suite.secret]
        scan = partial(
            scan_table,
            path,
            encoding=self.encoding,
            sheet=self.suite.sheet,
            expect=expect,
            rows=rows,
            misfits=misfits,
        )
        positions = set(self.suite.named_columns.values()) - {FILE_NAME}
        if not positions or not all(re.fullmatch("[1-9][0-9]*", name) for name in positions):
            return scan()
        return scan_by_position(scan(has_header=False), positions, expect, misfits) or scan()

    def _judged_queries(self, path: Path) -> tuple[Reading, Iterator[PlacedRow]]:
        assert self.suite.queries is not None
        judged = qrels.read_qrels(path, self.encoding)
        table = self.scenario.path(self.suite.queries)
        self.read_so_far.append(table)
        head = "" if is_binary_table(table) else read_head(table, self.encoding)
        # A file that opens with a query's id has no header.
        if re.match(r"\d+\t", head) or head.partition("\t")[0] in judged:
            reading, queries = Reading(table.name, "TSV"), qrels.plain_queries(table, self.encoding)
        else:
            reading, queries = self._table(table)
        return reading, qrels.join_queries(table, queries, judged, reading)

    def _refuse_split(self, path: Path) -> None:
        if self.splits:
            raise InputError(f"{path}: `split` is set, but this has no splits")


def _is_yaml(path: Path) -> bool:
    return path.suffix.lower() in (".yml", ".yaml")


def _unjudged_labels(scenario: Scenario, suite: Suite) -> set[str]:
    """An intent suite judges only those extractions that its `reply` mapping, if any, names."""
    mapped = scenario.reply_paths(suite)
    if suite.function != "intent" or not mapped:
        return set()
    judged = {*mapped, "entities"} if "slots" in mapped else set(mapped)
    return {"entities", "keywords", "triples"} - judged
