"""Exports a sample of conversations for people to rate, and reads their sheets back."""

import json
from collections.abc import Iterator, Sequence
from heapq import nsmallest
from pathlib import Path
from random import Random
from typing import Any
from unicodedata import normalize
from zlib import crc32

import msgspec

from loadeval.analysis.ratings import Ratings
from loadeval.core.errors import InputError
from loadeval.core.spreadsheet import BOM, text_row
from loadeval.datasets.header import name_key
from loadeval.datasets.table import as_text, read_table
from loadeval.record.files import write_file
from loadeval.record.load import RATINGS, read_ratings
from loadeval.record.store import Record

SHEET = "rating-sheet.csv"
_OWN_COLUMNS = ("id", "conversation")
_MAX_CELL = 30_000  # Excel holds 32,767 characters in a cell


def export_sheet(folder: Path, items: list[str], count: int, scale: int) -> int:
    """Returns how many conversations the sheet holds."""
    keys = [name_key(name) for name in (*_OWN_COLUMNS, *items)]
    if not all(keys) or len(set(keys)) < len(keys):
        raise InputError("--items: give different names, other than id and conversation")
    with Record(folder) as record:
        conversations = _sample(record, count)
    if not conversations:
        raise InputError(f"{folder}: this run kept no conversation to rate")
    if (folder / SHEET).exists():
        raise InputError(f"{folder / SHEET} exists, and may hold scores; move it away first")
    if (earlier := read_ratings(folder)) and earlier.sheets:
        raise InputError(f"{folder / RATINGS} holds scores; delete it to start again")
    rows = [
        (*_OWN_COLUMNS, *items),
        *((*conversation, *[""] * len(items)) for conversation in conversations),
    ]
    _save(folder, Ratings(items, scale, [name for name, _ in conversations]))
    write_file(folder / SHEET, [BOM, *map(text_row, rows)])
    return len(conversations)


def read_sheets(folder: Path, paths: Sequence[Path], encoding: str) -> list[str]:
    """All of them or none. Each file's name stands for its rater. Returns a line on each."""
    if not (ratings := read_ratings(folder)):
        raise InputError(f"{folder}: no sheet was exported; run `loadeval rate` with --items first")
    if len({path.stem for path in paths}) < len(paths):
        raise InputError("two sheets have one name; name each after its rater")
    lines = []
    for path in paths:
        again = ", in place of the earlier ones" if path.stem in ratings.sheets else ""
        ratings.sheets[path.stem] = scores = _read_sheet(path, ratings, encoding)
        wanted = len(ratings.items) * len(ratings.sample)
        lines.append(f"{path}: {sum(map(len, scores.values()))} of {wanted} scores{again}")
    _save(folder, ratings)
    return lines


def _save(folder: Path, ratings: Ratings) -> None:
    write_file(folder / RATINGS, msgspec.json.encode(ratings).decode())


def _read_sheet(path: Path, ratings: Ratings, encoding: str) -> dict[str, dict[str, float]]:
    table = read_table(path, encoding=encoding, expect=(*_OWN_COLUMNS, *ratings.items))
    columns = {name_key(column): column for column in table.columns}
    for column in ("id", *ratings.items):
        if name_key(column) not in columns:
            raise InputError(f"{path}: it has no column '{column}'")
    scores: dict[str, dict[str, float]] = {item: {} for item in ratings.items}
    names = {name.casefold(): name for name in ratings.sample}
    for index, row in enumerate(table.rows):
        written = as_text(row.get(columns["id"], "")).strip()
        for item in ratings.items:
            if cell := as_text(row.get(columns[name_key(item)], "")).strip():
                place, name = table.place(index), names.get(written.casefold())
                if not name:
                    raise InputError(f"{place}: '{written}' is not an id in this run's sample")
                if name in scores[item]:
                    raise InputError(f"{place}: '{name}' is rated twice; give each rater a sheet")
                scores[item][name] = _score(cell, ratings.scale, f"{place}, {item}")
    if not any(scores.values()):
        raise InputError(f"{path}: it holds no score")
    return scores


def _score(cell: str, scale: int, place: str) -> float:
    try:
        if 1 <= (score := float(normalize("NFKC", cell).replace(",", "."))) <= scale:
            return score
    except ValueError:
        pass
    raise InputError(f"{place}: '{cell[:40]}' is not a score from 1 to {scale}")


def _sample(record: Record, count: int) -> list[tuple[str, str]]:
    """Each conversation's id and text."""
    random, run = Random(record.manifest.scenario["seed"]), record.manifest.id
    if (results := record.folder / "results.jsonl").exists():
        conversations = nsmallest(count, _results(results), key=lambda _: random.random())
    else:
        conversations = _kept(record, count, random)
    # The id follows the text, so that scores from another export never land on the wrong one.
    return [
        (f"t{row}-{crc32((run + text).encode(errors='replace')):08x}", text[:_MAX_CELL])
        for row, text in enumerate(conversations, 1)
    ]


def _kept(record: Record, count: int, random: Random) -> list[str]:
    """The record keeps more than its share of failures, so draw them as often as they came."""
    total, transcripts = record.total(), record.transcripts()
    judged = total.total("judged")
    right = total.total("judged", None, "right") / judged if judged else 1.0
    ordinary, failed = ([t for t in transcripts if t.kind == k] for k in ("ordinary", "failed"))
    for pool, share in ((ordinary, right), (failed, 1 - right)):
        if round(count * share) > len(pool):
            count = int(len(pool) / share)
    good = round(count * right)
    drawn = random.sample(ordinary, good) + random.sample(failed, min(count - good, len(failed)))
    random.shuffle(drawn)
    return [_text([(line.said, line.heard or line.error) for line in t.lines]) for t in drawn]


def _results(path: Path) -> Iterator[str]:
    with path.open(encoding="utf-8") as lines:
        for line in lines:
            if not line.endswith("\n"):  # the run was killed here
                return
            result = json.loads(line)
            turns: list[tuple[str, Any]] = []
            for turn in result.get("turns", [result]):
                said, heard = turn["text"], turn["output"]
                if isinstance(said, list):  # a scripted conversation
                    turns += zip(said, heard or [None], strict=False)
                else:
                    turns.append((" / ".join(filter(None, (said, turn.get("text2")))), heard))
            yield _text(turns)


def _text(turns: list[tuple[str, Any]]) -> str:
    lines = []
    for said, heard in turns:
        answer = heard.get("text", heard) if isinstance(heard, dict) else heard or "(no reply)"
        shown = answer if isinstance(answer, str) else json.dumps(answer, ensure_ascii=False)
        lines += [f"User: {said}", f"System: {shown}"]
    return "\n".join(lines)
