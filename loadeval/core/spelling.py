"""The ways to write one number, flag, date or time, brought to one."""

import re
from dataclasses import dataclass
from decimal import Decimal

from loadeval.core.numbers import CURRENCY
from loadeval.core.numerals import NUMERAL, in_digits, numeral_in_digits
from loadeval.core.typography import comparable

_FLAGS = dict.fromkeys(("true", "yes", "y", "是", "对", "有"), "1")
_FLAGS |= dict.fromkeys(("false", "no", "n", "否", "不是", "无", "没有"), "0")
# With a leading zero or an exponent it may be a code, so 007 and 1e3 stay text.
AMOUNT = re.compile(
    rf"(?P<sign>[-+]?)(?P<currency>{CURRENCY}?)(?P<late_sign>-?)"
    r"(?P<whole>0|[1-9][0-9]{0,2}(?:,[0-9]{3})+|[1-9][0-9]*)(?:\.(?P<decimals>[0-9]+))?(?P<unit>%|元|)"
)
# Release 3.10 is not release 3.1. Few releases count further, and many prices end in .50 or .90.
_MAY_BE_VERSION = re.compile(r"\d\d?\.[12]0")
# Alone, these are more often surnames than numbers.
_NUMERAL = re.compile(f"(?![伍陆]$){NUMERAL}")
_DATE = re.compile(
    r"(?<![\d/.-])(?P<year>\d{4})(?P<mark>[-/]|年)(?P<month>\d\d?)(?:(?P=mark)|月)(?P<day>\d\d?)"
    r"(?![\d/])[日号]?(?:(?P<before_time>[t ]?)(?=\d\d?:|[上下晚早]))?"
)
_TIME = re.compile(
    r"(?P<period>上午|早上|下午|晚上)?(?<![\d:+-])(?P<hour>[01]?\d|2[0-3])(?=[:点]| ?[ap]\.?m\b)"
    r"(?:(?::(?=\d\d)|点)(?:(?P<minute>[0-5]\d|\d(?=分))分?|(?P<half>半))?(?::(?P<second>[0-5]\d)(?:\.0+)?)?)?"
    r"(?![\d:])(?: ?(?P<latin_period>[ap])\.?m\b\.?)?"
)
_AFTER_NOON = ("下午", "晚上", "p")
_MIDNIGHT_OF_A_DATE = re.compile(r"(?<=^\d{4}-\d\d-\d\d) 00:00$")
_LONGEST_SPELLED = 64  # A longer value is prose or an id, and is compared as text.


@dataclass(frozen=True, slots=True, eq=False)
class Quantity:
    """A number or a flag. One that came as JSON has lost its spelling, so it equals every text
    of its value: `true` is "yes" and "是", although those two texts differ from each other.
    """

    value: str
    spelling: str
    is_text: bool

    def __hash__(self) -> int:
        return hash(self.value)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Quantity)
            and self.value == other.value
            and (self.spelling == other.spelling or self.is_text != other.is_text)
        )


def usual_spelling(value: object) -> str:
    """A value as comparable text, in which 25.50 is 25.5, 十二 is 12, and 7:30 PM is 19:30."""
    if isinstance(value, float) and not value.is_integer():
        # Fifteen digits leave out binary rounding, so that 0.1 + 0.2 is 0.3.
        return f"{Decimal(f'{value:.15g}'):f}".lower()
    text = comparable(value)
    if len(text) > _LONGEST_SPELLED or _MAY_BE_VERSION.fullmatch(text):
        return text
    if _NUMERAL.fullmatch(text):
        return numeral_in_digits(text) or text
    digits = in_digits(text) if len(text) > 1 else text
    if amount := AMOUNT.fullmatch(digits):
        sign = amount["sign"] + amount["late_sign"]
        return sign + amount["currency"].strip() + _magnitude(amount) + amount["unit"]
    return _MIDNIGHT_OF_A_DATE.sub("", with_usual_times(digits))


def meaning(spelling: str, is_text: bool) -> str | Quantity:
    """What is compared of a value that has its usual spelling."""
    if flag := _FLAGS.get(spelling):
        return Quantity(flag, spelling, is_text)
    amount = AMOUNT.fullmatch(spelling)
    if not amount or amount["unit"] == "%":  # A percentage may be held as 5 or as 0.05.
        return spelling
    return Quantity(amount["sign"].strip("+") + _magnitude(amount), spelling, is_text)


def with_usual_times(text: str) -> str:
    """Dates become 2030-01-07, and times 19:30. 1/7/2030 has two readings, and stays."""
    return _TIME.sub(_usual_time, _DATE.sub(_usual_date, text))


def _magnitude(amount: re.Match[str]) -> str:
    decimals = (amount["decimals"] or "").rstrip("0")
    return amount["whole"].replace(",", "") + (f".{decimals}" if decimals else "")


def _usual_date(date: re.Match[str]) -> str:
    space = "" if date["before_time"] is None else " "
    return f"{date['year']}-{date['month']:0>2}-{date['day']:0>2}{space}"


def _usual_time(time: re.Match[str]) -> str:
    hour, period = int(time["hour"]), time["period"] or time["latin_period"]
    if period == "晚上" and not 5 <= hour % 12 <= 11:
        return time[0]  # Past midnight, the evening's hours belong to the next day.
    if period and hour <= 12 and not (period == "上午" and hour == 12):
        hour = hour % 12 + (12 if period in _AFTER_NOON else 0)
    minute = "30" if time["half"] else time["minute"] or "00"
    second = "" if time["second"] in (None, "00") else f":{time['second']}"
    return f"{hour:02}:{minute:0>2}{second}"
