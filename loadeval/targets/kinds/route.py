"""A route says where one workload's messages go, in what request, and how replies are read.

A suite may override the target's `url`, `request` and `reply`. `RouteSpec` settles that, and each
kind makes its own route from one.
"""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar
from urllib.parse import urljoin, urlsplit

from loadeval.core.errors import InputError
from loadeval.core.template import Body, Placeholders
from loadeval.scenario.placeholders import placeholders_in
from loadeval.scenario.protocols import NamedTarget
from loadeval.scenario.root import Scenario
from loadeval.scenario.suite import Suite
from loadeval.scenario.target import DETAIL_FIELDS, HttpTarget, MappedTarget
from loadeval.targets.kinds.history import HistoryWriter
from loadeval.targets.mapping import ReplyMapping
from loadeval.targets.reply.reader import ReplyReader
from loadeval.targets.transport.request import CONTENT_TYPES, Endpoint

RouteT = TypeVar("RouteT")


class RouteSpec:
    """What the scenario says about one workload's requests. The dialogues have no `suite`."""

    def __init__(self, scenario: Scenario, suite: Suite | None) -> None:
        target = scenario.target
        assert isinstance(target, MappedTarget)
        self.suite = suite
        self.place = f"suite '{suite.name}'" if suite else "target"  # Errors begin with this.
        # These two are None where the scenario does not give them.
        self.request = suite.request if suite and suite.request is not None else target.request
        self.reply_paths = scenario.reply_paths(suite)
        self.reader = ReplyReader(scenario, suite)
        self.scenario = scenario
        if isinstance(target, HttpTarget):
            target = target.in_full(
                self.added_keys() if isinstance(target, NamedTarget) else self.request
            )
        # These include the paths to token counts and the like, which a suite need not repeat.
        self.all_paths = (target.reply or {}) | ((suite and suite.reply) or {})
        details = self.all_paths.keys() & DETAIL_FIELDS
        if details and not isinstance(target, HttpTarget):
            raise InputError(f"{self.place}: kind {target.kind} takes no reply.{min(details)}")
        self.target = target  # It has what a named kind's data file adds.
        issued = target.capture if isinstance(target, HttpTarget) else {}
        self.placeholders = Placeholders(scenario.captured, issued=issued)
        self.placeholders.history = HistoryWriter(target.history, self.placeholders).messages
        if "callback" in placeholders_in((target, self.request)) and not target.takes_callbacks:
            raise InputError(f"{self.place}: {{callback}} needs receive.listen")

    def url(self, target_url: str) -> str:
        return urljoin(target_url, self.suite.url) if self.suite and self.suite.url else target_url

    def url_below(self, target_url: str, path: str, usual_path: str, query: str = "") -> str:
        """`path` below the URL, which the user may have written with `usual_path` at its end."""
        parts = urlsplit(self.url(target_url))
        root = parts.path.rstrip("/").removesuffix(usual_path).removesuffix(path)
        query = "&".join(filter(None, (parts.query, query)))
        return parts._replace(path=root + path, query=query).geturl()

    def endpoint(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        content_type: str | None = CONTENT_TYPES["json"],
    ) -> Endpoint:
        return Endpoint(method, url, headers, self.placeholders, self.place, content_type)

    def body(self, template: Any, source: str = "request") -> Body:
        """`source` names the scenario's keys that the template came from."""
        return Body(template, self.placeholders, f"{self.place}: {source}")

    def added_keys(self) -> dict[str, Any]:
        """The `request`, for a kind that builds its own requests and only adds this to them."""
        if not isinstance(self.request, dict | None):
            raise InputError(f"{self.place}: request must be keys and values")
        return self.request or {}


def build_routes(
    scenario: Scenario, make_route: Callable[[RouteSpec], RouteT], takes_batches: bool = True
) -> dict[str, RouteT]:
    """A route for each workload, by the workload's name."""
    for suite in scenario.suites:
        if suite.batch > 1 and not takes_batches:
            raise InputError(f"suite '{suite.name}': kind {scenario.target.kind} takes no batches")
    suites = {suite.name: suite for suite in scenario.suites}
    return {name: make_route(RouteSpec(scenario, suites.get(name))) for name in scenario.weights}


class MappedRoute:
    """The route of a kind whose requests and replies the scenario describes in full."""

    def __init__(self, spec: RouteSpec) -> None:
        is_batch = bool(spec.suite and spec.suite.batch > 1)
        self.body = spec.body(
            _default_request(spec.suite) if spec.request is None else spec.request
        )
        self.read = ReplyMapping(spec.reply_paths, is_batch, spec.reader).read
        self.reader = spec.reader
        self.server_issues_session = "session" in (spec.reply_paths or ())


def _default_request(suite: Suite | None) -> dict[str, str]:
    if suite and suite.batch > 1:
        return {"session": "{session}", "texts": "{texts}"}
    if suite and suite.function == "similarity":
        return {"session": "{session}", "text": "{text}", "text2": "{text2}"}
    return {"session": "{session}", "text": "{text}"}
