"""The `drills` keys: commands that harm the target on purpose, and when they run."""

from math import ceil
from typing import Annotated

from msgspec import Meta, field

from loadeval.scenario.base import Role, Seconds, Section, Title
from loadeval.scenario.local import Argument

# Each time is saved with every window, and is judged whenever the run is.
MAX_TIMES = 500
# Recovery is timed by the second, so shorter times could not be judged.
_LEAST_S = 1
# A command gets this long even where recovery must be quick, since it may do more than the harm.
_LEAST_TIMEOUT_S = 60.0


class Drill(Section, kw_only=True):
    name: Title
    run: Annotated[list[Argument], Meta(min_length=1), Role.COMMAND]
    at: Seconds | None = None
    every: Seconds | None = None
    recover_within: Seconds = field(default_factory=lambda: Seconds(60))
    timeout: Seconds | None = None

    def __post_init__(self) -> None:
        if self.at is None and self.every is None:
            raise ValueError("a drill needs `at`, `every` or both")
        for key in ("every", "recover_within", "timeout"):
            if (seconds := getattr(self, key)) is not None and seconds < _LEAST_S:
                raise ValueError(f"`{key}` must be {_LEAST_S}s or more")

    @property
    def first_s(self) -> float:
        """With no `at`, it first runs after one `every`."""
        return float(self.at if self.at is not None else (self.every or 0))

    @property
    def timeout_s(self) -> float:
        return float(self.timeout or max(self.recover_within, _LEAST_TIMEOUT_S))

    def count_in(self, planned_s: float) -> int:
        """How many times it is due in a run of this length."""
        if self.first_s >= planned_s:
            return 0
        return ceil((planned_s - self.first_s) / self.every - 1e-9) if self.every else 1

    def times_in(self, planned_s: float) -> list[float]:
        return [self.first_s + n * (self.every or 0) for n in range(self.count_in(planned_s))]
