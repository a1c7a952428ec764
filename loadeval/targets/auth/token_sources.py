"""The two built-in ways to get a token: OAuth 2, and a command that prints one."""

import asyncio
import json
from contextlib import suppress
from typing import Any
from urllib.parse import quote_plus

from loadeval.core.conversation import Conversation
from loadeval.core.errors import TurnError
from loadeval.core.meter import Meter
from loadeval.core.template import Placeholders, fill
from loadeval.messages.phrase import phrase
from loadeval.scenario.root import Scenario
from loadeval.scenario.secrets import basic_credentials
from loadeval.scenario.sessions import OAuth2, Step
from loadeval.targets.auth.steps import EXPIRES_IN, StepRequest


class ClientCredentialsGrant:
    """The grant of that name in RFC 6749."""

    def __init__(self, spec: OAuth2, scenario: Scenario, meter: Meter) -> None:
        self._spec, self._scenario, self._meter = spec, scenario, meter
        self._client_id = Placeholders().text(spec.client_id, "oauth2")
        self._client_secret = Placeholders().text(spec.client_secret, "oauth2")

    def request(self, conversation: Conversation) -> StepRequest:
        spec, headers = self._spec, {}
        form = {"grant_type": "client_credentials"}
        if spec.scope:
            form["scope"] = spec.scope
        if spec.credentials == "body":
            form |= {"client_id": spec.client_id, "client_secret": spec.client_secret}
        else:
            client_id = quote_plus(fill(self._client_id, conversation))
            client_secret = quote_plus(fill(self._client_secret, conversation))
            credentials = basic_credentials(client_id, client_secret)
            self._meter.redactor.remember(credentials, "tokens")
            headers["Authorization"] = f"Basic {credentials}"
        capture = {"token": "access_token", EXPIRES_IN: EXPIRES_IN}
        step = Step(url=spec.url, headers=headers, request=form, body="form", capture=capture)
        return StepRequest(step, self._scenario, "login", logged_in=False)


class TokenCommand:
    """It prints a token, or JSON with `access_token` or `token`, and perhaps `expires_in`."""

    def __init__(self, command: list[str], folder: str) -> None:
        self._command = [Placeholders().text(argument, "token_command") for argument in command]
        self._folder = folder

    async def run(self, conversation: Conversation) -> dict[str, Any]:
        """Returns the values to capture."""
        command = [fill(argument, conversation) for argument in self._command]
        name = command[0]
        try:
            process = await asyncio.create_subprocess_exec(
                *command,
                cwd=self._folder,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.DEVNULL,
            )
        except (OSError, ValueError) as error:  # A NUL in an argument raises ValueError.
            cause = error.strerror if isinstance(error, OSError) else error
            detail = phrase("error.command_failed", name=name, cause=str(cause))
            raise TurnError("setup", detail) from None
        try:
            stdout, _ = await process.communicate()
        finally:
            with suppress(ProcessLookupError):  # It has exited, unless the login timed out.
                process.kill()
        if process.returncode:
            raise TurnError(
                "setup", phrase("error.command_exited", name=name, status=process.returncode)
            )
        printed = _read_output(stdout.decode(errors="replace").strip())
        if not (token := printed.get("access_token") or printed.get("token")):
            raise TurnError("setup", phrase("error.no_token", name=name))
        return {"token": token, EXPIRES_IN: printed.get(EXPIRES_IN)}


def _read_output(text: str) -> dict[str, Any]:
    if not text.startswith("{"):
        return {"token": text}
    try:
        document: dict[str, Any] = json.loads(text)
    except (ValueError, RecursionError):
        return {}  # The parser's error is not shown, since it could quote a token.
    return document
