"""A real Prometheus, on the shipped configuration, that scraped three real runs."""

import asyncio
import json
import re
import subprocess
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

from aiohttp import web

from loadeval import shipped
from tests.support.bots import serve
from tests.support.cli import finish, free_port, start, wait_until, write_scenario

GAUGES = {"rss": 5e8, "gpu": 0.75, "gpu_memory": 2e9, "depth": 7}
_open = build_opener(ProxyHandler({})).open


def get(url):
    with suppress(OSError), _open(url, timeout=10) as reply:
        return reply.read().decode()
    return None


@dataclass
class Prometheus:
    url: str

    def api(self, path, **query):
        page = get(f"{self.url}/api/v1/{path}?{urlencode(query)}")
        return page and json.loads(page)["data"]

    def query(self, expr, **at):
        """(labels, value) for each series."""
        data = self.api("query", query=expr, **at)
        assert data, f"Prometheus refused {expr}"
        return [(found["metric"], float(found["value"][1])) for found in data["result"]]


@dataclass
class Scraped:
    label: str
    summary: dict | None
    ended: float  # when it was last scraped
    folder: object


@contextmanager
def prometheus(folder, ports):
    """Only the targets and the pace are changed. Rules fire at once, not after their `for`."""
    config = (shipped("grafana") / "prometheus.yml").read_text()
    config = config.replace('["127.0.0.1:9464"]', json.dumps([f"127.0.0.1:{p}" for p in ports]))
    (folder / "prometheus.yml").write_text(re.sub(r"(_interval: )\d+s", r"\g<1>400ms", config))
    rules = (shipped("grafana") / "alerts.yml").read_text()
    (folder / "alerts.yml").write_text(re.sub(r" +for: .*\n", "", rules))
    address = f"127.0.0.1:{free_port()}"
    command = ["prometheus", "--config.file=prometheus.yml", f"--web.listen-address={address}"]
    with (folder / "prometheus.log").open("w") as log:
        process = subprocess.Popen([*command, "--storage.tsdb.path=data"], cwd=folder, stderr=log)
    try:
        server = Prometheus(f"http://{address}")
        wait_until(lambda: (server.api("query", query="up") or {}).get("result"), 60)
        yield server
    finally:
        process.kill()
        process.wait()


async def _chat(request):
    """Streams a thought, then four words 30 ms apart."""
    reply = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await reply.prepare(request)
    deltas = [{"reasoning_content": "hm"}, *[{"content": "yes "}] * 4]
    for delta in deltas:
        await asyncio.sleep(0.03)
        await reply.write(f"data: {json.dumps({'choices': [{'delta': delta}]})}\n\n".encode())
    end = {
        "choices": [{"delta": {}, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 9, "completion_tokens": 4},
    }
    await reply.write(f"data: {json.dumps(end)}\n\ndata: [DONE]\n\n".encode())
    return reply


def _scenarios(chat_url):
    data = shipped("scenarios") / "functions-en"
    faults = {"errors": "0.1", "mishear": "0.1", "leak-memory": "20", "leak-handles": "200"}
    return {
        "sick": {
            "target": {"kind": "demo", "options": faults | {"after": "1s", "delay": "5ms..9ms"}},
            "load": {"users": 10, "think": "20ms"},
            "dialogues": {
                "tasks": str(shipped("scenarios") / "booking-en" / "tasks.csv"),
                "user_types": {"guided": 1, "checking": 1},
            },
            "suites": [
                {
                    "name": name,
                    "function": function,
                    "data": str(data / f"{function}.jsonl"),
                    "request": {"function": function, "text": "{text}"},
                }
                for name, function in (('意图 "a" \\b', "intent"), ("songs", "retrieval"))
            ],
            "invariants": [{"name": "no-bookings", "forbid": "(?i)booked", "allow": 1}],
        },
        "chat": {
            "target": {"kind": "openai", "url": f"{chat_url}/v1", "model": "any"},
            "load": {"users": 4},
            "suites": [{"name": "yes", "function": "generation", "data": "../yes.jsonl"}],
            "events": {"maintenance": ["2s..4s"]},
            "watch": [
                {
                    "name": "engine",
                    "command": ["echo", json.dumps(GAUGES)],
                    "gauges": {"queue": "depth"},
                }
            ],
        },
        "killed": {
            "target": {"kind": "demo"},
            "load": {
                "users": 20,
                "rate": 5,
                "profile": [{"for": "1m", "at": "200%", "name": "spike"}],
            },
        },
    }


@contextmanager
def scraped_runs(root):
    """Gives the Prometheus, each run by name, and one page as the endpoint served it."""
    (root / "yes.jsonl").write_text('{"text": "say yes", "contains": ["yes"]}\n')
    with serve(_chat) as chat_url:
        scenarios = _scenarios(chat_url)
        ports = {name: free_port() for name in scenarios}
        with prometheus(root, ports.values()) as server:
            processes = {}
            try:
                for name, scenario in scenarios.items():
                    (root / name).mkdir()
                    write_scenario(root / name, **scenario)
                    options = "--duration", "8s", "--metrics-port", ports[name]
                    processes[name] = start(root / name, "soak", *options)
                wait_until(lambda: len(server.query("loadeval_loaded_seconds_total >= 3")) == 3, 60)
                processes["killed"].kill()
                pages = [get(f"http://127.0.0.1:{ports[n]}/metrics") for n in ("sick", "chat")]
                results = {name: finish(p, root / name) for name, p in processes.items()}
            finally:
                for process in processes.values():
                    process.kill()
            wait_until(lambda: not server.query("up == 1"))
            yield server, {n: _described(server, n, r) for n, r in results.items()}, pages


def _described(server, name, result):
    (info,) = server.api("query", query=f'loadeval_run_info{{scenario="{name}"}}[1h]')["result"]
    summary = None if name == "killed" else result.summary
    return Scraped(info["metric"]["run"], summary, info["values"][-1][0], result.folder)
