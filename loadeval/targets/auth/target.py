"""Wraps any target in the scenario's `accounts` and `session` requests."""

import asyncio
from collections import ChainMap
from typing import Any

from loadeval.core.conversation import DIALOGUES, Conversation, Reply, is_set
from loadeval.core.cookies import CookieJar
from loadeval.core.errors import LOGGED_OUT, TurnError
from loadeval.core.meter import Meter
from loadeval.core.template import as_text
from loadeval.scenario.root import Scenario
from loadeval.scenario.secrets import is_credential
from loadeval.scenario.sessions import Session
from loadeval.targets.auth.logins import Login, Logins
from loadeval.targets.auth.steps import StepFailed, StepRequest
from loadeval.targets.base import Channel, Target
from loadeval.targets.mapping import parse_json
from loadeval.targets.path import compile_optional_path
from loadeval.targets.transport.http import HttpTransport, UserConnections

# A target refuses a login that has run out with one of these.
_REFUSALS = (*LOGGED_OUT, "grpc_unauthenticated")


class TargetWithSessions(Target):
    def __init__(self, inner: Target, scenario: Scenario, meter: Meter) -> None:
        self._inner, self.releases_users = inner, inner.releases_users
        self.meter = meter
        # The scenario's `sign` hook is for the target's own requests, so these go unsigned.
        self.transport = HttpTransport(scenario, meter, signer=None)
        self.logins = scenario.accounts and Logins(scenario, scenario.accounts, self.transport)
        session = scenario.session or Session()
        self.setup = [
            StepRequest(step, scenario, "setup", logged_in=True) for step in session.setup
        ]
        self.teardown = [
            StepRequest(step, scenario, "teardown", logged_in=True) for step in session.teardown
        ]
        verify = session.verify
        self.verify = verify and StepRequest(verify, scenario, "verify", logged_in=True)
        self.booked_slots = compile_optional_path(verify.slots) if verify else None
        self.confirms = compile_optional_path(verify.ok) if verify else None

    async def start(self, tasks: asyncio.TaskGroup) -> None:
        if self.logins:
            self.logins.start(tasks)
        await self._inner.start(tasks)
        self.cold_start_s = self._inner.cold_start_s

    def channel(self) -> Channel:
        return _SessionChannel(self, self._inner.channel())

    async def stop(self) -> None:
        if self.logins:
            await self.logins.stop()
        await self.transport.close()
        await self._inner.stop()


class _SessionChannel(Channel):
    def __init__(self, target: TargetWithSessions, inner: Channel) -> None:
        self._target, self._inner = target, inner
        self._connections = UserConnections(target.transport)
        self._login: Login | None = None
        self._login_cookies: CookieJar | None = None
        self._is_set_up = False

    async def open(self, conversation: Conversation) -> None:
        await self._inner.open(conversation)

    async def begin(self, conversation: Conversation) -> None:
        target, self._is_set_up = self._target, False
        captured: dict[str, Any] = {}
        if target.logins:
            self._login = await target.logins.get(conversation)
            self._login_cookies = None
            self._take_cookies(conversation)
        conversation.captured = ChainMap(captured, self._login.values if self._login else {})
        try:
            for step in target.setup:
                await step.capture(self._connections, conversation, captured)
                for name in filter(is_credential, captured):
                    target.meter.redactor.remember(as_text(captured[name]), "session tokens")
            self._is_set_up = True
            await self._inner.begin(conversation)
        except TurnError as error:
            self._renew_if_refused(error.cause if isinstance(error, StepFailed) else error.kind)
            raise

    async def send(self, conversation: Conversation) -> Reply:
        if self._login and self._login.cookies is not self._login_cookies:
            self._take_cookies(conversation)  # It has logged in again.
        try:
            return await self._inner.send(conversation)
        except TurnError as error:
            self._renew_if_refused(error.kind)
            raise

    async def review(self, conversation: Conversation) -> None:
        target = self._target
        self._take_cookies(conversation)
        await self._inner.review(conversation)
        if not target.verify or conversation.workload != DIALOGUES or conversation.error:
            return
        try:
            document = parse_json(await target.verify.send(self._connections, conversation))
        except TurnError as error:
            if error.kind != "http_404":
                raise
            conversation.confirmed = False
            return
        conversation.confirmed = not target.confirms or is_set(target.confirms(document))
        if target.booked_slots:
            conversation.booked = target.booked_slots(document)
            conversation.confirmed = conversation.confirmed and conversation.booked is not None

    async def end(self, conversation: Conversation) -> None:
        self._take_cookies(conversation)
        await self._inner.end(conversation)
        # Without its captured id, a DELETE could name something much larger.
        if self._is_set_up:
            for step in self._target.teardown:
                await step.send_and_carry_on(self._connections, conversation)
        self._is_set_up = False

    def reset(self) -> None:
        self._inner.reset()
        self._connections.reset()

    def last_request(self) -> str:
        return self._inner.last_request()

    def _take_cookies(self, conversation: Conversation) -> None:
        """Gives the session the cookies of its account's latest login, unless it has had them."""
        if self._login and self._login.cookies is not self._login_cookies:
            self._login_cookies = self._login.cookies
            # Even an empty jar would cost time on every turn.
            if any(self._login_cookies) or conversation.trial:
                conversation.cookies = conversation.cookies or CookieJar()
                conversation.cookies.update(self._login_cookies)

    def _renew_if_refused(self, error_kind: str) -> None:
        if self._login and error_kind in _REFUSALS:
            self._login.refused.set()
