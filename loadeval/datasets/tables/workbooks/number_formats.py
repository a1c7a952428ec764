"""A workbook's numbers, dates and times as text."""

import calendar
import re
from datetime import datetime, time, timedelta
from decimal import ROUND_HALF_UP, Decimal
from functools import cache

# These are the formats that a workbook gives by number alone, where they change what is read.
# Those from 27 to 36 and from 50 on depend on the language, and are given as in Chinese.
BUILT_IN_FORMATS = {
    number: code
    for code, numbers in {
        "0%": [9],
        "0.00%": [10],
        "yyyy-mm-dd": [14],
        "d-mmm-yy": [15],
        "d-mmm": [16],
        "mmm-yy": [17],
        "h:mm AM/PM": [18],
        "h:mm:ss AM/PM": [19],
        "h:mm": [20],
        "h:mm:ss": [21],
        "yyyy-mm-dd h:mm:ss": [22],
        "yyyy年m月": [27, 36, 50, 52, 57],
        "m月d日": [28, 29, 51, 53, 54, 58],
        "m-d-yy": [30],
        "yyyy年m月d日": [31],
        "h时mm分": [32],
        "h时mm分ss秒": [33],
        "上午/下午h时mm分": [34, 55],
        "上午/下午h时mm分ss秒": [35, 56],
        "mm:ss": [45],
        "[h]:mm:ss": [46],
        "mm:ss.0": [47],
    }.items()
    for number in numbers
}
# A format is made of quoted text, escapes, brackets, runs of one letter, and single characters.
_TOKEN = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]|general|e[-+]|am/pm|上午/下午|([a-z])\1*|.', re.I)
_DATE_FIELD = re.compile(r"([ymdhs])\1*|am/pm|上午/下午")
_ELAPSED = re.compile(r"\[(h+|m+|s+)\]")
# A time in such a format is written in one way, without seconds where they are 0.
_PLAIN_TIME = re.compile(r"(yyyy-mm-dd )?hh?:mm:ss|.*s\.0+")
# These ask for the computer's own long date, and for Chinese numerals or weekdays.
_LOCAL_FORMAT = re.compile(r"f800|x-sysdate|dbnum|aaa", re.IGNORECASE)
_DAY_MS = 86_400_000


def plain_text(value: object) -> str:
    """A value as text, without any format."""
    match value:
        case str():
            return value.strip()
        case bool():
            return str(value).lower()
        case float():
            # A sheet keeps 15 digits, so any more are only binary rounding.
            return f"{value:.0f}" if value.is_integer() else f"{value:.15g}"
        case datetime():
            return f"{value.date()} {plain_text(value.timetz())}"
        case time():
            return value.isoformat("auto" if value.second or value.microsecond else "minutes")
        case timedelta():
            minutes, seconds = divmod(round(value.total_seconds()), 60)
            return f"{minutes // 60:02}:{minutes % 60:02}" + (f":{seconds:02}" if seconds else "")
    return str(value)


def number_text(written: str, code: str, day_zero: datetime, as_shown: bool) -> str:
    """A stored number under the format `code`. Only a percentage is rounded as it is shown."""
    value = float(written)
    tokens, bare, is_date = _parse(code)
    if is_date and 0 <= value < (datetime.max - day_zero).days:
        elapsed = timedelta(milliseconds=round(value * _DAY_MS))
        if _ELAPSED.search(code.lower()):
            return plain_text(elapsed)
        moment = day_zero + elapsed
        if as_shown and not _PLAIN_TIME.fullmatch(bare) and not _LOCAL_FORMAT.search(code):
            return _date_text(moment, tokens)
        if value < 1:
            return plain_text(moment.time())
        has_time = value % 1 or "h" in bare
        return plain_text(moment if has_time else moment.date())
    if as_shown and "%" in tokens:
        step = Decimal(10) ** -bare.partition(".")[2].count("0")
        return f"{(Decimal(f'{value:.15g}') * 100).quantize(step, ROUND_HALF_UP):f}%"
    if as_shown and bare.endswith("%"):
        # This sign is quoted in the format, so the number is a percentage already.
        return f"{plain_text(value)}%"
    if as_shown and bare.startswith("00") and "." not in bare and plain_text(value).isdigit():
        return _padded(plain_text(value), tokens)
    # A program may have stored more digits than a float holds.
    return written if written.isdigit() else plain_text(value)


@cache
def _parse(code: str) -> tuple[tuple[str, ...], str, bool]:
    """The part for positive numbers, as tokens and without quotes, and whether it is a date's."""
    tokens = [found[0] for found in _TOKEN.finditer(code)]
    tokens = tokens[: tokens.index(";")] if ";" in tokens else tokens
    lowered = map(str.lower, tokens)
    is_date = any(_DATE_FIELD.fullmatch(token) or _ELAPSED.match(token) for token in lowered)
    return tuple(tokens), "".join(map(_literal, tokens)).lower(), is_date


def _literal(token: str) -> str:
    """Brackets hold a colour or a language, and `_` and `*` only make room."""
    return "" if token[0] in "[_*" else token.strip('"').removeprefix("\\")


def _padded(digits: str, tokens: tuple[str, ...]) -> str:
    """Fills a format such as 000000 or 000-0000 from the right."""
    rest, pieces = list(digits), []
    for token in reversed(tokens):
        pieces.append(rest.pop() if token == "0" and rest else _literal(token))
    return "".join(rest + pieces[::-1]).strip()


def _date_text(moment: datetime, tokens: tuple[str, ...]) -> str:
    fields = {at: t.lower() for at, t in enumerate(tokens) if _DATE_FIELD.fullmatch(t.lower())}
    letters = " " + "".join(field[0] for field in fields.values()) + " "
    is_afternoon = moment.hour >= 12
    hour = (moment.hour - 1) % 12 + 1 if {"a", "上"} & set(letters) else moment.hour
    words = {
        "am/pm": "PM" if is_afternoon else "AM",
        "上午/下午": "下午" if is_afternoon else "上午",
        "yy": f"{moment:%y}",
        "mmm": calendar.month_abbr[moment.month],
        "mmmm": calendar.month_name[moment.month],
        "ddd": calendar.day_abbr[moment.weekday()],
        "dddd": calendar.day_name[moment.weekday()],
    }
    numbers = {"y": moment.year, "m": moment.month, "d": moment.day, "h": hour, "s": moment.second}
    pieces = list(map(_literal, tokens))
    for order, (at, field) in enumerate(fields.items(), 1):
        # An `m` is the minute after an hour or before a second, and otherwise the month.
        is_minute = field[0] == "m" and (letters[order - 1] == "h" or letters[order + 1] == "s")
        number = moment.minute if is_minute else numbers.get(field[0])
        pieces[at] = words.get(field) or f"{number:0{len(field)}}"
    return "".join(pieces).strip()
