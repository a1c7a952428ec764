"""Dask's own commands, as a user would start them."""

import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import psutil

from tests.support.cli import free_port, wait_until

DASK = str(Path(sys.executable).with_name("dask"))


class Dask(ExitStack):
    """A scheduler on `host`, and workers."""

    def __init__(self, folder, host="127.0.0.1", protocol="tcp", env=None):
        super().__init__()
        self.folder, self.protocol, self.env, self.started = folder, protocol, env or {}, 0
        port = free_port()
        self.address = f"{protocol}://{host}:{port}"
        options = ["scheduler", "--host", host, "--port", port]
        self.scheduler = self._start(options, "Scheduler at", host, {})

    def worker(self, host="127.0.0.1", env=None):
        options = ["worker", self.address, "--host", host, "--no-nanny", "--nthreads", 3]
        options += ["--local-directory", self.folder / "scratch"]
        return self._start(options, "Registered to", host, env or {})

    def leftovers(self):
        return list(self.folder.glob("scratch/**/loadeval-*"))

    def _start(self, options, ready, host, env):
        self.started += 1
        log = self.folder / f"dask-{self.started}.log"
        quiet = ["--protocol", self.protocol, "--no-dashboard", "--dashboard-address", f"{host}:0"]
        process = psutil.Popen(
            [str(word) for word in (DASK, *options, *quiet)],
            cwd=self.folder,
            env=os.environ | self.env | env,
            stdout=self.enter_context(log.open("w")),
            stderr=subprocess.STDOUT,
        )
        self.callback(process.wait)
        self.callback(lambda: process.poll() is None and process.kill())
        wait_until(lambda: ready in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        return process


def load_workers(dask_worker):
    return [p for p in dask_worker.children() if "loadeval.worker.main" in p.cmdline()]
