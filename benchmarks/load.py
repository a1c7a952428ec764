"""The cases that send load."""

import json
import os
import time
from dataclasses import replace
from functools import partial
from http.client import HTTPConnection
from statistics import quantiles

from benchmarks.server import DELAY_S
from benchmarks.tables import interleave, show
from benchmarks.tools import LANGUAGES, SERVER_CORE, TESTER_CORE, Case, measure

NESTED = {
    "text": "messages[?type=='text'].text | [0]",
    "ask": "messages[?type=='question'].slot | [0]",
    "slots": "slots",
    "done": "done",
}
ALONE = ("loadeval",)
BEARER = {"Authorization": "Bearer ${TOKEN}"}
EVERYDAY = Case(
    "The everyday case",
    path="/everyday",
    shape="everyday",
    target={
        "headers": BEARER | {"X-Turn-Id": "{session}-{turn}"},
        "reply": {
            "text": "output.messages[0].text",
            "ask": "dialog.ask",
            "slots": "dialog.slots",
            "done": "dialog.done",
        },
    },
)
CASES = {
    "everyday": EVERYDAY,
    "tls": replace(EVERYDAY, title="The everyday case over TLS 1.3", scheme="https"),
    "chunked": replace(EVERYDAY, title="The everyday case with chunked replies", path="/chunked"),
    "other": Case(
        "Another server: more headers, a new cookie each turn, and longer replies",
        path="/other",
        shape="other",
        target={
            "headers": {"Idempotency-Key": "{uuid}"} | BEARER,
            "reply": {
                "text": "data.answer",
                "ask": "data.form.next.slot",
                "slots": "data.form.values",
                "done": "data.form.complete",
            },
        },
    ),
    "best": Case("The best case", ("loadeval", "k6", "locust", "wrk")),
    "large": Case("16 KB replies", path="/large"),
    "chinese": Case("Chinese text", path="/zh", language="zh"),
    "filter": Case(
        "A mapping with JMESPath filters", path="/nested", shape="nested", target={"reply": NESTED}
    ),
    "rate": Case("A fixed rate of 1,500 dialogues (6,000 turns) a second", rate=1500),
    "aiohttp": Case("`client: aiohttp`", ALONE, target={"client": "aiohttp"}),
    "websocket": Case(
        "WebSocket, a connection per dialogue",
        path="/socket",
        scheme="ws",
        target={"kind": "websocket"},
    ),
    "rasa": Case("`kind: rasa`, with its tracker", ALONE, "", target={"kind": "rasa"}),
    "openai": Case(
        "`kind: openai`, about 25 events a turn",
        ALONE,
        "/v1",
        target={"kind": "openai", "model": "stand-in"},
    ),
}
CROWD = Case("10,000 users who think for 0 to 10 s", users=10_000, think_s=10)


def on_each_tool(case, server, options, rounds, seconds):
    tools = [tool for tool in case.tools if tool in options.tools]
    return interleave(rounds, {t: partial(measure, t, case, server, seconds) for t in tools})


def throughput(case, server, options):
    keys = ["per_cpu_s", "per_s"] if case.rate else ["per_s", "per_cpu_s"]
    if results := on_each_tool(case, server, options, options.rounds, options.seconds):
        show(case.title, results, [*keys, "server_cpu", "peak_mb"], compare=True)


def suites(server, options):
    cases = {
        "dialogues": CASES["best"],
        "intents": Case("", path="/intent", suite=True),
        "intents with entities": Case("", path="/entities", suite=True),
    }
    jobs = {
        n: partial(measure, "loadeval", case, server, options.seconds) for n, case in cases.items()
    }
    show("Suites beside dialogues", interleave(options.rounds, jobs), ["per_s", "per_cpu_s"], True)


def crowd(server, options):
    seconds = 7 * options.seconds  # a dialogue takes 20 s on average
    if results := on_each_tool(CROWD, server, options, min(options.rounds, 3), seconds):
        show(f"{CROWD.title}, for {seconds} s", results, ["peak_mb", "p50_ms", "p99_ms"], True)


def accuracy(server, options):
    top = measure("loadeval", CASES["best"], server, options.seconds)["per_s"]
    jobs = {"reference, alone": partial(_reference, server, options.seconds)}
    for name, share in (("half", 1 / 2), ("a quarter", 1 / 4)):
        case = Case("", path="/slow", users=1000, rate=round(top * share / 4))
        jobs[f"loadeval at {name}"] = partial(measure, "loadeval", case, server, options.seconds)
    title = f"A server that takes {DELAY_S * 1000:g} ms, at parts of {top:,.0f} turns a second"
    show(title, interleave(options.rounds, jobs), ["p99_ms", "p50_ms", "per_s"])


def _reference(server, seconds):
    """One blocking client, alone with the server."""
    connection, times = HTTPConnection("127.0.0.1", server.port), []
    body = json.dumps({"session": "reference", "text": LANGUAGES["en"]["opening"]}).encode()
    connection.connect()
    os.sched_setaffinity(0, {TESTER_CORE})
    while sum(times) < seconds:
        sent = time.perf_counter()
        connection.request("POST", "/slow", body)
        connection.getresponse().read()
        times.append(time.perf_counter() - sent)
    os.sched_setaffinity(0, {SERVER_CORE})
    connection.close()
    cuts = quantiles(times, n=100)
    return {"p50_ms": cuts[49] * 1000, "p99_ms": cuts[98] * 1000, "per_s": len(times) / sum(times)}


BENCHMARKS = {name: partial(throughput, case) for name, case in CASES.items()}
BENCHMARKS |= {"suites": suites, "crowd": crowd, "accuracy": accuracy}
