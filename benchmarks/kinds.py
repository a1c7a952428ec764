"""Each named kind's turns a second on one core, beside k6.

python -m benchmarks.kinds [--only KIND,...] [--seconds N]

Every turn asks one question, and checks an answer of 20 pieces. The server sends a prepared stream
in one write. k6 has no reader for streams, so it waits for the whole body and times no piece.
Over gRPC the answer comes whole, since a server in Python could not stream it fast enough.
"""

import argparse
import asyncio
import json
import os
import socket
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from multiprocessing import Process, RawValue
from pathlib import Path

import grpc
import httptools
import psutil
import uvloop
from aiohttp import web

from benchmarks.server import RIG
from benchmarks.tools import POLL_S, SERVER_CORE, fail, start, usage
from loadeval.core.conversation import Conversation, Message
from loadeval.core.meter import Meter
from loadeval.scenario.root import from_plain
from loadeval.targets.registry import make_target
from tests.targets.kinds.protocol_streams import NEED_MODEL, STREAMS

USERS = 64
QUESTION = "Where is my order?"
PIECES = [f"word{number} " for number in range(19)] + ["end"]
ANSWER = "".join(PIECES)


@dataclass(frozen=True)
class Kind:
    """One row of the table."""

    # It runs in a process of its own, as serve(listener, turns), and adds 1 to turns.value a turn.
    serve: Callable
    target: dict
    scheme: str = "http"
    k6_script: str = ""  # It is in rig/. There is none where k6 does not speak the protocol.


def serve_stream(events, listener, turns):
    chunks = b"".join(b"%x\r\n%b\r\n" % (len(event), event) for event in [*events, b""])
    head = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n"
    response = head + b"\r\n" + chunks

    class Connection(asyncio.Protocol):
        def connection_made(self, transport):
            self.write, self.parser = transport.write, httptools.HttpRequestParser(self)

        def data_received(self, data):
            self.parser.feed_data(data)

        def on_message_complete(self):
            turns.value += 1
            self.write(response)

    async def main():
        server = await asyncio.get_running_loop().create_server(Connection, sock=listener)
        await server.serve_forever()

    uvloop.run(main())


def serve_socketio(listener, turns):
    """It writes prepared frames, since python-socketio's server would be the slower side."""
    packets = [f"42{json.dumps(['piece', {'text': piece}])}".encode() for piece in PIECES]
    frames = b"".join(bytes([0x81, len(one)]) + one for one in [*packets, b'42["end",{}]'])

    async def session(request):
        await (websocket := web.WebSocketResponse(compress=False)).prepare(request)
        await websocket.send_str('0{"sid":"s"}')
        async for message in websocket:
            if message.data.startswith("40"):
                await websocket.send_str('40{"sid":"s"}')
            elif message.data.startswith("42"):
                turns.value += 1
                request.transport.write(frames)
        return websocket

    (application := web.Application()).router.add_get("/socket.io/", session)
    web.run_app(application, sock=listener, print=None, loop=uvloop.new_event_loop())


def serve_grpc(listener, turns):
    port = listener.getsockname()[1]
    listener.close()  # gRPC takes no socket, so it opens the same port again.
    # This is field 1 of rig/chat.proto's Message, whose length takes two bytes.
    answer = bytes([0x0A, len(ANSWER) & 0x7F | 0x80, len(ANSWER) >> 7]) + ANSWER.encode()

    async def say(request, context):
        turns.value += 1
        return answer

    async def main():
        methods = {"Say": grpc.unary_unary_rpc_method_handler(say)}
        server = grpc.aio.server(
            handlers=[grpc.method_handlers_generic_handler("rig.Chat", methods)]
        )
        server.add_insecure_port(f"127.0.0.1:{port}")
        await server.start()
        await server.wait_for_termination()

    uvloop.run(main())


KINDS = {
    name: Kind(
        partial(serve_stream, [event for half in write(PIECES) for event in half]),
        {"kind": name} | ({"model": "m"} if name in NEED_MODEL else {}),
        k6_script="kinds.js",
    )
    for name, write in STREAMS.items()
}
KINDS["socketio"] = Kind(
    serve_socketio, {"kind": "socketio", "event": "say", "end": "event == 'end'", "pieces": True}
)
KINDS["grpc"] = Kind(
    serve_grpc,
    {"kind": "grpc", "method": "rig.Chat/Say", "proto": str(RIG / "chat.proto")}
    | {"request": {"text": "{text}"}},
    scheme="grpc",
    k6_script="grpc.js",
)


def _scenario(target):
    suite = {"name": "s", "function": "generation", "data": "cases.jsonl"}
    return {"target": target, "load": {"users": USERS}, "suites": [suite]}


def _loadeval(folder, target, seconds):
    (folder / "cases.jsonl").write_text(json.dumps({"text": QUESTION, "answer": ANSWER}))
    (folder / "loadeval.yaml").write_text(json.dumps(_scenario(target)))
    yield ["run", "--duration", f"{seconds}s", "--out", "out", "--metrics-port", "0"]
    summary = json.loads((folder / "out/summary.json").read_bytes())
    yield summary["suites"]["s"]["accuracy"] == 1 and not summary["turns"]["failed"]


def _k6(folder, target, seconds):
    """It sends one of loadeval's own requests over and over."""
    body = json.dumps({"text": QUESTION})
    if target["kind"] in STREAMS:
        route = make_target(from_plain(_scenario(target)), Meter()).routes["s"]
        conversation = Conversation("s", 0, 0, "s", message=Message(QUESTION, 0), turn=1)
        body = route.encode_body(conversation).decode()
    case = {"body": body, "answer": ANSWER, "users": USERS}
    (folder / "case.json").write_text(json.dumps(target | case | {"seconds": seconds}))
    files = (f"--env={name.upper()}={folder / name}.json" for name in ("case", "totals"))
    script = RIG / KINDS[target["kind"]].k6_script
    yield ["run", "--no-usage-report", "--quiet", "--address=", *files, script]
    yield json.loads((folder / "totals.json").read_bytes())["success_rate"] == 1


def measure(tool, target, seconds, server, turns):
    """Turns a second, turns per CPU second, and the server's share of its core."""
    with tempfile.TemporaryDirectory() as name:
        folder, samples, turns.value = Path(name), [], 0
        steps = {"loadeval": _loadeval, "k6": _k6}[tool](folder, target, seconds)
        process = start(folder, tool, next(steps))
        while process.poll() is None:
            served_s = sum(server.cpu_times()[:2])
            samples.append((turns.value, time.monotonic(), usage(process)[0], served_s))
            time.sleep(POLL_S)
        # A full core makes loadeval's verdict inconclusive, which is status 3.
        if process.returncode not in (0, 3) or not next(steps):
            fail(folder, f"{tool} did not get every answer right")
    # Start-up and the end are left out.
    steady = [sample for sample in samples if 0.05 * turns.value < sample[0] < 0.97 * turns.value]
    count, wall_s, cpu_s, served_s = (b - a for a, b in zip(steady[0], steady[-1], strict=True))
    return count / wall_s, count / cpu_s, served_s / wall_s


def show_row(name, kind, seconds):
    turns = RawValue("q")
    with socket.create_server(("127.0.0.1", 0), backlog=2 * USERS, reuse_port=True) as listener:
        target = kind.target | {"url": f"{kind.scheme}://127.0.0.1:{listener.getsockname()[1]}"}
        server = Process(target=kind.serve, args=(listener, turns), daemon=True)
        server.start()
    try:
        run = partial(measure, target=target, seconds=seconds, turns=turns)
        rate, per_cpu_s, server_share = run("loadeval", server=psutil.Process(server.pid))
        cells = [f"`{name}`", f"{rate:,.0f}", f"{per_cpu_s:,.0f}", f"{server_share:.0%}", "", ""]
        if kind.k6_script:
            cells[-2:] = (f"{n:,.0f}" for n in run("k6", server=psutil.Process(server.pid))[:2])
        print(f"| {' | '.join(cells)} |", flush=True)
    finally:
        server.kill()


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.kinds", description=__doc__)
    parser.add_argument("--only", type=lambda names: names.split(","), default=list(KINDS))
    parser.add_argument("--seconds", type=int, default=3, help="of load in each run; default: 3")
    options = parser.parse_args()
    if not set(options.only) <= set(KINDS):
        parser.error(f"choose from {','.join(KINDS)}")
    os.sched_setaffinity(0, {SERVER_CORE})
    print("| kind | turns/s | per CPU second | server's core | k6's turns/s | per CPU second |")
    print("| --- | --: | --: | --: | --: | --: |")
    for name in options.only:
        show_row(name, KINDS[name], options.seconds)


if __name__ == "__main__":
    main()
