"""A suite's labelled cases, from whichever format its files have."""

import glob
import re
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from loadeval.core.case import Case, check_case
from loadeval.core.errors import InputError
from loadeval.core.matching import fold
from loadeval.core.reading import Reading
from loadeval.datasets import bio, clinc, conll, qrels, snips
from loadeval.datasets.columns import ColumnMatcher
from loadeval.datasets.files import (
    PlacedCase,
    is_json,
    is_json_lines,
    read_head,
    read_json,
    read_lines,
)
from loadeval.datasets.header import name_key
from loadeval.datasets.native import read_native
from loadeval.datasets.rasa import read_rasa
from loadeval.datasets.table import TableRow, check_secrets, is_workbook, scan_table
from loadeval.scenario.placeholders import columns_in
from loadeval.scenario.root import Scenario
from loadeval.scenario.suite import NO_JUDGE, Suite

MAX_CASES = 5_000_000


class Cases(Struct):
    cases: list[Case]
    files: list[Path]  # These are all that were read.
    notes: list[str] = []  # These tell the user what was left out.
    readings: list[Reading] = []  # There is one for each file of cases.


def load_cases(scenario: Scenario, suite: Suite) -> Cases:
    reader = _Reader(scenario, suite)
    cases = reader.loaded.cases
    function, own_judge = suite.function, reader.own_judge
    for path in reader.paths():
        where = scenario.path(suite.queries) if suite.queries else path
        for unit, number, case in reader.read(path):
            if fault := check_case(case, function, own_judge):
                raise InputError(f"{where}, {unit} {number}: {fault}")
            cases.append(case)
            reader.loaded.readings[-1].rows += 1
            if len(cases) > MAX_CASES:
                raise InputError(f"{path}: more than the limit of {MAX_CASES:,} cases")
    if not cases:
        raise InputError(f"{scenario.path(suite.data)}: no cases")
    # A case with no label is one to accept, so a column that went unread would pass unseen.
    needs_labels = suite.judge != NO_JUDGE
    if function == "rejection" and needs_labels and not _has_case_to_reject(cases, suite):
        raise InputError(
            f"{scenario.path(suite.data)}: no case has `reject: true` or one of `reject_intents`; "
            "if a column says which to reject, name it, like `columns: {reject: label}`"
        )
    if reader.marked_up and function != "entities":
        _drop_unused_entity_labels(cases)
    if function == "similarity" and suite.label_threshold is None:
        _read_binary_scores_as_flags(cases)
    return reader.loaded


class _Reader:
    """Finds one suite's files, and hands each to the reader of its format."""

    def __init__(self, scenario: Scenario, suite: Suite) -> None:
        self.scenario, self.suite = scenario, suite
        self.encoding = suite.encoding or scenario.encoding
        self.splits = [suite.split] if isinstance(suite.split, str) else suite.split or []
        self.own_judge = suite.judge is not None
        self.loaded = Cases([], [])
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
            self.splits = []  # The folders are the splits, so the files in them need have none.
            if not set(wanted) <= set(splits):
                raise InputError(f"{folder}: set `split` to one of {', '.join(splits)}")
            return [folder / split / bio.TOKENS for split in wanted]
        files = [path for path in sorted(folder.rglob("*.y*ml")) if self._has_nlu(path)]
        if not files:
            raise InputError(f"{folder}: no {bio.TOKENS} or Rasa examples in it; name a file")
        return files

    def _has_nlu(self, path: Path) -> bool:
        return any(line.startswith("nlu:") for _, line in read_lines(path, self.encoding))

    def read(self, path: Path) -> Iterator[PlacedCase]:
        kind = self.suite.format or self._tell_format(path)
        self.loaded.files += bio.bio_files(path) if kind == "bio" else [path]
        if kind in ("jsonl", "table"):
            return self._table(path)
        self.loaded.readings.append(Reading(path.name, kind))
        if kind == "qrels":
            return self._judged_queries(path)
        if self.suite.columns or self.suite.secret:
            raise InputError(f"{path}: a {kind} file has no columns for `columns` or `secret`")
        if kind == "clinc":
            return clinc.read_clinc(path, read_json(path, self.encoding), self.splits)
        self._refuse_split(path)
        self.marked_up = True
        if kind == "snips":
            return snips.read_snips(path, read_json(path, self.encoding))
        readers = {"rasa": read_rasa, "bio": bio.read_bio, "conll": conll.read_conll}
        return readers[kind](path, self.encoding)

    def _tell_format(self, path: Path) -> str:
        suffix = path.suffix.lower()
        if self.suite.queries:
            return "qrels"
        if path.name == bio.TOKENS:
            return "bio"
        if suffix in (".yml", ".yaml"):
            return "rasa"
        if is_workbook(path):
            return "table"
        head = read_head(path, self.encoding)
        if is_json(path, head):
            if re.match(r"\[\s*\{", head) or is_json_lines(path, self.encoding):
                return "table"
            document = read_json(path, self.encoding)
            if clinc.is_clinc(document):
                return "clinc"
            return "snips" if snips.is_snips(document) else "table"
        if suffix == ".conll" or conll.is_conll(head):
            return "conll"
        if qrels.is_trec(head):
            raise InputError(f"{path}: TREC qrels need `queries`, a table of query ids and texts")
        return "table"

    def _table(self, path: Path) -> Iterator[PlacedCase]:
        suite = self.suite
        columns = ColumnMatcher(suite.function, suite.columns, self.own_judge)
        expect = [*columns.names(), *suite.secret]
        scan = scan_table(path, encoding=self.encoding, sheet=suite.sheet, expect=expect)
        self.loaded.readings.append(scan.reading)
        if self.splits:
            splits = set(map(fold, self.splits))
            scan.rows = ((number, row) for number, row in scan.rows if _is_in_split(row, splits))
        # A column that a placeholder reads is kept under its own name, even if it fills a field.
        in_placeholders = columns_in(self.scenario, "case")
        keep = set(map(name_key, [*in_placeholders, *suite.secret]))
        yield from read_native(scan, columns, keep)
        check_secrets(path, scan.columns, suite.secret)
        if "split" not in map(name_key, scan.columns):
            self._refuse_split(path)

    def _judged_queries(self, path: Path) -> Iterator[PlacedCase]:
        assert self.suite.queries is not None
        judged = qrels.read_qrels(path, self.encoding)
        table = self.scenario.path(self.suite.queries)
        self.loaded.files.append(table)
        head = "" if is_workbook(table) else read_head(table, self.encoding)
        # A file that opens with a query's id has no header.
        plain = re.match(r"\d+\t", head) or head.partition("\t")[0] in judged
        queries = qrels.plain_queries(table, self.encoding) if plain else self._table(table)
        return qrels.join_queries(table, queries, judged, self.loaded.notes)

    def _refuse_split(self, path: Path) -> None:
        if self.splits:
            raise InputError(f"{path}: `split` is set, but this has no splits")


def _is_in_split(row: TableRow, splits: set[str]) -> bool:
    return any(name_key(name) == "split" and fold(cell) in splits for name, cell in row.items())


def _has_case_to_reject(cases: list[Case], suite: Suite) -> bool:
    reject_intents = set(map(fold, suite.reject_intents))
    return any(case.reject or fold(case.intent) in reject_intents for case in cases)


def _drop_unused_entity_labels(cases: list[Case]) -> None:
    """A set that marks no entity at all does not say that its texts have none."""
    if not any(case.entities for case in cases):
        for case in cases:
            case.entities = None


def _read_binary_scores_as_flags(cases: list[Case]) -> None:
    """Scores that are all 0 or 1 say whether each pair is similar, and are not grades."""
    if all(case.score in (0, 1) for case in cases):
        for case in cases:
            if case.similar is None:
                case.similar, case.score = bool(case.score), None
