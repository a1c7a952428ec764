"""What a resource is counted in, and the least rise in it that matters."""

import re
from dataclasses import dataclass

import numpy as np

from loadeval.analysis.series import Column

MB = 2.0**20
_FLOORS = {"bytes": 4 * MB, "handles": 16.0, "sockets": 16.0, "threads": 4.0}
_HINTS = {
    "bytes": r"bytes|rss|vms|mem|memory|heap|内存",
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

    def format(self, amount: float) -> str:
        name = self.name
        if name.startswith("bytes"):
            power = sum(abs(amount) >= 1024**power for power in (1, 2, 3))
            amount /= 1024**power
            name = name.replace("bytes", ("bytes", "KB", "MB", "GB")[power])
        number = f"{amount:,.0f}" if abs(amount) >= 100 else f"{amount:.3g}"
        return f"{number} {name}".strip()

    def format_pace(self, per_s: float, over_s: float) -> str:
        """Per minute, hour or day, to suit how long it was seen."""
        for period, seconds in (("a day", 86400), ("an hour", 3600)):
            if over_s >= seconds:
                return f"{self.format(per_s * seconds)} {period}"
        return f"{self.format(per_s * 60)} a minute"


# Other work on the host can double the time that the same turn takes.
CPU_DRIFT = 1.5


def unit_of(name: str, values: Column, written: str = "") -> Unit:
    """The unit that a gauge's or a column's name implies, unless one is `written`."""
    words = re.findall(r"[^\W\d_]+", name.casefold())
    known = values[np.isfinite(values)]
    if not written:
        hinted = [
            unit for unit, hint in _HINTS.items() if any(re.fullmatch(hint, w) for w in words)
        ]
        # Small numbers are memory in some unit that the name does not give.
        if "bytes" in hinted and "bytes" not in words and known.max(initial=0) < _FLOORS["bytes"]:
            hinted.remove("bytes")
        written = hinted[0] if hinted else ""
    if written == "bytes" and re.search(r"(?<![a-z])(per|rate)(?![a-z])|/s\b", name.casefold()):
        return Unit("bytes")  # the floor is for memory
    # A count that gains one has not shown a trend.
    floor = _FLOORS.get(written, 1.0 if not written and np.all(known % 1 == 0) else 0.0)
    return Unit(written, floor, CPU_DRIFT if "cpu" in words else 0.0)
