"""Who may see the live page, which holds transcripts."""

import hmac
import os
import secrets
from ipaddress import ip_address
from urllib.parse import parse_qs, urlsplit
from wsgiref.types import WSGIEnvironment

from loadeval.core.errors import InputError
from loadeval.core.log import log_file

VARIABLE = "LOADEVAL_PAGE_TOKEN"
_LEAST_CHARACTERS = 16
# A proxy on this host makes a visitor from anywhere seem to come from loopback.
_PROXY_HEADERS = ("HTTP_FORWARDED", "HTTP_X_FORWARDED_FOR", "HTTP_X_REAL_IP", "HTTP_VIA")


def chosen_token() -> str:
    """It is not an option, because every user of a host can read a command line."""
    token = os.environ.get(VARIABLE, "").strip()
    if token and len(token) < _LEAST_CHARACTERS:
        raise InputError(f"{VARIABLE}: give at least {_LEAST_CHARACTERS} characters, or unset it")
    return token


class Access:
    def __init__(self, bound_address: str, chosen: str) -> None:
        """Beyond loopback, a token is made if none was `chosen`."""
        self._token = chosen or ("" if _is_loopback(bound_address) else secrets.token_urlsafe(24))
        log_file.mask([self._token] if self._token else [])
        # The screen may be kept in a job's log, so it shows no token that outlives the run.
        shown = f"${VARIABLE}" if chosen else self._token
        self.query = f"?token={shown}" if shown else ""

    def allows(self, request: WSGIEnvironment) -> bool:
        if not self._token:
            return _is_local(request)
        scheme, _, in_header = request.get("HTTP_AUTHORIZATION", "").partition(" ")
        # A token in Base64 may be pasted with its plus signs unescaped.
        query = parse_qs(request.get("QUERY_STRING", "").replace("+", "%2B"))
        given = in_header.strip() if scheme.lower() == "bearer" else query.get("token", [""])[0]
        return hmac.compare_digest(os.fsencode(given), os.fsencode(self._token))


def _is_local(request: WSGIEnvironment) -> bool:
    """A web site can point its own name at loopback, but the browser then sends that name."""
    try:
        name = urlsplit(f"//{request.get('HTTP_HOST', '')}").hostname or ""
    except ValueError:
        return False
    is_relayed = any(header in request for header in _PROXY_HEADERS)
    return (name == "localhost" or _is_loopback(name)) and not is_relayed


def _is_loopback(address: str) -> bool:
    try:
        return ip_address(address).is_loopback
    except ValueError:
        return False
