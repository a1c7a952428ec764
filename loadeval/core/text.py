"""How text that came from a target or a data file is printed."""

import re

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
    A carriage return before a line feed can do none of that, and is only part of the line's end.
    """
    return _CONTROLS.sub(_escape, text.replace("\r\n", "\n"))


def _escape(found: re.Match[str]) -> str:
    code = ord(found[0])
    return f"\\x{code:02x}" if code <= 0xFF else f"\\u{code:04x}"
