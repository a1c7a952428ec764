"""For each stream, the request that carries a message and the mapping that reads its reply."""

from typing import Any

from loadeval.core.template import Body, Placeholders
from loadeval.scenario.root import Scenario
from loadeval.scenario.suite import Suite
from loadeval.scenario.target import MappedTarget
from loadeval.targets.mapping import ReplyMapping


class Route:
    def __init__(self, scenario: Scenario, suite: Suite | None) -> None:
        target = scenario.target
        assert isinstance(target, MappedTarget)
        self.suite = suite
        self.place = f"suite '{suite.name}'" if suite else "target"
        self.placeholders = Placeholders(scenario.captured)
        # As the scenario gives them; None where it does not.
        self.request = suite.request if suite and suite.request is not None else target.request
        self.reply = scenario.reply_paths(suite)
        template = _default_request(suite) if self.request is None else self.request
        self.body = Body(template, self.placeholders, f"{self.place}: request")
        self.mapping = ReplyMapping(self.reply, batch=bool(suite and suite.batch > 1))
        self.read = self.mapping.read


def build_routes(scenario: Scenario) -> dict[str, Route]:
    suites = {suite.name: suite for suite in scenario.suites}
    return {stream: Route(scenario, suites.get(stream)) for stream in scenario.weights}


def _default_request(suite: Suite | None) -> dict[str, Any]:
    if suite and suite.batch > 1:
        return {"session": "{session}", "texts": "{texts}"}
    pair = {"text2": "{text2}"} if suite and suite.function == "similarity" else {}
    return {"session": "{session}", "text": "{text}", **pair}
