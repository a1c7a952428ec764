"""Expands `${NAME}` in a scenario's texts: fully for the run, and sparingly for the record."""

import os
import re
from collections.abc import Callable, Mapping

from loadeval.scenario.base import Role
from loadeval.scenario.secrets import is_credential, secrets_in_header, values_in_query

_VARIABLE = re.compile(r"\$(?P<escaped>\$?)\{(?P<name>\w+)\}")
_PAST_THE_HOST = re.compile(r"^/|\?|://[^/]*/")
# A command that sends nothing never uses these sections, so their variables may be unset.
_USED_TO_SEND = ("target.", "accounts.", "session.", "events.", "watch[", "drills[")


class Environment:
    def __init__(self, sends: bool) -> None:
        self.secrets: list[str] = []
        self._sends = sends

    def for_run(self, written: str, role: Role, place: str) -> str:
        """Expands every variable, and notes the secrets. Raises ValueError for an unset one."""

        def expand(variable: re.Match[str], before: str) -> str:
            value = self._value(variable, role, place)
            if not variable["escaped"] and variable["name"] in os.environ:
                self.secrets += _secrets_in(value, role, place, before)
            return value

        return _substitute(written, expand)

    def for_record(self, written: str, role: Role, place: str) -> str:
        """Leaves `${NAME}` in free text. Call it after `for_run` has seen the whole scenario."""

        def expand(variable: re.Match[str], before: str) -> str:
            value = self._value(variable, role, place)
            if role is Role.URL:
                is_hidden = bool(_PAST_THE_HOST.search(before))
            elif role is Role.DESCRIPTION:
                is_hidden = value in self.secrets or is_credential(variable["name"])
            else:
                is_hidden = role in (Role.TEXT, Role.SENT, Role.CREDENTIAL)
            return variable[0] if is_hidden else value

        return _substitute(written, expand)

    def _value(self, variable: re.Match[str], role: Role, place: str) -> str:
        name = variable["name"]
        if variable["escaped"]:
            return f"${{{name}}}"
        if name in os.environ:
            return os.environ[name]
        if self._sends or not place.startswith(_USED_TO_SEND):
            raise ValueError(f"the environment variable {name} is not set")
        # The stand-in only has to pass the key's checks, and "1" suits a text, a port or a time.
        starts_url = role is Role.URL and variable.start() == 0
        return "http://unset.invalid" if starts_url else "1"


def expand_from(values: Mapping[str, str], written: str) -> str:
    """The text as a run would read it, if `values` were the environment."""
    return _VARIABLE.sub(
        lambda found: found[0][1:] if found["escaped"] else values[found["name"]], written
    )


def _substitute(written: str, expand: Callable[[re.Match[str], str], str]) -> str:
    """Like `re.sub`, but `expand` is also given the expanded text so far.

    In `${BASE}/${KEY}`, only the first value shows that the second lies in a URL's path.
    """
    text, read_to = "", 0
    for variable in _VARIABLE.finditer(written):
        text += written[read_to : variable.start()]
        text += expand(variable, text)
        read_to = variable.end()
    return text + written[read_to:]


def _secrets_in(value: str, role: Role, place: str, before: str) -> list[str]:
    """The secrets in a variable's value, which was read at `place` after the text `before`."""
    is_program = role is Role.COMMAND and place.endswith("[0]")
    if is_program or role in (Role.SETTING, Role.NAME, Role.DESCRIPTION):
        return []
    if role is Role.URL and not _PAST_THE_HOST.search(before):
        # It holds the host or the whole URL. A password there is found as a literal one would be.
        return values_in_query(value.partition("?")[2])
    return secrets_in_header(value)
