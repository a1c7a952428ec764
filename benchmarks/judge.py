"""Whether a model judge that is slow, or down, moves the p99 that a run measures.

python -m benchmarks.judge [--seconds 20] [--rate 200] [--repeats 3]

The bot and the judge are stand-ins in this process. It exits 1 if it misses its goal.
"""

import argparse
import asyncio
import json
import socket
import sys
from itertools import count
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import uvloop
from aiohttp import web

from tests.support.model import model_server, plain_judge

GOAL_MS, BOT_S, JUDGE_S = 2, 0.02, 2


async def run(folder: Path, bot_url: str, judge: object, options: argparse.Namespace) -> dict:
    """Returns the run's summary."""
    scenario = {
        "target": {"url": bot_url},
        "load": {"users": 100, "rate": options.rate},
        "suites": [{"name": "faq", "function": "generation", "data": "faq.csv", "judge": judge}],
        "watch": [],
    }
    (folder / "loadeval.yaml").write_text(json.dumps(scenario))
    with TemporaryDirectory() as out:
        command = ["-m", "loadeval", "run", "--duration", f"{options.seconds}s", "--out", out]
        process = await asyncio.create_subprocess_exec(
            sys.executable, *command, cwd=folder, stdout=asyncio.subprocess.DEVNULL
        )
        await process.wait()
        return json.loads(Path(out, "summary.json").read_text())


async def measure(folder: Path, options: argparse.Namespace) -> bool:
    numbers = count()

    async def bot(request):
        await asyncio.sleep(BOT_S)
        # No two replies are alike, so the judge's cache is no help.
        return web.json_response({"text": f"{await request.text()} ({next(numbers)})"})

    async def slow_judge(request):
        await asyncio.sleep(JUDGE_S)
        return plain_judge((await request.json())["messages"][-1]["content"])

    rows = "".join(f"Say word-{n:03},word-{n:03}\n" for n in range(100))
    (folder / "faq.csv").write_text(f"text,answer\n{rows}")
    async with model_server(bot) as bot_root, model_server(slow_judge) as judge_url:
        # A port that is bound but not listening refuses every connection.
        with socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            judges = {
                "no judge": "none",
                f"takes {JUDGE_S} s": {"url": judge_url, "model": "m"},
                "down": {"url": f"http://127.0.0.1:{closed.getsockname()[1]}", "model": "m"},
            }
            p99s = {name: [] for name in judges}
            # They take turns, so that a change in the machine's other load reaches them all.
            for _ in range(options.repeats):
                for name, judge in judges.items():
                    summary = await run(folder, f"{bot_root}/chat/completions", judge, options)
                    p99s[name].append(p99 := summary["latency"]["p99_ms"])
                    turns, judged = summary["turns"]["ok"], summary["answers"]["judged"]
                    right = summary["parts"]["right"]
                    print(f"{name}: p99 {p99:.2f} ms, {turns} turns, {judged} judged, {right}")
    usual = median(p99s.pop("no judge"))
    rises = {name: median(values) - usual for name, values in p99s.items()}
    print(", ".join(f"{name}: {rise:+.2f} ms" for name, rise in rises.items()))
    return max(rises.values()) <= GOAL_MS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=20)
    parser.add_argument("--rate", type=float, default=200)
    parser.add_argument("--repeats", type=int, default=3)
    with TemporaryDirectory() as folder:
        sys.exit(0 if uvloop.run(measure(Path(folder), parser.parse_args())) else 1)


if __name__ == "__main__":
    main()
