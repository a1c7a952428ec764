"""Which of a scenario's values are secrets."""

import os
import re
from base64 import b64encode
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any
from urllib.parse import unquote, unquote_plus, urlsplit

from loadeval.core.redaction import MASK, Redactor
from loadeval.scenario.local import ProcessTarget
from loadeval.scenario.root import Scenario, to_plain

_CREDENTIAL = re.compile(
    r"auth(?!or$)|token(?!s|iz)|secret|passw|pwd|credential|cookie|signature"
    r"|(api|app|access|subscription|client|private|licen[cs]e).?key"
    r"|(^|[-_])(key|sig|pass|pw|pin|otp|code|jwt)$|pass(code|phrase)|密码|密碼|口令|密钥|令牌",
    re.IGNORECASE,
)
# Where a value is sent to another system, and the keys there that only name things.
_SENT = re.compile(
    r"(target|accounts|session|events|watch)\b|suites\[\d+\]\.(url|request)"
    r"|dialogues\.(opening|templates|dont_care|rules\[\d+\]\.(say|pick|confirm|deny))"
)
_NAMES = re.compile(r"\w+(\[\d+\])?\.(model|name|data|function|tls\..*|options\..*|command\[0\])$")
# These hold paths and names that must still parse when the record is read, and are never sent.
_STRUCTURE = {"kind", "name", "function", "reply", "capture", "stream", "columns", "slots", "ok"}
_OWN_NAMES = ("headers", "request", "env", "hello")
_URL_KEYS = ("url", "proxy", "webhook")


def is_credential(name: str) -> bool:
    return bool(_CREDENTIAL.search(name))


def secrets_from_environment(place: str, before: str, value: str) -> list[str]:
    """The secrets in a variable's `value`, read at `place` after the text `before`."""
    if not _SENT.match(place) or _NAMES.match(place):
        return []
    if place.endswith(_URL_KEYS) and not re.search(r"\?|://[^/]*/", before):
        # It holds the host or the whole URL. `_in_url` finds a password there.
        return _in_query(value.partition("?")[2], lambda *_: True)
    return [value, *_parts(value)]


def secrets_of(scenario: Scenario) -> list[str]:
    plain = to_plain(scenario)
    found = [*scenario.secrets, *_in_arguments(scenario)]
    for section in ("target", "accounts", "session", "watch", "suites"):
        found += _within(plain[section], sent=False)
    if webhook := scenario.events.webhook:
        found += [webhook, *_in_url(webhook)]
    return found


def masked(scenario: Scenario) -> dict[str, Any]:
    """The scenario as plain data with no secret in it. It still loads as a scenario."""
    plain = to_plain(scenario)
    redactor = Redactor(secrets_of(scenario))
    for section in ("target", "accounts", "session", "watch", "suites"):
        plain[section] = _mask(plain[section], redactor, sent=False)
    if dialogues := plain["dialogues"]:
        _mask_keys(dialogues, ("opening", "templates", "dont_care"), redactor)
        for rule in dialogues["rules"]:
            _mask_keys(rule, ("say", "pick", "confirm", "deny"), redactor)
    for watch in plain["watch"] or ():
        watch["match"] = watch["match"] and MASK  # it is part of a process's arguments
    if scenario.events.webhook:
        plain["events"]["webhook"] = "https://masked.invalid/"
    return plain | {"secrets": []}


def _mask_keys(section: dict[str, Any], keys: tuple[str, ...], redactor: Redactor) -> None:
    section |= {key: redactor.value(section[key]) for key in keys}


def _is_secret(key: str, value: Any, sent: bool) -> bool:
    named = is_credential(key) if sent else key in ("token", "api_key", "client_secret")
    literal = isinstance(value, str | int) and not isinstance(value, bool)
    return named and literal and not re.search(r"\{[\w.]+\}", str(value))


def _within(value: Any, sent: bool) -> Iterator[str]:
    """`sent` is true inside headers and bodies, where the names are the user's own."""
    if isinstance(value, list):
        for item in value:
            yield from _within(item, sent)
    elif isinstance(value, dict):
        for key, item in value.items():
            if key in _STRUCTURE and not sent:
                continue
            if _is_secret(key, item, sent):
                yield from (str(item), *_parts(str(item)))
            elif key in _URL_KEYS and isinstance(item, str):
                yield from _in_url(item)
            else:
                yield from _within(item, sent or key in _OWN_NAMES)


def _mask(value: Any, redactor: Redactor, sent: bool) -> Any:
    if isinstance(value, list):
        return [_mask(item, redactor, sent) for item in value]
    if not isinstance(value, dict):
        return redactor.value(value) if sent or isinstance(value, str) else value
    clean: dict[str, Any] = {}
    for key, item in value.items():
        if key in _STRUCTURE and not sent:
            clean[key] = item
        elif _is_secret(key, item, sent):
            clean[key] = MASK
        elif key in ("command", "token_command") and item and not sent:
            clean[key] = [item[0], *(MASK for _ in item[1:])]
        elif key in _URL_KEYS and isinstance(item, str) and not sent:
            start = re.match(r"(\w+://)([^/?]*@)?([^/?]*)", item)
            login = f"{MASK}@" if start and start[2] else ""
            host = f"{start[1]}{login}{start[3]}" if start else ""
            clean[key] = host + redactor.text(item[start.end() if start else 0 :])
        else:
            clean[key] = _mask(item, redactor, sent or key in _OWN_NAMES)
    return clean


def _parts(header: str) -> list[str]:
    """A target may echo only the token after `Bearer`, or one cookie's value."""
    scheme = re.fullmatch(r"(?:bearer|basic|token|apikey) +(\S+)", header, re.IGNORECASE)
    return [scheme[1]] if scheme else re.findall(r"(?:^|; *)[\w.-]+=([^;=][^;]*)", header)


def _in_query(query: str, wanted: Callable[[str, str], bool]) -> list[str]:
    """Each value as it is written and as it is read, with and without + for a space."""
    pairs = (pair.partition("=")[::2] for pair in query.split("&"))
    values = [value for name, value in pairs if wanted(name, value)]
    return [read(value) for value in values for read in (str, unquote, unquote_plus)]


def _in_arguments(scenario: Scenario) -> Iterator[str]:
    """An engine may print its own. Switches, short words and files stay, for its traceback."""
    command = scenario.target.command if isinstance(scenario.target, ProcessTarget) else []
    for before, argument in pairwise(command):
        name, _, value = argument.partition("=") if argument[:1] == "-" else (before, "", argument)
        named = name.startswith("-") and is_credential(name)
        if named or (len(value) >= 8 and not os.path.exists(scenario.path(value))):
            yield value


def _in_url(url: str) -> list[str]:
    parts = urlsplit(url)
    found = _in_query(parts.query, lambda name, item: _is_secret(name, item, True))
    if parts.username or parts.password:
        user, password = unquote(parts.username or ""), unquote(parts.password or "")
        found += [password or user, parts.password or "", basic_credentials(user, password)]
    return found


def basic_credentials(user: str, password: str) -> str:
    return b64encode(f"{user}:{password}".encode()).decode()
