"""Reads a reply's values, which may be any JSON. Nothing here raises."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from loadeval.core.case import LARGEST_NUMBER
from loadeval.core.conversation import Reply
from loadeval.core.matching import fold

_T = TypeVar("_T")
_NAME_KEYS = ("name", "intent", "label", "id", "doc_id", "docid", "keyword", "value", "text")


def number(value: Any) -> float | None:
    try:
        found = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return found if abs(found) < LARGEST_NUMBER else None


def listed(value: Any) -> list[Any]:
    """A list as it is, and anything else as a list of one, or of none if it is empty."""
    if isinstance(value, list):
        return value
    return [] if value is None or value == "" else [value]


def pick(item: Mapping[str, _T], keys: Iterable[str]) -> _T | None:
    """The value under the first of several usual spellings of a key."""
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
    if isinstance(item, str):
        return item.strip()
    return "" if item is None else fold(item)


def intents_of(reply: Reply) -> list[str]:
    """The names of its intents. A reply with only a ranking has the first of that."""
    intents = listed(reply.intent) or listed(reply.ranking)[:1]
    return list(filter(None, map(name, intents)))
