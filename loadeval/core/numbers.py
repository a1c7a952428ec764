"""The number that a reply gives as its answer."""

import re

from loadeval.core.numerals import NUMERAL_CHARACTER, in_digits
from loadeval.core.typography import MAY_BE_SIGN, comparable, without_markup

CURRENCY = r"(?:(?:us|hk|[acr])?[$€£¥₹₩₽] ?)"
WHOLE_NUMBER = r"(?:\d{1,3}(?:,\d{3})++(?!\d)|\d++)"
_SCALE_WORDS = {"thousand": 1e3, "million": 1e6, "billion": 1e9, "trillion": 1e12}
_NUMBER = re.compile(
    r"(?=[-\d.√πnm])"  # This only saves time, by skipping what can start no number.
    rf"(?P<minus>(?:{MAY_BE_SIGN}-|\bnegative |(?<!\d )\bminus ){CURRENCY}?)?(?P<root>√\(?|π/)?"
    r"(?:(?<![\d/.,])(?:(?P<whole>\d++) )?(?P<part>\d++)/(?P<parts>\d++)(?![/.,]\d)"
    rf"|(?P<digits>(?:{WHOLE_NUMBER}(?:\.\d++)?|(?<![\w.])\.\d++)(?:e[-+]?\d++)?)"
    r"(?: ?[x×*·] ?10\^(?P<exponent>[-+]?\d++)|\^(?P<power>-?\d++(?:\.\d++)?))?)"
    rf"(?P<pi>π)?(?: (?P<scale>{'|'.join(_SCALE_WORDS)})\b)?"
)
# These are replaced before the text is made comparable, which would lose what they tell.
_BEFORE_FOLDING = [
    (re.compile(pattern), plain)
    for pattern, plain in (
        (r"[\xa0\u2009\u202f'’](?<=\d.)(?=\d{3}(?!\d))", ","),  # These mark thousands,
        ("[，、\n]|：(?=[0-9])", "; "),  # and these part two numbers.
        ("[₀-₉]", ""),
        (r"([$€£¥]\d[\d.,]{0,20})[Kk]\b", r"\1 thousand"),
        (r"([$€£¥]\d[\d.,]{0,20})[Mm]\b", r"\1 million"),
        (r"(?<=\d)[块元](\d)(?:[毛角]|\b(?![.,]\d))", r".\1元"),
        (f"(?<={NUMERAL_CHARACTER})[块元]([一二三四五六七八九])(?:[毛角]|\\b)", r"点\1元"),
        (r"(?<=\d)个半", ".5个"),
        (f"(?<={NUMERAL_CHARACTER})个半", "点五个"),
    )
]
# These are other ways to group digits: 1 200, 1，200, ₹1,00,000 and 1.234,56. With no group before
# it, a comma is taken for a decimal point only before a unit, since 2,5 may also be a pair.
_OTHER_GROUPS = re.compile(
    r"(?<![\dA-Za-z.,，/])(?:(?P<whole>(?<!\d )\d{1,3}(?: \d{3}){1,5}+|\d\d?(?:，\d{3}){1,5}+"
    r"|(?<=₹)\d\d?(?:,\d\d){1,5},\d{3})"
    r"|(?P<before_comma>\d{1,3}(?:[. \xa0\u202f]\d{3}){1,5}|\d{1,9}(?=,\d\d?\s?[A-Za-z€%°]))"
    r",(?P<decimals>\d\d?))(?![\d/]|,\d)"
)
# A source is cited as [1], [^1] or 【3†source】. Straight after "is" or "=", [42] is the answer.
_CITATION = re.compile(
    r"\[\^\d+\]|【[\d:]+†[^】]{0,200}】"
    r"|(?<=[^=:;是为于 ])(?<!\bis) ?[\[【]\d\d?(?:[,-] ?\d\d?){0,9}[\]】](?![^.。\[【(; ])"
)
# A unit's power, a variable's index and the digit of a name are no answers: m², s^-1, x_1, CO2.
_NO_ANSWER = re.compile(
    r"(?<=[a-z米])(?:\^-?\d+|_\d+)|(?<![a-z])[cdkmμ]?m[23](?!\d)|(?<![a-z\d])[a-z]{1,2}\d(?![.,]?\d)"
)
# The second half of a time, of a ratio or of a pair such as 2,5 is no number of its own.
_FIRST_HALF = re.compile(r"(?<![a-z\d,:])\d+[:,比]$")
_LEFT_SIDE = re.compile(r"^(?:(?![,;或]| or ).)*[=≈]")
_OPERATOR = re.compile(r"[a-z)] ?[-+*/×^<>] ?$")
_BOXED = re.compile(r"\\boxed(\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+\})")
_UP_TO_LAST_DIGIT = re.compile(r".*\d", re.DOTALL)
# No answer is written in more characters than this, so the text before them need not be read.
_LONGEST_NUMBER = 1000


def last_number(text: str) -> float | None:
    """The last one, since replies repeat the question and show their working first.

    TeX's `\\boxed` marks the answer wherever it stands. None for a root, a multiple of π, the end
    of a time or a pair, and a box that holds more than a number.
    """
    if boxed := _BOXED.match(text, max(text.rfind("\\boxed{"), 0)):
        text = boxed[1][1:-1]
    if digit := _UP_TO_LAST_DIGIT.match(text):
        text = text[max(digit.end() - 2 * _LONGEST_NUMBER, 0) :]
    text = _OTHER_GROUPS.sub(_ungrouped, text)
    for written, plain in _BEFORE_FOLDING:
        text = written.sub(plain, text)
    text = _NO_ANSWER.sub(" ", without_markup(comparable(text)))
    if _UP_TO_LAST_DIGIT.match(uncited := _CITATION.sub(" ", text)):
        text = uncited
    if boxed:
        text = _LEFT_SIDE.sub("", text)
    # One who answers in digits keeps Chinese numerals for prose, as in 用了两种方法.
    text = in_digits(text, only_results=bool(_UP_TO_LAST_DIGIT.match(text)))
    if not (digit := _UP_TO_LAST_DIGIT.match(text)):
        return None
    *earlier, last = _NUMBER.finditer(
        text[max(digit.end() - 2 * _LONGEST_NUMBER, 0) : digit.end() + _LONGEST_NUMBER]
    )
    before = last.string[: last.start()]
    if _FIRST_HALF.search(before) or (boxed and (earlier or _OPERATOR.search(before))):
        return None
    if last["root"] or last["pi"] or len(last[0]) > _LONGEST_NUMBER:
        return None
    try:
        return _value(last)
    except ArithmeticError:
        return None


def _ungrouped(found: re.Match[str]) -> str:
    whole = re.sub(r"\D", "", found["whole"] or found["before_comma"])
    return f"{whole}.{found['decimals']}" if found["decimals"] else whole


def _value(found: re.Match[str]) -> float:
    if found["digits"]:
        value = float(found["digits"].replace(",", "")) ** float(found["power"] or 1)
        value *= 10 ** float(found["exponent"] or 0)
    else:
        value = float(found["whole"] or 0) + float(found["part"]) / float(found["parts"])
    return float((-value if found["minus"] else value) * _SCALE_WORDS.get(found["scale"], 1))
