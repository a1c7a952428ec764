"""Reads a reply's values, which may be any JSON. Nothing here raises."""

import re
from typing import Any

from loadeval.core.text import fold

_NAME_KEYS = ("name", "intent", "label", "id", "doc_id", "docid", "keyword", "value", "text")
_UNSPACED = "\u0e00-\u0eff\u3000-\u30ff\u3400-\u9fff"  # Thai, Lao, Japanese and Chinese
_IDLE_SPACE = re.compile(f" (?=[{_UNSPACED}])|(?<=[{_UNSPACED}]) ")
# A letter or digit of a script that puts spaces between its words.
_WORD = re.compile(f"[^\\W{_UNSPACED}\uac00-\ud7af]")
_LARGEST = 1e50  # the squares of a week's scores must still add up


def number(value: Any) -> float | None:
    try:
        found = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return found if abs(found) < _LARGEST else None


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None or value == "" else [value]


def pick(item: dict[str, Any], keys: tuple[str, ...]) -> Any:
    """The first of several usual spellings of a key."""
    for key in keys:
        if (value := item.get(key)) is not None:
            return value
    return None


def name(item: Any) -> str:
    """A label or an id, given bare, as {"name": ...} and the like, or as [name, score]."""
    if isinstance(item, dict):
        item = pick(item, _NAME_KEYS)
    elif isinstance(item, list):
        item = item[0] if item else None
    return item.strip() if isinstance(item, str) else "" if item is None else fold(item)


def plain(value: Any) -> str:
    """Folded, with runs of spaces as one, and none beside Chinese, where they mean nothing."""
    text = " ".join(fold(value).split())
    return text if text.isascii() else _IDLE_SPACE.sub("", text)


def whole_word(word: str) -> str:
    """A pattern by which "no" is not found in "know", nor "4" in "42" or "4.5"."""
    pattern = re.escape(word)
    if _WORD.match(word):
        pattern = rf"(?<!{_WORD.pattern})(?<!\d\.(?=\d)){pattern}"
    if _WORD.match(word[-1:]):
        pattern += rf"(?!{_WORD.pattern}|(?<=\d)\.\d)"
    return pattern
