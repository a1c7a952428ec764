"""The time and memory that `loadeval import` takes, on a generated log of a healthy week.

python benchmarks/import_log.py FOLDER [--rows 10000000] [--tool k6] [--labels 20] [--injectors 4]

A log that is already in FOLDER is only imported again. It stops with an error unless the run has
every request of the log.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from multiprocessing import Process
from pathlib import Path

import numpy as np

JMETER_HEADER = (
    "timeStamp,elapsed,label,responseCode,responseMessage,threadName,dataType,success,"
    "failureMessage,bytes,sentBytes,grpThreads,allThreads,URL,Latency,IdleTime,Connect\n"
)
K6_HEADER = (
    "metric_name,timestamp,metric_value,check,error,error_code,expected_response,group,method,name,"
    "proto,scenario,service,status,subproto,tls_version,url,extra_tags,metadata\n"
)
K6_METRICS = ("http_reqs", "http_req_duration", "http_req_blocked", "http_req_connecting")
K6_METRICS += ("http_req_tls_handshaking", "http_req_sending", "http_req_waiting")
K6_METRICS += ("http_req_receiving", "http_req_failed", "iteration_duration")
FIRST_MS, DAY_MS, USERS, PARTS = 1_900_000_000_000, 86_400_000, 200, 100


def requests(count: int, options: argparse.Namespace) -> Iterator[tuple[int, ...]]:
    """Start, elapsed, label, user and status. Each injector's come in the order of their ends."""
    random, part_ms = np.random.default_rng(1), int(options.days * DAY_MS / PARTS)
    size = count // options.injectors // PARTS
    for _ in range(options.injectors):
        for part in range(PARTS):
            starts = FIRST_MS + part * part_ms + random.integers(0, part_ms, size)
            labels = random.integers(0, options.labels, size)
            elapsed = (random.lognormal(5, 0.7, size) * (1 + labels % 3)).astype(int)
            statuses = np.where(random.random(size) < 0.001, 500, 200)
            table = np.stack([starts, elapsed, labels, random.integers(0, USERS, size), statuses])
            yield from map(tuple, table.T[np.argsort(starts + elapsed)].tolist())


def write_log(path: Path, count: int, options: argparse.Namespace) -> None:
    draft = path.with_suffix(".part")
    with draft.open("w") as file:
        file.write(K6_HEADER if options.tool == "k6" else JMETER_HEADER)
        for start, ms, label, user, status in requests(count, options):
            ok, url = str(status == 200).lower(), f"http://127.0.0.1:8080/chat/route-{label}"
            if options.tool == "k6":
                tags = f",,,{ok},,POST,{url},HTTP/1.1,default,,{status},,,{url},,vu={user}\n"
                row = f"{(start + ms) // 1000},{ms}.123456,{tags}"
                file.writelines(f"{metric},{row}" for metric in K6_METRICS)
            else:
                file.write(
                    f"{start},{ms},step {label},{status},OK,Thread Group 1-{user},text,{ok},,1234,"
                    f"345,{USERS},{USERS},{url},{ms},0,1\n"
                )
    draft.rename(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--tool", choices=["jmeter", "k6"], default="jmeter")
    parser.add_argument("--days", type=float, default=7)
    parser.add_argument("--labels", type=int, default=5)
    parser.add_argument("--injectors", type=int, default=1, help="their logs are joined end to end")
    options = parser.parse_args()
    count = options.rows // (len(K6_METRICS) if options.tool == "k6" else 1)
    count -= count % (options.injectors * PARTS)
    name = f"{options.tool}-{count}-{options.days:g}d-{options.labels}-{options.injectors}"
    log, run = options.folder / f"{name}.csv", options.folder / name
    options.folder.mkdir(parents=True, exist_ok=True)
    if not log.exists():
        # A child's peak memory starts at its parent's, so this process must stay small.
        writer = Process(target=write_log, args=(log, count, options))
        writer.start()
        writer.join()
    shutil.rmtree(run, ignore_errors=True)
    began = time.monotonic()
    command = [sys.executable, "-m", "loadeval", "import", log, "--out", run]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    print(
        f"{log.name}, {log.stat().st_size / 2**20:,.0f} MB: "
        f"exit {os.waitstatus_to_exitcode(status)}, {time.monotonic() - began:.1f} s, "
        f"{usage.ru_utime + usage.ru_stime:.1f} s of CPU, {usage.ru_maxrss / 1024:.0f} MB"
    )
    turns = json.loads((run / "summary.json").read_text())["turns"]["total"]
    if turns != count:
        sys.exit(f"the run has {turns:,} turns, and the log {count:,} requests")


if __name__ == "__main__":
    main()
