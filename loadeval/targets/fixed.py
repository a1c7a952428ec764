"""What the kinds with a fixed protocol share: URLs below a root, and additions to a request."""

from typing import Any
from urllib.parse import urljoin, urlsplit

from loadeval.core.errors import InputError
from loadeval.scenario.root import Scenario
from loadeval.scenario.suite import Suite
from loadeval.scenario.target import NetworkTarget


def suites_by_workload(scenario: Scenario) -> dict[str, Suite | None]:
    """None stands for the dialogues."""
    for suite in scenario.suites:
        if suite.batch > 1:
            raise InputError(f"suite '{suite.name}': kind {scenario.target.kind} takes no batches")
    suites = {suite.name: suite for suite in scenario.suites}
    return {stream: suites.get(stream) for stream in scenario.weights}


def below(root: str, path: str, suite: Suite | None, usual: str, query: str = "") -> str:
    """`path` below the suite's or the target's URL, which may already end in the `usual` path."""
    parts = urlsplit(urljoin(root, suite.url) if suite and suite.url else root)
    start = parts.path.rstrip("/").removesuffix(usual).removesuffix(path)
    query = "&".join(filter(None, (parts.query, query)))
    return parts._replace(path=start + path, query=query).geturl()


def added_request(target: NetworkTarget, suite: Suite | None) -> dict[str, Any]:
    added = suite.request if suite and suite.request is not None else target.request or {}
    if not isinstance(added, dict):
        raise InputError(f"suite '{suite and suite.name}': request must be keys and values")
    return added
