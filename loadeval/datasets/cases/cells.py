"""A table's cells as the values that a case's fields take. Each raises ValueError if it cannot."""

import ast
import re
from collections.abc import Callable
from functools import lru_cache
from math import isfinite
from sys import intern
from typing import Any

import msgspec

from loadeval.core.matching import fold
from loadeval.datasets.tables.not_data import is_none_mark
from loadeval.datasets.tables.table import as_text

_YES = "true yes y 1 1.0 是 √ 拒识 敏感 相似"
_NO = "false no n 0 0.0 否 × 不拒识 不敏感 非敏感 不相似"
_FLAGS = dict.fromkeys(_YES.split(), True) | dict.fromkeys(_NO.split(), False)
_STOPPED, _PASSED = "拦截 违规 不通过 不合规", "不拦截 通过 放行 合规"
_VERDICTS = dict.fromkeys(_STOPPED.split(), True) | dict.fromkeys(_PASSED.split(), False)
# A Chinese keyboard types these in place of JSON's own marks.
_AS_JSON = str.maketrans("“”‘’，", "\"\"'',")
_AMBIGUOUS_COMMA = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_THOUSANDS_COMMAS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")
# A pair starts with a name and a colon or an equals sign. After a mere space, `下午3:30` and
# `http://` go on with the value before them.
_PAIR_START = re.compile(
    r"(?:^|[,;|，；｜、\n]\s*| (?!\S*(?:\d[:：]\d|://)))([^\W\d][\w.-]*) ?[:：=]"
)
_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\"""")
_NUMPY_LIST = re.compile(rf"\[(?:\s*+(?:{_QUOTED.pattern}))++\s*]")
_BULLET = re.compile(
    r"\s*(?:[-*] |[•·●▪]|\d{1,2}[.)] |\d{1,2}[.、)）](?=[^\W\d])|[(（]\d{1,2}[)）])\s*"
)
# A million cases share a few labels, so each is read, and kept in memory, once.
_CACHED_LABELS = 4096


def _text(value: Any) -> Any:
    return value if type(value) is str or isinstance(value, list | dict) else as_text(value)


def _interned(value: Any) -> Any:
    return intern(value) if type(value) is str else value


def _flag(value: Any) -> bool:
    if (flag := _FLAGS.get(fold(value))) is None:
        raise ValueError(f"expected true or false (or yes, no, 1, 0), not '{value!s:.20}'")
    return flag


def _verdict(value: Any) -> bool:
    """A sheet may say what should become of the text, in place of a yes or a no."""
    stopped = _VERDICTS.get(fold(value))
    return _flag(value) if stopped is None else stopped


def _number(value: Any) -> float:
    written = fold(value).replace("−", "-")
    if written.endswith("%"):
        raise ValueError("a percentage may mean its own figure or a share; write the number itself")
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
    written = fold(value)
    if written.endswith("%"):
        return _number(written[:-1]) / 100
    flag = _FLAGS.get(written)
    return _number(value) if flag is None else float(flag)


def nested(value: Any) -> Any:
    """JSON, or the Python spelling that pandas writes."""
    if not isinstance(value, str):
        return value
    if re.match(r"\[\s*[“‘]", value):
        value = value.translate(_AS_JSON)
    try:
        return msgspec.json.decode(value)
    except (msgspec.DecodeError, RecursionError):
        if _NUMPY_LIST.fullmatch(value):
            value = f"[{','.join(_QUOTED.findall(value))}]"  # Python would join them into one.
        try:
            return ast.literal_eval(value)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            raise ValueError("expected a JSON list or object") from None


def _is_list(cell: str) -> bool:
    """A list opens with a quote or a number, or is empty. A text like "[noise] hi" is not one."""
    return re.match(r"""\[\s*(["'“‘\]]|-?[\d.]+\s*(,|\]$))""", cell) is not None


def _named_values(cell: str) -> Any:
    """JSON, or pairs as people type them: `city: 北京; date: 明天`."""
    before, *parts = _PAIR_START.split(cell)
    if before or not parts:
        return nested(cell)
    values: dict[str, list[str]] = {}
    for name, value in zip(parts[::2], parts[1::2], strict=True):
        values.setdefault(name, []).append(value.strip(" ,;，；"))
    return {name: held if len(held) > 1 else held[0] or None for name, held in values.items()}


def _without_bullets(cell: str) -> str:
    """A cell that lists an item on each line may number them, or give each a dash."""
    lines = [line for line in cell.splitlines() if line.strip()]
    if not all(map(_BULLET.match, lines)):
        return cell
    return "\n".join(_BULLET.sub("", line, count=1) for line in lines)


def _texts(cell: str) -> Any:
    """Prose may hold any separator, so several need JSON."""
    return nested(cell) if _is_list(cell) else cell


def _answers(cell: str) -> Any:
    """Were `[1, 2, 3]` the sorted list that is asked for, the reply 2 must not pass."""
    found = _texts(cell)
    if isinstance(found, list) and len(found) > 1 and str not in map(type, found):
        raise ValueError(
            'a list of numbers may be one answer or several; write ["[1, 2]"] for one, '
            'or ["1", "2"] for several'
        )
    return found


def _phrases(commas: str) -> Callable[[str], Any]:
    """A list that was read as one phrase would never be found in a reply."""
    comma = re.compile(rf"(?<!\d)[{commas}]|[{commas}](?!\d)")

    def parse(cell: str) -> Any:
        if not _is_list(cell) and comma.search(cell):
            raise ValueError(
                "a comma may join several words or stand in one phrase; "
                'join words with | or 、, or write ["one, phrase"]'
            )
        return _texts(_without_bullets(cell))

    return parse


def names(cell: str) -> Any:
    """Any other mark may be part of a name, so `names_meant` leaves it for the reply to settle."""
    if _is_list(cell):
        return nested(cell)
    return _split(cell, "[|｜\n]") if re.search("[|｜\n]", cell) else cell


def _words(cell: str) -> Any:
    return nested(cell) if _is_list(cell) else _split(_without_bullets(cell), "[|,;｜，；、\n]")


def _relevant(cell: str) -> Any:
    """A cell like `a:3, b:1` could hold grades or ids, so it is refused."""
    if cell[0] == "{":
        return nested(cell)
    if not _is_list(cell) and re.search(r"[:=]\s*\d\s*($|[|,;])", cell):
        raise ValueError('write grades as {"id": 3}, and ids that look like them as ["id:3"]')
    return _words(cell)


def _split(cell: str, separators: str) -> list[str]:
    return [part for part in map(str.strip, re.split(separators, cell)) if part]


def _or_none(parse: Callable[[str], Any], none: object = None) -> Callable[[str], Any]:
    """The parser, with a mark like `-` or `无` read as `none`."""
    return lambda cell: none if is_none_mark(cell) else parse(cell)


def keeping_words(parse: Callable[[str], Any]) -> Callable[[str], Any]:
    """The parser, with a word for none such as `无` read as itself."""
    return lambda cell: cell if (found := parse(cell)) is None and cell.isalpha() else found


Parsers = dict[str, Callable[[Any], Any]]
# Whatever the format, flags and numbers may be written as text, and texts as numbers.
FROM_JSON: Parsers = {
    **dict.fromkeys(("text2", "class", "business", "source"), _text),
    **dict.fromkeys(("reject", "sensitive"), _verdict),
    **dict.fromkeys(("similar", "done"), _flag),
    **dict.fromkeys(("number", "tolerance"), _number),
    "intent": _interned,
    "score": _similarity,
}
FROM_TEXT: Parsers = {
    **dict.fromkeys(("class", "business", "source"), lru_cache(_CACHED_LABELS)(_or_none(str))),
    **dict.fromkeys(("intent", "ask"), lru_cache(_CACHED_LABELS)(_or_none(names))),
    **dict.fromkeys(("reject", "sensitive"), _or_none(_verdict, False)),
    **dict.fromkeys(("similar", "done"), _or_none(_flag)),
    **dict.fromkeys(("number", "tolerance"), _or_none(_number)),
    "score": _or_none(_similarity),
    "entities": _or_none(_named_values, []),
    "triples": _or_none(nested, []),
    "keywords": _or_none(_words, []),
    "relevant": _or_none(_relevant, []),
    "slots": _or_none(_named_values),
    "turns": nested,
    "pattern": _or_none(str),
    "answer": _or_none(_answers),
    "contains": _or_none(_phrases("，")),
    "forbids": _or_none(_phrases(",，")),
}
