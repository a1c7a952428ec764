"""How two values are compared, and how untrusted text is printed."""

import re
from collections.abc import Mapping, Sequence
from unicodedata import normalize


def fold(value: object) -> str:
    """A value as comparable text: 4 and 4.0 match "4", but "007" does not match "7"."""
    if not isinstance(value, str):
        value = str(int(value) if isinstance(value, float) and value.is_integer() else value)
    return normalize("NFKC", value).casefold().strip()


class Synonyms:
    """Folds a value, then maps it to the name of its group in the scenario's `synonyms`."""

    def __init__(self, groups: Mapping[str, Sequence[str]]) -> None:
        self._names = {fold(word): fold(name) for name, words in groups.items() for word in words}

    def canonical(self, value: object) -> str:
        folded = fold(value)
        return self._names.get(folded, folded)


def printable(text: str) -> str:
    """A target's words must not move the cursor or retitle the window."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda found: f"\\x{ord(found[0]):02x}", text)
