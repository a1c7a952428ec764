"""One conversation's cookies. The standard library's jar takes longer than a whole turn."""

from loadeval.core.redaction import Redactor
from loadeval.targets.transport.request import Request, in_header
from loadeval.targets.transport.response import seconds_until

# (domain, path, name) -> value. A domain with a leading dot covers its subdomains.
Jar = dict[tuple[str, str, str], str]
MAX_COOKIES = 100


def store_cookies(jar: Jar, request: Request, headers: list[str], redactor: Redactor) -> None:
    """A cookie lasts for its conversation, unless the server expires it."""
    host = request.origin.host
    for header in headers:
        pair, *rest = header.split(";")
        name, equals, value = (part.strip() for part in pair.partition("="))
        if not equals:
            continue
        redactor.remember(value.strip('"'), "cookies")
        options = {k.strip().lower(): v.strip() for k, _, v in (o.partition("=") for o in rest)}
        domain = "." + options["domain"].lower().lstrip(".") if options.get("domain") else host
        path = options.get("path") or request.path.partition("?")[0].rpartition("/")[0] or "/"
        if _expired(options):
            jar.pop((domain, path, name), None)
        elif _covers(domain, host) and (len(jar) < MAX_COOKIES or (domain, path, name) in jar):
            jar[domain, path, name] = value


def with_cookies(request: Request, jar: Jar) -> Request:
    here = request.path.partition("?")[0] + "/"
    pairs = [value for name, value in request.headers.items() if name.lower() == "cookie"]
    pairs += [
        in_header(f"{name}={value}")
        for (domain, path, name), value in jar.items()
        if _covers(domain, request.origin.host) and here.startswith(path.rstrip("/") + "/")
    ]
    return request.with_headers({"Cookie": "; ".join(pairs)}) if pairs else request


def _covers(domain: str, host: str) -> bool:
    return domain == host or (domain.startswith(".") and f".{host}".endswith(domain))


def _expired(options: dict[str, str]) -> bool:
    if age := options.get("max-age"):
        return age.startswith("-") or not age.strip("0")
    return "expires" in options and (seconds_until(options["expires"]) or 0) < 0
