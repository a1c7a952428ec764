"""Serves a function or a client class, a line for each call and a line for each answer.

A call is `NUMBER [method, session, request]`. Its answer is `NUMBER =JSON` or `NUMBER !ERROR`.
It uses the standard library alone, since it may run on the function's own interpreter.
"""

from __future__ import annotations

import asyncio
import inspect
import json
import os
import sys
import time
import traceback
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module
from typing import Any, BinaryIO

RESULT, ERROR = b"=", b"!"
# These two stand in place of a number: it takes many calls at once, and its event loop ran late.
CONCURRENT, LATE_NS = b"concurrent", b"late"
_STDIN, _STDOUT, _STDERR = 0, 1, 2
# The event loop is looked at this often, and a delay of as much again is reported.
_TICK_S = 0.02
# A thread starts only when all the others are busy, so this limit never makes a session wait.
_MOST_THREADS = 1_000_000


def _as_json_value(value: Any) -> Any:
    if hasattr(value, "tolist"):  # The arrays of numpy and torch have this.
        return value.tolist()
    raise TypeError(f"it returned a {type(value).__name__}, which is not JSON")


def _write(replies: BinaryIO, number: bytes, content: bytes) -> None:
    replies.write(b"%b %b\n" % (number, content))
    replies.flush()


def _answer(replies: BinaryIO, number: bytes, get_result: Callable[[], Any]) -> None:
    try:
        result = get_result()
        result = {"text": result} if isinstance(result, str) else result
        prefix = RESULT
        line = json.dumps(result, ensure_ascii=False, allow_nan=False, default=_as_json_value)
    except (Exception, asyncio.CancelledError) as error:
        traceback.print_exc()
        prefix = ERROR
        line = f"{type(error).__name__}: {error}".replace("\n", " ")
    _write(replies, number, prefix + line.encode(errors="replace"))


def _is_async(function: Any) -> bool:
    return any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))


class _Sessions:
    """Keeps an instance of the client class for each open session."""

    def __init__(self, client_class: Any) -> None:
        self._class = client_class
        self._clients: dict[str, Any] = {}

    async def call(self, method: str, session: str, request: Any) -> Any:
        if method == "send":
            return await self._run(self._clients[session].send, request)
        if method == "open":
            client = self._class()
            if opening := getattr(client, "open", None):
                takes_session = inspect.signature(opening).parameters
                await self._run(opening, *([session] if takes_session else []))
            self._clients[session] = client
        elif closing := getattr(self._clients.pop(session, None), "close", None):
            await self._run(closing)
        return {}

    async def _run(self, method: Any, *arguments: Any) -> Any:
        """A plain method may block, so it gets a thread."""
        if _is_async(method):
            return await method(*arguments)
        result = await asyncio.get_running_loop().run_in_executor(None, method, *arguments)
        return await result if inspect.isawaitable(result) else result


async def _report_delays(replies: BinaryIO) -> None:
    while True:
        due_s = time.monotonic() + _TICK_S
        await asyncio.sleep(_TICK_S)
        if (late_s := time.monotonic() - due_s) > _TICK_S:
            _write(replies, LATE_NS, b"%d" % (late_s * 1e9))


async def _serve_together(
    call: Callable[..., Awaitable[Any]], requests: BinaryIO, replies: BinaryIO
) -> None:
    loop, lines = asyncio.get_running_loop(), asyncio.StreamReader(limit=sys.maxsize)
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(lines), requests)
    running: dict[bytes, asyncio.Future[Any]] = {}

    def finish(number: bytes, _: object) -> None:
        _answer(replies, number, running.pop(number).result)

    _write(replies, CONCURRENT, b"")
    async for line in lines:
        number, _, arguments = line.strip().partition(b" ")
        if arguments:
            running[number] = asyncio.ensure_future(call(*json.loads(arguments)))
            running[number].add_done_callback(partial(finish, number))
        elif number in running:  # A number alone says that its user has given up.
            running[number].cancel()


def _serve(name: str, is_client: bool) -> None:
    # The pipes move to other numbers. Then prints, even a C library's, go to stderr, and nothing
    # but this module can read a request.
    requests, replies = os.fdopen(os.dup(_STDIN), "rb"), os.fdopen(os.dup(_STDOUT), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), _STDIN)
    os.dup2(_STDERR, _STDOUT)
    # All calls share one event loop, so that the function's clients and pools stay usable.
    loop = asyncio.new_event_loop()
    loop.set_default_executor(ThreadPoolExecutor(_MOST_THREADS))
    asyncio.set_event_loop(loop)
    module, _, attribute = name.partition(":")
    sys.path.insert(0, os.getcwd())
    try:
        loaded = getattr(import_module(module), attribute)
    except Exception as error:
        sys.exit(f"cannot load {name}: {type(error).__name__}: {error}")

    async def call_async(_method: str, _session: str, request: Any) -> Any:
        return await loaded(request)

    def call(arguments: bytes) -> Any:
        result = loaded(json.loads(arguments)[-1])
        return loop.run_until_complete(result) if inspect.isawaitable(result) else result

    if is_client:
        if not hasattr(loaded, "send"):
            sys.exit(f"cannot use {name}: a client must be a class with a `send` method")
        watch = loop.create_task(_report_delays(replies))
        loop.run_until_complete(_serve_together(_Sessions(loaded).call, requests, replies))
        watch.cancel()
    elif _is_async(loaded):
        loop.run_until_complete(_serve_together(call_async, requests, replies))
    else:
        for line in requests:
            number, _, arguments = line.partition(b" ")
            _answer(replies, number, partial(call, arguments))


if __name__ == "__main__":
    _serve(sys.argv[2], is_client=sys.argv[3] == "client")
