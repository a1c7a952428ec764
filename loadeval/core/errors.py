"""The two failures that cross packages: bad input, and a failed turn."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(Exception):
    """Something the user can mend. The text names the file, the place and the cause."""


class TurnError(Exception):
    """A turn that failed. `kind` comes from a small fixed set; `detail` is free text."""

    def __init__(self, kind: str, detail: str = "", retry_after_s: float = 0.0) -> None:
        super().__init__(f"{kind}: {detail}" if detail else kind)
        self.kind = kind
        self.detail = detail
        self.retry_after_s = retry_after_s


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
