"""Tells an engine's replies from the log lines on the same pipe.

A log line taken for a reply would put every later answer one turn late, so doubt means log.
"""

import re
from typing import Any

from loadeval.core.conversation import REPLY_FIELDS, Reply
from loadeval.core.errors import TurnError
from loadeval.targets.mapping import parse_json
from loadeval.targets.route import Route

_JSON_START = re.compile(rb'\s*(\{\s*["}]|\[\s*[\[\]{"]|")')
_LEVEL_KEYS = frozenset({"level", "levelname", "lvl", "severity", "log.level", "log_level"})
_LEVEL = re.compile(r"trace|debug|info|notice|warn(ing)?|err(or)?|critical|fatal|panic", re.I)


def starts_as_json(line: bytes) -> bool:
    return bool(_JSON_START.match(line))


def _is_log_record(document: dict[str, Any]) -> bool:
    if any(_LEVEL.fullmatch(str(document[key])) for key in _LEVEL_KEYS & document.keys()):
        return True
    return "msg" in document and "level" in document  # pino and bunyan number their levels


class ReplyFilter:
    def __init__(self, route: Route, log: str | None) -> None:
        self._route = route
        self._log = re.compile(log) if log else None
        paths = route.reply or {name: name for name in REPLY_FIELDS}
        # The keys that the mapping starts from. With one of these, even null is an answer.
        self._keys = {
            re.split(r"[.\[ |]", path)[0].strip('"')
            for name, path in paths.items()
            if name not in ("error", "session")
        }

    def read(self, line: bytes, ended_ns: int) -> Reply | None:
        """None for a log line."""
        if not starts_as_json(line) or (
            self._log and self._log.search(line.decode(errors="replace"))
        ):
            return None
        try:
            document = parse_json(line)
        except TurnError:
            if line.startswith(b'{"') and line.endswith(b"}"):  # with NaN or bad UTF-8 in it
                raise
            return None
        fields = document if isinstance(document, dict) else {}
        if _is_log_record(fields):
            return None
        reply = self._route.read(line, ended_ns)
        named = fields.get("error") or not self._keys.isdisjoint(fields)
        return reply if named or reply.error or not reply.is_empty() or not document else None
