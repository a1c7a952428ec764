"""The number that a reply gives as its answer."""

import re

from loadeval.core.numerals import in_digits
from loadeval.core.typography import MAY_BE_SIGN, comparable, without_markup

CURRENCY = r"(?:(?:us|hk|[acr])?[$€£¥₹₩₽] ?)"
WHOLE_NUMBER = r"(?:\d{1,3}(?:,\d{3})++(?!\d)|\d++)"
_SCALE_WORDS = {"thousand": 1e3, "million": 1e6, "billion": 1e9, "trillion": 1e12}
_NUMBER = re.compile(
    r"(?=[-\d.√πn])"  # This only saves time, by skipping what can start no number.
    rf"(?P<minus>(?:{MAY_BE_SIGN}-|\bnegative ){CURRENCY}?)?(?P<root>√\(?|π/)?"
    r"(?:(?<![\d/.,])(?:(?P<whole>\d++) )?(?P<part>\d++)/(?P<parts>\d++)(?![/.,]\d)"
    rf"|(?P<digits>(?:{WHOLE_NUMBER}(?:\.\d++)?|(?<![\w.])\.\d++)(?:e[-+]?\d++)?)"
    r"(?: ?[x×*·] ?10\^(?P<exponent>[-+]?\d++)|\^(?P<power>-?\d++(?:\.\d++)?))?)"
    rf"(?P<pi>π)?(?: (?P<scale>{'|'.join(_SCALE_WORDS)})\b)?"
)
# These are replaced before the text is made comparable, which would lose what they tell.
_BEFORE_FOLDING = [
    (re.compile(r"[\xa0\u2009\u202f](?<=\d.)(?=\d{3}(?!\d))"), ","),  # These mark thousands,
    (re.compile("[，、\n]"), ";"),  # and these never do.
    (re.compile("[₀-₉]"), ""),
]
# A unit's power and a variable's index are no answers: m², s^-1, x_1.
_NO_ANSWER = re.compile(r"(?<=[a-z米])(?:\^-?\d+|_\d+)|(?<![a-z])[cdkmμ]?m[23](?!\d)")
_BOXED = re.compile(r"\\boxed(\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+\})")
_UP_TO_LAST_DIGIT = re.compile(r".*\d", re.DOTALL)
# No answer is written in more characters than this, so the text before them need not be read.
_LONGEST_NUMBER = 1000


def last_number(text: str) -> float | None:
    """The last one, since replies repeat the question and show their working first.

    TeX's `\\boxed` marks the answer wherever it stands. None for a root or a multiple of π.
    """
    if boxed := _BOXED.match(text, max(text.rfind("\\boxed{"), 0)):
        text = boxed[1][1:-1]
    if digit := _UP_TO_LAST_DIGIT.match(text):
        text = text[max(digit.end() - 2 * _LONGEST_NUMBER, 0) :]
    for written, plain in _BEFORE_FOLDING:
        text = written.sub(plain, text)
    text = _NO_ANSWER.sub(" ", without_markup(comparable(text)))
    # One who answers in digits keeps Chinese numerals for prose, as in 用了两种方法.
    text = in_digits(text, only_results=bool(_UP_TO_LAST_DIGIT.match(text)))
    if not (digit := _UP_TO_LAST_DIGIT.match(text)):
        return None
    *_, last = _NUMBER.finditer(
        text[max(digit.end() - 2 * _LONGEST_NUMBER, 0) : digit.end() + _LONGEST_NUMBER]
    )
    if last["root"] or last["pi"] or len(last[0]) > _LONGEST_NUMBER:
        return None
    try:
        return _value(last)
    except ArithmeticError:
        return None


def _value(found: re.Match[str]) -> float:
    if found["digits"]:
        value = float(found["digits"].replace(",", "")) ** float(found["power"] or 1)
        value *= 10 ** float(found["exponent"] or 0)
    else:
        value = float(found["whole"] or 0) + float(found["part"]) / float(found["parts"])
    return float((-value if found["minus"] else value) * _SCALE_WORDS.get(found["scale"], 1))
