"""An owner for tasks that run for as long as some block of code does."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class _BlockEndedError(Exception):
    """Raised inside a task group to have it cancel its tasks, as asyncio's manual advises."""


@asynccontextmanager
async def background_tasks() -> AsyncIterator[asyncio.TaskGroup]:
    """A task group that cancels its tasks when the block ends, and waits until they have gone.

    If a task fails, the block is cancelled. The first failure is raised as itself and not in a
    group, so that callers can go on catching it by its type.
    """
    try:
        async with asyncio.TaskGroup() as tasks:
            yield tasks
            raise _BlockEndedError
    except BaseExceptionGroup as group:
        failures = [error for error in group.exceptions if type(error) is not _BlockEndedError]
    if failures:
        raise failures[0]
