"""One workload's request, the second request that fetches its reply, and how that is read."""

from urllib.parse import urljoin

from loadeval.scenario.placeholders import placeholders_in
from loadeval.scenario.target import HttpTarget
from loadeval.targets.kinds.route import RouteSpec
from loadeval.targets.kinds.websocket.route import FramedRoute
from loadeval.targets.path import compile_optional_path


class ReceiveRoute(FramedRoute):
    def __init__(self, target: HttpTarget, spec: RouteSpec) -> None:
        keys = target.receive
        assert keys
        super().__init__(keys, spec, target.max_reply_bytes)
        self.messages_in = compile_optional_path(keys.messages)
        self.id_in = compile_optional_path(keys.id)
        accept = {"Accept": "text/event-stream"} if keys.stream and not target.stream else {}
        url = urljoin(spec.url(target.url), keys.url or "")
        self.endpoint = spec.endpoint("GET", url, accept | target.headers, None)
        # The URL of such a stream is not known, or not served, until the request has been answered.
        per_turn = {"turn", *target.capture, *(["session"] if self.server_issues_session else [])}
        self.stream_follows_request = not per_turn.isdisjoint(placeholders_in(url))
        # Whether a poll gives a message again after it has been read. None is not yet known.
        self.polls_repeat: bool | None = False if keys.id or keys.turn else None
