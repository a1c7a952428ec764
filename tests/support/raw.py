"""A TCP server that answers with whatever bytes a test scripts, however wrong."""

import asyncio
import re
from contextlib import suppress

from tests.support.bots import in_thread

GOOD = b'{"text": "hello"}'


def ok(body=GOOD, headers=b""):
    return b"HTTP/1.1 200 OK\r\n%bContent-Length: %d\r\n\r\n%b" % (headers, len(body), body)


class RawServer:
    """`answer(number, writer)` is awaited for each request, counted from 0."""

    def __init__(self, answer):
        self.answer = answer
        self.requests = []
        self.connections = 0
        # Once an answer takes the transport over, nothing else holds its task. The collector would
        # then close the connection, from whichever thread it ran in.
        self._tasks = []

    async def _connection(self, reader, writer):
        self.connections += 1
        self._tasks.append(asyncio.current_task())
        with suppress(asyncio.IncompleteReadError, OSError, asyncio.CancelledError):
            while not writer.is_closing():
                head = await reader.readuntil(b"\r\n\r\n")
                length = re.search(rb"(?i)content-length: (\d+)", head)
                self.requests.append(
                    head + await reader.readexactly(int(length[1]) if length else 0)
                )
                await self.answer(len(self.requests) - 1, writer)
        writer.close()

    def serve(self, ssl=None):
        async def start():
            server = await asyncio.start_server(self._connection, "127.0.0.1", 0, ssl=ssl)

            async def stop():
                server.close()

            return (
                f"{'https' if ssl else 'http'}://127.0.0.1:{server.sockets[0].getsockname()[1]}",
                stop,
            )

        return in_thread(start)
