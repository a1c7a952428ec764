"""Which of a scenario's values are secrets, and the scenario without them."""

import os
import re
from base64 import b64encode
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple
from urllib.parse import unquote, unquote_plus, urlsplit

from msgspec import Struct, structs

from loadeval.core.redaction import MASK, Redactor
from loadeval.scenario.base import Role
from loadeval.scenario.roles import URL_KEYS, rules_of
from loadeval.scenario.root import Scenario, to_plain

_CREDENTIAL_NAME = re.compile(
    r"auth(?!or$)|token(?!s|iz)|secret|passw|pwd|credential|cookie|signature"
    r"|(api|app|access|subscription|client|private|licen[cs]e).?key"
    r"|(^|[-_])(key|sig|pass|pw|pin|otp|code|jwt)$|pass(code|phrase)|密码|密碼|口令|密钥|令牌",
    re.IGNORECASE,
)
_PLACEHOLDER = re.compile(r"(?<!\$)\{[\w.]+\}")
_URL_START = re.compile(r"(?P<scheme>\w+://)(?P<login>[^/?]*@)?(?P<host>[^/?]*)")
# A shorter argument is more likely a word such as `serve`, which an engine's traceback needs.
_SHORTEST_SECRET_ARGUMENT = 8


class _Value(NamedTuple):
    """One text or number in a scenario's plain form, which is `holder[key]`."""

    holder: Any
    key: str | int
    role: Role

    @property
    def content(self) -> Any:
        return self.holder[self.key]

    @property
    def is_credential(self) -> bool:
        by_name = self.role is Role.SENT and is_credential(str(self.key))
        return (by_name or self.role is Role.CREDENTIAL) and _is_literal(self.content)


def is_credential(name: str) -> bool:
    return bool(_CREDENTIAL_NAME.search(name))


def basic_credentials(user: str, password: str) -> str:
    return b64encode(f"{user}:{password}".encode()).decode()


def secrets_of(scenario: Scenario) -> list[str]:
    found = [*scenario.secrets, *secrets_in_arguments(scenario, scenario.target.command_line)]
    for value in _values_of(scenario, to_plain(scenario)):
        if value.is_credential:
            found += secrets_in_header(str(value.content))
        elif value.role is Role.URL or (value.role is Role.SENT and value.key in URL_KEYS):
            found += _secrets_in_url(str(value.content))
    if scenario.events.webhook:
        found.append(scenario.events.webhook)
    return found


def masked(scenario: Scenario, secrets: list[str]) -> dict[str, Any]:
    """The scenario as plain data with no secret in it. It still loads as a scenario."""
    plain, redactor = to_plain(scenario), Redactor(secrets)
    for value in _values_of(scenario, plain):
        value.holder[value.key] = _masked_value(value, redactor)
    for watch in plain["watch"] or ():
        # It is a part of a process's arguments, which may hold a password.
        watch["match"] = watch["match"] and MASK
    if scenario.events.webhook:
        plain["events"]["webhook"] = "https://masked.invalid/"
    return plain | {"secrets": []}


def secrets_in_header(header: str) -> list[str]:
    """The whole, and its parts: a target may echo only the token after `Bearer`, or one cookie."""
    if with_scheme := re.fullmatch(r"(?:bearer|basic|token|apikey) +(\S+)", header, re.IGNORECASE):
        return [header, with_scheme[1]]
    return [header, *re.findall(r"(?:^|; *)[\w.-]+=([^;=][^;]*)", header)]


def values_in_query(query: str) -> list[str]:
    """Each value as it is written and as it is read, with and without + for a space."""
    values = [parameter.partition("=")[2] for parameter in query.split("&")]
    return [read(value) for value in values for read in (str, unquote, unquote_plus)]


def _values_of(part: Any, plain: Any, role: Role = Role.SETTING) -> Iterator[_Value]:
    """Walks a part of the scenario, which knows its keys' roles, beside its plain form."""
    if isinstance(part, Struct):
        rules = zip(rules_of(type(part)).items(), structs.astuple(part), strict=True)
        children = [(key, child, rule.role) for (key, rule), child in rules]
    else:
        entries: Any = part.items() if isinstance(part, dict) else enumerate(part)
        children = [(key, child, role) for key, child in entries]
    for key, child, child_role in children:
        if isinstance(child, Struct | dict | list):
            yield from _values_of(child, plain[key], child_role)
        elif child is not None:
            yield _Value(plain, key, child_role)


def _masked_value(value: _Value, redactor: Redactor) -> Any:
    if value.role in (Role.SETTING, Role.DESCRIPTION):
        return value.content
    if value.is_credential:
        return MASK
    if value.role is Role.COMMAND:
        is_program = value.key == 0
        return value.content if is_program else MASK
    if value.role is Role.URL and (start := _URL_START.match(value.content)):
        # The host is never masked, since the report names it and the URL must still parse.
        login = f"{MASK}@" if start["login"] else ""
        return start["scheme"] + login + start["host"] + redactor.text(value.content[start.end() :])
    if value.role is Role.URL and value.content.startswith("/"):
        return "/" + redactor.text(value.content).removeprefix("/")
    return redactor.value(value.content)


def _is_literal(value: object) -> bool:
    """A value such as `Bearer {token}` only says where a secret will go."""
    return type(value) in (str, int) and not _PLACEHOLDER.search(str(value))


def secrets_in_arguments(scenario: Scenario, command: Sequence[str]) -> Iterator[str]:
    """A program may print its own arguments. Switches and files stay, for its traceback."""
    for previous, argument in pairwise(command):
        if argument.startswith("-"):
            switch, _, value = argument.partition("=")
        else:
            switch, value = previous, argument
        is_named = switch.startswith("-") and is_credential(switch)
        is_long = len(value) >= _SHORTEST_SECRET_ARGUMENT
        if is_named or (is_long and not os.path.exists(scenario.path(value))):
            yield value


def _secrets_in_url(url: str) -> list[str]:
    try:
        parts = urlsplit(url)
    except ValueError:
        # A body may have a key called `url` that holds something else.
        return []
    found = []
    for parameter in parts.query.split("&"):
        name, _, value = parameter.partition("=")
        if is_credential(name) and _is_literal(value):
            found += values_in_query(parameter)
    if parts.username or parts.password:
        user, password = unquote(parts.username or ""), unquote(parts.password or "")
        found += [password or user, parts.password or "", basic_credentials(user, password)]
    return found
