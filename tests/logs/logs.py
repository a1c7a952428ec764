"""Writes small logs as JMeter and k6 do, and imports them."""

import csv
import io
import json
from dataclasses import dataclass

import numpy as np

from benchmarks.import_log import JMETER_HEADER, K6_HEADER
from loadeval.logs.importer import ImportOptions, import_log
from loadeval.record.store import Record
from loadeval.report.outputs import write_outputs

FIRST_MS = 1_900_000_000_000  # 2030-03-17 17:46:40 UTC
JMETER, K6 = (header.strip().split(",") for header in (JMETER_HEADER, K6_HEADER))


def sample(at_ms, elapsed=50, label="chat", code=200, thread=1, **cells):
    usual = {"timeStamp": FIRST_MS + at_ms, "elapsed": elapsed, "label": label}
    usual |= {"responseCode": code, "success": str(code == 200).lower(), "IdleTime": 0}
    return usual | {"threadName": f"Users 1-{thread}", "allThreads": 4} | cells


def steady(seconds=20, start_s=0, users=4, every_ms=500, **cells):
    """Each user sends a request every so often."""
    times = range(1000 * start_s, 1000 * (start_s + seconds), every_ms)
    elapsed = np.random.default_rng(start_s).integers(40, 60, (len(times), users)).tolist()
    return [
        sample(at + user * every_ms // users, row[user], thread=user, allThreads=users) | cells
        for at, row in zip(times, elapsed, strict=True)
        for user in range(users)
    ]


def metric(name, at_s, value, /, **cells):
    return {
        "metric_name": name,
        "timestamp": FIRST_MS // 1000 + at_s,
        "metric_value": value,
    } | cells


def k6_request(at_s, ms=50, name="chat", status=200, **cells):
    cells = {
        "name": name,
        "status": status,
        "expected_response": str(status == 200).lower(),
    } | cells
    names = ("http_reqs", "http_req_duration", "http_req_waiting")
    return [metric(one, at_s, ms if "_req_" in one else 1, **cells) for one in names]


def text_of(rows, header=None, **dialect):
    if header is None:
        usual = K6 if "metric_name" in rows[0] else JMETER
        header = list(dict.fromkeys([*usual, *(name for row in rows for name in row)]))
    text = io.StringIO()
    writer = csv.DictWriter(text, header, extrasaction="ignore", lineterminator="\n", **dialect)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


@dataclass
class Imported:
    summary: dict
    notes: list[str]

    def __getitem__(self, path):
        found = self.summary
        for name in path.split("."):
            found = found[name]
        return found

    @property
    def counts(self):
        return {name: suite["latency"]["count"] for name, suite in self["suites"].items()}


def imported(folder, log, out="run", **options):
    """`log` is rows, text or bytes."""
    log = text_of(log) if isinstance(log, list) else log
    (folder / "log.csv").write_bytes(log if isinstance(log, bytes) else log.encode())
    import_log(folder / "log.csv", folder / out, ImportOptions(**options))
    write_outputs(folder / out, reports=False)
    with Record(folder / out) as record:
        notes = record.manifest.import_notes
    return Imported(json.loads((folder / out / "summary.json").read_text()), list(map(str, notes)))
