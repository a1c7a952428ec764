"""A trend's figures as a table shows them."""

from loadeval.analysis.leaks.trend import Trend
from loadeval.analysis.leaks.units import amount_in
from loadeval.report.html.words import Words

_PERIODS_S = {"day": 86400, "hour": 3600, "minute": 60}


class TrendCells:
    def __init__(self, t: Words, loaded_s: float) -> None:
        self._t = t
        # A pace per day would make much of a short run's noise.
        period = next((name for name, s in _PERIODS_S.items() if loaded_s >= s), "minute")
        self._days = _PERIODS_S[period] / _PERIODS_S["day"]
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
