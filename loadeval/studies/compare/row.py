"""One figure of two runs, and whether it got worse."""

from enum import StrEnum
from typing import Self

from msgspec import Struct

from loadeval.analysis.paths import Path
from loadeval.messages.phrase import Text
from loadeval.report.gate_words import figure_name
from loadeval.studies.compare.noise import Change

MONEY = "money"


class RowStatus(StrEnum):
    REGRESSION = "regression"
    BETTER = "better"
    OK = "ok"
    UNSURE = "unsure"  # A change of twice the tolerance may be hiding in the noise.


class Row(Struct):
    figure: str
    name: Text  # This is the figure in plain words.
    unit: str
    baseline: float | None
    candidate: float | None
    status: RowStatus = RowStatus.UNSURE
    change: float | None = None
    tolerance: float | None = None
    noise: float | None = None
    worst: float | None = None  # This is the worst change that the data leave possible.
    decides: str = ""  # A pass needs one settled row under each such name.
    note: Text = ""
    per: str = ""  # A pace is given for each day, hour, minute or second, as its unit says too.

    @classmethod
    def at(cls, path: Path, unit: str, baseline: float | None, candidate: float | None) -> Self:
        return cls(".".join(path), figure_name(path), unit, baseline, candidate)

    def judge(self, change: Change, tolerance: float, higher_is_worse: bool = True) -> None:
        harm = change if higher_is_worse else -change
        self.change, self.tolerance = change.amount, tolerance
        self.noise = change.up if change.amount >= 0 else change.down
        self.worst = change.high if higher_is_worse else change.low
        if harm.amount > max(tolerance, harm.up):
            self.status = RowStatus.REGRESSION
        elif -harm.amount > max(tolerance, harm.down):
            self.status = RowStatus.BETTER
        elif harm.high < 2 * tolerance:
            self.status = RowStatus.OK
