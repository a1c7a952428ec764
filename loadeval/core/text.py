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


# Characters that act on the text around them. Those that ordinary writing needs are not here: the
# joiners of Persian and of emoji, and the marks that only settle the direction of punctuation.
_CONTROLS = re.compile(
    "["
    r"\x00-\x08\x0b-\x1f\x7f-\x9f"  # These move the cursor, or start a terminal's commands.
    r"\u2028\u2029"  # These start a new line or paragraph.
    r"\u202a-\u202e\u2066-\u2069"  # These embed, override or isolate a direction of writing.
    r"\u206a-\u206f"  # These change how brackets, letters and digits are drawn.
    r"\ufff9-\ufffb"  # These mark an annotation, which a viewer may hide.
    "]"
)


def printable(text: str) -> str:
    """The text with its control characters written as escapes.

    A target's words must not move the cursor, retitle the window or reverse the rest of a line.
    """
    return _CONTROLS.sub(_escape, text)


def _escape(found: re.Match[str]) -> str:
    code = ord(found[0])
    return f"\\x{code:02x}" if code <= 0xFF else f"\\u{code:04x}"
