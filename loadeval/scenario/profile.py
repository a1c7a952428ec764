"""`load.profile`: the shape of the load, as stages or as a curve from a table."""

import re
from itertools import pairwise
from typing import Annotated, Self

from msgspec import Meta, field

from loadeval.scenario.base import Name, Seconds, Section, count_given

# Timers count whole milliseconds, and a user needs a few of them to join.
SHORTEST_STAGE_S = 0.01
# No window is shorter than this, so the record could not show a profile that repeats faster.
SHORTEST_PROFILE_S = 1.0
# Each name is a label of a metric and a row of the report.
MAX_NAMES = 100


class Level(float):
    """A share of the scenario's `users` or `rate`, written as `300%`."""

    @classmethod
    def parse(cls, written: object) -> Self:
        # A bare 50 might mean users, percent or times, so only 0 may go without its sign.
        found = re.fullmatch(r"(\d{1,9}(?:\.\d+)?(?:e-\d+)?) ?%|0", str(written).strip())
        if not found:
            raise ValueError(
                f"'{written}' is not a share of load.users or load.rate; write it like 0%, 50% "
                "or 300%"
            )
        return cls(float(found[1] or 0) / 100)

    def __str__(self) -> str:
        return f"{100 * self:.10g}%"


class Stage(Section, kw_only=True):
    length: Seconds = field(name="for")
    at: Level | None = None  # The load holds this level.
    to: Level | None = None  # The load goes in a straight line from the level before to this one.
    name: Annotated[str, Meta(max_length=60)] = ""

    def __post_init__(self) -> None:
        if count_given(self.at, self.to) != 1:
            raise ValueError("give either `at`, to hold a level, or `to`, to slope to one")
        if self.length < SHORTEST_STAGE_S:
            raise ValueError(f"`for` must be {1000 * SHORTEST_STAGE_S:g}ms or more")
        if self.name != self.name.strip() or not self.name.isprintable():
            raise ValueError("a name must be one line, with no space at either end")

    @property
    def level(self) -> float:
        """The level at its end."""
        return float(self.at or self.to or 0)


class Curve(Section, kw_only=True):
    file: Name
    column: Name | None = None
    sheet: Name | None = None
    encoding: Name | None = None
    stretch: bool = False  # The curve lasts exactly as long as the run.
    # Planning a run sets these to the file's seconds and levels, so that the record holds them.
    points: list[tuple[float, float]] = []

    def __post_init__(self) -> None:
        if any(later <= earlier for (earlier, _), (later, _) in pairwise(self.points)):
            raise ValueError("`points` come from the file; leave this key out")


def check_stages(stages: list[Stage], ramp_s: float) -> None:
    if not any(stage.level for stage in stages):
        raise ValueError("profile: no stage is above 0%, so nothing would be sent")
    if sum(stage.length for stage in stages) < SHORTEST_PROFILE_S - SHORTEST_STAGE_S:
        raise ValueError(f"profile: the stages must last {SHORTEST_PROFILE_S:g}s or more together")
    if len({stage.name for stage in stages if stage.name}) > MAX_NAMES:
        raise ValueError(f"profile: over {MAX_NAMES} different names; stages may share a name")
    if ramp_s and stages[0].at is None:
        raise ValueError("the profile's first stage already slopes from 0%; leave out `ramp`")
