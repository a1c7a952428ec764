"""Times of day, in the zone that a report is read in."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from difflib import get_close_matches
from zoneinfo import ZoneInfo, available_timezones

from loadeval.messages.phrase import Phrase, phrase


def zone_named(name: str) -> tzinfo:
    """Takes a name from the time zone database, or an offset. Raises ValueError for any other."""
    if name.upper() == "UTC":
        return UTC
    try:
        if name.startswith(("+", "-")):
            return datetime.strptime(name, "%z").tzinfo or UTC
        return ZoneInfo(name)
    except (ValueError, KeyError, OSError):
        raise ValueError(f"'{name}' is not a time zone; {_zone_advice(name)}") from None


def _zone_advice(name: str) -> str:
    by_city = {zone.rpartition("/")[2].lower(): zone for zone in sorted(available_timezones())}
    if not by_city:
        return "this host has no time zone database, so install tzdata or write it like +08:00"
    # People in China look for Beijing, which the database files under Shanghai.
    by_city |= dict.fromkeys(("beijing", "北京", "北京时间"), "Asia/Shanghai")
    close = get_close_matches(name.rpartition("/")[2].lower(), by_city, 1, 0.8)
    return f"did you mean {by_city[close[0]]}?" if close else "write it like Asia/Tokyo or +09:00"


def offset_of(moment: datetime) -> str:
    """An offset tells apart the two hours that a clock repeats, and "CST" means three zones."""
    offset = f"{moment:%z}"
    return f"UTC{offset[:3]}:{offset[3:5]}" if moment.utcoffset() else "UTC"


def format_time(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S} {offset_of(moment)}"


@dataclass(frozen=True)
class Calendar:
    """Turns run times into dates and times."""

    started: datetime
    zone: str = "UTC"

    def at(self, at_s: float) -> datetime:
        # Python adds by the wall clock, which would be an hour out after a daylight-saving change.
        moment = self.started.astimezone(UTC) + timedelta(seconds=at_s)
        return moment.astimezone(zone_named(self.zone))

    def __call__(self, at_s: float) -> str:
        return format_time(self.at(at_s))

    def phrase(self, at_s: float) -> Phrase:
        """A time inside a sentence. JSON keeps it in UTC, whatever zone people read it in."""
        moment = self.at(at_s)
        return phrase(
            "time.local", local=format_time(moment), utc=format_time(moment.astimezone(UTC))
        )
