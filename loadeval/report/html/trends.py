"""A trend's figures as a table shows them."""

from loadeval.analysis.leaks.trend import Trend
from loadeval.analysis.leaks.units import DAY, amount_in, period_within
from loadeval.report.html.words import Words


class TrendCells:
    def __init__(self, t: Words, loaded_s: float) -> None:
        self._t = t
        period, period_s = period_within(loaded_s)
        self._days = period_s / DAY
        self.per = t.of("per", period)

    def pace(self, trend: Trend, per_day: float | None) -> str:
        """It leaves out the part of the unit that the level beside it shows."""
        unit = trend.unit.removesuffix(" per turn")
        return self._amount(
            unit if unit in ("bytes", "ms") else "", per_day and per_day * self._days
        )

    def level(self, trend: Trend) -> str:
        return self._amount(trend.unit, trend.level)

    def _amount(self, unit: str, value: float | None) -> str:
        if value is None:
            return "-"
        # Adding 0 turns a negative zero into a plain one.
        rounded = round(value, 0 if unit == "bytes" else 4) + 0.0
        return self._t.say(amount_in(unit, rounded))
