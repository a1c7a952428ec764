"""The log: how a run went, what it carried on past, and the traceback of what ended it."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from loadeval.core.log_file import LogFile

MAX_LINE_CHARS = 200  # This much of an exception's text is shown. The log has the rest.

log_file = LogFile()
log = logging.getLogger("loadeval")
log.addHandler(log_file)
log.setLevel(logging.INFO)
_times_failed: Counter[str] = Counter()


class LoggedError(Exception):
    """A failure whose details are in the log already. Its text is for the terminal."""


def log_unexpected(error: BaseException) -> str:
    """Logs the traceback, and returns the exception as one line with no secret in it."""
    log.error("An unexpected exception was raised.", exc_info=error)
    text = log_file.redactor.text(f"{type(error).__name__}: {error}", MAX_LINE_CHARS)
    return " ".join(text.split()).removesuffix(":")


@contextmanager
def carrying_on(doing: str, *errors: type[BaseException]) -> Iterator[None]:
    """Like `suppress`, for a failure that someone may later need to know about.

    `doing` is a fixed text, such as "read the host's CPU time". The same failure may come every
    second for a week, so only its 1st, 2nd, 4th, 8th and later such occurrences are logged.
    """
    try:
        yield
    except errors:
        _times_failed[doing] += 1
        if (times := _times_failed[doing]).bit_count() == 1:
            log.warning("Could not %s (failure %d).", doing, times, exc_info=True)
