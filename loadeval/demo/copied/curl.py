"""Reads the request out of a curl command."""

import email
import re
from dataclasses import dataclass
from email.policy import HTTP
from getopt import GetoptError, gnu_getopt
from typing import Any, Literal
from urllib.parse import SplitResult, parse_qs, quote, unquote, urlsplit

from loadeval.demo.copied.shell_words import words_of
from loadeval.scenario.secrets import basic_credentials
from loadeval.scenario.sessions import as_form
from loadeval.scenario.target import check_url
from loadeval.targets.path import json_in

_DATA = ("-d", "--data", "--data-raw", "--data-binary", "--data-ascii", "--json")
_FORM = ("-F", "--form", "--form-string", "--data-urlencode")
# A value that starts so tells curl to read a file. The other options never do.
_NAMES_A_FILE = {
    **dict.fromkeys(("-d", "--data", "--data-binary", "--data-ascii", "--json"), "@"),
    **dict.fromkeys(("-F", "--form"), "[^=]*(@|=[@<])"),
    "--data-urlencode": "[^=]*@",
}
_NO_FILES = "names a file, which is never read; paste its text"
_HEADER_OF = {
    **dict.fromkeys(("-b", "--cookie"), "Cookie"),
    **dict.fromkeys(("-e", "--referer"), "Referer"),
    **dict.fromkeys(("-A", "--user-agent"), "User-Agent"),
}
_SHORT_OPTIONS = "X:H:d:F:b:e:A:u:m:GkgLNsSiv"
_LONG_OPTIONS = [
    *(f"{option[2:]}=" for option in (*_DATA, *_FORM, *_HEADER_OF) if option.startswith("--")),
    *("url=", "request=", "header=", "user=", "max-time=", "get", "insecure", "compressed"),
    *("globoff", "location", "no-buffer", "silent", "show-error", "include", "verbose"),
    *("http1.1", "http2"),
]
# These headers describe the browser's connection, its cache or one past request.
_LEFT_OUT = re.compile(
    r"sec-.*|if-.*|host|authority|connection|content-length|transfer-encoding|accept-encoding|te"
    r"|priority|pragma|cache-control|dnt|expect|alt-used|proxy-.*|upgrade-insecure-requests"
    r"|traceparent|tracestate|baggage|sentry-trace|",
    re.IGNORECASE,
)


@dataclass
class CopiedRequest:
    method: str
    url: SplitResult
    headers: dict[str, str]
    encoding: Literal["json", "form", "text"]
    document: Any  # This is the body, parsed. A GET's query is a form too.
    verifies_tls: bool


def read_curl(command: str) -> CopiedRequest:
    """Raises ValueError, whose text quotes no value, since any may be a credential."""
    options, url = _options_and_url(command)
    given, headers = dict(options), _headers(options, url)
    url = url._replace(netloc=url.netloc.rpartition("@")[2], fragment="")
    data = "&".join(_data(option, value) for option, value in options if option in _DATA + _FORM)
    if given.keys() & {"-G", "--get"}:
        url, data = url._replace(query="&".join(filter(None, (url.query, data)))), ""
    method = (given.get("-X") or given.get("--request") or ("POST" if data else "GET")).upper()
    type_key = next((name for name in headers if name.lower() == "content-type"), "")
    content_type = headers.get(type_key, "")
    verifies_tls = given.keys().isdisjoint(("-k", "--insecure"))
    request = CopiedRequest(method, url, headers, "form", {}, verifies_tls)
    if content_type.startswith("multipart/"):
        del headers[type_key]  # Nearly every server takes the same fields in the simpler encoding.
        is_written_out = data.startswith("--")
        request.document = _multipart(content_type, data) if is_written_out else _fields(data)
    elif not data and method == "GET":
        request.url, request.document = url._replace(query=""), _fields(url.query)
    elif not data or (data.lstrip().startswith(("{", "[", '"')) and json_in(data) is not None):
        request.encoding, request.document = "json", json_in(data or "{}")
    elif "urlencoded" in content_type or not content_type:
        request.document = _fields(data)
    elif content_type.startswith("text/plain"):
        request.encoding, request.document = "text", data
    else:
        raise ValueError("its body is not JSON, a form or plain text")
    return request


def _options_and_url(command: str) -> tuple[list[tuple[str, str]], SplitResult]:
    if not re.match(r"\s*curl(\.exe)?\s", command):
        raise ValueError("it does not start with curl; in the browser, choose Copy as cURL")
    try:
        options, urls = gnu_getopt(words_of(command)[1:], _SHORT_OPTIONS, _LONG_OPTIONS)
    except GetoptError as error:
        raise ValueError(f"the option '{error.opt}' is not understood, or lacks a value") from None
    urls += [value for option, value in options if option == "--url"]
    if len(urls) != 1:
        raise ValueError(f"it must have one URL, and has {len(urls)} words that could be one")
    url = re.sub(r"\\([][{}])", r"\1", urls[0])  # Browsers keep curl from reading a pattern there.
    if url.startswith(("ws:", "wss:")):
        raise ValueError("a copied WebSocket has no messages; start from `loadeval init websocket`")
    check_url(url, "http", "https")
    return options, urlsplit(url)


def _headers(options: list[tuple[str, str]], url: SplitResult) -> dict[str, str]:
    headers = {}
    login = f"{unquote(url.username)}:{unquote(url.password or '')}" if url.username else ""
    for option, value in options:
        if option in ("-H", "--header"):
            if value.startswith("@"):
                raise ValueError(f"{option} {_NO_FILES}")
            name, colon, value = value.partition(":")
            headers[name.strip() if colon else name.removesuffix(";")] = value.strip()
        elif option in ("-b", "--cookie") and value and "=" not in value:
            raise ValueError(f"{option} {_NO_FILES}")
        elif option in _HEADER_OF:
            headers[_HEADER_OF[option]] = value
        elif option in ("-u", "--user"):
            login = value
    if login:
        user, _, password = login.partition(":")
        headers["Authorization"] = f"Basic {basic_credentials(user, password)}"
    for name, value in headers.items():
        if name.lower() == "referer":  # The rest of a page's address may hold a credential.
            headers[name] = re.sub(r"(?<=//)(?:[^/]*@)?([^/?#]*).*", r"\1/", value, count=1)
    return {name: value for name, value in headers.items() if not _LEFT_OUT.fullmatch(name)}


def _data(option: str, value: str) -> str:
    if option in _NAMES_A_FILE and re.match(_NAMES_A_FILE[option], value):
        raise ValueError(f"{option} {_NO_FILES}")
    name, _, content = value.partition("=")
    return f"{quote(name)}={quote(content, safe='')}" if option in _FORM else value


def _fields(form: str) -> dict[str, Any]:
    return as_form(parse_qs(form, keep_blank_values=True))


def _multipart(content_type: str, data: str) -> dict[str, Any]:
    whole = f"Content-Type: {content_type}\r\n\r\n{data}".encode()
    fields: dict[str, list[str]] = {}
    for part in list(email.message_from_bytes(whole, policy=HTTP).walk())[1:]:
        content = part.get_payload(decode=True)
        if part.get_filename() or not isinstance(content, bytes):
            raise ValueError("it uploads a file; copy a request that sends only text")
        name = str(part.get_param("name", header="content-disposition"))
        fields.setdefault(name, []).append(content.decode())
    return as_form(fields)
