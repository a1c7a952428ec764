"""A watch's `select`: conditions on labels, written as in Prometheus."""

import json
import re
from typing import NamedTuple

QUOTED = r'"((?:[^"\\]|\\.)*)"'
_MATCHER = re.compile(rf"\s*([A-Za-z_][A-Za-z0-9_]*)\s*(=~|!~|!=|=)\s*{QUOTED}\s*(?:,\s*|\Z)")
_ESCAPES = {r"\\": "\\", r"\"": '"', r"\n": "\n"}


class Matcher(NamedTuple):
    label: str
    operator: str
    value: str

    def __str__(self) -> str:
        """As PromQL. The value is quoted anew, so nothing in it can end the string."""
        return f"{self.label}{self.operator}{json.dumps(self.value, ensure_ascii=False)}"

    @property
    def is_pattern(self) -> bool:
        return self.operator.endswith("~")

    def accepts(self, found: str) -> bool:
        is_alike = bool(re.fullmatch(self.value, found)) if self.is_pattern else found == self.value
        return is_alike != self.operator.startswith("!")


def parse_select(written: str) -> list[Matcher]:
    rest = written.strip()
    if rest.startswith("{") and rest.endswith("}"):
        rest = rest[1:-1]
    matchers = []
    while found := _MATCHER.match(rest):
        matchers.append(Matcher(found[1], found[2], unescaped(found[3])))
        rest = rest[found.end() :]
    if rest or not matchers or any(matcher.label == "__name__" for matcher in matchers):
        raise ValueError(
            "select takes labels only, and no series or query; write it like "
            'namespace="cs", container="bot"'
        )
    return matchers


def unescaped(quoted: str) -> str:
    r"""The text between a label's quotes. Other escapes, such as a pattern's `\d`, are kept."""
    return re.sub(r"\\.", lambda found: _ESCAPES.get(found[0], found[0]), quoted)
