"""The summary's findings and trends, in the page's language."""

import re
from collections.abc import Mapping
from typing import Any

from loadeval.analysis.findings import WORDS
from loadeval.analysis.leaks.units import Unit
from loadeval.messages.formatting import format_duration
from loadeval.messages.phrase import Text, catalogue
from loadeval.report.html.words import Words

_DURATIONS = ("start", "end", "loaded", "planned", "gaps", "duration")
_PERIODS = {"day": 86400, "hour": 3600, "minute": 60}


class Sentences:
    def __init__(self, t: Words, summary: Mapping[str, Any]) -> None:
        self._t = t
        self._resources = summary["stability"]["resources"]
        self._events = summary["stability"]["events"]
        # A pace per day would make much of a short run's noise.
        loaded_s = summary["coverage"]["loaded_s"]
        self._period = next((name for name, s in _PERIODS.items() if loaded_s >= s), "minute")
        self.per = t(f"per.{self._period}")

    def finding(self, found: Mapping[str, Any]) -> str:
        t, code, values = self._t, found["code"], dict(found["values"])
        if "reason" in values:
            resource = values.get("resource", "vms")
            values["reason"] = self.trend(self._resources[values["owner"]][resource])
            name = t.of("resource", resource)
            values["resource"] = name.lower() if name.istitle() or " " in name else name
        if code == "event":
            first = (e for e in self._events if e["kind"] == values["kind"] and not e["excused"])
            values["duration"] = next(
                (format_duration(e["end_s"] - e["start_s"]) for e in first), "?"
            )
            values["kind"] = t.of("event", values["kind"])
            values["more"] = "" if values["count"] == "1" else t("report.in_all", **values)
        own = (
            t(f"finding.{code}", **self._translated(values))
            if code in catalogue()["finding"]
            else ""
        )
        return own or WORDS[code][1].format(**values)

    def phrase(self, english: Text) -> str:
        """Evidence and causes are recorded in English. What we do not know stays as it is."""
        if self._t.lang == "en" or not isinstance(english, str):
            return self._t.say(english)
        if "; " in english:
            return "；".join(map(self.phrase, english.split("; ")))
        for pattern, chinese in catalogue()["phrase"].values():
            if found := re.fullmatch(
                re.sub(r"\\{(\w+)\\}", r"(?P<\1>.+?)", re.escape(pattern)), english
            ):
                return chinese.format(**self._translated(found.groupdict()))
        return english

    def trend(self, trend: Mapping[str, Any]) -> str:
        t = self._t
        if t.lang == "en":
            return str(trend["reason"])
        if trend["pace_per_day"] is None:
            return t("trend.no_data")
        text = t(f"trend.{trend['verdict']}", per=self.per, pace=self.pace(trend, "pace_per_day"))
        for key in ("onset_s", "exhaustion_s"):
            text += "" if trend[key] is None else t(f"trend.{key}", time=t.duration(trend[key]))
        return text

    def pace(self, trend: Mapping[str, Any], key: str) -> str:
        per_day = trend[key]
        return self.size(trend, per_day and per_day * _PERIODS[self._period] / 86400, bare=True)

    def size(self, trend: Mapping[str, Any], value: float | None, bare: bool = False) -> str:
        """`bare` leaves out the part of the unit that the level beside it shows."""
        if value is None:
            return "-"
        unit = re.sub(r" per turn|handles|threads|sockets", "", trend["unit"])
        text = (
            Unit(unit).format(round(value, 0 if unit == "bytes" else 4) + 0.0).replace("bytes", "B")
        )
        return text + (self._t("per.turn") if "per turn" in trend["unit"] and not bare else "")

    def _translated(self, values: dict[str, str]) -> dict[str, str]:
        for name in values.keys() & _DURATIONS if self._t.lang == "zh" else ():
            units = str.maketrans({"d": "天", "h": "小时", "m": "分", "s": "秒", " ": ""})
            values[name] = values[name].translate(units) + "钟" * values[name].endswith("m")
        for name in values.keys() & {"evidence", "cause", "owner", "stream"}:
            values[name] = self.phrase(values[name])
        return values
