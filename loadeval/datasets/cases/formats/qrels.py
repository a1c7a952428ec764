"""Retrieval cases from TREC relevance judgements and a table of queries."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from loadeval.core.case import Case
from loadeval.core.errors import InputError
from loadeval.core.reading import Reading
from loadeval.datasets.cases.odd_rows import OddRow, PlacedRow
from loadeval.datasets.files import read_lines
from loadeval.messages.phrase import phrase

GradesByQuery = dict[str, dict[str, float]]
_GRADE = re.compile(r"-?\d{1,9}(\.\d+)?")


def is_trec(head: str) -> bool:
    return re.match(r"(\S+\s+Q?0\s+\S+\s+-?\d+\s*\n){2}", head) is not None


def read_qrels(path: Path, encoding: str) -> GradesByQuery:
    """Lines of `query iteration item grade`, or BEIR's three columns under a header."""
    judged: GradesByQuery = {}
    for number, line in read_lines(path, encoding):
        cells = line.split()
        if not cells or cells[0][0] == "#" or (not judged and cells[0].lower() == "query-id"):
            continue
        if len(cells) not in (3, 4) or not _GRADE.fullmatch(cells[-1]):
            raise InputError(f"{path}, line {number}: expected `query 0 item grade`")
        item, grade = cells[-2], float(cells[-1])
        if judged.setdefault(cells[0], {}).setdefault(item, grade) != grade:
            raise InputError(f"{path}, line {number}: '{item}' already has another grade")
    return judged


def plain_queries(path: Path, encoding: str) -> Iterator[PlacedRow]:
    """Lines of an id, a tab and the text, with no header, as MS MARCO has them."""
    for number, line in read_lines(path, encoding):
        name, _, text = line.strip().partition("\t")
        if name:
            yield "line", number, Case(text.strip(), id=name)


def join_queries(
    path: Path, queries: Iterable[PlacedRow], judged: GradesByQuery, reading: Reading
) -> Iterator[PlacedRow]:
    """`path` is the queries' file. Like trec_eval, this leaves out those with no judgement."""
    seen = set()
    for unit, number, case in queries:
        if isinstance(case, OddRow):
            yield unit, number, case
            continue
        if case.id is None:
            raise InputError(f"{path}, {unit} {number}: the query has no `id`")
        if (name := str(case.id)) in seen:
            raise InputError(f"{path}, {unit} {number}: a second query with the id '{name}'")
        seen.add(name)
        if name in judged:
            case.relevant = judged[name]
            yield unit, number, case
        else:
            reading.leave_out_row(number, phrase("case_file.no_judgement"))
    if missing := [name for name in judged if name not in seen]:
        raise InputError(f"{path}: no query '{missing[0]}' (judged, but absent: {len(missing):,})")
