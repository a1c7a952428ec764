"""Where an entity lies in its text, however a tool counted that. All here raise ValueError."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import convert

from loadeval.core.matching import comparable
from loadeval.datasets.cases.tags import token_starts

# Each is the key of a start and of an end, and what to add to make the end one past the last
# character. That is None where tools differ, so that only the entity's words can show it.
_OFFSET_KEYS = (
    ("start", "end", 0),
    ("start", "exclusiveend", 0),
    ("begin", "end", 0),
    ("startoffset", "endoffset", 0),
    ("startchar", "endchar", 0),
    ("startpos", "endpos", 1),
    ("startindex", "endindex", None),
    ("startidx", "endidx", None),
)
_PAST_UTF16 = re.compile("[\U00010000-\U0010ffff]")
Span = tuple[int, int]


def span_of(
    keys: Mapping[str, Any], text: str, tokens: Sequence[str] | None, value: Any, words: Any
) -> Span | None:
    """`keys` are the entity's own, in lower case and with no underscores."""
    for start_key, end_key, to_add in _OFFSET_KEYS:
        if start_key in keys and end_key in keys:
            start, end = convert((keys[start_key], keys[end_key]), Span, strict=False)
            is_native = (start_key, end_key) == ("start", "end")
            return _in_code_points(text, start, end, to_add, value, words, is_native)
    if "offset" in keys and "length" in keys:
        start, length = convert((keys["offset"], keys["length"]), Span)
        return _in_code_points(text, start, start + length, 0, value, words)
    if "span" in keys and value is words is None:
        places = convert(keys["span"], list[int])
        starts = token_starts([token.lower() for token in tokens or ()], text.lower())
        if not (tokens and starts and places):
            raise ValueError("a `span` may count tokens or characters; it needs the row's `tokens`")
        if places != list(range(len(tokens)))[places[0] : places[-1] + 1]:
            raise ValueError("a `span` must list the places of tokens that follow one another")
        return starts[places[0]], starts[places[-1]] + len(tokens[places[-1]])
    if isinstance(pair := keys.get("span", keys.get("offset")), list) and len(pair) == 2:
        return _span_holding(words or value, text, *convert(pair, Span))
    return None


def _in_code_points(
    text: str,
    start: int,
    end: int,
    to_add: int | None,
    value: Any,
    words: Any,
    is_native: bool = False,
) -> Span:
    """The offsets in code points, with the end one past the last."""
    if span := _span_holding(value if words is None else words, text, start, end):
        return span
    if words is not None:
        raise ValueError("an entity's offsets hold other words than its own")
    if to_add is None:
        raise ValueError("an entity's end may or may not be part of it; give its words as `text`")
    end += to_add
    spans = {(start, end)} if 0 <= start < end <= len(text) else set()
    if _PAST_UTF16.search(text, 0, end) and (other := _in_units(text, start, end, "utf-16-le")):
        # A browser counts an emoji as two. The count that cuts no word in half is the one meant.
        spans.add(other)
        spans = {span for span in spans if _cuts_no_word(text, *span)} or spans
    if len(spans) > 1 and not is_native:
        raise ValueError(
            "offsets after an emoji may count code points or UTF-16 units; "
            "give the entity's words as `text`"
        )
    if not spans:
        raise ValueError("an entity has offsets outside the text")
    return max(spans)


def _span_holding(words: Any, text: str, start: int, end: int) -> Span | None:
    """The first way to count the offsets, with or without the end, that finds these words."""
    if words is not None:
        for codec in ("utf-32-le", "utf-16-le", "utf-8"):
            for span in (_in_units(text, start, end + extra, codec) for extra in (0, 1)):
                if span and comparable(text[slice(*span)]) == comparable(words):
                    return span
    return None


def _in_units(text: str, start: int, end: int, codec: str) -> Span | None:
    """Offsets that count the codec's units, as code points. None if they fit no characters."""
    width, encoded = len(" ".encode(codec)), text.encode(codec)
    if not 0 <= start < end <= len(encoded) // width:
        return None
    try:
        before, through = (encoded[: at * width].decode(codec) for at in (start, end))
    except UnicodeError:
        return None
    return len(before), len(through)


def _cuts_no_word(text: str, start: int, end: int) -> bool:
    edges = (text[max(at - 1, 0) : at + 1] for at in (start, end))
    cuts_a_word = any(re.fullmatch("[A-Za-z0-9]{2}", edge) for edge in edges)
    return not cuts_a_word and text[start:end] == text[start:end].strip()
