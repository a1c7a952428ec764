"""`kind: http`: any service that takes a request per turn and answers in JSON."""

from collections.abc import Callable
from urllib.parse import urljoin

from loadeval.core.conversation import Conversation, Reply
from loadeval.core.meter import Meter
from loadeval.core.template import as_text
from loadeval.scenario.root import Scenario
from loadeval.scenario.target import HttpTarget
from loadeval.targets.base import Channel, Target
from loadeval.targets.route import Route, build_routes
from loadeval.targets.transport.agent import Web, WebChannel
from loadeval.targets.transport.request import CONTENT_TYPES, Endpoint, Request, form_encoded


class HttpRoute:
    def __init__(self, target: HttpTarget, route: Route) -> None:
        url = (
            urljoin(target.url, route.suite.url) if route.suite and route.suite.url else target.url
        )
        bare = target.method.upper() in ("GET", "HEAD", "DELETE")
        self._in_query = bare and target.body == "form"
        self._document = route.body.document
        self.encode: Callable[[Conversation], bytes] = route.body.json
        content_type: str | None = CONTENT_TYPES[target.body]
        if self._in_query or (bare and route.request is None):
            self.encode, content_type = lambda _: b"", None
        elif target.body == "form":
            self.encode = lambda conversation: form_encoded(self._document(conversation)).encode()
        self.endpoint = Endpoint(
            target.method, url, target.headers, route.placeholders, route.place, content_type
        )
        self.issues_session = "session" in (route.reply or ())
        self.constant = None if self._in_query or self.issues_session else self.endpoint.constant
        self.mapping, self.read = route.mapping, route.read

    def request(self, conversation: Conversation) -> Request:
        if self.issues_session and conversation.turn == 1:
            conversation.session = ""  # the server has yet to issue it
        request = self.endpoint.request(conversation)
        return (
            request.with_query(form_encoded(self._document(conversation)))
            if self._in_query
            else request
        )


class Http(Target):
    def __init__(self, scenario: Scenario, meter: Meter) -> None:
        target = scenario.target
        assert isinstance(target, HttpTarget)
        self.web = Web(scenario, meter)
        self.routes = {
            name: HttpRoute(target, route) for name, route in build_routes(scenario).items()
        }

    def channel(self) -> Channel:
        return HttpChannel(self)


class HttpChannel(WebChannel):
    def __init__(self, target: Http) -> None:
        super().__init__(target.web)
        self.routes = target.routes

    async def open(self, conversation: Conversation) -> None:
        for origin in {route.endpoint.origin for route in self.routes.values()}:
            await self.connect(origin)

    async def send(self, conversation: Conversation) -> Reply:
        route = self.routes[conversation.workload]
        request = route.constant or route.request(conversation)
        _, body, ended_ns = await self.fetch(conversation, request, route.encode(conversation))
        reply = route.read(body, ended_ns)
        if reply.session:
            conversation.session = as_text(reply.session)
        return reply
