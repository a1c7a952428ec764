"""The cases that send load."""

from functools import partial

from benchmarks.tables import interleave, show
from benchmarks.tools import Case, measure

NESTED = {
    "text": "messages[?type=='text'].text | [0]",
    "ask": "messages[?type=='question'].slot | [0]",
    "slots": "slots",
    "done": "done",
}
ALONE = ("loadeval",)
CASES = {
    "dialogue": Case("Scored dialogue, 64 users", ("loadeval", "k6", "locust", "wrk")),
    "tls": Case("TLS 1.3", scheme="https"),
    "large": Case("16 KB replies", path="/large"),
    "chinese": Case("Chinese text", path="/zh", language="zh"),
    "filter": Case("A mapping with JMESPath filters", path="/nested", target={"reply": NESTED}),
    "rate": Case("A fixed rate of 1,500 dialogues (6,000 turns) a second", rate=1500),
    "intent": Case("An intent suite with entities", ALONE, "/intent", suite=True),
    "aiohttp": Case("`client: aiohttp`", ALONE, target={"client": "aiohttp"}),
}


def on_each_tool(case, server, options, rounds, seconds):
    tools = [tool for tool in case.tools if tool in options.tools]
    return interleave(rounds, {t: partial(measure, t, case, server, seconds) for t in tools})


def throughput(case, server, options):
    keys = ["per_cpu_s", "per_s"] if case.rate else ["per_s", "per_cpu_s"]
    if results := on_each_tool(case, server, options, options.rounds, options.seconds):
        show(case.title, results, [*keys, "server_cpu", "peak_mb"], compare=True)


BENCHMARKS = {name: partial(throughput, case) for name, case in CASES.items()}
