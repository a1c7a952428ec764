"""A page's words. Each entry of words/*.toml is a pair: English, then Chinese."""

import tomllib
from functools import cache
from pathlib import Path

from loadeval.core.formatting import format_duration

LANGUAGES = ("en", "zh")
_CHINESE_UNITS = str.maketrans({"d": "天", "h": "小时", "m": "分", "s": "秒", " ": ""})


@cache
def catalogue() -> dict[str, dict[str, list[str]]]:
    tables: dict[str, dict[str, list[str]]] = {}
    for path in sorted(Path(__file__).parent.glob("*.toml")):
        tables |= tomllib.loads(path.read_text("utf-8"))
    return tables


class Words:
    def __init__(self, lang: str) -> None:
        self.lang = lang
        self._place = LANGUAGES.index(lang)

    def __call__(self, key: str, /, **values: object) -> str:
        """The entry `table.name`, filled in."""
        table, name = key.split(".")
        return catalogue()[table][name][self._place].format(**values)

    def of(self, table: str, code: str) -> str:
        """The name of a code, or the code itself where it is the user's own."""
        pair = catalogue()[table].get(code)
        return pair[self._place] if pair else code

    def duration(self, seconds: float) -> str:
        return self.spelt(format_duration(seconds))

    def spelt(self, duration: str) -> str:
        """A duration that `format_value` wrote."""
        if self.lang == "en":
            return duration
        return duration.translate(_CHINESE_UNITS) + ("钟" if duration.endswith("m") else "")
