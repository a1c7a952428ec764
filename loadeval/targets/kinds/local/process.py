"""`kind: process`: any program that answers a line with a line, among its log lines."""

import re
from functools import partial

from loadeval.core.conversation import Conversation, Reply
from loadeval.core.meter import Meter
from loadeval.core.template import as_text
from loadeval.scenario.local import ProcessTarget
from loadeval.scenario.root import Scenario
from loadeval.targets.framing.log_lines import LogLineFilter, starts_as_json
from loadeval.targets.kinds.local.target import EngineTarget, LineRoute
from loadeval.targets.kinds.route import RouteSpec, build_routes
from loadeval.targets.mapping import own_name_paths
from loadeval.targets.reply.needs import main_field
from loadeval.targets.transport.errors import too_large


class Process(EngineTarget):
    def __init__(self, scenario: Scenario, meter: Meter) -> None:
        spec = scenario.target
        assert isinstance(spec, ProcessTarget)
        routes = build_routes(
            scenario, partial(_PlainRoute if spec.plain else _JsonRoute, spec), not spec.plain
        )
        super().__init__(scenario, meter, spec.command, routes)


class _PlainRoute(LineRoute):
    every_line_answers = True

    def __init__(self, target: ProcessTarget, spec: RouteSpec) -> None:
        is_pair = spec.suite and spec.suite.function == "similarity"
        spec.request = spec.request or ("{text}\t{text2}" if is_pair else "{text}")
        spec.reply_paths = spec.reply_paths or {main_field(spec.suite): "@"}
        super().__init__(spec)
        self._max_bytes = target.max_reply_bytes
        self._log_filter = LogLineFilter(target.log)

    def request_line(self, conversation: Conversation) -> bytes:
        # A line break in a text would make two requests of it.
        return " ".join(as_text(self.body.document(conversation)).splitlines()).encode() + b"\n"

    def read_line(self, line: bytes, ended_ns: int) -> Reply | None:
        if len(line) > self._max_bytes:
            raise too_large(self._max_bytes)
        return None if self._log_filter.is_declared_log(line) else self.read(line, ended_ns)


class _JsonRoute(LineRoute):
    def __init__(self, target: ProcessTarget, spec: RouteSpec) -> None:
        super().__init__(spec)
        self._max_bytes = target.max_reply_bytes
        self._log_filter = LogLineFilter(target.log)
        # A line with one of these keys is an answer, even if the value is null.
        self._answer_keys = {
            _first_key(path)
            for name, path in (spec.reply_paths or own_name_paths()).items()
            if name not in ("error", "session")
        }

    def read_line(self, line: bytes, ended_ns: int) -> Reply | None:
        if len(line) > self._max_bytes:
            if starts_as_json(line):
                raise too_large(self._max_bytes)
            return None
        # A progress bar ends in a carriage return, and so shares its line with what follows.
        line = line.strip().rpartition(b"\r")[2]
        if (document := self._log_filter.document_in(line)) is None:
            return None
        reply = self.read(line, ended_ns)
        fields = document if isinstance(document, dict) else {}
        is_answer = (
            not self._answer_keys.isdisjoint(fields)
            or fields.get("error")
            or reply.error
            or any(unread.is_needed for unread in reply.unread)
            or not reply.is_empty()
            or not document  # Nothing logs `{}`, so that is an empty answer.
        )
        return reply if is_answer else None


def _first_key(path: str) -> str:
    return re.split(r"[.\[ |]", path)[0].strip('"')
