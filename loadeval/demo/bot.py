"""The bot's HTTP service: POST /chat and GET /stats."""

import asyncio
import os
import resource
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from random import Random
from typing import Any

import msgspec
import uvloop
from aiohttp import web

from loadeval.core.errors import InputError
from loadeval.demo.booking import Booking, tell_reference
from loadeval.demo.faults import misbehave
from loadeval.demo.sessions import Session, Sessions
from loadeval.demo.switches import Switches
from loadeval.demo.understanding.functions import understand
from loadeval.demo.vocabulary import learn

_MAX_SESSION_ID = 256
_decode = msgspec.json.Decoder(dict[str, Any]).decode


def _json(body: object, status: int = 200) -> web.Response:
    return web.Response(
        body=msgspec.json.encode(body), status=status, content_type="application/json"
    )


def _read(body: bytes) -> tuple[dict[str, Any], str, int]:
    """The request, its session id and the size of its texts."""
    asked = _decode(body)
    key = str(asked.get("session") or "")
    if len(key) > _MAX_SESSION_ID:
        raise ValueError(f"session is longer than {_MAX_SESSION_ID} characters")
    if "function" not in asked and not (key and isinstance(asked.get("text"), str)):
        raise ValueError('send {"session": "...", "text": "..."}')
    batch = asked.get("texts")
    texts = batch if batch and isinstance(batch, list) else (asked.get("text"), asked.get("text2"))
    return asked, key, sum(len(text.encode()) for text in texts if isinstance(text, str))


class Bot:
    def __init__(self, switches: Switches) -> None:
        self._switches = switches
        self._random = Random(1)
        vocabulary = learn(switches.tasks, switches.slots)
        self._booking = Booking(vocabulary, switches.confirm, self._random)
        self._sessions = Sessions(switches.sessions, len(vocabulary.values))
        self._stats = dict.fromkeys(("turns", "failed", "text_bytes", "peak_in_flight"), 0)
        self._in_flight = 0
        self._faults: asyncio.Task[None] | None = None
        self._faulty_from = 0.0
        self._since_crosstalk = 0
        self._referenced: Session | None = None  # the latest to have given a reference

    async def handle(self, request: web.BaseRequest) -> web.Response:
        route = request.method, request.path
        if route == ("GET", "/stats"):
            return _json(self._stats | {"sessions": self._sessions.opened})
        if route != ("POST", "/chat"):
            return _json({"error": "use POST /chat or GET /stats"}, 404)
        stats = self._stats
        self._in_flight += 1
        stats["peak_in_flight"] = max(stats["peak_in_flight"], self._in_flight)
        try:
            response = await self._chat(await request.read())
        except (ValueError, RecursionError, ConnectionError) as error:
            response = _json({"error": str(error)}, 400)
        finally:
            self._in_flight -= 1
        stats["turns"] += 1
        stats["failed"] += response.status != 200
        return response

    async def _chat(self, body: bytes) -> web.Response:
        switches, random = self._switches, self._random
        asked, key, size = _read(body)
        if self._faults is None:
            self._faulty_from = time.monotonic() + switches.after
            self._faults = asyncio.create_task(self._misbehave())
        faulty_s = time.monotonic() - self._faulty_from
        faulty = faulty_s >= 0
        delay_s = random.uniform(switches.delay.low, switches.delay.high)
        if delay_s := delay_s + switches.slow * max(faulty_s, 0):
            await asyncio.sleep(delay_s)
        if faulty and random.random() < switches.errors:
            return _json({"error": "service unavailable"}, 503)
        session = self._sessions.open(key)
        mishear = switches.mishear if faulty else 0
        if "function" in asked:
            reply = self._understand(session, asked, mishear)
        else:
            reply = self._booking.answer(session, asked["text"], mishear)
            if reply["done"]:
                self._sessions.release(session)
            if faulty and switches.crosstalk:
                reply["text"] = self._crosstalk(session) + reply["text"]
        self._stats["text_bytes"] += size
        return _json(reply)

    async def _misbehave(self) -> None:
        await asyncio.sleep(self._switches.after)
        await misbehave(self._switches)

    def _understand(self, session: Session, asked: dict[str, Any], mishear: float) -> Any:
        state = asked["state"] = _decode(session.state or b"{}")
        reply = understand(asked)
        session.state = msgspec.json.encode(state)
        if not state and not session.asked:
            self._sessions.release(session)
        for item in reply.get("items") or [reply]:
            if mishear and "intent" in item and self._random.random() < mishear:
                item["intent"] = "misheard"
        return reply

    def _crosstalk(self, session: Session) -> str:
        """When it is due, and as soon as there is another customer's reference to give away."""
        other = self._referenced
        if session.reference:
            self._referenced = session
        self._since_crosstalk += 1
        if self._since_crosstalk < self._switches.crosstalk or not other or other.id == session.id:
            return ""
        self._since_crosstalk = 0
        return tell_reference(other.reference, session)


def serve(switches: Switches, host: str, port: int, announce: Callable[[str], None]) -> None:
    """Until SIGINT or SIGTERM. `announce` is given the URL once the bot is listening."""
    with suppress(ValueError, OSError):  # each user holds a connection
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    uvloop.run(_serve(Bot(switches), host, port, announce))


async def _serve(bot: Bot, host: str, port: int, announce: Callable[[str], None]) -> None:
    runner = web.ServerRunner(web.Server(bot.handle, access_log=None), shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.TCPSite(runner, host, port, backlog=16384).start()
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error
        raise InputError(f"cannot listen on {host} port {port}: {cause}") from None
    stopped = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stopped.set)
    announce(f"http://{f'[{host}]' if ':' in host else host}:{runner.addresses[0][1]}/chat")
    await stopped.wait()
    await runner.cleanup()
