"""Untimed requests round a dialogue: log in, create, verify, delete."""

from collections.abc import MutableMapping
from typing import Any
from urllib.parse import urljoin, urlsplit

from loadeval.core.conversation import Conversation
from loadeval.core.errors import InputError, TurnError
from loadeval.core.template import Body, Placeholders
from loadeval.scenario.root import Scenario
from loadeval.scenario.sessions import Step
from loadeval.scenario.target import NetworkTarget
from loadeval.targets.mapping import parse_json
from loadeval.targets.path import compile_path
from loadeval.targets.transport.agent import Agent
from loadeval.targets.transport.request import CONTENT_TYPES, Endpoint, form_encoded

OPTIONAL = "expires_in"


class StepRequest:
    def __init__(self, step: Step, scenario: Scenario, purpose: str, logged_in: bool) -> None:
        """A `logged_in` request to the target's own host carries the target's headers too."""
        target, url, headers = scenario.target, step.url, step.headers
        if isinstance(target, NetworkTarget):
            root = (
                target.url.replace("ws", "http", 1) if target.url.startswith("ws") else target.url
            )
            url = urljoin(root, url)
            if logged_in and urlsplit(url)[:2] == urlsplit(root)[:2]:
                headers = target.headers | headers
        elif url.startswith("/"):
            raise InputError(f"{purpose}: the target has no url, so give this one in full")
        placeholders = Placeholders(scenario.captured)
        self._purpose, self._form = purpose, step.body == "form"
        self._body = None if step.request is None else Body(step.request, placeholders, purpose)
        content_type = CONTENT_TYPES[step.body] if self._body else None
        self._endpoint = Endpoint(step.method, url, headers, placeholders, purpose, content_type)
        self._captures = [(name, path, compile_path(path)) for name, path in step.capture.items()]

    async def send(self, agent: Agent, conversation: Conversation) -> bytes:
        body = b""
        if self._body and self._form:
            body = form_encoded(self._body.document(conversation)).encode()
        elif self._body:
            body = self._body.json(conversation)
        return await agent.untimed(
            self._purpose, conversation, self._endpoint.request(conversation), body
        )

    async def capture(
        self, agent: Agent, conversation: Conversation, into: MutableMapping[str, Any]
    ) -> None:
        """A failure is a `setup` error: the login's host is not the target."""
        try:
            raw = await self.send(agent, conversation)
        except TurnError as error:
            raise TurnError("setup", str(error), error.retry_after_s) from None
        # The reply is never quoted: it may hold a token that is not yet known to be one.
        try:
            document = parse_json(raw) if self._captures else None
        except TurnError:
            raise TurnError("setup", f"{self._purpose}: the reply is not JSON") from None
        for name, path, get in self._captures:
            if (value := get(document)) is not None:
                into[name] = value
            elif name != OPTIONAL:
                keys = ", ".join(document) if isinstance(document, dict) else "none"
                problem = f"nothing at '{path}' for {{{name}}}; the reply's keys are {keys}"
                raise TurnError("setup", f"{self._purpose}: {problem}")
