"""Whether two values are the same, and whether a text holds a word.

Dialogues and suites both ask here, so that a reply cannot be right for one and wrong for the other.
A value may be any JSON that a target sends.
"""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any
from unicodedata import normalize

# Thai, Lao, Japanese and Chinese put no spaces between words.
_UNSPACED = "\u0e00-\u0eff\u3000-\u30ff\u3400-\u9fff"
# Korean has spaces, but joins its particles to the word before them.
_HANGUL = "\uac00-\ud7af"
_SPACE_BESIDE_UNSPACED = re.compile(f" (?=[{_UNSPACED}])|(?<=[{_UNSPACED}]) ")
# A letter or digit of a script in which a word ends only at a space or at punctuation.
_WORD_CHARACTER = f"[^\\W_{_UNSPACED}{_HANGUL}]"

# A minus after a letter or digit is a hyphen or a subtraction, and so no part of the number.
_NUMBER = re.compile(
    r"(?:(?<![0-9a-z])-)?(?:\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d+(?:\.\d+)?|(?<![\w.])\.\d+)"
    r"(?:e[-+]?\d+)?"
)

# A soak meets the same few texts again and again. The limits bound the memory that a target takes
# when it never repeats itself.
_CACHED_VALUES = 4096
_CACHED_SLOT_NAMES = 1024
_CACHED_WORDS = 20_000
_SCALARS = frozenset({str, int, float, bool})


def fold(value: object) -> str:
    """A value as text, after NFKC, case folding and trimming. Names and labels are compared so.

    The numbers 4 and 4.0 both become "4", but the text "007" does not become "7".
    """
    if not isinstance(value, str):
        value = str(int(value) if isinstance(value, float) and value.is_integer() else value)
    return normalize("NFKC", value).casefold().strip()


def comparable(value: object) -> str:
    """Folded, with each run of spaces as one, and with none beside Chinese and the like.

    Values and free text are compared so, since a target's tokeniser may add or drop such spaces.
    """
    text = " ".join(fold(value).split())
    return text if text.isascii() else _SPACE_BESIDE_UNSPACED.sub("", text)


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
            comparable(word): comparable(name) for name, words in synonyms.items() for word in words
        }
        self._cached_canonical = lru_cache(_CACHED_VALUES, typed=True)(self._canonical)

    def same(self, first: object, second: object) -> bool:
        """Whether both hold the same values, in any order. Two that hold nothing are the same."""
        # A dialogue asks this for each statement, so two single values are compared without sets.
        if type(first) in _SCALARS and type(second) in _SCALARS and "" not in (first, second):
            return self._cached_canonical(first) == self._cached_canonical(second)
        return self.key(first) == self.key(second)

    def key(self, held: object) -> frozenset[str]:
        """What the same values have in common, for those who keep them in a set."""
        return frozenset(map(self.canonical, values_in(held)))

    def canonical(self, value: object) -> str:
        """One value as comparable text, or as the name of its group of synonyms."""
        return self._cached_canonical(value) if type(value) in _SCALARS else self._canonical(value)

    def _canonical(self, value: object) -> str:
        text = comparable(value)
        return self._group_names.get(text, text)


class Words:
    """A text to look for whole words or phrases in, as in `"north" in Words(reply)`."""

    def __init__(self, text: str) -> None:
        self.text = comparable(text)

    def __contains__(self, word: object) -> bool:
        return _word_pattern(word).search(self.text) is not None


def whole_word(word: str) -> str:
    """A pattern by which "no" is not found in "know" or "no_match", nor "4" in "42" or "4.5".

    An underscore joins only with a word on its other side, so Markdown's "_no_" holds "no".
    """
    pattern = re.escape(word)
    if re.match(_WORD_CHARACTER, word):
        pattern = rf"(?<!{_WORD_CHARACTER})(?<!{_WORD_CHARACTER}_)(?<!\d\.(?=\d)){pattern}"
    if re.match(_WORD_CHARACTER, word[-1:]):
        pattern += rf"(?!_?{_WORD_CHARACTER}|(?<=\d)\.\d)"
    return pattern


@lru_cache(_CACHED_WORDS, typed=True)
def _word_pattern(word: object) -> re.Pattern[str]:
    return re.compile(whole_word(comparable(word)))


def last_number(text: str) -> float | None:
    """The last one in digits, since replies repeat the question and show their working first."""
    # NFKC would turn a Chinese comma into one that marks thousands.
    text = normalize("NFKC", text.replace("，", " ")).lower()
    numbers = _NUMBER.findall(re.sub("[−负]", "-", text))
    return float(numbers[-1].replace(",", "")) if numbers else None
