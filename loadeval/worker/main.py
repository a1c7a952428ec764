"""The worker process: takes orders on standard input and reports on standard output."""

import asyncio
import os
import signal
import sys

import uvloop

from loadeval.core.clock import Clock
from loadeval.targets.registry import make_target
from loadeval.worker.worker import Worker


async def _serve(orders: int, reports: int) -> None:
    loop = asyncio.get_running_loop()
    reader = asyncio.StreamReader()
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), os.fdopen(orders))
    writer, _ = await loop.connect_write_pipe(asyncio.Protocol, os.fdopen(reports, "w"))

    def write(frame: bytes) -> None:
        if not writer.is_closing():
            writer.write(frame)

    worker = Worker(write, Clock(), make_target)
    loop.add_signal_handler(signal.SIGTERM, worker.stop)
    listening, working = (
        asyncio.create_task(worker.listen(reader)),
        asyncio.create_task(worker.work()),
    )
    await asyncio.wait([listening, working], return_when=asyncio.FIRST_COMPLETED)
    if not working.done():
        os._exit(0)  # the runner is gone; engines follow by their own pipes
    working.result()
    while writer.get_write_buffer_size() and not listening.done():
        await asyncio.sleep(0.005)
    os._exit(0)  # without unwinding ten thousand users


def main() -> None:
    # A hook's print or input must not touch the runner's pipes.
    orders, reports = os.dup(0), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    try:
        uvloop.new_event_loop().run_until_complete(_serve(orders, reports))
    except Exception:
        sys.excepthook(*sys.exc_info())
        os._exit(1)


if __name__ == "__main__":
    main()
