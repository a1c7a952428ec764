"""The plan of a run over time: how much load, and in which phase, at any moment.

It is pure arithmetic on run time, which counts from the run's first start and includes its gaps.
So every worker, a resumed run and the analysis all find the same plan without sharing any state.

A *level* is a share of the scenario's `users`, or of its `rate` if it has one. The ramp comes
first, once, and then the profile repeats. A load with no profile holds the level 1.
"""

from bisect import bisect_right
from collections.abc import Iterator
from datetime import UTC, datetime
from enum import StrEnum
from itertools import accumulate, groupby, pairwise
from math import floor, sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from loadeval.core.progress import Period
from loadeval.core.window import Window
from loadeval.scenario.base import MAX_SECONDS
from loadeval.scenario.maintenance import Maintenance
from loadeval.scenario.profile import Curve, Stage
from loadeval.scenario.root import Load, Scenario

_EPOCH = datetime.fromtimestamp(0, UTC)
# A time or a load this near the end of a piece is at the start of the next. Otherwise rounding
# could put an arrival that is due after a rest just before it.
_ROUNDING_S = 1e-7


class Phase(StrEnum):
    """The phases that any run may have. Where two overlap, the one listed first holds.

    A profile's own names are apart from these: see `Timeline.named_spans`.
    """

    MAINTENANCE = "maintenance"
    RAMP = "ramp"
    FULL_LOAD = "full_load"  # This is all that comes after the ramp, at whatever level.


class NamedSpan(NamedTuple):
    name: str
    start_s: float
    end_s: float


class PlacedStage(NamedTuple):
    name: str
    start_s: float
    end_s: float
    first: float  # These are the levels at its start and at its end.
    last: float


class _Piece(NamedTuple):
    """A straight line of the plan, from the level `first` to the level `last`."""

    length_s: float
    first: float
    last: float
    name: str = ""

    @property
    def slope(self) -> float:
        return (self.last - self.first) / self.length_s

    def level_after(self, seconds: float) -> float:
        return self.first + self.slope * min(max(seconds, 0), self.length_s)

    def load_after(self, seconds: float) -> float:
        return seconds * (self.first + self.level_after(seconds)) / 2


class Timeline:
    """Making one takes time in step with the profile's size, so keep it."""

    def __init__(self, scenario: Scenario, started: datetime = _EPOCH) -> None:
        """`started` places maintenance that is given by the calendar. Load never depends on it."""
        self._load = load = scenario.load
        self._maintenance = Maintenance(scenario.events.maintenance, started)
        self.ramp_s = float(load.ramp)
        once, repeated = _pieces_of(load)
        self._pieces, self._first_repeated = once + repeated, len(once)
        # These give the run time and the load so far at each edge of a piece.
        self._edges_s = [0.0, *accumulate(piece.length_s for piece in self._pieces)]
        self._loads_s = [0.0, *accumulate(p.load_after(p.length_s) for p in self._pieces)]
        # The profile repeats after this long, and one round of it holds this much load.
        self.round_s = self._edges_s[-1] - self._edges_s[len(once)]
        self._round_load_s = self._loads_s[-1] - self._loads_s[len(once)]
        # These are the names of the profile's phases, in the order in which they first come.
        self.names = list(dict.fromkeys(piece.name for piece in repeated if piece.name))

    # How much load

    def level_at(self, at_s: float) -> float:
        start_s, piece = next(self._pieces_from(at_s))
        return piece.level_after(at_s - start_s)

    def mean_level(self, start_s: float, end_s: float) -> float:
        if end_s <= start_s:
            return self.level_at(start_s)
        return (self.load_until(end_s) - self.load_until(start_s)) / (end_s - start_s)

    def peak_level(self, start_s: float, end_s: float) -> float:
        """The highest level in this span. `Load.peak` is that of the whole profile."""
        peak = self.level_at(start_s)
        # Any later round only repeats what these have shown.
        end_s = min(end_s, start_s + self._edges_s[-1])
        for from_s, piece in self._pieces_between(start_s, end_s):
            peak = max(peak, piece.level_after(start_s - from_s), piece.level_after(end_s - from_s))
        return peak

    def load_until(self, at_s: float) -> float:
        """The load planned from the start until then, in seconds of full load."""
        rounds, index = self._place(self._edges_s, at_s)
        inside_s = at_s - rounds * self.round_s - self._edges_s[index]
        before_s = rounds * self._round_load_s + self._loads_s[index]
        return before_s + self._pieces[index].load_after(inside_s)

    def levels_by_second(self, count: int) -> NDArray[np.float64]:
        """The `mean_level` of each of the run's first seconds, all at once."""
        at_s, edges_s = np.arange(count + 1.0), np.array(self._edges_s)
        rounds = np.maximum((at_s - edges_s[self._first_repeated]) // self.round_s, 0)
        at_s -= rounds * self.round_s
        index = np.clip(np.searchsorted(edges_s, at_s, "right"), 1, len(self._pieces)) - 1
        first, slope = np.array([(piece.first, piece.slope) for piece in self._pieces])[index].T
        inside_s = at_s - edges_s[index]
        loads_s = np.array(self._loads_s)[index] + inside_s * (first + slope * inside_s / 2)
        return np.asarray(np.diff(loads_s + rounds * self._round_load_s).round(6).clip(0))

    def time_of_load(self, load_s: float) -> float:
        """The inverse of `load_until`, which tells when each arrival is due. It skips any rest."""
        rounds, index = self._place(self._loads_s, load_s)
        piece, start_s = self._pieces[index], rounds * self.round_s + self._edges_s[index]
        inside_s = load_s - rounds * self._round_load_s - self._loads_s[index]
        if inside_s <= 0:
            return start_s
        level = sqrt(max(piece.first**2 + 2 * piece.slope * inside_s, 0))
        return start_s + 2 * inside_s / (piece.first + level)

    def joins_at(self, user: int) -> float:
        """When a user starts, with no profile. With a rate, all stand ready from the start."""
        return 0.0 if self._load.rate else self.ramp_s * user / self._load.users

    def steady_until(self, at_s: float) -> float:
        """Until then, the whole number of users that a profile asks for stays as it is."""
        start_s, piece = next(self._pieces_from(at_s))
        end_s = start_s + piece.length_s
        if not piece.slope:
            return end_s
        if not (users := piece.level_after(at_s - start_s) * self._load.users):
            return at_s  # The first user joins as soon as the level leaves 0.
        next_half = floor(users + 0.5) + (0.5 if piece.slope > 0 else -0.5)
        return min(at_s + (next_half - users) / (piece.slope * self._load.users), end_s)

    # Which phase

    def name_at(self, at_s: float) -> str:
        """The name of the profile's stage at that time. It is empty if the stage has none."""
        return next(self._pieces_from(at_s))[1].name

    def named_spans(self, start_s: float, end_s: float) -> Iterator[NamedSpan]:
        """Each time that a named phase comes in this span, in order, and cut to the span.

        Stages that follow each other under one name are one span. Gaps are not taken out.
        """
        pieces = self._pieces_between(start_s, end_s) if self.names else ()
        for name, group in groupby(pieces, lambda placed: placed[1].name):
            if name:
                placed = list(group)
                last_s = placed[-1][0] + placed[-1][1].length_s
                yield NamedSpan(name, max(placed[0][0], start_s), min(last_s, end_s))

    def stages(self, end_s: float) -> Iterator[PlacedStage]:
        """Each stage that begins before this time, round after round. The ramp is one too."""
        for from_s, piece in self._pieces_between(0, end_s):
            yield PlacedStage(piece.name, from_s, from_s + piece.length_s, piece.first, piece.last)

    def phase_at(self, at_s: float) -> Phase:
        if any(at_s < period.end_s for period in self.maintenance(at_s, at_s)):
            return Phase.MAINTENANCE
        return Phase.RAMP if at_s < self.ramp_s else Phase.FULL_LOAD

    def maintenance(self, start_s: float, end_s: float) -> list[Period]:
        """The periods of maintenance that touch this span, in order and whole."""
        return self._maintenance.periods(start_s, end_s)

    def phases(self, start_s: float, end_s: float) -> dict[str, float]:
        """The seconds of this span that lie in each `Phase`."""
        edges = [self.ramp_s]
        for period in self.maintenance(start_s, end_s):
            edges += [period.start_s, period.end_s]
        seconds: dict[str, float] = {}
        for edge_s in [*sorted(s for s in edges if start_s < s < end_s), end_s]:
            if edge_s > start_s:
                phase = self.phase_at(start_s).value
                seconds[phase] = seconds.get(phase, 0) + edge_s - start_s
                start_s = edge_s
        return seconds

    def stamp(self, window: Window) -> None:
        """Write the plan onto a window, so that it is merged and stored with what was measured."""
        window.phases = self.phases(window.start_s, window.end_s)
        window.planned_load_s = self.load_until(window.end_s) - self.load_until(window.start_s)

    def _place(self, edges: list[float], value: float) -> tuple[int, int]:
        """Where a time or a load lies: after how many repeats, and in which piece."""
        value = max(value, 0) + _ROUNDING_S
        if value < edges[-1]:
            return 0, bisect_right(edges, value) - 1
        repeats_from = edges[self._first_repeated]
        rounds, inside = divmod(value - repeats_from, edges[-1] - repeats_from)
        return int(rounds), min(bisect_right(edges, repeats_from + inside), len(self._pieces)) - 1

    def _pieces_from(self, at_s: float) -> Iterator[tuple[float, _Piece]]:
        """The piece at that time and all after it, without end, each with its start."""
        rounds, first = self._place(self._edges_s, at_s)
        while True:
            for index in range(first, len(self._pieces)):
                yield rounds * self.round_s + self._edges_s[index], self._pieces[index]
            rounds, first = rounds + 1, self._first_repeated

    def _pieces_between(self, start_s: float, end_s: float) -> Iterator[tuple[float, _Piece]]:
        for from_s, piece in self._pieces_from(start_s):
            if max(from_s, start_s) >= end_s - _ROUNDING_S:
                return
            yield from_s, piece


def _pieces_of(load: Load) -> tuple[list[_Piece], list[_Piece]]:
    """The pieces that come once, and those that then repeat."""
    once: list[_Piece] = []
    if isinstance(load.profile, list):
        # A first stage that slopes starts from 0, and in later rounds from the last stage's level.
        once = _sloped(load.profile, 0)
        repeated = _sloped(load.profile, load.profile[-1].level)
    elif isinstance(load.profile, Curve) and load.profile.points:
        lines = pairwise(load.profile.points)
        repeated = [_Piece(end_s - at_s, first, last) for (at_s, first), (end_s, last) in lines]
    else:
        repeated = [_Piece(MAX_SECONDS, 1, 1)]
    ramp = [_Piece(float(load.ramp), 0, repeated[0].first)] if load.ramp else []
    return ramp + once, repeated


def _sloped(stages: list[Stage], level: float) -> list[_Piece]:
    pieces = []
    for stage in stages:
        first = level if stage.at is None else stage.level
        pieces.append(_Piece(float(stage.length), first, stage.level, stage.name))
        level = stage.level
    return pieces
