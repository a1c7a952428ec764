"""Chinese numerals as digits.

The arithmetic is short. The work is in telling a number from a word that is written with the same
characters, such as 一共, 十分, 万一 or 三角形.
"""

import re
from decimal import Decimal
from functools import lru_cache

_DIGITS = "零〇一二两兩三四五六七八九壹贰叁肆伍陆柒捌玖"
_AS_PLAIN = str.maketrans(_DIGITS + "点拾佰仟萬億", "0012223456789123456789.十百千万亿")
_SCALES = {"亿": 10**8, "万": 10**4, "千": 1000, "百": 100, "十": 10}
_ARABIC = r"\d[\d,]{0,20}+(?:\.\d{1,20})?"
# The 千 of 千克 and the 百 of 百分点 belong to the unit.
_SCALE = "(?:[十拾佰仟万萬亿億]|百(?!分[点比之])|千(?![克米瓦卡]))"
NUMERAL = (
    rf"(?:[{_DIGITS}十拾](?:[{_DIGITS}]|{_SCALE}){{0,40}}+"
    rf"(?:点[{_DIGITS}]{{1,20}}+(?!十){_SCALE}{{0,2}})?+"
    rf"|(?<![\d.,]){_ARABIC}{_SCALE}{{1,2}}+(?:零?{_ARABIC}{_SCALE}{{0,2}}+){{0,4}}+)"
)
NUMERAL_CHARACTER = f"[{_DIGITS}十拾百佰千仟万萬亿億]"
_ANY_NUMERAL_CHARACTER = re.compile(f"{NUMERAL_CHARACTER}|负")

_END = r"(?![\u3400-\u9fff])"
_UNIT = (
    "(?:[个位人名只条本张件辆台间份杯瓶元块岁年月日号天晚周秒米克斤吨升倍度页棵颗支头层种步%]"
    "|小时|分钟|公[里斤]|千[克米瓦卡]|厘米|毫[米升]|[平立]方)"
)
# These units also start common words after a numeral: 二次方, 十分, 三角形.
_UNIT_OR_WORD = f"(?:[次分角]{_END}|点)"
_FOUND = re.compile(
    r"(?P<bare_sign>负|零下)(?=[$¥]?\d)|"
    rf"(?P<sign>负|零下)?(?:(?P<whole>百|{NUMERAL}|(?<!\d)\d{{1,20}})分之(?P<part>百|{NUMERAL}|{_ARABIC})"
    rf"|(?<!{NUMERAL_CHARACTER})(?P<numeral>{NUMERAL}))"
)
# A numeral of one character is part of a word or a name after these: 周三, 这两个, 小二.
_AFTER_A_WORD = re.compile(
    f"(?<=[周期拜张李王赵老初统唯之逐其这那每另同前后])|(?<=[小大高]).{_END}"
)
_ENDS_A_COUNT = re.compile(f"{_UNIT}(?!数)|{_UNIT_OR_WORD}|{_END}")
_ENDS_A_CLAUSE = re.compile(f"(?:{_UNIT}|[次分角点])?{_END}")
_WORD_WITH_ONE = re.compile("(?<![午晨])一点|(?<![共要有了是])一[次分]")
# What follows one of the first is a result. After one of the second it must also end its clause.
_GIVES_A_RESULT = re.compile("(?:等于|剩下?|共有?|就有|现在有|(?:答案|结果)[是为]|=)$")
_MAY_GIVE_A_RESULT = re.compile("(?:^|[是为得有要第:])$")
_LONGEST_CUE = 3
_CACHED_NUMERALS = 4096


def in_digits(text: str, only_results: bool = False) -> str:
    """A comparable text with its Chinese numbers in digits: 百分之五 is 5%, and 3.5万 is 35000.

    With `only_results`, one with no digit of its own must be worded as a result, as in 等于八.
    """

    def replace(found: re.Match[str]) -> str:
        if found["bare_sign"]:
            return "-"
        sign = "-" if found["sign"] else ""
        digits = _fraction(found) if found["part"] else numeral_in_digits(found["numeral"])
        if digits is None:
            return found[0]
        has_digit = any(map(str.isdecimal, found[0]))
        return sign + digits if has_digit or _is_number(found, only_results) else found[0]

    if text.isascii() or not _ANY_NUMERAL_CHARACTER.search(text):
        return text
    return _FOUND.sub(replace, text)


def _is_number(found: re.Match[str], only_results: bool) -> bool:
    text, (start, end) = found.string, found.span()
    before = text[max(start - _LONGEST_CUE, 0) : start]
    if _WORD_WITH_ONE.match(text, start) and end - start == 1:
        return False
    is_count = end - start > 1 or bool(_ENDS_A_COUNT.match(text, end))
    if _GIVES_A_RESULT.search(before):
        return is_count
    ends_clause = bool(_ENDS_A_CLAUSE.match(text, end))
    if ends_clause and _MAY_GIVE_A_RESULT.search(before):
        return True
    if only_results or (end - start == 1 and _AFTER_A_WORD.match(text, start)):
        return False
    # 一 is also the article "a", so it needs more than a unit to be a count.
    return ends_clause if found[0] == "一" else is_count


def _fraction(found: re.Match[str]) -> str | None:
    part, whole = numeral_in_digits(found["part"]), numeral_in_digits(found["whole"])
    if part is None or whole is None:
        return None
    return f"{part}%" if found["whole"] == "百" else f"{part}/{whole}"


@lru_cache(_CACHED_NUMERALS)
def numeral_in_digits(numeral: str) -> str | None:
    """None for what is no single number, such as 三四十 ("thirty or forty")."""
    plain = numeral.translate(_AS_PLAIN).replace(",", "")
    is_chinese = not numeral[0].isdecimal()
    if is_chinese and plain.isdecimal() and len(plain) > 1:
        # A year or a code is read out digit by digit, but two digits are a guess, such as 三四.
        return plain if len(plain) > 2 and "两" not in numeral else None
    value = _value(plain, is_chinese)
    return None if value is None else f"{value.normalize():f}"


def _value(plain: str, is_chinese: bool) -> Decimal | None:
    """Splits at the largest scale: what stands before multiplies it, and what follows is added."""
    for scale, size in _SCALES.items():
        before, found, after = plain.partition(scale)
        if not found:
            continue
        times = _value(before or "1", is_chinese)
        rest = _value(after.removeprefix("0") or "0", is_chinese)
        if times is None or rest is None or rest >= size:
            return None
        # The last scale may go unsaid: 一百五 is 150, where 一百零五 is 105.
        return times * size + (rest * size / 10 if len(after) == 1 else rest)
    is_number = re.fullmatch(r"\d?\.\d+|\d" if is_chinese else r"\d+(\.\d+)?", plain)
    return Decimal(plain) if is_number else None
