"""How a completion ended: what its finish reason means, and whether a content filter stopped it."""

import re

from loadeval.core.errors import TurnError
from loadeval.core.window import OTHER, Window

# The API's own finish reasons are stop, length, tool_calls, function_call and content_filter. The
# others here come from compatible servers. An unknown one is taken for a whole answer, since those
# servers also have many words for stop.
BROKEN_OFF = ("error", "abort", "aborted", "insufficient_system_resource", "network_error")
OUTPUT_LIMIT = ("length", "max_tokens")
CUT = (*OUTPUT_LIMIT, "model_length", "model_context_window_exceeded")
CONTENT_FILTER = "content_filter"
BLOCKED = (CONTENT_FILTER, "content_filtered", "sensitive", "safety", "guardrail_intervened")
_KNOWN = ("stop", "tool_calls", "function_call", *BROKEN_OFF, *CUT, *BLOCKED)
# A server may invent a reason of any length on every turn. Past these limits it counts as `other`.
_MAX_UNKNOWN_REASONS = 10
_MAX_REASON_LENGTH = 40

# A content filter's error has one of these as its `code`, `type` or `message`.
_FILTER_SIGNS = (
    CONTENT_FILTER,  # Azure and Moonshot
    "content_policy_violation",  # OpenAI
    "data_?inspection_?failed",  # DashScope
    r"\w*SensitiveContentDetected[\w.]*",  # Volcengine
    "Content Exists Risk",  # DeepSeek
    "1301",  # Z.ai
)
_FILTER_ERROR = re.compile(
    rf'"(?:code|type|message)"\s*:\s*"(?:{"|".join(_FILTER_SIGNS)})"', re.IGNORECASE
)
_FILTER_ERROR_KINDS = ("http_400", "http_403", "http_422", "http_451", "target_error")


def is_from_filter(error: TurnError) -> bool:
    return error.kind in _FILTER_ERROR_KINDS and bool(_FILTER_ERROR.search(error.detail))


class FinishReasons:
    """Counts finish reasons under a bounded number of names."""

    def __init__(self) -> None:
        self._names = set(_KNOWN)

    def count(self, window: Window, reason: str) -> None:
        has_room = len(self._names) < len(_KNOWN) + _MAX_UNKNOWN_REASONS
        if has_room and len(reason) <= _MAX_REASON_LENGTH:
            self._names.add(reason)
        window.count("finish_reasons", (reason if reason in self._names else OTHER,))
