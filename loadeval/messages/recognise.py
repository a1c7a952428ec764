"""Finds the phrase for a sentence that was stored in English, so that it can be translated.

A failed turn's error is plain text, because programs read it in `results.jsonl` and older records
hold it so. The tables `error` and `engine` have the sentences that it can be made of.
"""

import re
from functools import cache
from string import Formatter

from loadeval.messages.formatting import parse_duration
from loadeval.messages.phrase import Phrase, Text, Value, catalogue, phrase

_ERROR_TABLES = ("error", "engine")
_KIND_AND_DETAIL = re.compile(r"([a-z]+(?:_[a-z\d]+)*)(?:: (.+))?", re.DOTALL)
# These catch a number, by the format of its field. Any other field is caught as text.
_NUMBER_PATTERNS = {"duration": r"\d[\d.e+-]*[dhms](?: \d+[hms])?", ".0f": r"-?\d+"}
# A target's own words could nest without end.
_MOST_NESTED = 4


def error_phrase(error: Text) -> Text:
    """What a target or a library said stays as it is."""
    return _recognised(error, _ERROR_TABLES, _MOST_NESTED) if isinstance(error, str) else error


def recognised(english: str, table: str) -> Text:
    """The first entry of the table that matches the whole sentence, or else the sentence."""
    return _recognised(english, (table,), _MOST_NESTED)


def _recognised(english: str, tables: tuple[str, ...], depth: int) -> Text:
    if not depth:
        return english
    for code, pattern, formats in _patterns(tables):
        if found := pattern.fullmatch(english):
            values: dict[str, Value] = {}
            for name, text in found.groupdict().items():
                if name == "cause":
                    values[name] = _recognised(text, tables, depth - 1)
                elif formats[name] in _NUMBER_PATTERNS:
                    is_duration = formats[name] == "duration"
                    values[name] = parse_duration(text) if is_duration else float(text)
                else:
                    values[name] = text
            return Phrase(code, values)
    found = _KIND_AND_DETAIL.fullmatch(english) if tables == _ERROR_TABLES else None
    if not found or not (
        found[1] in catalogue()["outcome"] or found[1].startswith(("http_", "grpc_"))
    ):
        return english
    if not found[2]:
        return phrase("line.outcome", name=found[1])
    return phrase("line.error", kind=found[1], cause=_recognised(found[2], tables, depth - 1))


@cache
def _patterns(tables: tuple[str, ...]) -> list[tuple[str, re.Pattern[str], dict[str, str]]]:
    patterns = []
    for table in tables:
        for name, (english, _) in catalogue()[table].items():
            pattern, formats = "", {}
            for literal, field, spec, _conversion in Formatter().parse(english):
                pattern += re.escape(literal)
                if field:
                    formats[field] = spec or ""
                    pattern += f"(?P<{field}>{_NUMBER_PATTERNS.get(formats[field], '.*?')})"
            patterns.append((f"{table}.{name}", re.compile(pattern, re.DOTALL), formats))
    return patterns
