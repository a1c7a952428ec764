"""How a completion ended: what its finish reason means, and whether a content filter stopped it."""

import re
from collections.abc import Sequence
from typing import Any

from loadeval.core.errors import TurnError
from loadeval.core.window import OTHER, Window
from loadeval.targets.kinds.model.usage import Usage

# The API's own finish reasons are stop, length, tool_calls, function_call and content_filter. The
# others here come from compatible servers. An unknown one is taken for a whole answer, since those
# servers also have many words for stop.
BROKEN_OFF = ("error", "abort", "aborted", "insufficient_system_resource", "network_error")
OUTPUT_LIMIT = ("length", "max_tokens", "max_output_tokens")
CUT = (*OUTPUT_LIMIT, "model_length", "model_context_window_exceeded")
CONTENT_FILTER = "content_filter"
BLOCKED = (
    *(CONTENT_FILTER, "content-filter", "content_filtered", "refusal"),
    *("sensitive", "safety", "guardrail_intervened"),
)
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
    "censorship_blocked",  # StepFun
    '[^"]{0,200} was flagged[^"]*',  # OpenAI and OpenRouter
)
_FILTER_ERROR = re.compile(
    rf'"(?:code|type|message)"\s*:\s*"(?:{"|".join(_FILTER_SIGNS)})"', re.IGNORECASE
)
_FILTER_ERROR_KINDS = ("http_400", "http_403", "http_422", "http_451", "target_error")
# A request may limit the answer's tokens by any of these. The last three are those of llama.cpp, of
# Hugging Face's servers, and of Ollama, which has it under `options`.
_LIMIT_KEYS = (
    *("max_completion_tokens", "max_tokens", "max_output_tokens"),
    *("n_predict", "max_new_tokens", "num_predict"),
)
# Servers count a few tokens differently, so an answer has met a limit from this share of it up.
_SHARE_OF_LIMIT = 0.9


def token_limit_in(request: Any) -> int | None:
    """A limit that a placeholder fills is not known here, and stands as 0."""
    if not isinstance(request, dict):
        return None
    limits = [request.get(key) for key in _LIMIT_KEYS] + [token_limit_in(request.get("options"))]
    return min((one if type(one) is int else 0 for one in limits if one is not None), default=None)


def met_limit(finish_reason: str, usage: Usage, limit: int | None) -> bool:
    """Whether it was cut at the request's own `limit`, and not at a lower one of the server."""
    if limit is None or finish_reason not in OUTPUT_LIMIT:
        return False
    return not usage.completion_tokens or usage.written_tokens >= _SHARE_OF_LIMIT * limit


def is_from_filter(error: TurnError, declared: Sequence[str | int]) -> bool:
    """`declared` holds the scenario's own signs. A number must not be a part of a longer one."""
    signs = (
        rf"(?<![\w.]){sign}\b" if type(sign) is int else re.escape(str(sign)) for sign in declared
    )
    detail = str(error.detail)
    if any(re.search(sign, detail) for sign in signs):
        return True
    return error.kind in _FILTER_ERROR_KINDS and bool(_FILTER_ERROR.search(detail))


class FinishReasons:
    """Counts finish reasons under a bounded number of names."""

    def __init__(self) -> None:
        self._names = set(_KNOWN)

    def count(self, window: Window, reason: str) -> None:
        has_room = len(self._names) < len(_KNOWN) + _MAX_UNKNOWN_REASONS
        if has_room and len(reason) <= _MAX_REASON_LENGTH:
            self._names.add(reason)
        window.count("finish_reasons", (reason if reason in self._names else OTHER,))
