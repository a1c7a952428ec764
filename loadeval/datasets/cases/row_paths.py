"""Pointing into JSON: where its rows are, and the columns that are paths into a row."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jmespath
import msgspec
from jmespath.exceptions import JMESPathError
from jmespath.parser import ParsedResult

from loadeval.core.errors import InputError
from loadeval.datasets.cases.columns import SENT_FIELDS, ColumnMatcher

# Exports keep their examples a few levels down. The limit ends the search of any other document.
_MOST_LEVELS = 4
_MOST_CHOICES = 10  # A message that listed more would not be read.
_PLAIN_KEY = re.compile(r"[A-Za-z_]\w*", re.ASCII)


def column_path(name: str) -> ParsedResult | None:
    """A column's name as a JMESPath, unless it can only be a name."""
    try:
        return None if _PLAIN_KEY.fullmatch(name) else jmespath.compile(name)
    except (JMESPathError, RecursionError):
        return None


def is_row(item: object, columns: ColumnMatcher) -> bool:
    """Whether an object holds something to send, by the names of its keys."""
    if not isinstance(item, dict):
        return False
    try:
        value_of = {field: item[key] for key, field in columns.match(list(item)).items()}
    except ValueError:
        return True  # Its keys are near enough to a row's for their fault to be worth naming.
    if "examples" in value_of:
        return "intent" in value_of
    match value_of.get("text"):
        case [dict(first), *_]:
            # A list of segments or of messages is one text, and any other list may hold rows.
            is_part = "text" in first or "role" in first
            return is_part and first.keys().isdisjoint(columns.label_names)
        case dict():
            return False
    return not SENT_FIELDS.isdisjoint(value_of)


def paths_to_rows(
    item: object, columns: ColumnMatcher, above: str = "", level: int = 0
) -> Iterator[str]:
    """The JMESPath of each list of rows inside an object."""
    if not isinstance(item, dict) or level > _MOST_LEVELS:
        return
    for key, held in item.items():
        path = above + (key if _PLAIN_KEY.fullmatch(key) else msgspec.json.encode(key).decode())
        if not (held and isinstance(held, list)):
            yield from paths_to_rows(held, columns, f"{path}.", level + 1)
        elif is_row(held[0], columns):
            yield f"{path}[]" if "[]" in above else path
        else:
            yield from paths_to_rows(held[0], columns, f"{path}[].", level + 1)


def choose_rows(file: Path, paths: list[str], splits: list[str]) -> tuple[str, list[str]]:
    """The path to read, and the splits that are still to be chosen among its rows."""
    # Lists under the names of splits are chosen as those of CLINC are.
    by_split = {path.rpartition(".")[2].strip('"[]').casefold(): path for path in paths}
    wanted = [split.casefold() for split in splits or ["test"]]
    if len(by_split) == len(paths) and by_split.keys() >= set(wanted):
        chosen = [by_split[split] for split in dict.fromkeys(wanted)]
        return chosen[0] if len(chosen) == 1 else f"[{', '.join(chosen)}][]", []
    if len(paths) > 1:
        choices = ", ".join(f"'{path}'" for path in paths[:_MOST_CHOICES])
        raise InputError(f"{file}: several lists hold examples; set `rows` to one of {choices}")
    return paths[0], splits


def hint_for_no_text(row: dict[str, Any], columns: ColumnMatcher, above: str) -> str:
    """What to set for JSON whose first row has nothing to send. `above` leads to that row."""
    if paths := list(paths_to_rows(row, columns, above)):
        return f"Say where the rows are, like `rows: '{paths[0]}'`"
    lists = [
        key
        for key, held in row.items()
        if held and isinstance(held, list) and isinstance(held[0], str)
    ]
    if len(lists) == 1:
        return f"Name it, or name a list of texts, like `columns: {{examples: {lists[0]}}}`"
    return "Name it or give its JMESPath, like `columns: {text: data.wording}`"
