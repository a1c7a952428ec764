"""How closely a replay keeps to a log's times, and the memory that a long log takes.

python benchmarks/replay.py timing [--rate 200] [--seconds 30] [--workers 1]
python benchmarks/replay.py memory [--messages 10000000]

Each writes a log, replays it against a server in this process, and exits 1 if it misses its goal.
"""

import argparse
import asyncio
import json
import re
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
import uvloop

GOAL_MS, GOAL_MB = 5, 300
FIRST_S, TURNS, GAP_S, PART = 1_900_000_000, 5, (0.5, 3), 100_000
REPLY = b'HTTP/1.1 200 OK\r\nContent-Length: 13\r\n\r\n{"text":"ok"}'


def write_log(path: Path, messages: int, rate: float) -> None:
    """The rows are grouped by session, and each text holds the time at which it is due."""
    random, start_s = np.random.default_rng(1), 0.0
    with path.open("w") as file:
        for first in range(0, messages // TURNS, PART):
            count = min(PART, messages // TURNS - first)
            starts = start_s + random.exponential(TURNS / rate, count).cumsum()
            times = starts[:, None] + random.uniform(*GAP_S, (count, TURNS)).cumsum(axis=1)
            start_s = starts[-1]
            file.writelines(
                f'{{"conversation_id":"c-{session:012}","ts":{FIRST_S + at_s:.4f},"role":"user",'
                f'"body":"Where is the order that I placed last week? due={at_s:.4f}"}}\n'
                for session, row in enumerate(times.tolist(), first)
                for at_s in row
            )


class Bot(asyncio.Protocol):
    def __init__(self, arrivals: list[tuple[float, float]]) -> None:
        self.arrivals = arrivals

    def connection_made(self, transport) -> None:
        self.transport = transport

    def data_received(self, data: bytes) -> None:
        now_s = time.perf_counter()
        if due := re.search(rb"due=([\d.]+)", data):
            self.arrivals.append((now_s, float(due[1])))
            self.transport.write(REPLY)


async def replay(folder: Path, workers: int, command: list[str], poll_s: float):
    """Returns the arrivals with their due times, and the most memory of all its processes."""
    arrivals, most_bytes = [], 0
    server = await asyncio.get_running_loop().create_server(lambda: Bot(arrivals), "127.0.0.1", 0)
    scenario = {
        "target": {"url": f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"},
        "load": {"workers": workers},
        "replay": {"data": "log.jsonl"},
    }
    (folder / "loadeval.yaml").write_text(json.dumps(scenario))
    command = [sys.executable, "-m", "loadeval", *command, "--out", "out"]
    with psutil.Popen(command, cwd=folder, stdout=sys.stderr) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                tree = [process, *process.children(recursive=True)]
                most_bytes = max(most_bytes, sum(one.memory_info().rss for one in tree))
            await asyncio.sleep(poll_s)
    turns = json.loads((folder / "out/summary.json").read_text())["turns"]
    assert turns["ok"] == turns["total"], turns
    return np.array(arrivals[-turns["total"] :]), most_bytes  # The trial's came first.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["timing", "memory"])
    parser.add_argument("--messages", type=int, default=10_000_000)
    parser.add_argument("--rate", type=float, default=200, help="messages a second")
    parser.add_argument("--seconds", type=int, default=30)
    parser.add_argument("--workers", type=int, default=1)
    options = parser.parse_args()
    is_timing = options.measure == "timing"
    messages = int(options.rate * options.seconds) if is_timing else options.messages
    run = ["run", "--duration", f"{options.seconds}s", "--metrics-port", "0"]
    command = ["eval"] if is_timing else run
    with TemporaryDirectory() as name:
        write_log(log := Path(name, "log.jsonl"), messages, options.rate)
        started_s, log_mb = time.perf_counter(), log.stat().st_size / 1e6
        # Reading the processes' memory would delay the server's stamps.
        work = replay(log.parent, options.workers, command, 10 if is_timing else 0.1)
        arrivals, most_bytes = uvloop.run(work)
    if is_timing:
        assert len(arrivals) == messages // TURNS * TURNS
        errors_ms = (arrivals[:, 0] - arrivals[:, 1]) * 1000
        p50, p99, most = np.percentile(abs(errors_ms - np.median(errors_ms)), [50, 99, 100])
        print(
            f"{len(arrivals):,} arrivals, off by: p50 {p50:.2f}, p99 {p99:.2f}, max {most:.2f} ms"
        )
        sys.exit(int(p99 > GOAL_MS))
    ready_s = arrivals[0, 0] - started_s
    print(f"{messages:,} messages ({log_mb:,.0f} MB) were sorted in {ready_s:.0f}s.")
    print(f"{len(arrivals):,} were sent. All processes took {most_bytes / 1e6:.0f} MB at most.")
    sys.exit(int(most_bytes > GOAL_MB * 1e6))


if __name__ == "__main__":
    main()
