"""The failed turns that several transports have in common."""

import errno
import socket
import ssl

from loadeval.core.errors import TESTER_LIMIT, TurnError
from loadeval.messages.phrase import phrase

# The tester has run out of files, ports or memory, which says nothing about the target.
_TESTER_ERRNOS = (errno.EMFILE, errno.ENFILE, errno.EADDRNOTAVAIL, errno.ENOBUFS, errno.ENOMEM)


def connect_error(error: BaseException) -> TurnError:
    """The kind of a failure to connect."""
    if isinstance(error, ssl.SSLError):
        return TurnError("tls", str(error))
    if getattr(error, "errno", None) in _TESTER_ERRNOS:
        return TurnError(TESTER_LIMIT, str(error))
    if isinstance(error, socket.gaierror | UnicodeError):
        return TurnError("dns", str(error))
    # From aiohttp, a name with several addresses fails with one error whose text lists them all.
    refused = isinstance(error, ConnectionRefusedError) or f"{errno.ECONNREFUSED}]" in str(error)
    return TurnError("refused" if refused else "connect", str(error) or type(error).__name__)


def too_large(max_reply_bytes: int) -> TurnError:
    return TurnError("too_large", phrase("error.too_large", size=max_reply_bytes))
