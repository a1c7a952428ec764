"""One session's cookies, by RFC 6265. The standard library's jar takes longer than a whole turn."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from math import inf
from typing import NamedTuple

from msgspec import Struct

# A server that sets a new cookie in every reply must not make a long session grow without end.
MAX_COOKIES = 100
# Browsers ignore a cookie whose name and value are longer than this.
MAX_COOKIE_LENGTH = 4096
SECURE = "Secure"
# Most servers send the same few attributes over and over, so each text is parsed once.
_KNOWN_ATTRIBUTES = 256
_is_whole_number = re.compile(r"-?[0-9]+").fullmatch
_is_ip_address = re.compile(r"[0-9.]+|.*:.*").fullmatch
_has_control_character = re.compile(r"[\0-\x08\n-\x1f\x7f]").search


class Cookie(Struct, frozen=True, gc=False):
    name: str
    value: str
    domain: str
    path: str
    covers_subdomains: bool
    needs_tls: bool
    expires_s: float  # This is on the clock that the jar is given as `now_s`.

    def barred_by(self, host: str, path: str, has_tls: bool) -> str:
        """The attribute that keeps it out of such a request, or "" if none does."""
        if host != self.domain and not (self.covers_subdomains and _is_within(host, self.domain)):
            return "Domain"
        if self.path != "/" and not _is_below(path.partition("?")[0], self.path):
            return "Path"
        return SECURE if self.needs_tls and not has_tls else ""


class _Attributes(NamedTuple):
    domain: str
    path: str
    secure: bool
    max_age_s: float | None
    expires: str


class CookieJar:
    __slots__ = ("_cookies", "withheld")

    def __init__(self) -> None:
        # They are kept by name, domain and path, in the order in which they were first set.
        self._cookies: dict[tuple[str, str, str], Cookie] = {}
        # For each cookie that was dropped or left out of a request, this names the cause.
        self.withheld: dict[str, str] = {}

    def __iter__(self) -> Iterator[Cookie]:
        return iter(self._cookies.values())

    def update(self, other: "CookieJar") -> None:
        self._cookies |= other._cookies
        self.withheld |= other.withheld

    def store(
        self,
        set_cookie: str,
        host: str,
        path: str,
        now_s: float,
        seconds_until: Callable[[str], float | None],
    ) -> str:
        """Takes one header of the reply to a request for `host` and `path`, and returns its value.

        `seconds_until` reads a date, and gives None for a text that is not one.
        """
        pair, _, attribute_text = set_cookie.partition(";")
        name, has_value, value = pair.partition("=")
        name, value = name.strip(" \t"), value.strip(" \t")
        domain, its_path, secure, life_s, expires = _read_attributes(attribute_text)
        if not (name and has_value) or _has_control_character(pair):
            return value
        is_too_long = len(name) + len(value) > MAX_COOKIE_LENGTH
        if is_too_long or (domain and domain != host and not _is_within(host, domain)):
            self._withhold(name, f"length, over {MAX_COOKIE_LENGTH}" if is_too_long else "Domain")
            return value
        if life_s is None and expires:
            life_s = seconds_until(expires)
        expires_s = inf if life_s is None else now_s + life_s
        key = (name, domain or host, its_path or path.rpartition("/")[0] or "/")
        if expires_s <= now_s:
            self._cookies.pop(key, None)
            return value
        self._cookies[key] = Cookie(name, value, key[1], key[2], bool(domain), secure, expires_s)
        if len(self._cookies) > MAX_COOKIES:
            self._make_room(now_s)
        return value

    def header_for(self, host: str, path: str, has_tls: bool, now_s: Callable[[], float]) -> str:
        """The `Cookie` header's value. Longer paths come first, and then the older cookies.

        `path` may have a query. Most cookies last for the session, so the time is seldom asked.
        """
        pairs = []
        cookies: Iterable[Cookie] = self._cookies.values()
        if len(self._cookies) > 1:
            cookies = sorted(cookies, key=lambda cookie: -len(cookie.path))
        for cookie in cookies:
            if cause := cookie.barred_by(host, path, has_tls):
                self._withhold(cookie.name, cause)
            elif cookie.expires_s == inf or now_s() < cookie.expires_s:
                pairs.append(f"{cookie.name}={cookie.value}")
        return "; ".join(pairs)

    def _withhold(self, name: str, cause: str) -> None:
        if len(self.withheld) < MAX_COOKIES:
            self.withheld[name] = cause

    def _make_room(self, now_s: float) -> None:
        self._cookies = {key: each for key, each in self._cookies.items() if now_s < each.expires_s}
        if len(self._cookies) > MAX_COOKIES:
            # The first cookies are the likeliest to name the session, and the last to be awaited.
            del self._cookies[list(self._cookies)[MAX_COOKIES // 2]]


@lru_cache(_KNOWN_ATTRIBUTES)
def _read_attributes(text: str) -> _Attributes:
    """Where an attribute is repeated, the last one counts."""
    pairs = (attribute.partition("=") for attribute in text.split(";"))
    found = {name.strip().lower(): value.strip() for name, _, value in pairs}
    path, max_age = found.get("path", ""), found.get("max-age", "")
    return _Attributes(
        domain=found.get("domain", "").lower().removeprefix("."),
        path=path if path.startswith("/") else "",
        secure="secure" in found,
        max_age_s=float(max_age) if _is_whole_number(max_age) else None,
        expires=found.get("expires", ""),
    )


def _is_below(path: str, top: str) -> bool:
    return path == top or path.startswith(top.removesuffix("/") + "/")


def _is_within(host: str, domain: str) -> bool:
    """An IP address has no subdomains, and no cookie may cover the whole of `com`."""
    return host.endswith(f".{domain}") and "." in domain and not _is_ip_address(host)
