import asyncio
import signal
import ssl
import subprocess
import sys
from unittest.mock import AsyncMock

import pytest
import trustme
from distributed import Client

from loadeval.core.errors import InputError
from loadeval.run.cluster.files import pack_files
from loadeval.run.cluster.hosts import Cluster, _Host
from loadeval.run.plan import make_plan
from tests.run.cluster.support import Dask, load_workers
from tests.support.bots import FormBot, serve
from tests.support.cli import finish, free_port, loadeval, start, wait_until, write_scenario
from tests.support.processes import wait_until_gone

LOAD = {"users": 6, "think": "20ms"}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Dask(tmp_path_factory.mktemp("dask")) as dask:
        dask.workers = [dask.worker(), dask.worker()]
        yield dask


@pytest.fixture
def alone(tmp_path_factory):
    with Dask(tmp_path_factory.mktemp("dask")) as dask:
        yield dask


def counted(summary):
    return summary["turns"]["total"] + summary["run"]["trial"]["turns"]


def test_counts_equal_the_servers_and_nothing_is_left(cluster, tmp_path):
    bot = FormBot()
    with serve(bot) as url:
        write_scenario(tmp_path, url, load=LOAD | {"workers": "auto"}, watch=[])
        result = loadeval(tmp_path, "run", "--duration", "2s", "--cluster", cluster.address)
    assert result.status == 0, result.output
    assert counted(result.summary) == bot.turns > 50
    assert result.summary["run"]["workers"] == 4  # each host has three threads
    assert max(map(len, bot.said.values())) == 3  # no session id was used twice
    assert not cluster.leftovers()
    assert not any(map(load_workers, cluster.workers))
    with Client(cluster.address) as client:
        wait_until(
            lambda: not any(client.run(lambda dask_worker: len(dask_worker.state.actors)).values())
        )


def test_certificates_hooks_and_token_scripts_travel(cluster, tmp_path):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    folder = tmp_path / "scenario"
    (folder / "hooks").mkdir(parents=True)
    (folder / "where.py").write_text("HERE = __file__")
    (folder / "hooks/signing.py").write_text(
        "import os, where\ndef sign(*request): return {'X-From': os.path.abspath(where.HERE)}"
    )
    (folder / "token.sh").write_text("#!/bin/sh\necho from-the-script")
    seen = set()

    class Bot(FormBot):
        async def before(self, request, body):
            seen.add((request.headers["Authorization"], request.headers["X-From"]))

    with serve(Bot(), ssl=context) as url:
        target = {"tls": {"ca": "../ca.pem"}, "sign": "hooks.signing:sign"}
        accounts = {"token_command": ["./token.sh"]}
        write_scenario(folder, url, target=target, accounts=accounts, watch=[])
        result = loadeval(folder, "eval", "--cluster", cluster.address)
    assert result.summary["dialogues"]["ended"] == 4, result.output
    assert {token for token, _ in seen} == {"Bearer from-the-script"}
    assert all(path.startswith(str(cluster.folder)) for _, path in seen)


def test_a_killed_hosts_share_moves_with_a_gap_on_record(cluster, tmp_path):
    bot, doomed = FormBot(), cluster.worker()
    with serve(bot) as url:
        write_scenario(tmp_path, url, load=LOAD, watch=[])
        run = start(tmp_path, "run", "--duration", "4s", "--cluster", cluster.address)
        wait_until(lambda: bot.turns > 300)
        orphans = load_workers(doomed)
        doomed.kill()
        result = finish(run, tmp_path)
    summary = result.summary
    (gap,) = summary["coverage"]["gaps"]
    assert "was lost" in gap["cause"] and gap["end_s"] > gap["start_s"]
    assert summary["coverage"]["loaded_s"] == pytest.approx(4, abs=0.02)
    assert summary["run"]["workers"] == 2
    assert counted(summary) <= bot.turns
    assert orphans and wait_until_gone(orphans)


@pytest.mark.slow
def test_another_version_or_no_worker_is_refused(alone, tmp_path):
    write_scenario(tmp_path, f"http://127.0.0.1:{free_port()}")
    result = loadeval(tmp_path, "run", "--cluster", alone.address)
    assert result.status == 2 and "has no workers" in result.output
    (tmp_path / "loadeval-0.0.1.dist-info").mkdir()
    (tmp_path / "loadeval-0.0.1.dist-info/METADATA").write_text("Name: loadeval\nVersion: 0.0.1\n")
    alone.worker(env={"PYTHONPATH": str(tmp_path)})
    result = loadeval(tmp_path, "run", "--cluster", alone.address)
    assert result.status == 2 and "has loadeval 0.0.1, and this host has" in result.output


@pytest.mark.parametrize(
    ("target", "address", "message"),
    [
        ({"kind": "demo"}, "127.0.0.1:{port}", "kind demo runs on this host"),
        ({"kind": "process", "command": ["cat"]}, "127.0.0.1:{port}", "kind process runs on"),
        ({}, "127.0.0.1", "give the scheduler's address"),
        ({}, "tls://127.0.0.1:{port}", "Dask has no certificates"),
        ({"tls": {"ca": "absent.pem"}}, "127.0.0.1:{port}", "absent.pem"),
    ],
)
def test_refusals(tmp_path, target, address, message):
    port = free_port()
    url = None if "kind" in target else f"http://127.0.0.1:{port}"
    plan = make_plan(write_scenario(tmp_path, url, target=target), "run", 1.0, {})
    with pytest.raises(InputError, match=message):
        Cluster(address.format(port=port), plan)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "0.0.0.0", "[::]", "bot.localhost"])
def test_a_url_of_this_host_is_refused_for_another_host(tmp_path, monkeypatch, host):
    """No connection is made, since the list of hosts is given and there is no Dask client."""
    monkeypatch.setattr(Cluster, "_connect", AsyncMock(return_value=[_Host("tls://far:1", 2)]))
    plan = make_plan(write_scenario(tmp_path, f"http://{host}:1"), "run", 1.0, {})

    async def open_and_close(cluster):
        try:
            await cluster.open(workers=1, most=1)
        finally:
            await cluster.close()

    with pytest.raises(InputError, match="the target's url is on loopback"):
        asyncio.run(open_and_close(Cluster("127.0.0.1:1", plan)))


def test_without_dask_it_says_how_to_install_it(tmp_path):
    write_scenario(tmp_path, f"http://127.0.0.1:{free_port()}")
    code = "import sys; sys.modules['distributed'] = None; from loadeval.cli import main; main()"
    command = [sys.executable, "-c", code, "run", "--cluster", f"127.0.0.1:{free_port()}"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 2 and "pip install 'loadeval[cluster]'" in result.stderr


@pytest.mark.slow
def test_an_absent_scheduler_is_named(tmp_path):
    write_scenario(tmp_path, f"http://127.0.0.1:{free_port()}")
    result = loadeval(tmp_path, "run", "--cluster", address := f"tcp://127.0.0.1:{free_port()}")
    assert result.status == 2 and f"cannot reach {address}" in result.output


@pytest.mark.slow
def test_a_host_that_hangs_is_dropped_and_never_adds_to_the_load(alone, tmp_path):
    bot, sound, frozen = FormBot(), alone.worker(), alone.worker()
    with serve(bot) as url:
        write_scenario(tmp_path, url, load=LOAD, watch=[])
        run = start(tmp_path, "run", "--duration", "16s", "--cluster", alone.address)
        wait_until(lambda: bot.turns > 300)
        (orphan,), (first,) = load_workers(frozen), load_workers(sound)
        frozen.send_signal(signal.SIGSTOP)
        assert wait_until_gone([first], 20)
        wait_until(lambda: load_workers(sound), 60)
        assert wait_until_gone([orphan], 0)
        result = finish(run, tmp_path)
    assert "was stuck" in result.summary["coverage"]["gaps"][0]["cause"]
    assert result.summary["run"]["workers"] == 1
    assert result.summary["coverage"]["ended"] == "finished"


@pytest.mark.slow
@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 3), (signal.SIGKILL, -9)])
def test_no_load_outlives_the_coordinator(alone, tmp_path, number, status):
    bot, host = FormBot(), alone.worker()
    with serve(bot) as url:
        write_scenario(tmp_path, url, load=LOAD, watch=[])
        run = start(tmp_path, "run", "--duration", "10m", "--cluster", alone.address)
        wait_until(lambda: bot.turns > 300)
        (worker,) = load_workers(host)
        run.send_signal(number)
        assert finish(run, tmp_path).status == status
        assert wait_until_gone([worker], 30)
    wait_until(lambda: not alone.leftovers())


def test_a_rasa_domain_folder_travels(tmp_path):
    (tmp_path / "domain/forms").mkdir(parents=True)
    (tmp_path / "domain/forms/table.yml").write_text("responses: {}")
    (tmp_path / "domain/notes.txt").write_text("not read")
    target = {"kind": "rasa", "domain": "domain"}
    plan = make_plan(write_scenario(tmp_path, "http://127.0.0.1:1", target=target), "run", 1.0, {})
    files = pack_files(plan)
    assert files == {f"{plan.job.scenario['target']['domain']}/forms/table.yml": b"responses: {}"}
