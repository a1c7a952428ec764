"""A table's cells as the values that a case's fields take. Each raises ValueError if it cannot."""

import ast
import re
from collections.abc import Callable
from math import isfinite
from sys import intern
from typing import Any

import msgspec

from loadeval.core.matching import fold
from loadeval.datasets.table import as_text

_FLAGS = dict.fromkeys(("true", "yes", "y", "1", "1.0", "是"), True)
_FLAGS |= dict.fromkeys(("false", "no", "n", "0", "0.0", "否"), False)
_AMBIGUOUS_COMMA = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_THOUSANDS_COMMAS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")


def _text(value: Any) -> Any:
    return as_text(value) if isinstance(value, int | float) else value


def _label(value: Any) -> Any:
    """A million cases share a few labels, so each label is kept in memory once."""
    return intern(value) if isinstance(value, str) else value


def _flag(value: Any) -> bool:
    if (flag := _FLAGS.get(fold(value))) is None:
        raise ValueError("expected true or false (or yes, no, 1, 0)")
    return flag


def _number(value: Any) -> float:
    written = fold(value).replace("−", "-")
    if _AMBIGUOUS_COMMA.fullmatch(written):
        raise ValueError("the comma may mark decimals or thousands; write a point, or nothing")
    if _THOUSANDS_COMMAS.fullmatch(written):
        written = written.replace(",", "")
    try:
        number = float(written.replace(",", "."))
    except ValueError:
        raise ValueError("expected a number") from None
    if not isfinite(number):
        raise ValueError("expected a number")
    return number


def _similarity(value: Any) -> float:
    """A column called `label` may hold grades or flags."""
    flag = _FLAGS.get(fold(value))
    return _number(value) if flag is None else float(flag)


def _nested(value: Any) -> Any:
    """JSON, or the Python spelling that pandas writes."""
    if not isinstance(value, str):
        return value
    try:
        return msgspec.json.decode(value)
    except (msgspec.DecodeError, RecursionError):
        try:
            return ast.literal_eval(value)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            raise ValueError("expected a JSON list or object") from None


def _is_list(cell: str) -> bool:
    """A list opens with a quote or a number, or is empty. A text like "[noise] hi" is not one."""
    return re.match(r"""\[\s*(["'\]]|-?[\d.]+\s*(,|\]$))""", cell) is not None


def _entities(value: Any) -> Any:
    """A list of entities, one entity, or a mapping from each type to its value or values."""
    value = _nested(value)
    if not isinstance(value, dict):
        return value
    if "entity" in value:
        return [value]
    lists = {name: held if isinstance(held, list) else [held] for name, held in value.items()}
    return [{"entity": name, "value": item} for name, items in lists.items() for item in items]


def _texts(cell: str) -> Any:
    """Prose may hold any separator, so several need JSON."""
    return _nested(cell) if _is_list(cell) else cell


def _names(cell: str) -> Any:
    if cell[0] == "[" and _is_list(cell):
        return _nested(cell)
    return _split(cell, r"\|") if "|" in cell else intern(cell)


def _words(cell: str) -> Any:
    return _nested(cell) if _is_list(cell) else _split(cell, "[|,;，；、\n]")


def _relevant(cell: str) -> Any:
    """A cell like `a:3, b:1` could hold grades or ids, so it is refused."""
    if cell[0] == "{":
        return _nested(cell)
    if not _is_list(cell) and re.search(r"[:=]\s*\d\s*($|[|,;])", cell):
        raise ValueError('write grades as {"id": 3}, and ids that look like them as ["id:3"]')
    return _words(cell)


def _split(cell: str, separators: str) -> list[str]:
    return [part for part in map(str.strip, re.split(separators, cell)) if part]


Parsers = dict[str, Callable[[Any], Any]]
# Whatever the format, flags and numbers may be written as text, and texts as numbers.
FROM_JSON: Parsers = {
    **dict.fromkeys(("text", "text2", "class", "business", "source"), _text),
    **dict.fromkeys(("reject", "sensitive", "similar", "done"), _flag),
    **dict.fromkeys(("number", "tolerance"), _number),
    "intent": _label,
    "score": _similarity,
    "entities": _entities,
}
FROM_TEXT: Parsers = {
    **{field: parse for field, parse in FROM_JSON.items() if parse is not _text},
    **dict.fromkeys(("triples", "slots", "turns"), _nested),
    **dict.fromkeys(("answer", "contains", "forbids"), _texts),
    **dict.fromkeys(("intent", "ask"), _names),
    "keywords": _words,
    "relevant": _relevant,
}
