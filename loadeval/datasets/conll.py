"""Cases from CoNLL: a token a line, its tag last, and an empty line after each text."""

import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from loadeval.core.case import Case
from loadeval.core.errors import InputError
from loadeval.datasets.files import PlacedCase, read_lines
from loadeval.datasets.tags import TAG, tagged_case

# A file is taken for CoNLL when its first rows all end in a tag. Comments may come before them.
_SAMPLE_LINES = 50
_SAMPLE_ROWS = 10
# This is a comment like `# intent = greet`.
_NOTE = re.compile(r"#\s*([\w.-]+)\s*[=:]\s*(.*)")


def is_conll(head: str) -> bool:
    lines = head.splitlines()[:_SAMPLE_LINES]
    rows = [line.split() for line in lines if line.strip() and line[0] != "#"][:_SAMPLE_ROWS]
    return bool(rows) and all(len(row) > 1 and TAG.fullmatch(row[-1]) for row in rows)


def read_conll(path: Path, encoding: str) -> Iterator[PlacedCase]:
    for blank, lines in groupby(read_lines(path, encoding), lambda line: line[1].isspace()):
        if not blank:
            block = [(number, line.strip()) for number, line in lines]
            if case := _case(path, block):
                yield "line", block[0][0], case


def _case(path: Path, block: list[tuple[int, str]]) -> Case | None:
    notes = {}
    rows = []
    for number, line in block:
        cells = [cell.strip() for cell in line.split("\t" if "\t" in line else None)]
        if note := _NOTE.fullmatch(line):
            notes[note[1].lower()] = note[2]
        elif TAG.fullmatch(cells[-1]):
            # A tag with no token before it is that of a space.
            if len(cells) > 1 and cells[0] != "-DOCSTART-":
                rows.append(cells)
        elif not line.startswith(("#", "-DOCSTART-")):
            raise InputError(f"{path}, line {number}: expected a token, then a tag like B-city")
    if not rows:
        return None
    numbered = all(len(row) > 2 and row[0] == str(place) for place, row in enumerate(rows, 1))
    tokens = [row[1 if numbered else 0] for row in rows]
    if not all(tokens):
        raise InputError(f"{path}, line {block[0][0]}: this text has an empty token")
    case = tagged_case(tokens, [row[-1] for row in rows], notes.get("text", ""))
    case.id = notes.get("id") or notes.get("sent_id")
    case.intent = notes.get("intent")
    return case
