"""What many workers cost the coordinator: the real command, through Dask with TLS.

One real worker sends load, and each simulated one repeats its reports.
"""

import asyncio
import json
import logging
import tempfile
import time
from functools import partial
from pathlib import Path
from unittest.mock import patch

from benchmarks.tables import interleave, show
from benchmarks.tools import Case, fail, start, usage, write_scenario
from loadeval.run.link import LocalLink
from loadeval.worker.protocol import Tried, Try, decode_report, frame

SIZES = (2, 200)
USERS_EACH = 64


class SimulatedLinks:
    """Stands in for the class LocalLink on the Dask worker. It starts only one real worker."""

    def __init__(self):
        self.all, self.trying = [], None

    async def start(self, folder):
        self.all.append(link := SimulatedLink(self))
        if len(self.all) == 1:
            self.real = await LocalLink.start(folder)
            # This ends when the real worker does.
            self.copying = asyncio.create_task(self._copy())
        return link

    async def _copy(self):
        while (report := await self.real.receive()) is not None:
            # Only the worker that was asked for the trial may report on it.
            is_trial = type(decode_report(report)) is Tried
            for link in [self.trying] if is_trial else self.all:
                link.reports.put_nowait(report)
        for link in self.all:
            link.reports.put_nowait(None)


class SimulatedLink:
    """A link that hands on the real worker's reports as if they were its own."""

    def __init__(self, links):
        self.links, self.reports = links, asyncio.Queue()
        self.receive = self.reports.get

    def send(self, frames):
        trial = frame(Try()) in frames
        if trial:
            self.links.trying = self
        if trial or self is self.links.all[0]:
            self.links.real.send(frames)

    async def close(self):
        await self.links.real.close()


def _cost(address, server, workers, seconds):
    tls = "DASK_DISTRIBUTED__COMM__TLS__"
    env = {f"{tls}CA_FILE": str(server.ca), f"{tls}CLIENT__CERT": str(server.pem)}
    with (
        tempfile.TemporaryDirectory() as name,
        patch("loadeval.run.cluster.relay.LocalLink", SimulatedLinks()),
    ):
        folder = Path(name)
        write_scenario(folder, Case("", path="/varied", users=workers * USERS_EACH), server)
        server.count(reset=True)
        options = ["--duration", f"{seconds + 2}s", "--workers", workers, "--out", "out"]
        process = start(folder, "loadeval", ["run", "--cluster", address, *options], env)
        # Starting up is not measured, so wait until every real user has had a few turns.
        while server.count()["turns"] < 4 * USERS_EACH and process.poll() is None:
            time.sleep(0.05)
        before_s = usage(process)[0]
        time.sleep(seconds)
        after_s, peak_mb = usage(process)
        if process.wait() not in (0, 3):
            fail(folder, f"loadeval exited with {process.returncode}")
        summary = json.loads((folder / "out/summary.json").read_bytes())
        served = server.count()["turns"] - summary["run"]["trial"]["turns"]
        if summary["turns"]["total"] != workers * served:
            fail(folder, f"{summary['turns']['total']} turns are not {workers} times {served}")
    return {"cpu": (after_s - before_s) / seconds, "peak_mb": peak_mb}


def benchmark(server, options):
    from distributed import LocalCluster, Security

    certificates = {
        f"tls_{role}_cert": str(server.pem) for role in ("scheduler", "worker", "client")
    }
    with LocalCluster(
        n_workers=1,
        processes=False,
        host="127.0.0.1",
        protocol="tls",
        security=Security(tls_ca_file=str(server.ca), **certificates),
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        silence_logs=logging.CRITICAL,
    ) as dask:
        cost = partial(_cost, dask.scheduler_address, server, seconds=2 * options.seconds)
        jobs = {f"{workers} workers": partial(cost, workers) for workers in SIZES}
        results = interleave(min(options.rounds, 3), jobs)
    show("The coordinator, with a window a second from each worker", results, ["cpu", "peak_mb"])
