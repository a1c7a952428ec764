"""What happens in the background tasks that log in, and when clearing up fails."""

import asyncio
import logging
from collections import Counter

import pytest
from aiohttp import web

from loadeval.core.conversation import DIALOGUES, Conversation
from loadeval.core.errors import TurnError
from loadeval.core.meter import Meter
from loadeval.core.tasks import background_tasks
from loadeval.scenario.root import from_plain
from loadeval.targets.auth.logins import Logins
from loadeval.targets.registry import make_target
from tests.support.bots import serve


def log_in_and_out(url, client="fast", **accounts):
    plain = {"target": {"kind": "http", "url": url, "client": client}, "accounts": accounts}
    target = make_target(from_plain(plain | {"dialogues": {"tasks": "-"}}), Meter())

    async def run():
        async with background_tasks() as tasks:
            await target.start(tasks)
            try:
                await target.channel().begin(Conversation(DIALOGUES, 0, 0, "s"))
            finally:
                await target.stop()

    asyncio.run(asyncio.wait_for(run(), 10))


async def gateway(request):
    if request.path == "/login":
        return {"token": "hush-token"}
    return web.Response(status=500, text=f"cannot revoke {request.headers['Authorization']}")


LOGIN = {"url": "/login", "capture": {"token": "token"}}


def test_a_bug_in_logging_in_surfaces(monkeypatch):
    monkeypatch.setattr(Logins, "_log_in", lambda *_: 1 / 0)
    with serve(gateway) as url, pytest.raises(ZeroDivisionError):
        log_in_and_out(url, setup=[LOGIN])


def test_a_login_that_cannot_be_built_says_why():
    with serve(gateway) as url, pytest.raises(TurnError, match="login: a form's `request` must"):
        log_in_and_out(url, setup=[LOGIN | {"body": "form", "request": ["a"]}])


@pytest.mark.parametrize("client", ["fast", "aiohttp"])
def test_a_failed_logout_is_logged_without_its_token(caplog, monkeypatch, client):
    monkeypatch.setattr("loadeval.core.log._times_failed", Counter())
    with serve(gateway) as url, caplog.at_level(logging.WARNING):
        log_in_and_out(url, client, setup=[LOGIN], teardown=[{"url": "/logout?t={token}"}])
    assert "send a logout request" in caplog.text and "http_500" in caplog.text
    assert "hush" not in caplog.text and "Unclosed" not in caplog.text
