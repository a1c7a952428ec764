"""Whether two values are the same, and whether a text holds a word.

Dialogues and suites both ask here, so that a reply cannot be right for one and wrong for the other.
A value may be any JSON that a target sends.
"""

import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from loadeval.core.numerals import NUMERAL_CHARACTER, in_digits
from loadeval.core.spelling import AMOUNT, meaning, usual_spelling, with_usual_times
from loadeval.core.typography import (
    MARKUP_CHARACTER,
    MAY_BE_SIGN,
    WORD_CHARACTER,
    without_markup,
)
from loadeval.core.typography import comparable as comparable
from loadeval.core.typography import fold as fold

# These may join the items of a list that is typed into one cell.
_BETWEEN_ITEMS = re.compile(r"[、，；;|\n]|,(?!(?<=\d,)\d{3}(?!\d))")
# Underscores are left, since they also stand round names such as `__other__`.
_EMPHASISED = re.compile(r"(\*{1,3}|`)([^*`]+)\1")
# Before a word that starts with a count, these would make another count of it: 十三天, -5度.
# A day of the week is no part of the hour after it, as in 周五十点.
_COUNT = re.compile(r"\d{1,6}+(?![-\d:/])")
_NO_LONGER_COUNT = (
    rf"(?<!{MAY_BE_SIGN}-)(?<![负十百千万])(?<!零下)(?!(?<=(?<![周期拜])[二三四五六七八九])十)"
)
# A number of this many digits is a telephone's or an order's, so a dash before it is no sign.
_DIGITS_OF_A_CODE = 10
_INLINE_MARKUP = re.compile(r"[*`~\\]|</?[a-z]{1,6}>")
_Search = Callable[[str], re.Match[str] | None]

# A soak meets the same few texts again and again. The limits bound the memory that a target takes
# when it never repeats itself.
_CACHED_VALUES = 4096
_LONGEST_CACHED_VALUE = 1000
_CACHED_SLOT_NAMES = 1024
_CACHED_WORDS = 20_000
_SCALARS = frozenset({str, int, float, bool})


def values_in(held: object) -> list[Any]:
    """The values that a slot holds. It may have one or a list, and null and "" are not values."""
    items = held if isinstance(held, list) else [held]
    return [item for item in items if item is not None and item != ""]


_fold_slot_name = lru_cache(_CACHED_SLOT_NAMES)(fold)


def slot_value(slots: object, name: str) -> Any:
    """What a reply's `slots` hold under any spelling of `name`, or None if they hold nothing."""
    if not isinstance(slots, dict):
        return None
    value = slots.get(name)
    if value is None:
        folded = _fold_slot_name(name)
        for key, candidate in slots.items():
            if candidate is not None and _fold_slot_name(key) == folded:
                value = candidate
                break
    if isinstance(value, list):
        return value if values_in(value) else None
    return None if value == "" else value


class Matcher:
    """Compares values, through the scenario's `synonyms`."""

    def __init__(self, synonyms: Mapping[str, Sequence[str]]) -> None:
        self._group_names = {
            usual_spelling(word): usual_spelling(name)
            for name, words in synonyms.items()
            for word in words
        }
        self._cached_canonical = lru_cache(_CACHED_VALUES, typed=True)(self._canonical)

    def same(self, first: object, second: object) -> bool:
        """Whether both hold the same values, in any order. Two that hold nothing are the same."""
        # A dialogue asks this for each statement, so two single values are compared without sets.
        if type(first) in _SCALARS and type(second) in _SCALARS and "" not in (first, second):
            is_copy = first == second and type(first) is type(second)
            return is_copy or self.canonical(first) == self.canonical(second)
        if self.key(first) == self.key(second):
            return True
        # A cell cannot hold a list, so against one it is read as items: 川菜、粤菜.
        items, text = (first, second) if isinstance(first, list) else (second, first)
        if not (isinstance(items, list) and isinstance(text, str)):
            return False
        return self.key(items) == self.key([item.strip() for item in _BETWEEN_ITEMS.split(text)])

    def key(self, held: object) -> frozenset[Hashable]:
        """What the same values have in common, for those who keep them in a set."""
        return frozenset(map(self.canonical, values_in(held)))

    def canonical(self, value: object) -> Hashable:
        """What is compared of one value, or of the name of its group of synonyms."""
        is_small = (
            len(value) <= _LONGEST_CACHED_VALUE if type(value) is str else type(value) in _SCALARS
        )
        return self._cached_canonical(value) if is_small else self._canonical(value)

    def _canonical(self, value: object) -> Hashable:
        if isinstance(value, str) and (emphasised := _EMPHASISED.fullmatch(value.strip())):
            value = emphasised[2]
        spelling = usual_spelling(value)
        return meaning(self._group_names.get(spelling, spelling), isinstance(value, str))


class Words:
    """A text to look for whole words or phrases in, as in `"north" in Words(reply)`."""

    def __init__(self, text: str) -> None:
        self.text = comparable(text)
        self.drawn = without_markup(self.text)

    def __contains__(self, word: object) -> bool:
        find = _patterns_of(word)
        if find.as_written and (
            find.as_written(self.drawn) or (find.has_markup and find.as_written(self.text))
        ):
            return True
        if not find.in_digits:
            return False
        digits = in_digits(self.drawn)
        return bool(
            find.in_digits(digits) or (find.as_time and find.as_time(with_usual_times(digits)))
        )

    def may_hold(self, word: object) -> bool:
        """Also whether it stands there after a sign or a numeral, or with markup inside it.

        This is for forbidden words, where to miss one would pass a wrong reply.
        """
        find = _as_typed(word)
        return word in self or bool(find(self.text) or find(_INLINE_MARKUP.sub("", self.text)))


@lru_cache(_CACHED_WORDS, typed=True)
def _as_typed(word: object) -> _Search:
    return re.compile(whole_word(comparable(word))).search


class _WordPatterns(NamedTuple):
    """What finds one word in each form of a text. None where that form would add nothing."""

    has_markup: bool
    as_written: _Search | None
    in_digits: _Search | None
    as_time: _Search | None


def whole_word(word: str) -> str:
    """A pattern by which "no" is not found in "know" or "no_match", nor "4" in "42" or "4.5".

    An underscore joins only with a word on its other side, so Markdown's "_no_" holds "no".
    """
    return _between_edges(re.escape(word), word)


def _between_edges(pattern: str, word: str) -> str:
    if re.match(WORD_CHARACTER, word):
        pattern = rf"(?<!{WORD_CHARACTER})(?<!{WORD_CHARACTER}_)(?<!\d\.(?=\d)){pattern}"
    if re.match(WORD_CHARACTER, word[-1:]):
        pattern += rf"(?!_?{WORD_CHARACTER}|(?<=\d)\.\d|(?<=n)'t\b)"
    return pattern


@lru_cache(_CACHED_WORDS, typed=True)
def _patterns_of(word: object) -> _WordPatterns:
    written, usual = comparable(word), usual_spelling(word)
    has_markup, as_written = bool(MARKUP_CHARACTER.search(written)), whole_word(written)
    if amount := AMOUNT.fullmatch(usual):
        # 三 is found in 周三, which has no number, but not in 十三.
        alone = f"(?<!{NUMERAL_CHARACTER}){as_written}(?!{NUMERAL_CHARACTER})"
        as_numeral = re.compile(alone).search if re.match(NUMERAL_CHARACTER, written) else None
        return _WordPatterns(False, as_numeral, re.compile(_amount_pattern(amount)).search, None)
    digits = in_digits(written)
    start = _NO_LONGER_COUNT if _COUNT.match(digits) else ""
    end = r"(?!\+\+|#(?!\w))" if len(written) == 1 else ""  # C is neither C++ nor C#.
    return _WordPatterns(
        has_markup,
        re.compile(start + as_written + end).search,
        re.compile(start + whole_word(digits)).search if re.search(r"\d", usual) else None,
        re.compile(whole_word(usual)).search if re.search(r"\d[-:]\d\d", usual) else None,
    )


def _amount_pattern(amount: re.Match[str]) -> str:
    """By this 1500 is found in "1,500.00", but 500 is not, and nor is 5 in "-$5"."""
    digits = ",?".join(f"{int(amount['whole']):,}".split(","))
    digits += rf"\.{amount['decimals']}0*+" if amount["decimals"] else r"(?:\.0++)?"
    currency = re.escape(amount["currency"]) + " ?" if amount["currency"] else ""
    if amount["sign"] == "-":
        start = rf"(?:{MAY_BE_SIGN}-{currency or '[$€£¥]?'}|{currency or '(?!)'}-)"
    else:
        start = re.escape(amount["sign"]) + currency
        if not (amount[0].isdecimal() and len(amount[0]) >= _DIGITS_OF_A_CODE):
            start = rf"(?<!{MAY_BE_SIGN}-)(?<!{MAY_BE_SIGN}-[$€£¥]){start}"
    in_thousands = r"(?!(?<=\d,)\d{3}(?!\d))", r"(?!,\d{3}(?!\d))"
    number = in_thousands[0] + digits + in_thousands[1]
    # Testing the first character spares most places in the text the costly tests that look behind.
    first = f"(?=[-{re.escape(amount[0].lstrip('-')[0])}])"
    return first + _between_edges(start + number + amount["unit"], amount[0])
