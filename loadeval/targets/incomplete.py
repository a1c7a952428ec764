"""Answers that did not come whole. They are counted in `incomplete_answers`, by sort and reason."""

from loadeval.core.errors import TurnError
from loadeval.core.window import Window
from loadeval.messages.phrase import Text

# These are loadeval's own reasons, for a stream that gave none.
NO_END = "no_end"  # The response ended in good order, but without the sign that the answer had.
ERROR_EVENT = "error_event"
CLOSED = "closed"  # The connection was lost after some of the answer had come.


class BrokenOff(TurnError):
    """The server gave up on an answer. `reason` comes from a fixed set, so it holds no secret."""

    def __init__(self, kind: str, detail: Text, reason: str) -> None:
        super().__init__(kind, detail)
        self.reason = reason


def count_if_broken_off(window: Window, error: TurnError, had_begun: bool) -> None:
    """`had_begun` says whether any of the answer had come."""
    if isinstance(error, BrokenOff):
        window.count("incomplete_answers", ("broken_off", error.reason))
    elif had_begun and error.kind == "closed":
        window.count("incomplete_answers", ("broken_off", CLOSED))


def count_cut(window: Window, reason: str, at_own_limit: bool) -> None:
    window.count("incomplete_answers", ("cut_as_asked" if at_own_limit else "cut", reason))
