"""Streamed chunks per CPU second, against a plain aiohttp line reader.

Every reader parses each chunk's JSON, keeps its text and times the gaps. The server sends either as
fast as it can, so that a read holds many chunks, or one chunk to each stream every 5 ms.
"""

import asyncio
import gc
import json
import os
import socket
import time
from functools import partial
from multiprocessing import Process

import aiohttp
import uvloop

from benchmarks.tables import interleave, show
from benchmarks.tools import SERVER_CORE, TESTER_CORE
from loadeval.core.conversation import DIALOGUES, Conversation, Message
from loadeval.core.meter import Meter
from loadeval.core.tasks import background_tasks
from loadeval.scenario.root import from_plain
from loadeval.targets.registry import make_target

USERS, CHUNKS, ROUNDS, PAUSE_S = 64, 200, 7, 0.005
TURNS = {"flat-out": 10, "paced": 1}  # Each user has this many in a round.
WORD = " word"


def _event(delta, finish_reason=None):
    choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish_reason}
    chunk = {"id": "chatcmpl-" + "x" * 29, "object": "chat.completion.chunk", "created": 1}
    data = f"data: {json.dumps(chunk | {'model': 'm', 'choices': [choice]})}\n\n".encode()
    return b"%x\r\n%b\r\n" % (len(data), data)


def serve(listener):
    head = (
        b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
    )
    pieces = [head + _event({"role": "assistant"}), *[_event({"content": WORD})] * CHUNKS]
    pieces.append(_event({}, "stop") + b"0\r\n\r\n")

    async def answer(reader, writer):
        try:
            while request := (await reader.readuntil(b"\r\n\r\n")).lower():
                await reader.readexactly(int(request.split(b"content-length:")[1].split()[0]))
                for piece in pieces if b"/paced" in request else [b"".join(pieces)]:
                    writer.write(piece)
                    await asyncio.sleep(PAUSE_S)
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    async def main():
        await (await asyncio.start_server(answer, sock=listener)).serve_forever()

    uvloop.run(main())


async def line_reader(url, turns):
    async def user(session):
        for _ in range(turns):
            texts, gaps, last = [], [], time.perf_counter_ns()
            async with session.post(url, json={"messages": []}) as response:
                async for line in response.content:
                    if not line.startswith(b"data: "):
                        continue
                    if text := json.loads(line[6:])["choices"][0]["delta"].get("content"):
                        texts.append(text)
                        now = time.perf_counter_ns()
                        gaps.append(now - last)
                        last = now
            assert "".join(texts) == WORD * CHUNKS

    async with aiohttp.ClientSession() as session:
        await asyncio.gather(*(user(session) for _ in range(USERS)))


def loadeval_reader(**keys):
    async def read(url, turns):
        meter = Meter()
        scenario = from_plain({"target": keys | {"url": url}, "dialogues": {"tasks": ""}})
        target = make_target(scenario, meter)

        async def user(channel):
            for number in range(turns):
                conversation = Conversation(
                    DIALOGUES, number, 0, "s", message=Message("hi", 2), turn=1
                )
                assert (await channel.send(conversation)).text == WORD * CHUNKS
            channel.reset()

        async with background_tasks() as tasks:
            await target.start(tasks)
            await asyncio.gather(*(user(target.channel()) for _ in range(USERS)))
            await target.stop()
        meter.drain()
        assert meter.window.histogram("chunk_gap").count == USERS * turns * (CHUNKS - 1)

    return read


READERS = {
    "`kind: openai`": loadeval_reader(kind="openai", model="m"),
    "`kind: http` with `stream`": loadeval_reader(
        kind="http",
        stream={"text": "choices[0].delta.content", "end": "choices[0].finish_reason"},
    ),
    "aiohttp line reader": line_reader,
}


def compare(sending, rounds):
    """Each reader's chunks per CPU second, round by round."""
    listener = socket.create_server(("127.0.0.1", 0), backlog=USERS)
    url, turns = f"http://127.0.0.1:{listener.getsockname()[1]}/{sending}", TURNS[sending]
    server = Process(target=serve, args=(listener,), daemon=True)
    server.start()
    gc.freeze()  # A worker does this too, and every reader gets the same.
    gc.set_threshold(50_000)

    def measure(read):
        start = time.process_time()
        uvloop.run(read(url, turns))
        return {"chunks": USERS * turns * CHUNKS / (time.process_time() - start)}

    os.sched_setaffinity(0, {TESTER_CORE})
    try:
        return interleave(rounds, {name: partial(measure, read) for name, read in READERS.items()})
    finally:
        os.sched_setaffinity(0, {SERVER_CORE})
        server.kill()
        listener.close()


def benchmark(_server, options):
    for sending in TURNS:
        show(f"Streams, {sending}", compare(sending, options.rounds), ["chunks"], compare=True)
