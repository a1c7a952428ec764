"""Untimed requests round a dialogue: log in, create, verify, delete."""

import re
from collections.abc import MutableMapping
from typing import Any
from urllib.parse import urljoin, urlsplit

from loadeval.core.conversation import Conversation
from loadeval.core.errors import InputError, TurnError
from loadeval.core.log import carrying_on
from loadeval.core.template import Body, Placeholders
from loadeval.messages.phrase import phrase
from loadeval.scenario.root import Scenario
from loadeval.scenario.sessions import Step, Verify
from loadeval.scenario.target import NetworkTarget
from loadeval.targets.auth.redirects import SEE_OTHER_PAGE, LoginRedirects
from loadeval.targets.mapping import parse_json
from loadeval.targets.path import compile_path
from loadeval.targets.transport.charsets import as_utf8
from loadeval.targets.transport.http import UserConnections
from loadeval.targets.transport.request import CONTENT_TYPES, Endpoint, form_encoded

# This is the one captured value that a reply may lack, and that is no secret.
EXPIRES_IN = "expires_in"


class StepFailed(TurnError):
    """A `setup` error, since the step's host need not be the target. `cause` is its own kind."""

    def __init__(self, error: TurnError) -> None:
        super().__init__("setup", error.as_phrase(), error.retry_after_s)
        self.cause = error.kind


class StepRequest:
    def __init__(self, step: Step, scenario: Scenario, purpose: str, logged_in: bool) -> None:
        """A `logged_in` request to the target's own host carries the target's headers too."""
        target, url, headers = scenario.target, step.url, step.headers
        if isinstance(target, NetworkTarget):
            root = re.sub("^ws", "http", target.url)  # A WebSocket's host logs in over HTTP.
            url = urljoin(root, url)
            if logged_in and _scheme_and_host(url) == _scheme_and_host(root):
                headers = target.headers | headers
        elif url.startswith("/"):
            raise InputError(f"{purpose}: the target has no url, so give this one in full")
        placeholders = Placeholders(scenario.captured)
        self._purpose, self._is_form = purpose, step.body == "form"
        self._body = None if step.request is None else Body(step.request, placeholders, purpose)
        content_type = CONTENT_TYPES[step.body] if self._body else None
        self._endpoint = Endpoint(step.method, url, headers, placeholders, purpose, content_type)
        self._captures = [(name, path, compile_path(path)) for name, path in step.capture.items()]
        self._reads_reply = bool(step.capture) or isinstance(step, Verify)
        self._redirects = None if logged_in else LoginRedirects(scenario, url, self._reads_reply)

    async def send(
        self, connections: UserConnections, conversation: Conversation, clears_up: bool = False
    ) -> bytes:
        """Returns the reply, where the step reads it."""
        body = b""
        if self._body and self._is_form:
            body = form_encoded(self._body.document(conversation)).encode()
        elif self._body:
            body = self._body.json(conversation)
        request = self._endpoint.request(conversation)
        with connections.untimed(self._purpose):
            response = await connections.fetch(conversation, request, body, unchecked=True)
            head, answer, _ = response
            if head.location and self._redirects:
                follow = self._redirects.follow
                head, answer, _ = await follow(connections, conversation, request, body, response)
            elif not (clears_up and head.status in SEE_OTHER_PAGE):
                connections.check_status(response)
            return as_utf8(answer, head.charset) if self._reads_reply else b""

    async def send_and_carry_on(
        self, connections: UserConnections, conversation: Conversation
    ) -> None:
        """For clearing up, where a failure is counted and logged, and the next step may work."""
        with carrying_on(f"send a {self._purpose} request", TurnError):
            try:
                await self.send(connections, conversation, clears_up=True)
            except TurnError as error:
                # Only the kind is logged, since the URL or the reply may hold a token.
                raise TurnError(error.kind) from None

    async def capture(
        self,
        connections: UserConnections,
        conversation: Conversation,
        into: MutableMapping[str, Any],
    ) -> None:
        try:
            raw = await self.send(connections, conversation)
        except TurnError as error:
            raise StepFailed(error) from None
        # The reply is never quoted: it may hold a token that is not yet known to be one.
        try:
            document = parse_json(raw) if self._captures else None
        except TurnError:
            raise TurnError("setup", phrase("error.step_not_json", purpose=self._purpose)) from None
        for name, path, get in self._captures:
            if (value := get(document)) is not None:
                into[name] = value
            elif name != EXPIRES_IN:
                keys = ", ".join(document) if isinstance(document, dict) else "none"
                detail = phrase(
                    "error.step_lacks", purpose=self._purpose, path=path, name=name, keys=keys
                )
                raise TurnError("setup", detail)


def _scheme_and_host(url: str) -> tuple[str, str]:
    parts = urlsplit(url)
    return parts.scheme, parts.netloc
