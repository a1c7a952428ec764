"""The log, for what a run carried on past. A run keeps it in its folder."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

log = logging.getLogger("loadeval")
# Without a handler, Python would print warnings in the middle of a command's own output.
log.addHandler(logging.NullHandler())
log.setLevel(logging.INFO)
_times_failed: Counter[str] = Counter()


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
