"""The kind of a failed request, in the words that our own runs use."""

import re
from functools import lru_cache

from loadeval.core.errors import TESTER_LIMIT
from loadeval.logs.requests import CUT_OFF, OUTCOME_CODES

# JMeter gives a Java exception's name and message, and k6 a Go error's text. The first fit holds.
_KINDS = {
    TESTER_LIMIT: r"too many open files|assign requested address|bindexception|no buffer space",
    # JMeter closes its own sockets when it is stopped.
    CUT_OFF: r"socket closed|interruptedioexception|requestabortedexception",
    "dns": r"unknownhost|no such host|^lookup\b",
    "timeout": r"timeout|timed out|deadline exceeded",
    "refused": r"refused",
    "tls": r"ssl|\btls\b|x509|certificate",
    "closed": r"reset|broken pipe|\beof\b|nohttpresponse|premature|truncated|closed|goaway",
    "connect": r"connect|\bdial\b|noroute|unreachable",
    "protocol": r"protocol|malformed|http2",
}
_TOO_MANY_REQUESTS = "429"
# Addresses are taken out of a message first, since a host may well be called `timeout-service`.
_ADDRESS = re.compile(r"\S*://\S*|[\w.-]+:\d+|\[[^\]]*\]")


@lru_cache(maxsize=4096)
def outcome_of_failure(code: str, message: str) -> int:
    """`code` is an HTTP status, or else whatever the tool wrote in its place."""
    code = code.strip().removesuffix(".0")  # A data frame with blanks writes 500 as 500.0.
    if code == _TOO_MANY_REQUESTS:
        return OUTCOME_CODES["rate_limited"]
    is_status = f"http_{code}" in OUTCOME_CODES
    if is_status and not code.startswith("2"):
        return OUTCOME_CODES[f"http_{code}"]
    text = _ADDRESS.sub("", f"{message} {code}").casefold()
    kinds = (kind for kind, pattern in _KINDS.items() if re.search(pattern, text))
    # A good status with no other sign means that one of the test's own assertions failed.
    return OUTCOME_CODES[next(kinds, "bad_reply" if is_status else "target_error")]
