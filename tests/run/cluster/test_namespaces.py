"""Two hosts and a coordinator, each in a network namespace, joined by a bridge in a fourth."""

import ctypes
import os
import shutil
import subprocess
import time
from contextlib import ExitStack, contextmanager

import pytest
import trustme

from tests.run.cluster.support import Dask, load_workers
from tests.support.bots import FormBot, serve
from tests.support.cli import finish, start, wait_until, write_scenario
from tests.support.processes import wait_until_gone

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(os.geteuid() or not shutil.which("ip"), reason="needs root and iproute2"),
]
ADDRESSES = {"hub": "192.0.2.1", "one": "192.0.2.2", "two": "192.0.2.3", "desk": "192.0.2.4"}
PREFIX = f"loadeval-{os.getpid()}-"
USERS = 8


def ip(name, words):
    subprocess.run(["ip", "-n", PREFIX + name, *words.split()], check=True)


@contextmanager
def inside(name):
    """Threads and processes started meanwhile stay in the namespace."""
    setns = ctypes.CDLL(None).setns
    with open("/proc/thread-self/ns/net") as home, open(f"/run/netns/{PREFIX}{name}") as away:
        assert setns(away.fileno(), 0) == 0
        try:
            yield
        finally:
            assert setns(home.fileno(), 0) == 0


class Bot(FormBot):
    def __init__(self):
        super().__init__()
        self.heard = []

    async def before(self, request, body):
        self.heard.append((time.monotonic(), request.transport.get_extra_info("peername")))


class Site(ExitStack):
    def build(self, folder):
        for name, address in ADDRESSES.items():
            subprocess.run(["ip", "netns", "add", PREFIX + name], check=True)
            self.callback(subprocess.run, ["ip", "netns", "delete", PREFIX + name])
            if name == "hub":
                ip("hub", "link add name eth0 type bridge")
            else:
                ip("hub", f"link add name {name} type veth peer name eth0 netns {PREFIX}{name}")
                ip("hub", f"link set dev {name} master eth0 up")
            for words in (f"addr add {address}/24 dev eth0", "link set eth0 up", "link set lo up"):
                ip(name, words)
        authority, tls = trustme.CA(), "DASK_DISTRIBUTED__COMM__TLS__"
        authority.cert_pem.write_to_path(folder / "ca.pem")
        pem = authority.issue_cert("dask.test").private_key_and_cert_chain_pem
        pem.write_to_path(folder / "dask.pem")
        roles = ("CLIENT", "SCHEDULER", "WORKER")
        self.env = {f"{tls}{role}__CERT": str(folder / "dask.pem") for role in roles}
        self.env[f"{tls}CA_FILE"] = str(folder / "ca.pem")
        self.folder, self.bot, self.hosts = folder, Bot(), {}
        with inside("hub"):
            self.dask = self.enter_context(Dask(folder, ADDRESSES["hub"], "tls", self.env))
            url = self.enter_context(serve(self.bot, host=ADDRESSES["hub"]))
        for name in ("one", "two"):
            with inside(name):
                self.hosts[name] = self.dask.worker(ADDRESSES[name])
        write_scenario(folder, url, load={"users": USERS, "think": "20ms"})

    def run(self, duration, address=None):
        options = ("--duration", duration, "--cluster", address or self.dask.address)
        with inside("desk"):
            process = start(self.folder, "run", *options, env=self.env)
        self.callback(process.kill)
        return process


@pytest.fixture
def site(tmp_path):
    with Site() as built:
        built.build(tmp_path)
        yield built


def test_counts_equal_the_servers(site):
    result = finish(site.run("5s"), site.folder)
    assert result.status == 0, result.output
    summary = result.summary
    assert summary["turns"]["total"] + summary["run"]["trial"]["turns"] == site.bot.turns
    assert summary["dialogues"]["success_rate"] == 1
    assert {host for _, (host, _) in site.bot.heard} == {ADDRESSES["one"], ADDRESSES["two"]}
    assert not site.dask.leftovers() and not any(map(load_workers, site.hosts.values()))


def test_a_killed_hosts_share_moves(site):
    run = site.run("8s")
    wait_until(lambda: site.bot.turns > 600)
    site.hosts["two"].kill()
    summary = finish(run, site.folder).summary
    (gap,) = summary["coverage"]["gaps"]
    assert ADDRESSES["two"] in gap["cause"]
    assert summary["coverage"]["loaded_s"] == pytest.approx(8, abs=0.02)
    last_users = {peer for _, peer in site.bot.heard[-200:]}
    assert [host for host, _ in last_users] == [ADDRESSES["one"]] * USERS


def test_the_load_stops_when_the_coordinator_is_cut_off(site):
    run = site.run("10m")
    wait_until(lambda: site.bot.turns > 600)
    workers = [worker for host in site.hosts.values() for worker in load_workers(host)]
    ip("hub", "link set dev desk down")
    cut_at = time.monotonic()
    assert len(workers) == 2 and wait_until_gone(workers, 30)
    assert 5 < site.bot.heard[-1][0] - cut_at < 30  # the hosts could still reach the bot
    wait_until(lambda: not site.dask.leftovers())
    result = finish(run, site.folder)
    assert result.status == 2 and "cannot reach" in result.output


def test_plain_tcp_and_a_loopback_target_are_refused(site):
    result = finish(site.run("5s", site.dask.address.replace("tls", "tcp")), site.folder)
    assert result.status == 2 and "must be tls://" in result.output
    write_scenario(site.folder, "http://127.0.0.1:8000")
    result = finish(site.run("5s"), site.folder)
    assert result.status == 2 and "the target's url is on loopback" in result.output
    assert not site.bot.turns
    (folder := site.folder / "plain").mkdir()
    write_scenario(folder, f"http://{ADDRESSES['hub']}:8000")
    with inside("hub"), Dask(folder) as on_loopback:
        on_loopback.worker(ADDRESSES["hub"])
        result = finish(start(folder, "run", "--cluster", on_loopback.address), folder)
    assert result.status == 2 and "a Dask worker listens at tcp://" in result.output
