"""Builds one workload's requests as the scenario asks, and knows how to read their replies."""

from collections.abc import Callable, Sequence
from typing import Any

from loadeval.core.conversation import Conversation, Reply
from loadeval.core.meter import Meter
from loadeval.core.template import as_text
from loadeval.scenario.protocols import NamedTarget
from loadeval.scenario.stream import EventStream
from loadeval.scenario.target import HttpTarget, answer_paths
from loadeval.targets.kinds.http.details import Capture, DetailPaths
from loadeval.targets.kinds.http.dialect import StreamDialect
from loadeval.targets.kinds.merging import MergingMapping
from loadeval.targets.kinds.model.endings import token_limit_in
from loadeval.targets.kinds.model.interpreter import AnswerInterpreter, ParsedCall
from loadeval.targets.kinds.route import MappedRoute, RouteSpec
from loadeval.targets.transport.request import CONTENT_TYPES, Request, form_encoded

_METHODS_WITHOUT_BODY = ("GET", "HEAD", "DELETE")
_CONTENT_TYPES = CONTENT_TYPES | {"text": "text/plain; charset=utf-8"}
# A server that invents a name for each call must not fill the tester's memory.
_MOST_TOOLS = 1000


class HttpRoute(MappedRoute):
    def __init__(self, meter: Meter, spec: RouteSpec) -> None:
        target = spec.target
        assert isinstance(target, HttpTarget)
        self.target, self.is_named = target, isinstance(target, NamedTarget)
        # A limit that only a data file sets is not one that the scenario asked for.
        self.token_limit = token_limit_in(spec.request)
        is_bare_text = target.body == "text" and target.request is None
        spec.request = "{text}" if is_bare_text else target.request
        super().__init__(spec)
        self.capture = Capture(target.capture, meter) if target.capture else None
        self._prepare_reading(spec)
        usually_has_no_body = target.method.upper() in _METHODS_WITHOUT_BODY
        self._form_in_query = usually_has_no_body and target.body == "form"
        self.encode_body: Callable[[Conversation], bytes] = self.body.json
        content_type: str | None = _CONTENT_TYPES[target.body]
        if self._form_in_query or (usually_has_no_body and spec.request is None):
            self.encode_body, content_type = lambda _: b"", None
        elif target.body == "form":
            self.encode_body = lambda conversation: self._form(conversation).encode()
        elif target.body == "text":
            self.encode_body = lambda conversation: as_text(
                self.body.document(conversation)
            ).encode()
        url = spec.url(target.url)
        self.endpoint = spec.endpoint(target.method, url, target.headers, content_type)
        # Where this is set, a turn need not call `request`.
        self.constant_request: Request | None = None
        self.request: Callable[[Conversation], Request] = self._adjusted_request
        if not (self._form_in_query or self.server_issues_session):
            self.constant_request, self.request = self.endpoint.constant, self.endpoint.request

    def _prepare_reading(self, spec: RouteSpec) -> None:
        target, suite, dialogues = self.target, spec.suite, spec.scenario.dialogues
        paths, fields = spec.all_paths, spec.reply_paths
        if self.is_named:
            fields = answer_paths(paths)
            self.server_issues_session = "session" in paths
        self.merging = MergingMapping(fields, spec.reader)
        # A protocol's own keys, such as `text` and `done`, are no fields of the answer.
        self.find_fields = self.merging.update if fields or not self.is_named else None
        self._maps_done = "done" in (fields or ()) and not self.is_named

        stream = target.stream if isinstance(target.stream, EventStream) else EventStream(error="")
        self.streams = (
            bool(target.stream) and getattr(spec.scenario.target, "stream", None) is not False
        )
        self.dialect = StreamDialect(stream, "error" in fields if fields else not self.is_named)
        self.detail_paths = details = DetailPaths(paths)
        self.counts_tokens = bool(details.tokens)
        self.reads_more_than_text = any(
            (self.capture, details.tokens, details.finish_reason, details.tool_calls)
        ) or any((stream.replace, stream.part, stream.whole, stream.reasoning, stream.unfinished))

        self._offers_tools = isinstance(spec.request, dict) and bool(spec.request.get("tools"))
        self._interpreter = AnswerInterpreter(
            spec.reply_paths, spec.reader, suite.function if suite else "", self._offers_tools
        )
        self._is_suite = suite is not None
        self._slot_names = dialogues.slots if dialogues else None
        self._tools_with_slots = set(target.final_tools)
        has_own_slots = "slots" in paths or bool(
            dialogues and dialogues.patterns and dialogues.patterns.slots
        )
        self.carries_slots = bool(self.is_named or details.tool_calls) and not has_own_slots

    def reply_of(
        self,
        conversation: Conversation,
        mapped: Reply | None,
        text: str,
        calls: Sequence[ParsedCall],
        found: dict[str, Any],
    ) -> Reply:
        """`mapped` is from a body that came whole, and `found` from the events."""
        if self.dialect.done_ends_stream and not self._maps_done:
            found.pop("done", None)
        calls = [self._without_other_arguments(call, conversation) for call in calls]
        if self.is_named:
            reply = self._interpreter.read(text, calls, conversation.task)
        else:
            reply = mapped or self.reader.read(found)
            reply.text = reply.text or text or None
            if calls:
                self._interpreter.read_calls(calls, reply)
        if calls and not any(call.arguments for call in calls):
            reply.slots = reply.slots or None
        if self.is_named and found:
            self.reader.fill(reply, {k: v for k, v in found.items() if getattr(reply, k) is None})
        return reply

    def _without_other_arguments(self, call: ParsedCall, conversation: Conversation) -> ParsedCall:
        """An agent has tools of its own, such as a search, whose arguments are not the slots."""
        if self._is_suite or self._offers_tools or call.name in self._tools_with_slots:
            return call
        slots = {name.casefold() for name in self._slot_names or conversation.task}
        if slots and slots <= set(map(str.casefold, call.arguments)):
            if len(self._tools_with_slots) < _MOST_TOOLS:
                self._tools_with_slots.add(call.name)
            return call
        return ParsedCall(call.name, {})

    def _adjusted_request(self, conversation: Conversation) -> Request:
        if self.server_issues_session and conversation.turn == 1:
            conversation.session = ""  # The server has yet to issue it.
        request = self.endpoint.request(conversation)
        return request.with_query(self._form(conversation)) if self._form_in_query else request

    def _form(self, conversation: Conversation) -> str:
        return form_encoded(self.body.document(conversation))
