"""Tells the lines that may end an engine's turn from the log lines on the same pipe.

A log line taken for a reply would put every later answer one turn late, so doubt means log.
"""

import re
from contextlib import suppress
from typing import Any

from loadeval.core.errors import TurnError
from loadeval.core.patterns import PatternTimeout, UserPattern
from loadeval.targets.mapping import parse_json

# This rules out lines such as `[INFO] ...`, `[1, 2]` and Python's `{'a': 1}`.
_JSON_START = re.compile(rb'\s*(\{\s*["}]|\[\s*[\[\]{"]|")')
_LEVEL_KEYS = frozenset({"level", "levelname", "lvl", "severity", "log.level", "log_level"})
_LEVEL = re.compile(r"trace|debug|info|notice|warn(ing)?|err(or)?|critical|fatal|panic", re.I)


def starts_as_json(line: bytes) -> bool:
    return bool(_JSON_START.match(line))


class LogLineFilter:
    def __init__(self, log_pattern: str | None) -> None:
        self._log_pattern = UserPattern(log_pattern, "target.log") if log_pattern else None

    def is_declared_log(self, line: bytes) -> bool:
        with suppress(PatternTimeout):
            pattern = self._log_pattern
            return bool(pattern and pattern.search(line.decode(errors="replace")))
        return False

    def document_in(self, line: bytes) -> Any:
        """The line's JSON, or None for a log line."""
        if not starts_as_json(line) or self.is_declared_log(line):
            return None
        try:
            document = parse_json(line)
        except TurnError:
            # A line with the outline of an object is a reply, with NaN or bad UTF-8 in it.
            if line.startswith(b'{"') and line.endswith(b"}"):
                raise
            return None
        return None if isinstance(document, dict) and _is_log_record(document) else document


def _is_log_record(document: dict[str, Any]) -> bool:
    if any(_LEVEL.fullmatch(str(document[key])) for key in _LEVEL_KEYS & document.keys()):
        return True
    return "msg" in document and "level" in document  # pino and bunyan number their levels.
