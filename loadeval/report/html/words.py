"""A page's words, in one language. Templates know this as `t`."""

from loadeval.messages.formatting import Language, format_bytes, format_duration
from loadeval.messages.phrase import Phrase, Text, Value, name_of, render


class Words:
    def __init__(self, lang: Language) -> None:
        self.lang = lang

    def __call__(self, code: str, /, **values: Value) -> str:
        """The catalogue's entry `table.name`, filled in."""
        return render(Phrase(code, values), self.lang)

    def say(self, text: Text) -> str:
        return render(text, self.lang)

    def size(self, count: float) -> str:
        return format_bytes(count, self.lang)

    def of(self, table: str, code: str) -> str:
        return name_of(table, code, self.lang)

    def duration(self, seconds: float) -> str:
        return format_duration(seconds, self.lang)
