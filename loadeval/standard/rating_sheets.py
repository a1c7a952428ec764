"""Exports a sample of conversations for people to rate, and reads their sheets back."""

from collections.abc import Sequence
from pathlib import Path
from unicodedata import normalize

import msgspec

from loadeval.analysis.ratings import Ratings
from loadeval.core.errors import InputError
from loadeval.core.spreadsheet import BOM, text_row
from loadeval.datasets.tables.header import name_key
from loadeval.datasets.tables.not_data import is_none_mark
from loadeval.datasets.tables.table import Scan, as_text, scan_table
from loadeval.messages.formatting import LANGUAGES, Language
from loadeval.messages.phrase import name_of
from loadeval.record.files import write_file
from loadeval.record.load import RATINGS, read_ratings
from loadeval.record.store import Record
from loadeval.standard.rating_sample import sample_conversations
from loadeval.workloads.suite.values import number

SHEET = "rating-sheet.csv"
# A sheet is read in either language, whichever it went out in.
_ID_COLUMNS = [name_of("sheet", "id", lang) for lang in LANGUAGES]
_OWN_COLUMNS = [*_ID_COLUMNS, *(name_of("sheet", "conversation", lang) for lang in LANGUAGES)]


def export_sheet(
    folder: Path, items: list[str], count: int, scale: int, lang: Language | None = None
) -> int:
    """Returns how many conversations the sheet holds."""
    keys = [name_key(name) for name in (*_OWN_COLUMNS, *items)]
    if not all(keys) or len(set(keys)) < len(keys):
        raise InputError(f"--items: give different names, other than {', '.join(_OWN_COLUMNS)}")
    with Record(folder) as record:
        lang = lang or record.manifest.lang
        conversations = sample_conversations(record, count, lang)
    if not conversations:
        raise InputError(f"{folder}: this run kept no conversation to rate")
    if (folder / SHEET).exists():
        raise InputError(f"{folder / SHEET} exists, and may hold scores; move it away first")
    if (earlier := read_ratings(folder)) and earlier.sheets:
        raise InputError(f"{folder / RATINGS} holds scores; delete it to start again")
    blank_scores = [""] * len(items)
    header = (name_of("sheet", "id", lang), name_of("sheet", "conversation", lang), *items)
    rows = [header, *((name, text, *blank_scores) for name, text in conversations)]
    _save(folder, Ratings(items, scale, [name for name, _ in conversations]))
    write_file(folder / SHEET, [BOM, *map(text_row, rows)])
    return len(conversations)


def read_sheets(folder: Path, paths: Sequence[Path], encoding: str) -> list[str]:
    """Keeps all of them or none. A file's name stands for its rater. Returns lines on each."""
    if not (ratings := read_ratings(folder)):
        raise InputError(f"{folder}: no sheet was exported; run `loadeval rate` with --items first")
    if len({path.stem for path in paths}) < len(paths):
        raise InputError("two sheets have one name; name each after its rater")
    lines = []
    for path in paths:
        again = ", in place of the earlier ones" if path.stem in ratings.sheets else ""
        table = scan_table(path, encoding=encoding, expect=(*_OWN_COLUMNS, *ratings.items))
        ratings.sheets[path.stem] = scores = _read_sheet(table, ratings)
        wanted = len(ratings.items) * len(ratings.sample)
        lines.append(f"{path}: {sum(map(len, scores.values()))} of {wanted} scores{again}")
        lines += [f"  {remark}" for remark in table.reading.remarks()]
    _save(folder, ratings)
    return lines


def _save(folder: Path, ratings: Ratings) -> None:
    write_file(folder / RATINGS, msgspec.json.encode(ratings).decode())


def _read_sheet(table: Scan, ratings: Ratings) -> dict[str, dict[str, float]]:
    path, rows = table.path, list(table.rows)
    columns = {name_key(column): column for column in table.columns}
    either = "' or '".join(_ID_COLUMNS)
    id_column = next((name for name in _ID_COLUMNS if name in columns), either)
    for column in (id_column, *ratings.items):
        if name_key(column) not in columns:
            raise InputError(f"{path}: it has no column '{column}'")
    scores: dict[str, dict[str, float]] = {item: {} for item in ratings.items}
    names = {name.casefold(): name for name in ratings.sample}
    for row_number, row in rows:
        written = as_text(row.get(columns[id_column], "")).strip()
        for item in ratings.items:
            cell = as_text(row.get(columns[name_key(item)], ""))
            if cell and not is_none_mark(cell):
                place, name = table.place(row_number), names.get(written.casefold())
                if not name:
                    raise InputError(f"{place}: '{written}' is not an id in this run's sample")
                if name in scores[item]:
                    raise InputError(f"{place}: '{name}' is rated twice; give each rater a sheet")
                scores[item][name] = _score(cell, ratings.scale, f"{place}, {item}")
    if not any(scores.values()):
        raise InputError(f"{path}: it holds no score")
    return scores


def _score(cell: str, scale: int, place: str) -> float:
    """A rater may type full-width digits, a decimal comma, or the unit as in 4分."""
    score = number(normalize("NFKC", cell).strip().removesuffix("分").strip().replace(",", "."))
    if score is None or not 1 <= score <= scale:
        raise InputError(f"{place}: '{cell[:40]}' is not a score from 1 to {scale}")
    return score
