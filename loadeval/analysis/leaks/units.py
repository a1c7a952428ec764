"""What a series is counted in, and how an amount or a slope in that unit is written."""

import numpy as np

from loadeval.analysis.series import Column
from loadeval.core.resources import ResourceKind, guess_kind
from loadeval.messages.phrase import Phrase, phrase

MINUTE, HOUR, DAY = 60.0, 3600.0, 86400.0
WEEK = 7 * DAY
_KB = 1024
_PERIODS_S = {"day": DAY, "hour": HOUR, "minute": MINUTE}
# The last sample of a day-long run comes a little before its end.
_NEARLY_WHOLE = 0.99


def kind_from(name: str, values: Column, unit: str = "") -> ResourceKind:
    """The kind that a user's gauge or a table's column suggests. `unit` is as it was written."""
    known = values[np.isfinite(values)]
    largest, whole_numbers = float(known.max(initial=0)), bool(np.all(known % 1 == 0))
    return guess_kind(name, unit, largest=largest, whole_numbers=whole_numbers)


def amount_in(unit: str, amount: float) -> Phrase:
    """An amount in a trend's unit, such as "1.5 MB", "40 handles" or "2 ms per turn"."""
    amount = float(amount)  # A phrase must be storable, which numpy's floats are not.
    match unit:
        case "":
            return phrase("quantity.plain", amount=amount)
        case "bytes" if abs(amount) < _KB:
            return phrase("quantity.few_bytes", amount=amount)
        case "bytes":
            return phrase("quantity.bytes", amount=amount)
        case "handles" | "sockets" | "threads" | "goroutines" | "processes":
            return Phrase(f"quantity.{unit}", {"amount": amount})
    if unit.endswith(" per turn"):
        return phrase("quantity.per_turn", amount=amount_in(unit.removesuffix(" per turn"), amount))
    if unit.startswith("bytes"):  # A table's column may be in bytes/s.
        size, rest = amount_in("bytes", amount), unit.removeprefix("bytes")
        return phrase("quantity.bytes_rate", size=size, rest=rest)
    return phrase("quantity.other", amount=amount, unit=unit)


def period_within(seen_s: float) -> tuple[str, float]:
    """The name and the length of the longest period that fits in `seen_s`.

    A pace is given for that period, since one for a longer period would make much of noise.
    """
    return next(
        ((name, size) for name, size in _PERIODS_S.items() if seen_s >= _NEARLY_WHOLE * size),
        ("second", 1.0),
    )


def slope_in(unit: str, per_s: float, seen_s: float) -> Phrase:
    period, period_s = period_within(seen_s)
    return phrase("quantity.rise", amount=amount_in(unit, per_s * period_s), period=period)
