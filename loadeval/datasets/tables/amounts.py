"""A column of numbers as dashboards and spreadsheets write them: 1.2 GiB, 45%, 1 234,5."""

import re
from collections.abc import Iterable, Sequence
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

# No resource comes near this, and the trend's sums of squares stay finite below it.
LARGEST = 1e30
# No number or time is this long, and the patterns should not spend time on a page of text.
MAX_CELL_LENGTH = 100
_AMOUNT = re.compile(
    r"(?P<number>[-+]?(?:\d+(?:[.,]\d+|[ '’]\d{3})*\.?|[.,]\d+))(?P<exponent>[eE][-+]?\d{1,3})?"
    r" ?(?P<unit>[^\W\d_]{1,12}(?:/\w{1,12})?|%|°[CF])?"
)
# In such a number, each point or comma may be marking thousands.
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?:[.,]\d{3})+")
_SIZE = re.compile(r"(?:([kmgt])i?b?|b|bytes?)(/s)?", re.IGNORECASE)
_SIZE_IN_NAME = re.compile(r"(?<![a-z])([kmgt])(?:i?b|bytes)(?![a-z/])")
_COUNTS = {"k": 1e3, "m": 1e6, "mil": 1e6, "bil": 1e9}
_SECONDS = {"ns": 1e-9, "μs": 1e-6, "us": 1e-6, "ms": 1e-3, "s": 1, "sec": 1, "second": 1}
_SECONDS |= {"min": 60, "minute": 60, "h": 3600, "hour": 3600, "d": 86400, "day": 86400}


class BadCell(ValueError):
    """The cell at `index` of a column, and what is wrong with it."""

    def __init__(self, index: int, cause: str) -> None:
        super().__init__(cause)
        self.index = index


def _match_amount(text: str) -> re.Match[str] | None:
    text = text if text.isascii() else normalize("NFKC", text).replace("−", "-")
    return _AMOUNT.fullmatch(text) if len(text) < MAX_CELL_LENGTH else None


def is_number(text: str) -> bool:
    return _match_amount(text) is not None


def seconds_in(unit: str) -> float | None:
    """The length of a unit of time, whose name is in lower case and may be a plural."""
    return _SECONDS.get(unit) or _SECONDS.get(unit.removesuffix("s"))


def decimal_mark(texts: Iterable[str]) -> str | None:
    """The first mark that a number leaves in no doubt. 1,234 and 1.234 leave it."""
    for text in texts:
        if ("," in text or "." in text) and (found := _match_amount(text)):
            marks = re.findall("[.,]", found["number"])
            if len(set(marks)) > 1 or (marks and not _GROUPED.fullmatch(found["number"])):
                return str(marks[-1])
            # A mark that comes twice groups thousands, so the decimal mark is the other one.
            if len(marks) > 1:
                return "," if marks[0] == "." else "."
    return None


def read_amounts(
    name: str, texts: Sequence[str], decimal: str | None, usual: str | None
) -> tuple[NDArray[np.float64], str, float]:
    """The values, their one unit, and what they were rounded to if they are sizes.

    `decimal` is the mark that the user named, and `usual` the one that other columns show.
    """
    mark = decimal or decimal_mark(texts) or usual
    # 1.002 is taken as written, unless it stands beside the likes of 998.
    has_bare_hundreds = any(len(text) == 3 and text.isdigit() for text in texts)
    values, steps, units = np.empty(len(texts)), np.empty(len(texts)), []
    for index, text in enumerate(texts):
        if not (found := _match_amount(text)):
            raise BadCell(index, "is not a number")
        if not mark and ("," in found["number"] or (has_bare_hundreds and "." in found["number"])):
            raise BadCell(index, "is ambiguous; pass --decimal , or --decimal .")
        whole, _, fraction = found["number"].partition(mark or ".")
        groups = re.split(r"[.,'’ ]", whole)
        if (fraction and not fraction.isdigit()) or any(len(group) != 3 for group in groups[1:]):
            raise BadCell(index, f"is not a number whose decimal mark is '{mark or '.'}'")
        values[index] = float(f"{''.join(groups)}.{fraction}{found['exponent'] or ''}")
        # The step is the value of the last digit that was written.
        steps[index] = float(f"1{found['exponent'] or ''}") * 10.0 ** -len(fraction)
        units.append(found["unit"] or "")
        if abs(values[index]) > LARGEST:
            raise BadCell(index, f"is past the limit of {LARGEST:g}")
    scales, unit = _scales(name, units, values)
    factors = np.array([scales[each] for each in units])
    # Only sizes that were shortened with a unit have lost digits that matter.
    rounded = unit == "bytes" and len(texts) and all(units)
    return values * factors, unit, float((steps * factors).min()) if rounded else 0.0


def _scales(
    name: str, units: list[str], values: NDArray[np.float64]
) -> tuple[dict[str, float], str]:
    """What to multiply by for each unit written, and the unit that results."""
    written = list(dict.fromkeys(units))
    size_in_name = _SIZE_IN_NAME.search(name.casefold())
    if size_in_name and written == [""]:
        return {"": 1024.0 ** ("kmgt".index(size_in_name[1]) + 1)}, "bytes"
    # Grafana's kB and MB step at 1,000. Most other tools mean 1,024.
    steps_of_1000 = len(written) > 1 and values.max() <= 1000 and "i" not in "".join(written)
    all_counts = all(not unit or unit.casefold() in _COUNTS for unit in written)
    scales, kinds = {}, {}
    for unit in written:
        folded = unit.casefold()
        if all_counts:
            scales[unit], kinds[unit] = _COUNTS.get(folded, 1.0), ""
        elif size := _SIZE.fullmatch(unit):
            power = "kmgt".index(size[1].lower()) + 1 if size[1] else 0
            # A rate written with a small b, such as Mb/s, counts bits.
            units_per_byte = 8 if size[2] and "b/" in unit else 1
            scales[unit] = (1000.0 if steps_of_1000 else 1024.0) ** power / units_per_byte
            kinds[unit] = "bytes/s" if size[2] else "bytes"
        elif seconds := seconds_in(folded):
            scales[unit], kinds[unit] = seconds, "s"
        else:
            scales[unit], kinds[unit] = 1.0, unit
    # Zero needs no unit.
    used = [(at, kinds[unit]) for at, unit in enumerate(units) if values[at] or unit]
    for index, kind in used:
        if kind != used[0][1]:
            raise BadCell(index, "is not in the same kind of unit as the cells above it")
    return scales, used[0][1] if used else ""
