"""The kind of failed turn that a gRPC status stands for."""

import re

from grpc import StatusCode
from grpc.aio import AioRpcError

from loadeval.core.errors import TESTER_LIMIT, TurnError
from loadeval.targets.transport.errors import too_large

# grpcio reports its own troubles as UNAVAILABLE too, and only their words tell them apart.
_CONNECTING = "^failed to connect to all addresses.*"
_OWN_TROUBLES = {
    TESTER_LIMIT: _CONNECTING + "(too many open files|cannot assign requested address)",
    "refused": _CONNECTING + "connection refused",
    "tls": _CONNECTING + "(ssl|tls|certificate|peer name|hostname)",
    "connect": _CONNECTING,
    "dns": "^(dns resolution failed|errors resolving|address lookup failed)",
    "closed": "socket closed|(recv|send)msg:|^stream removed|^cancelling all calls|goaway",
}


def turn_error(error: AioRpcError, max_reply_bytes: int) -> TurnError:
    code, detail = error.code(), error.details() or ""
    if code is StatusCode.UNAVAILABLE:
        for kind, words in _OWN_TROUBLES.items():
            if re.search(words, detail, re.IGNORECASE):
                return TurnError(kind, detail)
    if code is StatusCode.RESOURCE_EXHAUSTED:
        if "larger than max" not in detail:
            return TurnError("rate_limited", detail)
        if f" vs. {max_reply_bytes})" in detail:
            return too_large(max_reply_bytes)
    return TurnError(f"grpc_{code.name.lower()}", detail)
