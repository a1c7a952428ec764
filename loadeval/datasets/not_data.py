"""What people write in a table that is not data."""

from unicodedata import normalize

_NONE_MARKS = frozenset(("-", "--", "–", "—", "——", "−", "/", "\\", "无", "無", "n/a", "n.a."))


def is_none_mark(text: str) -> bool:
    """Whether a cell says that it has no value. `NA` and `none` do not, since they are words."""
    return normalize("NFKC", text).strip().casefold() in _NONE_MARKS
