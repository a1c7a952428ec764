"""A bot that keeps its sessions in Redis, and logs when Redis answers again after a failure."""

import asyncio
import json
import sys
import time

from aiohttp import web

PORT, REDIS_PORT = map(int, sys.argv[1:])
SLOTS = {"food": ("thai", "french", "indian", "greek"), "area": ("north", "south", "east", "west")}
is_down = False


async def redis(*words):
    reader, writer = await asyncio.open_connection("127.0.0.1", REDIS_PORT)
    try:
        writer.write(" ".join(words).encode() + b"\r\n")
        line = await reader.readline()
        if not line or line.startswith(b"-"):
            raise ConnectionError
        return (await reader.readline()).decode() if line[:1] == b"$" and line[1:2] != b"-" else ""
    finally:
        writer.close()


async def chat(request):
    global is_down
    body = await request.json()
    try:
        await redis("APPEND", body["session"], json.dumps(body["text"] + " "))
        said = await redis("GET", body["session"])
    except OSError:
        is_down = True
        return web.Response(status=503)
    if is_down:
        is_down = False
        print(time.time(), flush=True)
    slots = {slot: value for slot, values in SLOTS.items() for value in values if value in said}
    ask = next((slot for slot in SLOTS if slot not in slots), None)
    return web.json_response({"text": "Yes.", "ask": ask, "slots": slots, "done": not ask})


app = web.Application()
app.router.add_post("/chat", chat)
web.run_app(app, host="127.0.0.1", port=PORT, print=None)
