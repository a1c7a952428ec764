"""Finds the phrase for a sentence that format 1 stored in English, so that it can be translated."""

import re
from functools import cache
from string import Formatter
from typing import NamedTuple

from loadeval.messages.formatting import parse_duration
from loadeval.messages.phrase import Phrase, Text, Value, catalogue

_TABLE = "format1"
_DURATION = r"\d[\d.e+-]*[dhms](?: \d+[hms])?"


class _Sentence(NamedTuple):
    code: str
    pattern: re.Pattern[str]
    durations: set[str]  # These are the names of the fields that hold a duration.


def phrase_for(english: str, is_cause: bool = False) -> Text:
    """The first phrase that matches the whole sentence, or else the sentence as it is."""
    for sentence in _sentences():
        if found := sentence.pattern.fullmatch(english):
            values: dict[str, Value] = dict(found.groupdict())
            for name in sentence.durations:
                values[name] = parse_duration(found[name])
            if "cause" in values and not is_cause:
                values["cause"] = phrase_for(found["cause"], is_cause=True)
            return Phrase(sentence.code, values)
    return english


@cache
def _sentences() -> list[_Sentence]:
    sentences = []
    for name, (english, _) in catalogue()[_TABLE].items():
        pattern, durations = "", set()
        for literal, field, spec, _conversion in Formatter().parse(english):
            pattern += re.escape(literal)
            if field and spec == "duration":
                durations.add(field)
                pattern += f"(?P<{field}>{_DURATION})"
            elif field:
                pattern += f"(?P<{field}>.*?)"
        sentences.append(_Sentence(f"{_TABLE}.{name}", re.compile(pattern, re.DOTALL), durations))
    return sentences
