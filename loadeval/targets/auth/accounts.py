"""Logs accounts in, and keeps their tokens fresh in the background."""

import asyncio
import base64
import json
import time
from contextlib import suppress
from math import inf
from random import uniform
from typing import Any
from urllib.parse import quote_plus

from loadeval.core.conversation import Conversation
from loadeval.core.errors import TurnError
from loadeval.core.template import Placeholders, as_text, fill
from loadeval.scenario.root import Scenario
from loadeval.scenario.secrets import basic_credentials
from loadeval.scenario.sessions import Accounts, OAuth2, Step
from loadeval.targets.auth.steps import OPTIONAL, StepRequest
from loadeval.targets.transport.agent import Agent, Web
from loadeval.targets.transport.cookies import Jar

RETRY_S = 1.0
COMMAND_LIFETIME_S = 120.0  # a command may hand out a cached token, near the end of its life
_AT_ONCE = 50  # logins in flight


class Login:
    """One account's captured values and cookies."""

    def __init__(self, conversation: Conversation) -> None:
        self.conversation = Conversation(
            conversation.workload, 0, conversation.user, "", account=conversation.account
        )
        self.values: dict[str, Any] = {}  # updated in place, so dialogues under way see it
        self.cookies: Jar = {}
        self.error: TurnError | None = None
        self.expires_s = 0.0
        self.tried, self.refused = asyncio.Event(), asyncio.Event()


class Logins:
    def __init__(self, scenario: Scenario, spec: Accounts, web: Web) -> None:
        self._spec, self._web, self._scenario = spec, web, scenario
        self._setup = [StepRequest(step, scenario, "login", False) for step in spec.setup]
        self._teardown = [StepRequest(step, scenario, "logout", True) for step in spec.teardown]
        placeholders = Placeholders()
        self._command = [placeholders.text(a, "token_command") for a in spec.token_command or ()]
        self._client = spec.oauth2 and [
            placeholders.text(text, "oauth2")
            for text in (spec.oauth2.client_id, spec.oauth2.client_secret)
        ]
        self._per_user = "{user}" in repr(spec)
        self._logins: dict[int, Login] = {}
        self._tasks: list[asyncio.Task[None]] = []
        self._places = asyncio.Semaphore(_AT_ONCE)

    async def get(self, conversation: Conversation) -> Login:
        key = conversation.user if self._per_user else id(conversation.account)
        if key not in self._logins:
            self._logins[key] = Login(conversation)
            self._tasks.append(asyncio.create_task(self._keep_fresh(self._logins[key])))
        login = self._logins[key]
        await login.tried.wait()
        if login.error and time.monotonic() >= login.expires_s:
            raise TurnError(login.error.kind, login.error.detail)
        return login

    async def stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*map(self._log_out, self._logins.values()))

    async def _keep_fresh(self, login: Login) -> None:
        while True:
            try:
                async with self._places, asyncio.timeout(self._scenario.target.timeout):
                    started_s = time.monotonic()
                    lifetime_s = await self._log_in(login)
                login.error, login.expires_s = None, started_s + lifetime_s
                # Half-way, to leave time for retries; not all accounts at the same moment.
                pause_s = started_s + lifetime_s * uniform(0.4, 0.5) - time.monotonic()
            except TimeoutError:
                login.error, pause_s = TurnError("setup", "login: timed out"), RETRY_S
            except TurnError as error:
                login.error, pause_s = error, max(RETRY_S, error.retry_after_s)
            login.tried.set()
            # A target that refuses every token must not cause a storm of logins.
            least_s = pause_s if login.error else min(max(pause_s, 0.1), RETRY_S)
            await asyncio.sleep(least_s)
            with suppress(TimeoutError):
                async with asyncio.timeout(None if pause_s == inf else pause_s - least_s):
                    await login.refused.wait()

    async def _log_in(self, login: Login) -> float:
        """Returns how long what it got will last."""
        values: dict[str, Any] = {}
        conversation, agent = login.conversation, Agent(self._web)
        conversation.captured, conversation.cookies = values, {}
        try:
            if self._spec.oauth2:
                await self._grant(self._spec.oauth2, conversation).capture(
                    agent, conversation, values
                )
            elif self._command:
                values |= await self._run_command(conversation)
            self._remember(values)
            for step in self._setup:
                await step.capture(agent, conversation, values)
                self._remember(values)
        finally:
            agent.reset()
        self._remember(conversation.cookies)
        login.values |= values
        login.cookies = conversation.cookies
        login.refused.clear()
        stated = [
            _seconds(values.get(OPTIONAL)),
            self._spec.lifetime,
            *map(_jwt_life, values.values()),
        ]
        return min(filter(None, stated), default=COMMAND_LIFETIME_S if self._command else inf)

    def _remember(self, values: dict[Any, Any]) -> None:
        for name, value in values.items():
            if name != OPTIONAL:
                self._web.meter.redactor.remember(as_text(value), "tokens")

    def _grant(self, oauth2: OAuth2, conversation: Conversation) -> StepRequest:
        """The client credentials grant of RFC 6749."""
        assert self._client
        client, secret = (fill(text, conversation) for text in self._client)
        form = {"grant_type": "client_credentials"} | (
            {"scope": oauth2.scope} if oauth2.scope else {}
        )
        headers = {}
        if oauth2.credentials == "body":
            form |= {"client_id": oauth2.client_id, "client_secret": oauth2.client_secret}
        else:
            basic = basic_credentials(quote_plus(client), quote_plus(secret))
            self._remember({"basic": basic})
            headers["Authorization"] = f"Basic {basic}"
        capture = {"token": "access_token", OPTIONAL: OPTIONAL}
        step = Step(url=oauth2.url, headers=headers, request=form, body="form", capture=capture)
        return StepRequest(step, self._scenario, "login", False)

    async def _run_command(self, conversation: Conversation) -> dict[str, Any]:
        """It prints a token, or JSON with `access_token` or `token`, and perhaps `expires_in`."""
        command = [fill(argument, conversation) for argument in self._command]
        try:
            process = await asyncio.create_subprocess_exec(
                *command,
                cwd=self._scenario.folder,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.DEVNULL,
            )
        except OSError as error:
            raise TurnError("setup", f"token_command {command[0]}: {error.strerror}") from None
        try:
            printed = (await process.communicate())[0].decode(errors="replace").strip()
        finally:
            with suppress(ProcessLookupError):
                process.kill()
        found: dict[str, Any] = {"token": printed}
        if printed.startswith("{"):
            found = {}
            with suppress(ValueError):
                found = json.loads(printed)
        token = found.get("access_token") or found.get("token")
        if process.returncode or not token:
            problem = f"exited {process.returncode}" if process.returncode else "printed no token"
            raise TurnError("setup", f"token_command {command[0]} {problem}")
        return {"token": token, OPTIONAL: found.get(OPTIONAL)}

    async def _log_out(self, login: Login) -> None:
        conversation, agent = login.conversation, Agent(self._web)
        conversation.captured, conversation.cookies = login.values, login.cookies
        async with self._places:
            for step in self._teardown if login.expires_s else ():
                with suppress(TurnError):
                    await step.send(agent, conversation)
            agent.reset()


def _seconds(value: Any) -> float | None:
    with suppress(TypeError, ValueError):
        return float(value) if float(value) > 0 else None
    return None


def _jwt_life(token: Any) -> float | None:
    """From the token's own two times where it has both, since the two clocks may differ."""
    with suppress(AttributeError, LookupError, TypeError, ValueError):
        claims = json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
        lives = (claims["exp"] - claims.get("iat", 0), claims["exp"] - time.time())
        return min(filter(None, map(_seconds, lives)), default=None)
    return None
