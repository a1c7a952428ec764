"""Cases from CLINC-style JSON: lists of [text, label], under the names of splits."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from loadeval.core.case import Case
from loadeval.core.errors import InputError, suggest
from loadeval.datasets.files import Placed

OUT_OF_SCOPE = "oos"


def is_clinc(document: Any) -> bool:
    lists = document.values() if isinstance(document, dict) else [document]
    return any(isinstance(rows, list) and rows and _is_row(rows[0]) for rows in lists)


def read_clinc(path: Path, document: Any, splits: Sequence[str]) -> Iterator[Placed]:
    if not is_clinc(document):
        raise InputError(f"{path}: expected lists of [text, label]")
    held = document if isinstance(document, dict) else {"": document}
    held = {name.casefold(): rows for name, rows in held.items() if isinstance(rows, list)}
    if not splits:
        splits = sorted(name for name in held if len(held) == 1 or name in ("test", "oos_test"))
    if not splits:
        raise InputError(f"{path}: no test split; set `split` to one of {', '.join(held)}")
    for split in dict.fromkeys(map(str.casefold, splits)):
        if split not in held:
            raise InputError(f"{path}: no split '{split}'; {suggest(split, filter(None, held))}")
        unit = f"{split} item".strip()
        for number, row in enumerate(held[split], 1):
            if not _is_row(row):
                raise InputError(f"{path}, {unit} {number}: expected [text, label]")
            text, label = row
            reject = label == OUT_OF_SCOPE
            yield unit, number, Case(text, intent=None if reject else label, reject=reject)


def _is_row(row: Any) -> bool:
    match row:
        case [str(), str() | int()]:
            return True
    return False
