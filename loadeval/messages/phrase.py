"""A sentence held as a code and its values, so that it can be rendered in either language.

The code `run.worker_lost` names the entry `worker_lost` of the table `run`, in one of the files of
`catalogue/`. An entry is a pair of templates: English, then Chinese. A template's field says how
its value is written:

    {name}             text as it is, a phrase in the same language, or a list of either
    {count:number}     also amount, percent, bytes and duration; see formatting.py
    {kind:@event}      the entry of that name in the table `event`, or else the text itself
    {reason:clause}    a phrase that goes on from a comma, and so starts in lower case
    {parts:commas}     a list of clauses; also semicolons and sentences
    {count:is|are}     the first wording for one, and else the second; either may hold a number
    {share:.1%}        any of Python's own formats
"""

import re
import tomllib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from string import Formatter
from typing import Any

from msgspec import Struct

from loadeval.messages.formatting import (
    LANGUAGES,
    Language,
    amount,
    format_bytes,
    format_duration,
    number,
    percent,
)

_NUMBER_FORMATS: dict[str, Callable[[float], str]] = {
    "number": number,
    "amount": amount,
    "percent": percent,
}
_HAN = "[\u4e00-\u9fff]"
_NEEDS_SPACE = re.compile(f"{_HAN}[A-Za-z0-9]|[A-Za-z0-9%]{_HAN}")
_NEEDS_NO_SPACE = re.compile(f"{_HAN} {_HAN}")
_FIELD_WITH_FORMAT = re.compile(r"\{(\w+):([^{}|]+)\}")
_LIST_SEPARATORS = {"en": ", ", "zh": "、"}
_CLAUSE_SEPARATORS = {
    "commas": {"en": ", ", "zh": "，"},
    "semicolons": {"en": "; ", "zh": "；"},
    "sentences": {"en": " ", "zh": ""},
}


class Phrase(Struct, frozen=True, omit_defaults=True):
    """The record holds phrases, so a released code must keep its entry and its fields."""

    code: str
    values: "dict[str, Value]" = {}

    def __str__(self) -> str:
        return render(self, "en")


# Plain text is what no language can change: a name, a target's words, the system's own error.
Text = Phrase | str
Value = Phrase | str | float | list[Text]


def phrase(code: str, /, **values: Value) -> Phrase:
    return Phrase(code, values)


def render(text: Text, lang: Language, in_utc: bool = False) -> str:
    if isinstance(text, str):
        return text
    code = "time.utc" if in_utc and text.code == "time.local" else text.code
    return _Renderer(lang, in_utc).fill(template_of(code, lang), text.values)


def render_values(text: Phrase, lang: Language) -> dict[str, str]:
    """Each of a phrase's values, written as its sentence writes it."""
    renderer = _Renderer(lang)
    formats = dict(_FIELD_WITH_FORMAT.findall(template_of(text.code, lang)))
    return {
        name: renderer.format_field(value, formats.get(name, ""))
        for name, value in text.values.items()
    }


def name_of(table: str, code: str, lang: Language) -> str:
    """The name of a code, or the code itself where it is the user's own."""
    return template_of(f"{table}.{code}", lang) if code in catalogue()[table] else code


def map_texts(text: Text, change: Callable[[str], str]) -> Text:
    """Applies `change` to all plain text inside, which is where a secret could be."""
    if isinstance(text, str):
        return change(text)

    def changed(value: Value) -> Value:
        if isinstance(value, list):
            return [map_texts(item, change) for item in value]
        return map_texts(value, change) if isinstance(value, Phrase | str) else value

    return Phrase(text.code, {name: changed(value) for name, value in text.values.items()})


def template_of(code: str, lang: Language) -> str:
    table, _, name = code.partition(".")
    return catalogue()[table][name][LANGUAGES.index(lang)]


@cache
def catalogue() -> dict[str, dict[str, list[str]]]:
    tables: dict[str, dict[str, list[str]]] = {}
    for path in sorted(Path(__file__).with_name("catalogue").glob("*.toml")):
        tables |= tomllib.loads(path.read_text("utf-8"))
    return tables


def _spaced(left: str, right: str, at_name: bool) -> str:
    """Chinese has a space beside a Latin word or a number, and none between its own words.

    A user's name for something keeps the spaces that the template puts round it.
    """
    if _NEEDS_SPACE.fullmatch(left[-1:] + right[:1]):
        return f"{left} {right}"
    if at_name:
        return left + right
    if _NEEDS_NO_SPACE.fullmatch(left[-2:] + right[:1]):
        return left[:-1] + right
    if _NEEDS_NO_SPACE.fullmatch(left[-1:] + right[:2]):
        return left + right[1:]
    return left + right


class _Renderer(Formatter):
    def __init__(self, lang: Language, in_utc: bool = False) -> None:
        self._lang, self._in_utc = lang, in_utc

    def fill(self, template: str, values: dict[str, Value]) -> str:
        if self._lang == "en":
            return self.vformat(template, (), values)
        # A value may begin or end in either script, so a template cannot know where spaces go.
        text, is_name = "", False
        for literal, name, spec, _ in self.parse(template):
            text = _spaced(text, literal, is_name)
            if name:
                is_name = not spec and not isinstance(values[name], Phrase)
                text = _spaced(text, self.format_field(values[name], spec or ""), is_name)
        return text

    def format_field(self, value: Any, format_spec: str) -> str:
        if "|" in format_spec:
            written = amount(value) if isinstance(value, int | float) else str(value)
            return format_spec.split("|")[written.lstrip("+-") != "1"]
        if format_spec in _CLAUSE_SEPARATORS:
            separator = _CLAUSE_SEPARATORS[format_spec][self._lang]
            return separator.join(self.format_field(item, "") for item in value)
        if isinstance(value, list):
            items = (self.format_field(item, format_spec) for item in value)
            return _LIST_SEPARATORS[self._lang].join(items)
        if isinstance(value, Phrase):
            text = render(value, self._lang, self._in_utc)
            return text[:1].lower() + text[1:] if format_spec == "clause" else text
        if format_spec.startswith("@"):
            return name_of(format_spec[1:], value, self._lang)
        if format_spec == "duration":
            return format_duration(value, self._lang)
        if format_spec == "bytes":
            return format_bytes(value, self._lang)
        if format_spec in _NUMBER_FORMATS:
            return _NUMBER_FORMATS[format_spec](value)
        return format(value, format_spec)
