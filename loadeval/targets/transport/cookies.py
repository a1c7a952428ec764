"""One conversation's cookies. The standard library's jar takes longer than a whole turn."""

from loadeval.core.redaction import Redactor
from loadeval.targets.transport.request import Request, escape_for_header
from loadeval.targets.transport.response import seconds_until

# Values are kept by domain, path and name. A domain with a leading dot covers its subdomains.
Jar = dict[tuple[str, str, str], str]
# A server that sets a new cookie in every reply must not make a long session grow without end.
MAX_COOKIES = 100


def store_cookies(jar: Jar, request: Request, headers: list[str], redactor: Redactor) -> None:
    """A cookie lasts for its conversation, unless the server expires it."""
    host = request.origin.host
    for header in headers:
        pair, *attribute_texts = header.split(";")
        if "=" not in pair:
            continue
        name, value = _split_pair(pair)
        redactor.remember(value.strip('"'), "cookies")
        attributes = {key.lower(): text for key, text in map(_split_pair, attribute_texts)}
        domain = host
        if attributes.get("domain"):
            domain = "." + attributes["domain"].lower().lstrip(".")
        key = (domain, attributes.get("path") or _default_path(request), name)
        if _has_expired(attributes):
            jar.pop(key, None)
        elif _covers(domain, host) and (len(jar) < MAX_COOKIES or key in jar):
            jar[key] = value


def with_cookies(request: Request, jar: Jar) -> Request:
    here = request.path.partition("?")[0] + "/"
    pairs = [value for name, value in request.headers.items() if name.lower() == "cookie"]
    pairs += [
        escape_for_header(f"{name}={value}")
        for (domain, path, name), value in jar.items()
        if _covers(domain, request.origin.host) and here.startswith(path.rstrip("/") + "/")
    ]
    return request.with_headers({"Cookie": "; ".join(pairs)}) if pairs else request


def _split_pair(pair: str) -> tuple[str, str]:
    name, _, value = pair.partition("=")
    return name.strip(), value.strip()


def _default_path(request: Request) -> str:
    """The request's path, up to its last slash."""
    return request.path.partition("?")[0].rpartition("/")[0] or "/"


def _covers(domain: str, host: str) -> bool:
    return domain == host or (domain.startswith(".") and f".{host}".endswith(domain))


def _has_expired(attributes: dict[str, str]) -> bool:
    if max_age := attributes.get("max-age"):
        is_zero = not max_age.strip("0")
        return is_zero or max_age.startswith("-")
    return "expires" in attributes and (seconds_until(attributes["expires"]) or 0) < 0
