"""Every comparison with another tool that docs/speed.md leads with, in one table."""

from dataclasses import replace

from benchmarks import load, stream
from benchmarks.tables import COLUMNS, cell, middle, print_table

CASES = ("everyday", "tls", "chunked", "other", "best", "websocket")
CROWD_ROUNDS, CROWD_SECONDS = 3, 15
HEAD = ["case", "figure", "loadeval", "peer", "its figure", "ratio", "by round", "nginx's core"]


def benchmark(server, options):
    rows = [HEAD]
    for case in map(load.CASES.get, CASES):
        case = replace(case, tools=tuple(tool for tool in case.tools if tool != "wrk"))
        results = load.on_each_tool(case, server, options, options.rounds, options.seconds)
        rows += _rows(case.title, "per_s", results)
    *kinds, peer = (streams := stream.compare("paced", options.rounds))
    for kind in kinds:
        results = {"loadeval": streams[kind], peer: streams[peer]}
        rows += _rows(f"{kind}, one chunk to a read", "chunks", results)
    rounds = min(options.rounds, CROWD_ROUNDS)
    results = load.on_each_tool(load.CROWD, server, options, rounds, CROWD_SECONDS)
    rows += _rows(load.CROWD.title, "peak_mb", results)
    print_table("Side by side", rows)


def _rows(title, key, results):
    """A ratio above 1 is in loadeval's favour."""
    ours, power = results.pop("loadeval", None), -1 if key == "peak_mb" else 1
    for peer, theirs in results.items() if ours else ():
        figures = middle(ours, key), middle(theirs, key)
        ratios = [(a[key] / b[key]) ** power for a, b in zip(ours, theirs, strict=True)]
        yield [
            *(title, COLUMNS[key][0], cell(figures[0], key), peer, cell(figures[1], key)),
            f"{(figures[0] / figures[1]) ** power:.2f}",
            f"{min(ratios):.1f} to {max(ratios):.1f}",
            cell(middle(ours, "server_cpu"), "server_cpu"),
        ]
