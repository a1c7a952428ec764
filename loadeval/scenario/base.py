"""What the scenario's sections are made of."""

import re
from enum import Enum, auto
from typing import Annotated, Self

from msgspec import Meta, Struct

DAY_S = 86400
# A longer duration is a slip of the pen, and a huge one would overflow a stamp in nanoseconds.
MAX_SECONDS = 366 * DAY_S
LONGEST_NAME = 100  # This limits the names of a scenario and of its suites, watches and drills.
_SECONDS_IN_UNIT = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": DAY_S}
_BARE_NUMBER = r"\d+(\.\d+)?(e-?\d+)?"
_NUMBER_AND_UNIT = r"(\d+(?:\.\d+)?)\s*(ms|min|s|m|h|d)\s*"


class Role(Enum):
    """What a key's text is for. It decides what is a secret, and what the record holds.

    A key declares its role in its type, as `Name` does below. `roles.py` finds that of the others.
    """

    # The record holds the value of a `${NAME}` in these.
    SETTING = auto()  # The stored scenario must still parse or match it, so it is never masked.
    NAME = auto()  # It names a file, a column, a label or a model.
    DESCRIPTION = auto()  # It is there to be printed in the report.
    # The record holds these with their secret parts masked.
    URL = auto()
    COMMAND = auto()
    CREDENTIAL = auto()
    MESSAGE = auto()  # A user says it, so it is stored as a transcript would show it.
    # The record holds `${NAME}` itself in these.
    TEXT = auto()
    SENT = auto()  # Headers and bodies, in which the user's own key may name a credential.


Count = Annotated[int, Meta(ge=1)]
Share = Annotated[float, Meta(ge=0, le=1)]
Weight = Annotated[float, Meta(ge=0, le=1e6)]
Setting = Annotated[str, Role.SETTING]
Name = Annotated[str, Role.NAME]
Title = Annotated[str, Meta(min_length=1, max_length=LONGEST_NAME)]
Credential = Annotated[str, Role.CREDENTIAL]
HttpMethod = Annotated[str, Meta(pattern="^[A-Za-z]+$"), Role.SETTING]


class Section(Struct, forbid_unknown_fields=True, kw_only=True):
    """A mapping in the scenario. A ValueError from `__post_init__` is shown with its place."""


class Seconds(float):
    """A duration, written as `250ms`, `1h30m` or a number of seconds."""

    @classmethod
    def parse(cls, written: object) -> Self:
        text = str(written).strip().lower()
        if re.fullmatch(_BARE_NUMBER, text):
            seconds = float(text)
        elif re.fullmatch(f"({_NUMBER_AND_UNIT})+", text):
            parts = re.findall(_NUMBER_AND_UNIT, text)
            seconds = sum(float(number) * _SECONDS_IN_UNIT[unit] for number, unit in parts)
        else:
            raise ValueError(f"'{written}' is not a duration; write it like 250ms, 30s, 90m or 7d")
        if seconds > MAX_SECONDS:
            raise ValueError(f"'{written}' is longer than the limit of a year")
        return cls(seconds)


class Span:
    """A range of durations, written as `1s..3s`, or one duration."""

    def __init__(self, low: float = 0.0, high: float = 0.0) -> None:
        self.low, self.high = low, high

    @classmethod
    def parse(cls, written: object) -> Self:
        low, _, high = str(written).partition("..")
        span = cls(Seconds.parse(low), Seconds.parse(high or low))
        if span.low > span.high:
            raise ValueError(f"'{written}' ends before it starts")
        return span

    @property
    def mean(self) -> float:
        return (self.low + self.high) / 2

    def __str__(self) -> str:
        return f"{self.low:.10g}..{self.high:.10g}"


def count_given(*values: object) -> int:
    """How many of some keys the scenario sets, for keys that rule each other out."""
    return sum(value is not None for value in values)


def check_hook(name: str | None) -> None:
    if name is not None and not re.fullmatch(r"[\w.]+:\w+", name):
        raise ValueError(f"'{name}' must have the form module:function")
