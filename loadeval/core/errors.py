"""The two failures that cross packages: bad input, and a failed turn."""

from collections.abc import Iterable
from difflib import get_close_matches

from loadeval.messages.phrase import Phrase, Text, phrase


class InputError(Exception):
    """Something the user can mend. The text names the file, the place and the cause."""


class TurnError(Exception):
    """A turn that failed. `kind` comes from a small fixed set.

    `detail` is a phrase where loadeval words it, and plain text where a target, a library or the
    system does. Nothing is rendered until it is shown, since most failures are only counted.
    """

    def __init__(self, kind: str, detail: Text = "", retry_after_s: float = 0.0) -> None:
        self.kind = kind
        self.detail = detail
        self.retry_after_s = retry_after_s

    def __str__(self) -> str:
        return str(self.as_phrase())

    def as_phrase(self) -> Phrase:
        if self.detail:
            return phrase("line.error", kind=self.kind, cause=self.detail)
        return phrase("line.outcome", name=self.kind)


# The target could not be reached, or went away. Users back off after these.
UNREACHABLE = frozenset({"refused", "connect", "dns", "tls", "closed"})
# The turn ran out of time. These enter the latency histogram at the time waited.
OVERDUE = frozenset({"timeout", "dropped"})
# The tester ran out of file descriptors or ports, which is never the target's fault.
TESTER_LIMIT = "tester_limit"
UNANSWERED = UNREACHABLE | OVERDUE | {TESTER_LIMIT}
# The target answered, but badly. The kinds named after a status, such as http_503, belong here too.
BAD_ANSWERS = (
    "rate_limited",
    "protocol",
    "too_large",
    "bad_reply",
    "empty",
    "target_error",
    "setup",
)
# These gRPC statuses are bad answers too.
GRPC_KINDS = tuple(
    f"grpc_{status}"
    for status in (
        *("cancelled", "unknown", "invalid_argument", "deadline_exceeded", "not_found"),
        *("already_exists", "permission_denied", "resource_exhausted", "failed_precondition"),
        *("aborted", "out_of_range", "unimplemented", "internal", "unavailable", "data_loss"),
        "unauthenticated",
    )
)
# A target answers so when it misses a login or a cookie. A redirect leads to its login form.
LOGGED_OUT = ("http_401", "http_403", "http_302", "http_303")
# A longer list of choices would bury the error that it belongs to.
_MOST_CHOICES = 30


def suggest(name: str, valid: Iterable[str]) -> str:
    """The end of an error message: the nearest valid name, or else the choices."""
    names = list(valid)
    if not names:
        return "there are none"
    if nearest := get_close_matches(name.casefold(), names, n=1):
        return f"did you mean '{nearest[0]}'?"
    return "choose from " + ", ".join(names[:_MOST_CHOICES])
