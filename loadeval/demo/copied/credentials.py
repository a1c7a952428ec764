"""Tells which copied values may be credentials, and gives each an environment variable."""

import re

from loadeval.scenario.secrets import is_credential

UUID = re.compile(r"[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}", re.IGNORECASE)
_ALSO_SECRET = re.compile(r"[cx]srf|nonce|hmac|ticket|bearer|(^|[-_])sid$|[a-z]Key$|sess", re.I)
_NO_SECRET = re.compile(r"(lang|language|locale|country|currency|region)[-_]?code$|^author", re.I)
# No word is this long and has digits too, so such a run is a key or an id that may serve as one.
_RANDOM_RUN = re.compile(r"(?<![a-z\d])(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{16,}", re.IGNORECASE)
_KNOWN_FORM = re.compile(r"\b(eyJ[\w-]+\.|[sp]k[-_]\w|xox\w-|(?i:bearer) \S)|://[^/\s]+:[^/\s]+@")
_ID_NAME = re.compile(r"(id|ref)$", re.IGNORECASE)
_SHORT_ID = re.compile(r"^(?=.{8}).*\d[a-z]+\d", re.IGNORECASE)
_PARAMETER = re.compile(r"[?&#;]([\w-]+)=")


def is_secret_name(name: str) -> bool:
    is_exempt = _NO_SECRET.search(name) and not name.lower().startswith("authori")
    return not is_exempt and bool(is_credential(name) or _ALSO_SECRET.search(name))


def looks_random(value: str) -> bool:
    return any(pattern.search(value) for pattern in (UUID, _RANDOM_RUN, _KNOWN_FORM))


def is_random_id(name: str, value: str) -> bool:
    """Whether the whole value is an id, and neither its name nor its form is a credential's."""
    if is_secret_name(name) or _KNOWN_FORM.search(value) or not re.fullmatch(r"[\w:-]+", value):
        return False
    return looks_random(value) or bool(_ID_NAME.search(name) and _SHORT_ID.search(value))


def holds_secret(value: str) -> bool:
    """When in doubt it says yes, which only costs the user one more variable."""
    return looks_random(value) or any(map(is_secret_name, _PARAMETER.findall(value)))


def as_literal(text: str) -> str:
    """The text, written so that a scenario reads no placeholder and no variable in it."""
    return re.sub(r"\{\w+(?:\.[^{}\n]+)?\}", r"{\g<0>}", text)


class Variables:
    def __init__(self) -> None:
        self.values: dict[str, str] = {}

    def reference(self, name: str, secret: str) -> str:
        """The `${NAME}` that stands for the secret."""
        words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", re.sub(r"(?i)^x-", "", name))
        variable = stem = "_".join(["BOT", *(words or ["KEY"])]).upper()
        number = 1
        while self.values.setdefault(variable, as_literal(secret)) != as_literal(secret):
            number += 1
            variable = f"{stem}_{number}"
        return f"${{{variable}}}"
