"""Silences: the time for which users waited and the target answered none of them."""

from collections.abc import Iterator

from msgspec import Struct

from loadeval.core.window import TICK_S, Window
from loadeval.scenario.events import Period


class Silence(Struct, array_like=True):
    first: int = 0  # ticks
    last: int = -1
    ticks: int = 0
    chargeable: int = 0  # its ticks outside maintenance
    charged: int = 0  # those already in `stalled_s`
    blamed: int = 0  # those already put down to an event
    cause: str = ""  # what explains it: crash, errors or tester_limit
    raised: str = ""  # the kind of event that it is part of

    @property
    def start_s(self) -> float:
        return self.first * TICK_S

    @property
    def end_s(self) -> float:
        return (self.last + 1) * TICK_S

    @property
    def length_s(self) -> float:
        return round(self.ticks * TICK_S, 3)


def stall_s(median_ms: float) -> float:
    """How long a silence must last to be a stall."""
    return max(1.0, median_ms / 100)


def split_silences(running: Silence, window: Window, excused: list[Period]) -> Iterator[Silence]:
    """Each silence that ends in `window`, and last the one still running, which may be empty."""
    quiet = window.waiting - window.answered
    # Only the answer that comes next after a quiet tick can end a silence.
    for tick in sorted(quiet | window.answered) if quiet else sorted(window.answered)[:1]:
        if tick in window.answered:
            if running.ticks or running.cause:
                yield running
                running = Silence()
        elif tick > running.last:  # a tick may straddle two windows
            if not running.ticks:
                running.first = tick
            running.last = tick
            running.ticks += 1
            middle_s = (tick + 0.5) * TICK_S
            running.chargeable += not any(low <= middle_s < high for low, high in excused)
    yield running
