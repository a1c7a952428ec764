"""The bot's HTTP service: POST /chat and GET /stats."""

import asyncio
import os
import resource
import signal
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from random import Random
from typing import Any

import msgspec
import uvloop
from aiohttp import web
from msgspec import Struct

from loadeval.core.addresses import Address
from loadeval.core.errors import InputError
from loadeval.core.tasks import background_tasks
from loadeval.demo.booking import Booking, tell_reference
from loadeval.demo.faults import run_timed_faults
from loadeval.demo.messages import Answer, Memory
from loadeval.demo.sessions import Session, Sessions
from loadeval.demo.switches import Switches
from loadeval.demo.understanding.functions import understand
from loadeval.demo.vocabulary import learn

# Sessions are kept by their ids, so long ones would make the bot's memory grow.
_MAX_SESSION_ID = 256
# Thousands of users may connect in the same instant.
_BACKLOG = 16384
# Delayed answers are not worth waiting for when the bot is told to stop.
_SHUTDOWN_S = 0.1
# A request holds whatever the scenario's `request` puts in it.
_decode_request = msgspec.json.Decoder(dict[str, Any]).decode
_decode_memory = msgspec.json.Decoder(Memory).decode


class _Stats(Struct):
    turns: int = 0
    failed: int = 0
    text_bytes: int = 0
    peak_in_flight: int = 0
    sessions: int = 0


def _json(body: object, status: int = 200) -> web.Response:
    return web.Response(
        body=msgspec.json.encode(body), status=status, content_type="application/json"
    )


def _session_id(request: Mapping[str, object]) -> str:
    """Raises ValueError for a request that is neither a dialogue's turn nor a function's."""
    session_id = str(request.get("session") or "")
    if len(session_id) > _MAX_SESSION_ID:
        raise ValueError(f"session is longer than {_MAX_SESSION_ID} characters")
    if "function" not in request and not (session_id and isinstance(request.get("text"), str)):
        raise ValueError('send {"session": "...", "text": "..."}')
    return session_id


def _text_bytes(request: Mapping[str, object]) -> int:
    batch = request.get("texts")
    pair = [request.get("text"), request.get("text2")]
    texts = batch if batch and isinstance(batch, list) else pair
    return sum(len(text.encode()) for text in texts if isinstance(text, str))


class Bot:
    def __init__(self, switches: Switches) -> None:
        self._switches = switches
        self._random = Random(1)
        vocabulary = learn(switches.tasks, switches.slots)
        self._booking = Booking(vocabulary, switches.confirm, self._random)
        self._sessions = Sessions(switches.sessions, len(vocabulary.values))
        self._stats = _Stats()
        self._in_flight = 0
        self._first_turn = asyncio.Event()
        self._faults_begin_s = 0.0
        self._since_crosstalk = 0
        self._last_with_reference: Session | None = None

    async def start_faults_when_due(self) -> None:
        await self._first_turn.wait()
        await asyncio.sleep(self._switches.after)
        await run_timed_faults(self._switches)

    async def handle(self, request: web.BaseRequest) -> web.Response:
        route, stats = (request.method, request.path), self._stats
        if route == ("GET", "/stats"):
            stats.sessions = self._sessions.opened
            return _json(stats)
        if route != ("POST", "/chat"):
            return _json({"error": "use POST /chat or GET /stats"}, 404)
        self._in_flight += 1
        stats.peak_in_flight = max(stats.peak_in_flight, self._in_flight)
        try:
            response = await self._chat(await request.read())
        except (ValueError, RecursionError, ConnectionError) as error:
            response = _json({"error": str(error)}, 400)
        finally:
            self._in_flight -= 1
        stats.turns += 1
        if response.status != 200:
            stats.failed += 1
        return response

    async def _chat(self, body: bytes) -> web.Response:
        switches, random = self._switches, self._random
        request = _decode_request(body)
        session_id = _session_id(request)
        if not self._first_turn.is_set():
            self._faults_begin_s = time.monotonic() + switches.after
            self._first_turn.set()
        faulty_for_s = time.monotonic() - self._faults_begin_s
        is_faulty = faulty_for_s >= 0
        delay_s = random.uniform(switches.delay.low, switches.delay.high)
        delay_s += switches.slow * max(faulty_for_s, 0)
        if delay_s:
            await asyncio.sleep(delay_s)
        if is_faulty and random.random() < switches.errors:
            return _json({"error": "service unavailable"}, 503)
        session = self._sessions.open(session_id)
        mishear = switches.mishear if is_faulty else 0
        if "function" in request:
            answer = self._understand(session, request, mishear)
        else:
            answer = self._booking.answer(session, request["text"], mishear)
            if answer["done"]:
                self._sessions.release(session)
            if is_faulty and switches.crosstalk:
                answer["text"] = self._crosstalk(session) + answer["text"]
        self._stats.text_bytes += _text_bytes(request)
        return _json(answer)

    def _understand(
        self, session: Session, request: Mapping[str, object], mishear: float
    ) -> Answer:
        memory = _decode_memory(session.memory or b"{}")
        answer = understand(request, memory)
        session.memory = msgspec.json.encode(memory)
        if not memory and not session.asked:
            self._sessions.release(session)
        for item in answer.get("items") or [answer]:
            if mishear and "intent" in item and self._random.random() < mishear:
                item["intent"] = "misheard"
        return answer

    def _crosstalk(self, session: Session) -> str:
        """Another customer's reference, if one is due to be given away, and there is one."""
        other = self._last_with_reference
        if session.reference:
            self._last_with_reference = session
        self._since_crosstalk += 1
        if self._since_crosstalk < self._switches.crosstalk or not other or other.id == session.id:
            return ""
        self._since_crosstalk = 0
        return tell_reference(other.reference, session)


def serve(switches: Switches, host: str, port: int, announce: Callable[[str], None]) -> None:
    """Runs until SIGINT or SIGTERM. `announce` is given the URL once the bot is listening."""
    # Each user holds a connection. macOS refuses its own hard limit, and the soft one then stays.
    with suppress(ValueError, OSError):
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    uvloop.run(_serve(Bot(switches), host, port, announce))


async def _serve(bot: Bot, host: str, port: int, announce: Callable[[str], None]) -> None:
    runner = web.ServerRunner(web.Server(bot.handle, access_log=None), shutdown_timeout=_SHUTDOWN_S)
    await runner.setup()
    try:
        await web.TCPSite(runner, host, port, backlog=_BACKLOG).start()
    except OSError as error:
        # asyncio's own text repeats the address. A failed name lookup has a negative number.
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error
        raise InputError(f"cannot listen on {host} port {port}: {cause}") from None
    stopped = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stopped.set)
    async with background_tasks() as tasks:
        tasks.create_task(bot.start_faults_when_due())
        announce(f"http://{Address(host, runner.addresses[0][1])}/chat")
        await stopped.wait()
    await runner.cleanup()
