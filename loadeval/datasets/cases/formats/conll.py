"""Cases from CoNLL: a token a line, its tag last, and an empty line after each text."""

import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from loadeval.core.case import Case
from loadeval.datasets.cases.odd_rows import OddRow, PlacedRow
from loadeval.datasets.cases.tags import TAG, tagged_case
from loadeval.datasets.files import read_lines

# A file is taken for CoNLL when its first rows all end in a tag. Comments may come before them.
_SAMPLE_LINES = 50
_SAMPLE_ROWS = 10
# This is a comment like `# intent = greet`.
_NOTE = re.compile(r"#\s*([\w.-]+)\s*[=:]\s*(.*)")


def is_conll(head: str) -> bool:
    lines = head.splitlines()[:_SAMPLE_LINES]
    rows = [line.split() for line in lines if line.strip() and line[0] != "#"][:_SAMPLE_ROWS]
    return any(len(row) > 1 for row in rows) and all(TAG.fullmatch(row[-1]) for row in rows)


def read_conll(path: Path, encoding: str) -> Iterator[PlacedRow]:
    for blank, lines in groupby(read_lines(path, encoding), lambda line: line[1].isspace()):
        if not blank:
            block = list(lines)
            if case := _case(path, block):
                yield "line", block[0][0], case


def _case(path: Path, block: list[tuple[int, str]]) -> Case | OddRow | None:
    notes = {}
    rows = []
    for number, written in block:
        line = written.strip()
        cells = [cell.strip() for cell in line.split("\t" if "\t" in line else None)]
        if note := _NOTE.fullmatch(line):
            notes[note[1].lower()] = note[2]
        elif TAG.fullmatch(cells[-1]):
            if cells[0] != "-DOCSTART-":
                # A tag with no token before it is that of a space.
                rows.append(cells if len(cells) > 1 else ["", *cells])
        elif not line.startswith(("#", "-DOCSTART-")):
            return OddRow(
                "expected a token, then a tag like B-city", place=f"{path}, line {number}"
            )
    if not rows:
        return None
    numbered = all(row[0] == str(place) for place, row in enumerate(rows, 1))
    numbered = numbered and any(len(row) > 2 for row in rows)
    # Where spaces part the columns, a token that is a space leaves its row a cell short.
    width = max(map(len, rows))
    tokens = [(row[1] if len(row) == width else "") if numbered else row[0] for row in rows]
    tokens = [token or " " for token in tokens]
    case = tagged_case(tokens, [row[-1] for row in rows], notes.get("text", ""))
    case.id = notes.get("id") or notes.get("sent_id")
    case.intent = notes.get("intent")
    return case
