"""What the scenario's sections are made of."""

import re
from typing import Annotated, Self

from msgspec import Meta, Struct

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_PART = r"(\d+(?:\.\d+)?)\s*(ms|min|s|m|h|d)\s*"
MAX_SECONDS = 366 * 86400

Count = Annotated[int, Meta(ge=1)]
Share = Annotated[float, Meta(ge=0, le=1)]
Weight = Annotated[float, Meta(ge=0, le=1e6)]


class Section(Struct, forbid_unknown_fields=True, kw_only=True):
    """A mapping in the scenario. A ValueError from `__post_init__` is shown with its place."""


class Seconds(float):
    """A duration, written as `250ms`, `1h30m` or a number of seconds."""

    @classmethod
    def parse(cls, written: object) -> Self:
        text = str(written).strip().lower()
        if re.fullmatch(r"\d+(\.\d+)?(e-?\d+)?", text):
            seconds = float(text)
        elif re.fullmatch(f"({_PART})+", text):
            seconds = sum(float(size) * _UNITS[unit] for size, unit in re.findall(_PART, text))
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


def check_pattern(pattern: str) -> None:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"'{pattern}' is not a regular expression: {error}") from None


def check_hook(name: str | None) -> None:
    if name is not None and not re.fullmatch(r"[\w.]+:\w+", name):
        raise ValueError(f"'{name}' must have the form module:function")
