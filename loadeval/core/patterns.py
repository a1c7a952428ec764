"""The user's own regular expressions, searched with a limit on time.

A plain pattern such as `(\\w+) food` takes minutes on one long run of letters, and Python's `re`
cannot be stopped. The `regex` library reads the same syntax, and can.
"""

import re
from functools import lru_cache

import regex

# Other users' turns wait while a search runs, and its memory grows by up to 1 MB a millisecond.
# A usual search takes about a microsecond.
TIME_LIMIT_S = 0.25
# The limit is on the wall clock, so a pause of the host can end a harmless search. A text up to
# this long is of the usual kind, and gets a second try.
_RETRIED_LENGTH = 10_000
_CACHED_PATTERNS = 10_000
# This is the outcome of a dialogue that was given up for a pattern. Cases have the same one.
UNJUDGED = "judge_error"
# To Python, a brace that opens no count is itself. The library would read `{id}` as fuzzy matching.
_ESCAPE_OR_PLAIN_BRACE = re.compile(r"(\\N\{|\\.)|\{(?!\d*,?\d*\})", re.DOTALL)

Match = regex.Match[str]


class PatternTimeout(Exception):
    """Nobody knows whether the pattern matches. The target is not at fault."""

    def __init__(self, place: str) -> None:
        super().__init__(f"{place} took over {TIME_LIMIT_S:g}s on one text")
        self.place = place


class UserPattern:
    """`place` says where the pattern was written. Its own text may hold a secret."""

    def __init__(self, pattern: str, place: str, flags: int = 0) -> None:
        self._search, self._place = _compiled(pattern, flags).search, place

    @classmethod
    def for_dialogues(cls, pattern: str, place: str) -> "UserPattern":
        """A reply's parts are joined by line ends, so `^` and `$` match at each part's edges."""
        return cls(pattern, place, regex.IGNORECASE | regex.MULTILINE)

    def search(self, text: str, may_retry: bool = True) -> Match | None:
        """Raises PatternTimeout."""
        try:
            # Keywords would double the cost. These are pos, endpos, concurrent, partial, timeout.
            return self._search(text, None, None, False, False, TIME_LIMIT_S)
        except (TimeoutError, MemoryError):
            if may_retry and len(text) <= _RETRIED_LENGTH:
                return self.search(text, may_retry=False)
            raise PatternTimeout(self._place) from None


@lru_cache(_CACHED_PATTERNS)
def _compiled(pattern: str, flags: int) -> regex.Pattern[str]:
    escaped = _ESCAPE_OR_PLAIN_BRACE.sub(lambda found: found[1] or r"\{", pattern)
    return regex.compile(escaped, flags | regex.VERSION0)
