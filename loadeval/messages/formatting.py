"""Numbers and durations as people read them."""

from math import floor, log10
from typing import Literal

Language = Literal["en", "zh"]
LANGUAGES: tuple[Language, ...] = ("en", "zh")
_SECONDS_IN = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_CHINESE_UNITS = str.maketrans({"d": "天", "h": "小时", "m": "分", "s": "秒", " ": ""})


def amount(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def money(value: float | None) -> str:
    """Two decimals, or as many more as show three digits of a small amount."""
    if value is None:
        return "-"
    return f"{value:,.{max(2, 2 - floor(log10(abs(value) or 1)))}f}"


def percent(share: float | None) -> str:
    """Never rounds to 0% or 100% what is not."""
    if share is None:
        return "-"
    if 0.9999 < share < 1:
        return ">99.99%"
    # A tiny share keeps two digits, so that one day's failures can be told from another's.
    decimals = max(2, -1 - floor(log10(share))) if share > 0 else 2
    return f"{100 * share:.{decimals}f}".rstrip("0").rstrip(".") + "%"


def format_bytes(count: float, lang: Language = "en") -> str:
    power = sum(abs(count) >= 1024**power for power in (1, 2, 3))
    units = ("字节" if lang == "zh" else "bytes", "KB", "MB", "GB")
    return f"{amount(count / 1024**power)} {units[power]}"


def format_duration(seconds: float, lang: Language = "en") -> str:
    """A duration in its two largest units."""
    if lang == "zh":
        english = format_duration(seconds)
        return english.translate(_CHINESE_UNITS) + ("钟" if english.endswith("m") else "")
    if seconds < 59.95:
        return f"{seconds:.3g}s"
    minutes, secs = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    parts = list(zip((*divmod(hours, 24), minutes, secs), "dhms", strict=True))
    first = next(place for place, (size, _) in enumerate(parts) if size)
    return " ".join(f"{size}{unit}" for size, unit in parts[first : first + 2] if size)


def parse_duration(written: str) -> float:
    """Reads what `format_duration` wrote in English."""
    return sum(float(part[:-1]) * _SECONDS_IN[part[-1]] for part in written.split())


def number(value: float) -> str:
    """Four digits, or as many more as keep 0.99999 from reading as 1."""
    texts = (f"{value:,.{digits}g}" for digits in range(4, 16))
    exact = (
        t
        for t in texts
        if "e+" not in t and (len(t.strip("0.,")) > 2 or float(t.replace(",", "")) == value)
    )
    return f"{value:,.0f}" if value == int(value) else next(exact, f"{value:,}")
