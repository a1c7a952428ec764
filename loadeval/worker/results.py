"""The lines of `results.jsonl` that an evaluation has judged since its last window."""

from collections.abc import Mapping

import msgspec

from loadeval.core.redaction import Redactor

# These keys hold loadeval's own values. They are not masked, even if a cookie happens to be "100".
_OWN_KEYS = {"stream", "row", "number", "outcome", "variant", "user_type"}


class ResultLines:
    def __init__(self) -> None:
        self.lines: list[Mapping[str, object]] = []

    def take(self, redactor: Redactor) -> bytes:
        """Returns the lines as JSON with no secret in them, and forgets them."""
        lines, self.lines = self.lines, []
        if redactor:
            lines = [
                {
                    key: value if key in _OWN_KEYS else _masked(value, redactor)
                    for key, value in line.items()
                }
                for line in lines
            ]
        return msgspec.json.Encoder().encode_lines(lines)


def _masked(value: object, redactor: Redactor) -> object:
    """A hidden mapping or list is left empty, so that the line can still be read back."""
    if redactor.hides_texts and isinstance(value, dict | list):
        return type(value)()
    return redactor.value(value)
