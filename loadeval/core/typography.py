"""Takes out of a text what only changes its looks: letter forms, typographic marks and markup.

Every pattern here has bounded repeats, or starts only once in a run, so the time is linear.
"""

import re
from unicodedata import normalize

# Thai, Lao, Japanese and Chinese put no spaces between words.
_UNSPACED = "\u0e00-\u0eff\u3000-\u30ff\u3400-\u9fff"
# Korean has spaces, but joins its particles to the word before them.
_HANGUL = "\uac00-\ud7af"
_SPACE_BESIDE_UNSPACED = re.compile(f" (?:(?=[{_UNSPACED}])|(?<=[{_UNSPACED}] ))")
# A letter or digit of a script in which a word ends only at a space or at punctuation.
WORD_CHARACTER = f"[^\\W_{_UNSPACED}{_HANGUL}]"
# After any of these a dash joins or subtracts, as in "b-52", "5%-8%" and "1月-3月". Elsewhere it is
# the sign of the number that follows.
MAY_BE_SIGN = r"(?<![0-9a-z)%-])(?<!\d[年月日号点时分秒元块岁天个人度米])"

# These are the soft hyphen, zero-width spaces and joiners, and marks of direction and of style.
_INVISIBLE = re.compile("[\xad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff]+")
# NFKC sorts a run of accents in quadratic time. Unicode's "stream-safe" form breaks it up.
_MOST_ACCENTS = 30
_LONG_RUN_OF_ACCENTS = re.compile(
    rf"(?:[^\w\s\x00-\u02ff\u2100-\u2bff]|[\uff9e\uff9f]){{{_MOST_ACCENTS}}}"
)

_RAISED = "⁰¹²³⁴-⁹⁺⁻"
# These are replaced before NFKC, which would make 102 of 10², and 11/2 of 1½.
_MARKS = [
    (re.compile(pattern), plain)
    for pattern, plain in (
        ("[‘’‚‛ʼ´′]", "'"),
        ("[“”„‟″«»「」『』]", '"'),
        ("[—―]+", "—"),
        (r"—(?<![0-9A-Za-z年月日号点时分元]—)(?=\d)", "- "),  # A long dash is never a sign.
        ("[‐‑‒–—−]", "-"),
        ("[…⋯]+", "..."),
        ("、", ","),
        (f"[{_RAISED}]+", r"^\g<0>"),
        ("⁻", "-"),
        (r"[¼-¾⅐-⅞](?<=\d.)", r" \g<0>"),
    )
]
_ANY_MARK = re.compile("[\xab-\xbeʼ\u2010-\u22ef、「」『』]")  # Most texts are spared the list.
_METRE_POWER = re.compile(r"m\^(?=[23])")

_EMPHASIS = re.compile(
    rf"([*_`])(?<!{WORD_CHARACTER}.)(?<![*_`\\].)(\1{{0,2}})"
    rf"(?![ *_`])((?:(?!\1).){{1,500}}+)(?<! )\1\2(?!{WORD_CHARACTER}|\1)"
)
_BRACED = r"\{([^{}]{0,500}+)\}"
# The order matters: the inner braces of a formula go before the outer ones.
_TEX = [
    (re.compile(pattern), plain)
    for pattern, plain in (
        (r"\$\$?(?<!\\.)(?! )((?:[^$\\]|\\.){1,500}+)(?<! )\$\$?(?!\d)", r"\1"),
        (r"\\[()\[\]!]|\\left\b|\\right\b", ""),
        (r"\{,\}|\\[, ;](?<=\d..)(?=\d{3}(?!\d))", ","),
        (r"\\[, ;:]", " "),
        (r"\\([$%_*#&])", r"\1"),
        (r" ?\\(?:times|cdot)(?![a-z]) ?", "×"),
        (r"\\pi(?![a-z])", "π"),
        (r"\^\{?\\circ\}?", "°"),
        (r"\\sqrt" + _BRACED, r"√\1"),
        (r"([\^_])\{(-?\w{1,20})\}", r"\1\2"),
        (r"\\(?:text|math)[a-z]{0,4}" + _BRACED, r"\1"),
        (r"\\(?<=\d.)(?=[dt]?frac)", r" \\"),
        (r"\\[dt]?frac ?(\d)(\d)", r"\1/\2"),
        (r"\\[dt]?frac\{(-?[\w.,√]{1,50})\}\{([\w.,√]{1,50})\}", r"\1/\2"),
        (r"\\boxed" + _BRACED, r"\1"),
    )
]
MARKUP_CHARACTER = re.compile(r"[*_`$\\{]")


def fold(value: object) -> str:
    """A value as text, after NFKC, case folding and trimming. Names and labels are compared so.

    The numbers 4 and 4.0 both become "4", but the text "007" does not become "7".
    """
    if not isinstance(value, str):
        value = str(int(value) if isinstance(value, float) and value.is_integer() else value)
    if not value.isascii():
        if not value.isalnum():
            value = _INVISIBLE.sub("", value)
        if len(value) > _MOST_ACCENTS:
            value = _LONG_RUN_OF_ACCENTS.sub("\\g<0>\u034f", value)
        value = normalize("NFKC", value)
    return value.casefold().strip()


def comparable(value: object) -> str:
    """Folded, with plain marks, each run of spaces as one, and none beside Chinese and the like.

    Values and free text are compared so, since a target's tokeniser may add or drop such spaces.
    """
    if isinstance(value, str) and not value.isascii() and _ANY_MARK.search(value):
        for mark, plain in _MARKS:
            value = mark.sub(plain, value)
    text = " ".join(fold(value).split()).replace(" %", "%")
    if "^" in text:
        text = _METRE_POWER.sub("m", text)  # People type m² as m2, and NFKC makes that of ㎡.
    return text if text.isascii() else _SPACE_BESIDE_UNSPACED.sub("", text).replace("⁄", "/")


def without_markup(text: str) -> str:
    """A comparable text as it reads once Markdown's emphasis and TeX's formulas are drawn."""
    if not MARKUP_CHARACTER.search(text):
        return text
    # The second pass is for one kind of emphasis inside another.
    text = _EMPHASIS.sub(r"\3", _EMPHASIS.sub(r"\3", text))
    for markup, plain in _TEX:
        text = markup.sub(plain, text)
    return comparable(text)
