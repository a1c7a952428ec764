"""What a resource is counted in, and the least rise in it that matters."""

import re
from dataclasses import dataclass

MB = 2.0**20
_FLOORS = {"bytes": 4 * MB, "handles": 16.0, "sockets": 16.0, "threads": 4.0}
_HINTS = {
    "threads": r"threads?|goroutines|线程数?",
    "sockets": r"sockets?|connections|连接数?",
    "handles": r"handles?|fds?|descriptors|files|句柄数?",
}


@dataclass(frozen=True)
class Unit:
    name: str = ""
    floor: float = 0.0
    # The share by which it may drift within an hour for reasons outside the target.
    drift: float = 0.0

    def spell(self, amount: float) -> str:
        name = self.name
        if name.startswith("bytes"):
            power = sum(abs(amount) >= 1024**power for power in (1, 2, 3))
            amount /= 1024**power
            name = name.replace("bytes", ("bytes", "KB", "MB", "GB")[power])
        number = f"{amount:,.0f}" if abs(amount) >= 100 else f"{amount:.3g}"
        return f"{number} {name}".strip()

    def spell_pace(self, per_s: float, over_s: float) -> str:
        """Per minute, hour or day, to suit how long it was seen."""
        for period, seconds in (("a day", 86400), ("an hour", 3600)):
            if over_s >= seconds:
                return f"{self.spell(per_s * seconds)} {period}"
        return f"{self.spell(per_s * 60)} a minute"


def unit_named(name: str) -> Unit:
    """The unit that a gauge's or a column's name implies, if any."""
    words = re.findall(r"[^\W\d_]+", name.casefold())
    if "bytes" in words:
        return Unit("bytes", _FLOORS["bytes"])
    for unit, pattern in _HINTS.items():
        if any(re.fullmatch(pattern, word) for word in words):
            return Unit(unit, _FLOORS[unit])
    return Unit()
