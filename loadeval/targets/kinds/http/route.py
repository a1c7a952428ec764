"""Builds one workload's requests, in the method and encoding that the scenario asks for."""

from collections.abc import Callable

from loadeval.core.conversation import Conversation
from loadeval.scenario.target import HttpTarget
from loadeval.targets.kinds.merging import MergingMapping
from loadeval.targets.kinds.route import MappedRoute, RouteSpec
from loadeval.targets.transport.request import CONTENT_TYPES, Request, form_encoded

_METHODS_WITHOUT_BODY = ("GET", "HEAD", "DELETE")


class HttpRoute(MappedRoute):
    def __init__(self, target: HttpTarget, spec: RouteSpec) -> None:
        super().__init__(spec)
        usually_has_no_body = target.method.upper() in _METHODS_WITHOUT_BODY
        self._form_in_query = usually_has_no_body and target.body == "form"
        self.encode_body: Callable[[Conversation], bytes] = self.body.json
        content_type: str | None = CONTENT_TYPES[target.body]
        if self._form_in_query or (usually_has_no_body and spec.request is None):
            self.encode_body, content_type = lambda _: b"", None
        elif target.body == "form":
            self.encode_body = lambda conversation: self._form(conversation).encode()
        url = spec.url(target.url)
        self.endpoint = spec.endpoint(target.method, url, target.headers, content_type)
        # Where this is set, a turn need not call `request`.
        self.constant_request: Request | None = None
        if not (self._form_in_query or self.server_issues_session):
            self.constant_request = self.endpoint.constant
        self.merging = MergingMapping(spec.reply_paths, spec.reader)

    def request(self, conversation: Conversation) -> Request:
        if self.server_issues_session and conversation.turn == 1:
            conversation.session = ""  # The server has yet to issue it.
        request = self.endpoint.request(conversation)
        return request.with_query(self._form(conversation)) if self._form_in_query else request

    def _form(self, conversation: Conversation) -> str:
        return form_encoded(self.body.document(conversation))
