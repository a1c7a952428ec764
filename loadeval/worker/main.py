"""The worker process: takes orders on standard input and reports on standard output.

Everything that affects the whole process or its event loop is done here, and not by `Worker`.
"""

import asyncio
import gc
import os
import signal
import sys
from collections.abc import Mapping
from typing import NoReturn

import uvloop

from loadeval.core.clock import Clock
from loadeval.core.errors import TurnError
from loadeval.core.log import carrying_on, log
from loadeval.core.tasks import background_tasks
from loadeval.scenario.root import Scenario
from loadeval.targets.registry import make_target
from loadeval.worker.failures import LogForwarder
from loadeval.worker.file_limit import raise_file_limit
from loadeval.worker.protocol import Go
from loadeval.worker.worker import Worker

_STDIN, _STDOUT, _STDERR = 0, 1, 2
# Users make little garbage that reference counting does not free, and every collection stalls
# them all. So one is made only after this many new objects, in place of Python's 700.
_OBJECTS_BETWEEN_COLLECTIONS = 50_000
_FLUSH_POLL_S = 0.005


def main() -> None:
    # The supervisor's pipes are moved aside, so that a hook's print or input cannot touch them.
    orders, reports = os.dup(_STDIN), os.dup(_STDOUT)
    os.dup2(os.open(os.devnull, os.O_RDONLY), _STDIN)
    os.dup2(_STDERR, _STDOUT)
    sys.stdout = sys.stderr
    uvloop.new_event_loop().run_until_complete(_serve(orders, reports))


def on_loop_error(worker: Worker, context: Mapping[str, object]) -> None:
    """Deals with what the event loop would otherwise print, such as an error in a callback."""
    error, future = context.get("exception"), context.get("future")
    if not isinstance(error, Exception):
        # This is only a notice, such as one about a connection that was not closed.
        error = ResourceWarning(context["message"])
    elif not _is_late_failure(error, future):
        worker.fail(error)
        return
    with carrying_on("clean up after a call", Exception):
        raise error


def _is_late_failure(error: Exception, future: object) -> bool:
    """Whether a call failed when its user had already given up, which has been counted already."""
    if isinstance(future, asyncio.Task):
        return isinstance(error, TurnError | OSError)
    return future is not None


async def _serve(orders: int, reports: int) -> NoReturn:
    loop = asyncio.get_running_loop()
    reader = asyncio.StreamReader()
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), os.fdopen(orders))
    writer, _ = await loop.connect_write_pipe(asyncio.Protocol, os.fdopen(reports, "w"))

    def write(frame: bytes) -> None:
        if not writer.is_closing():
            writer.write(frame)

    worker = Worker(write, Clock(), make_target, _prepare_process)
    loop.add_signal_handler(signal.SIGTERM, worker.stop)
    loop.set_exception_handler(lambda _, context: on_loop_error(worker, context))
    log.addHandler(LogForwarder(worker.failures))
    log.propagate = False  # A hook may have set up logging that prints, with no secret masked.
    async with background_tasks() as tasks:
        listening = tasks.create_task(worker.listen(reader))
        working = tasks.create_task(worker.work())
        await asyncio.wait([listening, working], return_when=asyncio.FIRST_COMPLETED)
        while writer.get_write_buffer_size() and not listening.done():
            await asyncio.sleep(_FLUSH_POLL_S)
        # Either the last report has been sent, or the supervisor is gone and the load must end at
        # once. Processes that the target started see their pipes close, and end by themselves.
        os._exit(0)


def _prepare_process(scenario: Scenario, go: Go) -> None:
    raise_file_limit(scenario, go.workers)
    gc.freeze()  # The data and the users live until the end, so no collection need walk them.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)


if __name__ == "__main__":
    main()
