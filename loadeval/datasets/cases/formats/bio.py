"""Cases from a folder of parallel files: seq.in (tokens), seq.out (tags) and label (intents)."""

from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

from loadeval.core.case import Case
from loadeval.core.errors import InputError
from loadeval.datasets.cases.odd_rows import OddRow, PlacedRow
from loadeval.datasets.cases.tags import join_tokens, tagged_case
from loadeval.datasets.files import read_lines

TOKENS = "seq.in"


def bio_files(tokens: Path) -> list[Path]:
    beside = (tokens.with_name("seq.out"), tokens.with_name("label"))
    return [tokens, *filter(Path.exists, beside)]


def read_bio(path: Path, encoding: str) -> Iterator[PlacedRow]:
    files = bio_files(path)
    readers = [read_lines(file, encoding) for file in files]
    for number, found in enumerate(zip_longest(*readers, fillvalue=(0, "")), 1):
        lines = {file.name: line.strip() for file, (_, line) in zip(files, found, strict=True)}
        if not any(lines.values()):
            continue
        # A lost line would shift every label after it, so this is no odd row to leave out.
        for file in files:
            if not lines[file.name]:
                raise InputError(f"{file}, line {number}: empty, unlike the files beside it")
        tokens = lines[path.name].split()
        tags = lines.get("seq.out", "").split()
        try:
            case = tagged_case(tokens, tags) if tags else Case(join_tokens(tokens))
        except ValueError as error:
            yield "line", number, OddRow(str(error), place=f"{files[1]}, line {number}")
            continue
        case.intent = lines.get("label")
        yield "line", number, case
