"""Owners for what runs in the background, so that none of it can fail unseen."""

import asyncio
import threading
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager, suppress
from typing import NoReturn

from loadeval.core.log import log


class _BlockEndedError(Exception):
    """Raised inside a task group to have it cancel its tasks, as asyncio's manual advises."""


@asynccontextmanager
async def background_tasks() -> AsyncIterator[asyncio.TaskGroup]:
    """A task group that cancels its tasks when the block ends, and waits until they have gone.

    If a task fails, the block is cancelled. The first failure is raised as itself and not in a
    group, so that callers can go on catching it by its type. Any others are logged.
    """
    try:
        async with asyncio.TaskGroup() as tasks:
            yield tasks
            raise _BlockEndedError
    except BaseExceptionGroup as group:
        failures = [error for error in group.exceptions if type(error) is not _BlockEndedError]
    for failure in failures[1:]:
        log.error("Another task failed at the same time.", exc_info=failure)
    if failures:
        raise failures[0]


async def wait_at_most(seconds: float | None, waiting: Awaitable[object]) -> None:
    """For a wait in which running out of time is no failure. None sets no limit."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await waiting


async def raise_thread_failure() -> NoReturn:
    """Raises the first exception that ends a thread. As a task, it makes its group their owner."""
    loop, earlier_hook = asyncio.get_running_loop(), threading.excepthook
    failures: asyncio.Queue[BaseException] = asyncio.Queue()

    def pass_on(failure: threading.ExceptHookArgs) -> None:
        if isinstance(failure.exc_value, Exception):  # SystemExit is a thread's way to return.
            loop.call_soon_threadsafe(failures.put_nowait, failure.exc_value)

    threading.excepthook = pass_on
    try:
        raise await failures.get()
    finally:
        threading.excepthook = earlier_hook
