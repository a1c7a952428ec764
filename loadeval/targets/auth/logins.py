"""Logs accounts in, and keeps their tokens fresh in the background."""

import asyncio
from collections.abc import Iterable
from math import inf
from random import uniform
from typing import Any
from urllib.parse import urlsplit

from loadeval.core.conversation import Conversation
from loadeval.core.cookies import CookieJar
from loadeval.core.errors import InputError, TurnError
from loadeval.core.tasks import wait_at_most
from loadeval.core.template import as_text
from loadeval.messages.phrase import phrase
from loadeval.scenario.placeholders import placeholders_in
from loadeval.scenario.root import Scenario
from loadeval.scenario.sessions import Accounts
from loadeval.targets.auth.lifetime import stated_lifetime_s
from loadeval.targets.auth.steps import EXPIRES_IN, StepRequest
from loadeval.targets.auth.token_sources import ClientCredentialsGrant, TokenCommand
from loadeval.targets.transport.http import HttpTransport, UserConnections

# A failed login, or a token that the target refuses, is tried again no sooner than this.
RETRY_S = 1.0
# However short a token's life, logins are this far apart.
_SHORTEST_PAUSE_S = 0.1
# This is short, because a command may hand out a cached token near the end of its life.
COMMAND_LIFETIME_S = 120.0
# A login is renewed within this range of its life. That leaves time for retries, and keeps all
# accounts from renewing at the same moment.
_RENEW_AT_SHARE = (0.4, 0.5)
# Thousands of accounts at once would be a load test of the login server.
_MAX_LOGINS_AT_ONCE = 50


class Login:
    """One account's captured values and cookies."""

    def __init__(self, first: Conversation, connections: UserConnections) -> None:
        # Its own requests fill their placeholders from this.
        self.conversation = Conversation(first.workload, 0, first.user, "", account=first.account)
        self.connections = connections
        # These are updated in place, so that dialogues under way see a new token.
        self.values: dict[str, Any] = {}
        self.cookies = CookieJar()
        self.error: TurnError | None = None
        self.expires_s = 0.0  # It stays 0 until a login has succeeded.
        self.tried = asyncio.Event()
        self.refused = asyncio.Event()  # A channel sets this when the target refuses the token.


class Logins:
    _tasks: asyncio.TaskGroup

    def __init__(self, scenario: Scenario, spec: Accounts, transport: HttpTransport) -> None:
        self._spec, self._transport = spec, transport
        self._timeout_s, self._clock = scenario.target.timeout, transport.meter.clock
        self._target_has_tls = urlsplit(scenario.target.address or "").scheme not in ("http", "ws")
        self._setup = [StepRequest(step, scenario, "login", logged_in=False) for step in spec.setup]
        self._teardown = [
            StepRequest(step, scenario, "logout", logged_in=True) for step in spec.teardown
        ]
        self._grant = self._command = None
        if spec.oauth2:
            self._grant = ClientCredentialsGrant(spec.oauth2, scenario, transport.meter)
        elif spec.token_command:
            self._command = TokenCommand(spec.token_command, scenario.folder)
        self._one_per_user = "user" in placeholders_in(spec)
        self._logins: dict[int, Login] = {}
        self._renewers: list[asyncio.Task[None]] = []
        self._at_once = asyncio.Semaphore(_MAX_LOGINS_AT_ONCE)

    def start(self, tasks: asyncio.TaskGroup) -> None:
        self._tasks = tasks

    async def get(self, conversation: Conversation) -> Login:
        """The login of the conversation's account. The first call for an account logs it in."""
        key = conversation.user if self._one_per_user else id(conversation.account)
        if key not in self._logins:
            self._logins[key] = Login(conversation, UserConnections(self._transport))
            self._renewers.append(self._tasks.create_task(self._keep_fresh(self._logins[key])))
        login = self._logins[key]
        await login.tried.wait()
        if login.error and self._clock.elapsed_s() >= login.expires_s:
            raise TurnError(login.error.kind, login.error.detail)
        return login

    async def stop(self) -> None:
        for renewer in self._renewers:
            renewer.cancel()
        if self._renewers:
            # A login that is under way must let go of its connections before they log out.
            await asyncio.wait(self._renewers)
        async with asyncio.TaskGroup() as logouts:
            for login in self._logins.values():
                if login.expires_s:
                    logouts.create_task(self._log_out(login))

    async def _keep_fresh(self, login: Login) -> None:
        while True:
            pause_s = await self._try_to_log_in(login)
            login.tried.set()
            # A refusal cuts the pause short, but not to less than this. Otherwise a target that
            # refuses every token would cause a storm of logins.
            least_s = pause_s if login.error else min(max(pause_s, _SHORTEST_PAUSE_S), RETRY_S)
            await asyncio.sleep(least_s)
            await wait_at_most(None if pause_s == inf else pause_s - least_s, login.refused.wait())

    async def _try_to_log_in(self, login: Login) -> float:
        """Returns the seconds until the next try. A failure is left in `login.error`."""
        try:
            async with self._at_once, asyncio.timeout(self._timeout_s):
                started_s = self._clock.elapsed_s()
                lifetime_s = await self._log_in(login)
        except TimeoutError:
            login.error = TurnError("setup", phrase("error.login_timeout"))
        except InputError as error:
            login.error = TurnError("setup", phrase("error.login", cause=str(error)))
        except TurnError as error:
            login.error = error
        else:
            login.error, login.expires_s = None, started_s + lifetime_s
            return started_s + lifetime_s * uniform(*_RENEW_AT_SHARE) - self._clock.elapsed_s()
        return max(RETRY_S, login.error.retry_after_s)

    async def _log_in(self, login: Login) -> float:
        """Returns how long what it got will last."""
        values: dict[str, Any] = {}
        conversation, connections = login.conversation, login.connections
        conversation.captured, conversation.addresses = values, {}
        cookies = conversation.cookies = CookieJar()
        try:
            if self._grant:
                await self._grant.request(conversation).capture(connections, conversation, values)
            elif self._command:
                values |= await self._command.run(conversation)
            self._mask_captured(values)
            for step in self._setup:
                await step.capture(connections, conversation, values)
                self._mask_captured(values)
        finally:
            connections.reset()
        self._mask(cookie.value for cookie in cookies)
        if not (values or self._target_has_tls) and {each.needs_tls for each in cookies} == {True}:
            raise TurnError("setup", phrase("error.secure_cookies"))
        login.values |= values
        login.cookies = cookies
        login.refused.clear()
        unstated_s = COMMAND_LIFETIME_S if self._command else inf
        lifetime_s = stated_lifetime_s(values, self._spec.lifetime, self._clock) or unstated_s
        # Nothing shows which cookie is the login, so it is renewed before the first one expires.
        cookies_left_s = (cookie.expires_s - self._clock.elapsed_s() for cookie in cookies)
        return min([lifetime_s, *(left_s for left_s in cookies_left_s if left_s > 0)])

    async def _log_out(self, login: Login) -> None:
        conversation = login.conversation
        conversation.captured, conversation.cookies = login.values, login.cookies
        async with self._at_once:
            for step in self._teardown:
                await step.send_and_carry_on(login.connections, conversation)
            login.connections.reset()

    def _mask_captured(self, values: dict[str, Any]) -> None:
        self._mask(value for name, value in values.items() if name != EXPIRES_IN)

    def _mask(self, secrets: Iterable[Any]) -> None:
        for secret in secrets:
            self._transport.meter.redactor.remember(as_text(secret), "tokens")
