"""Cases from CLINC-style JSON: lists of [text, label], under the names of splits."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from loadeval.core.case import Case
from loadeval.core.errors import InputError, suggest
from loadeval.datasets.cases.odd_rows import OddRow, PlacedRow

OUT_OF_SCOPE = "oos"
_TEST_SPLITS = ("test", "oos_test")


def is_clinc(document: Any) -> bool:
    lists = document.values() if isinstance(document, dict) else [document]
    return any(isinstance(rows, list) and rows and _is_row(rows[0]) for rows in lists)


def read_clinc(path: Path, document: Any, splits: Sequence[str]) -> Iterator[PlacedRow]:
    if not is_clinc(document):
        raise InputError(f"{path}: expected lists of [text, label]")
    # A bare list is read as one split with no name.
    by_split = document if isinstance(document, dict) else {"": document}
    by_split = {name.casefold(): rows for name, rows in by_split.items() if isinstance(rows, list)}
    if not splits:
        splits = sorted(name for name in by_split if len(by_split) == 1 or name in _TEST_SPLITS)
    if not splits:
        raise InputError(f"{path}: no test split; set `split` to one of {', '.join(by_split)}")
    for split in dict.fromkeys(map(str.casefold, splits)):
        if split not in by_split:
            raise InputError(
                f"{path}: no split '{split}'; {suggest(split, filter(None, by_split))}"
            )
        unit = f"{split} item".strip()
        for number, row in enumerate(by_split[split], 1):
            if not _is_row(row):
                yield unit, number, OddRow("expected [text, label]")
                continue
            text, label = row
            reject = label == OUT_OF_SCOPE
            yield unit, number, Case(text, intent=None if reject else label, reject=reject)


def _is_row(row: Any) -> bool:
    match row:
        case [str(), str() | int()]:
            return True
    return False
