"""Servers for tests, written apart from the product so that their counts are independent."""

import asyncio
import threading
from collections import defaultdict
from contextlib import contextmanager

from aiohttp import web


@contextmanager
def in_thread(start):
    """Runs `await start()` on a loop of its own. It returns (value, async function to stop)."""
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    value, stop = asyncio.run_coroutine_threadsafe(start(), loop).result()

    async def end():
        await stop()
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)

    try:
        yield value
    finally:
        asyncio.run_coroutine_threadsafe(end(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


def serve(handler, port=0, ssl=None, host="127.0.0.1"):
    """Sends every request to the aiohttp `handler`; a dict or list that it returns becomes JSON.

    Use it as a context manager, which gives the server's root URL.
    """

    async def answer(request):
        result = await handler(request)
        return web.json_response(result) if isinstance(result, dict | list) else result

    async def start():
        runner = web.ServerRunner(web.Server(answer, access_log=None), shutdown_timeout=0.01)
        await runner.setup()
        await web.TCPSite(runner, host, port, ssl_context=ssl, backlog=2048).start()
        return f"{'https' if ssl else 'http'}://{host}:{runner.addresses[0][1]}", runner.cleanup

    return in_thread(start)


class FormBot:
    """Asks for each slot in turn, and takes the last word that it hears as the value.

    Override `hear` to plant mistakes, or `before` to delay or to answer otherwise.
    """

    def __init__(self, slots=("food", "area")):
        self.slots = slots
        self.said = defaultdict(list)  # by session
        self.held = defaultdict(dict)
        self.turns = self.text_bytes = self.in_flight = self.peak = 0

    async def before(self, request, body):
        return None

    def hear(self, slot, text):
        return text.split()[-1]

    async def __call__(self, request):
        body = await request.json()
        self.turns += 1
        self.text_bytes += len(body["text"].encode())
        self.in_flight += 1
        self.peak = max(self.peak, self.in_flight)
        try:
            other = await self.before(request, body)
        finally:
            self.in_flight -= 1
        return self.reply(body["session"], body["text"]) if other is None else other

    def reply(self, session, text):
        held = self.held[session]
        if self.said[session] and (value := self.hear(self.asks(held), text)):
            held[self.asks(held)] = value
        self.said[session].append(text)
        ask = self.asks(held)
        return {
            "text": f"Which {ask}?" if ask else "Booked.",
            "ask": ask,
            "slots": dict(held),
            "done": not ask,
        }

    def asks(self, held):
        return next((slot for slot in self.slots if slot not in held), None)
