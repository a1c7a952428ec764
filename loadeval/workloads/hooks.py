"""Calls the scenario's own functions, so that one which blocks, hangs or raises harms no other."""

import asyncio
import inspect
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from loadeval.core.window import Window
from loadeval.messages.phrase import Text
from loadeval.scenario.root import Scenario

# A thread is started only when all the others are busy. Past this many, their stacks and their
# contest for the interpreter would harm the timing more than a queue does.
MAX_THREADS = 1000
# A hook may ask a model, so it has this long even where the target's own timeout is short.
LEAST_TIMEOUT_S = 60.0


class HookError(Exception):
    """A hook raised, hung, or returned the wrong sort of value. The target is not at fault."""

    def __init__(self, cause: Text) -> None:
        """A model's failure is a phrase, since a report quotes it. A function's is only logged."""
        super().__init__(cause)
        self.cause = cause

    @classmethod
    def of(cls, error: BaseException) -> "HookError":
        return cls(f"{type(error).__name__}: {error}")


class HookCaller:
    """Awaits an async function, and gives each call of a plain one a thread to itself."""

    def __init__(self, scenario: Scenario) -> None:
        self._timeout_s = max(LEAST_TIMEOUT_S, scenario.target.timeout)
        self._threads = ThreadPoolExecutor(MAX_THREADS, "hook")
        self._free_threads = asyncio.Semaphore(MAX_THREADS)
        self._queued_s = self._running_s = 0.0

    async def call(self, function: Callable[..., Any], *arguments: object) -> Any:
        """Raises HookError for any failure."""
        try:
            async with asyncio.timeout(self._timeout_s):
                if inspect.iscoroutinefunction(function):
                    return await self._call_async(function, *arguments)
                return await self._call_in_thread(function, *arguments)
        except TimeoutError:
            raise HookError(f"it did not return in {self._timeout_s:g}s") from None

    def drain_user_time(self, window: Window) -> None:
        """For a hook that its user waits for: the time spent waiting for a thread, and in it."""
        for counter, seconds in (("queued_s", self._queued_s), ("hook_s", self._running_s)):
            if seconds:
                window.count(counter, (), seconds)
        self._queued_s = self._running_s = 0.0

    async def _call_async(self, function: Callable[..., Any], *arguments: object) -> Any:
        loop = asyncio.get_running_loop()
        started_s = loop.time()
        try:
            return await function(*arguments)
        except (Exception, SystemExit) as error:
            raise HookError.of(error) from error
        finally:
            self._running_s += loop.time() - started_s

    async def _call_in_thread(self, function: Callable[..., Any], *arguments: object) -> Any:
        loop = asyncio.get_running_loop()
        queued_s = loop.time()
        try:
            await self._free_threads.acquire()
        finally:
            started_s = loop.time()
            self._queued_s += started_s - queued_s
        try:
            running = loop.run_in_executor(self._threads, _result_or_error, function, *arguments)
        except RuntimeError as error:  # The system would not start another thread.
            self._free_threads.release()
            raise HookError.of(error) from error
        # A thread cannot be stopped, so it is not free until its call returns, however late.
        running.add_done_callback(lambda _: self._free_threads.release())
        try:
            result, failure = await asyncio.shield(running)
        finally:
            self._running_s += loop.time() - started_s
        if failure:
            raise HookError.of(failure) from failure
        return result


def _result_or_error(
    function: Callable[..., Any], *arguments: object
) -> tuple[Any, BaseException | None]:
    """A future cannot carry StopIteration, and SystemExit in one would end the event loop."""
    try:
        return function(*arguments), None
    except BaseException as error:
        return None, error
