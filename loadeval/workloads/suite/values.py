"""Reads labels and cells, which may be any JSON. Nothing here raises."""

from typing import Any

from loadeval.core.case import LARGEST_NUMBER
from loadeval.core.matching import fold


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


def name(label: object) -> str:
    """A label or an id as text. It may be written as a number."""
    if isinstance(label, str):
        return label.strip()
    return "" if label is None else fold(label)
