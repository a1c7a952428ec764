"""A gate: a limit on one number of the summary."""

import operator
import re
from typing import Self

from loadeval.scenario.base import Seconds

_NAME = r"""(?:"[^"]+"|'[^']+'|[^\s."'<>=!\[\]]+)"""
_GATE = re.compile(
    rf"""\s*(?P<path>{_NAME}(?:\.{_NAME}|\[\d+\])*)
    \s*(?P<sign><=|>=|==|!=|<|>)
    \s*(?P<limit>-?(?:\d+\.?\d*|\.\d+)(?:[eE]-?\d+)?)(?P<percent>%)?
    (?:\s+in\s+every\s+(?P<period>\w[\w.]*))?
    (?:\s+during\s+(?P<phase>\S.*?))?
    (?P<stop>,?\s+or\s+stop)?\s*""",
    re.VERBOSE,
)
# No window is shorter than this, so a shorter period could not be measured.
_SHORTEST_PERIOD_S = 1
_SIGNS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}


class Gate:
    """Written `PATH SIGN NUMBER [in every DURATION [or stop] | during PHASE]`."""

    def __init__(self, text: str) -> None:
        found = _GATE.fullmatch(text)
        if not found:
            raise ValueError(
                f"'{text}' is not a gate; write it like 'latency.p99_ms < 200', with a plain "
                "number, optionally followed by 'in every 5m' and 'or stop', or by 'during spike'"
            )
        self.text = text.strip()
        self.path = tuple(_unquoted(name) for name in re.findall(_NAME, found["path"]))
        self.sign = found["sign"]
        self.limit = float(found["limit"]) / (100 if found["percent"] else 1)
        self.period_s = Seconds.parse(found["period"]) if found["period"] else None
        self.stops = bool(found["stop"])
        self.phase = _unquoted(found["phase"]) if found["phase"] else None
        if self.phase and (self.period_s or self.stops or " in every " in self.phase):
            raise ValueError(f"'{text}': 'during' cannot go with 'in every' or 'or stop'")
        if self.period_s is not None and self.period_s < _SHORTEST_PERIOD_S:
            raise ValueError(f"'{text}': the period must be 1s or more")
        if self.stops and not self.period_s:
            raise ValueError(f"'{text}': 'or stop' needs a period, such as 'in every 1m or stop'")

    @classmethod
    def parse(cls, written: object) -> Self:
        return cls(str(written))

    @property
    def is_whole_run(self) -> bool:
        return not (self.period_s or self.phase)

    def holds(self, value: float) -> bool:
        return bool(_SIGNS[self.sign](value, self.limit))

    def margin(self, value: float) -> float:
        """How far `value` is on the good side of the limit."""
        if self.sign == "==":
            return -abs(value - self.limit)
        if self.sign == "!=":
            return abs(value - self.limit)
        return self.limit - value if "<" in self.sign else value - self.limit

    def __str__(self) -> str:
        return self.text


def _unquoted(name: str) -> str:
    return name[1:-1] if name[0] in "\"'" and name[-1] == name[0] else name
