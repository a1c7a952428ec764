"""Workers on the hosts of a Dask cluster, each behind an actor that relays its frames."""

import asyncio
import logging
from contextlib import AsyncExitStack
from dataclasses import dataclass
from importlib.metadata import version
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

from loadeval.core.addresses import is_loopback
from loadeval.core.errors import InputError
from loadeval.core.log import carrying_on, log
from loadeval.core.tasks import background_tasks
from loadeval.run.cluster.files import pack_files
from loadeval.run.link import Link
from loadeval.run.plan import Plan
from loadeval.worker.file_limit import raise_file_limit

try:
    from distributed import Client, Security

    from loadeval.run.cluster.relay import Relay
    from loadeval.run.cluster.remote_link import ANSWER_S, END_S, RemoteLink
except ImportError:
    raise InputError("--cluster needs Dask: pip install 'loadeval[cluster]'") from None

_TLS = "scenarios carry secrets, so beyond loopback every Dask address must be tls://"
# Dask's own limit is 512, and each worker holds two connections for the whole run.
_MAX_CONNECTIONS = 100_000


@dataclass
class _Host:
    """A Dask worker."""

    address: str
    threads: int
    # Why it must not be used, if the user can mend that.
    problem: str = ""
    is_silent: bool = False


class Cluster:
    def __init__(self, address: str, plan: Plan) -> None:
        target = plan.scenario.target
        if not target.address:
            raise InputError(
                f"--cluster: a target of kind {target.kind} runs on this host, out of the "
                "cluster's reach. Serve it, and give its url"
            )
        if target.takes_callbacks:
            raise InputError(
                "--cluster: `receive.listen` takes callbacks on this host alone. Leave out"
                " --cluster, and use --workers for more load"
            )
        self._address = address if "://" in address else f"tcp://{address}"
        _check_scheduler(self._address)
        self._plan = plan
        self._target_is_local = is_loopback(urlsplit(target.address).hostname or "")
        self._files = pack_files(plan)
        # This host holds two connections for each worker, and none for users.
        raise_file_limit(plan.scenario, plan.most_workers)
        self._client: Any = None
        self._links: list[RemoteLink] = []
        self._has_opened = False
        # The links' tasks belong to this group, which lasts from the first `open` until `close`.
        self._tasks: asyncio.TaskGroup | None = None
        self._stack = AsyncExitStack()
        # Dask would print a traceback over the live screen for a loss that is already on record.
        for name in ("distributed", "distributed.client", "tornado.application"):
            logging.getLogger(name).setLevel(logging.CRITICAL)

    async def open(self, workers: int, most: int) -> list[Link]:
        if not self._tasks:
            self._tasks = await self._stack.enter_async_context(background_tasks())
        # New workers must not start while old ones may still be sending load.
        await self._wait_for_links(timeout_s=None)
        # Each start takes a new client, since the scheduler may have restarted.
        await self._disconnect()
        hosts = await self._connect()
        async with asyncio.TaskGroup() as checks:
            for host in hosts:
                checks.create_task(self._check(host))
        problem = next((host.problem for host in hosts if host.problem), "")
        # Only the first start fails on a problem, so that a host that joins cannot end a soak.
        if problem and not self._has_opened:
            raise InputError(f"--cluster: {problem}")
        if problem:
            log.warning("A host is left out: %s.", problem)
        self._links = await self._start_all(self._place_workers(hosts, workers)[:most])
        silent = sorted(host.address for host in hosts if host.is_silent)
        left_out = f"no worker could be started on {', '.join(silent)}" if silent else ""
        if not self._links:
            cause = left_out or problem or f"the scheduler at {self._address} has no workers"
            raise InputError(f"--cluster: {cause}")
        if left_out:
            self._plan.notes.append(f"--cluster: {left_out}; the other hosts send its share")
        self._has_opened = True
        return [*self._links]

    async def close(self) -> None:
        async with self._stack:
            self._tasks = None
            for link in self._links:
                await link.close()
            # A worker on a host that does not answer stops by itself, so it is not waited for.
            await self._wait_for_links(timeout_s=END_S + 1)
            await self._disconnect()

    async def _wait_for_links(self, timeout_s: float | None) -> None:
        if self._links:
            await asyncio.wait([link.ended for link in self._links], timeout=timeout_s)
        self._links = []

    async def _disconnect(self) -> None:
        client, self._client = self._client, None
        if client:
            with carrying_on("close the connection to the Dask scheduler", Exception):
                await asyncio.wait_for(client.close(), END_S)

    async def _connect(self) -> list[_Host]:
        try:
            self._client = Client(  # type: ignore[no-untyped-call]
                self._address,
                asynchronous=True,
                # Dask gives up first, because its error names the cause and a timeout does not.
                timeout=ANSWER_S / 2,
                # Through the scheduler, each call would open a new connection.
                direct_to_workers=True,
                connection_limit=_MAX_CONNECTIONS,
            )
            async with asyncio.timeout(ANSWER_S):
                await self._client
                workers = (await self._client.scheduler.identity())["workers"]
        except Exception as error:
            cause = str(error.__cause__ or error).rpartition(">: ")[2] or "no answer"
            raise InputError(f"--cluster: cannot reach {self._address}: {cause}") from None
        return [_Host(address, worker["nthreads"]) for address, worker in workers.items()]

    async def _check(self, host: _Host) -> None:
        address = host.address
        is_remote = not (_is_loopback(address) and _is_loopback(self._address))
        if is_remote and not address.startswith("tls://"):
            host.problem = f"a Dask worker listens at {address}; {_TLS}"
        elif is_remote and self._target_is_local:
            host.problem = (
                f"the target's url is on loopback, which is another machine for {address}. "
                "Give an address that every host can reach"
            )
        else:
            await self._check_version(host)

    async def _check_version(self, host: _Host) -> None:
        address, ours = host.address, version("loadeval")
        try:
            asking = self._client.run(version, "loadeval", workers=[address], on_error="return")
            theirs = (await asyncio.wait_for(asking, ANSWER_S))[address]
        except Exception as error:
            theirs = error
        if isinstance(theirs, ImportError):
            host.problem = f"{address} lacks loadeval; install version {ours} beside Dask there"
        elif not isinstance(theirs, str):
            log.warning("%s did not give its version: %r", address, theirs)
            host.is_silent = True
        elif theirs != ours:
            host.problem = f"{address} has loadeval {theirs}, and this host has {ours}"

    def _place_workers(self, hosts: list[_Host], workers_each: int) -> list[_Host]:
        """The host of each worker. Hosts take turns, so that the list can be cut short evenly."""
        is_auto = self._plan.scenario.load.workers == "auto"
        places = []
        for host in hosts:
            if not host.problem and not host.is_silent:
                # One thread is left for Dask itself.
                count = max(1, host.threads - 1) if is_auto else workers_each
                places += [(turn, host) for turn in range(count)]
        places.sort(key=lambda place: (place[0], place[1].address))
        return [host for _, host in places]

    async def _start_all(self, places: list[_Host]) -> list[RemoteLink]:
        async with asyncio.TaskGroup() as group:
            starts = [group.create_task(self._start(host)) for host in places]
        return [link for start in starts if (link := start.result())]

    async def _start(self, host: _Host) -> RemoteLink | None:
        assert self._tasks
        try:
            async with asyncio.timeout(ANSWER_S):
                relay = await self._client.submit(Relay, actor=True, workers=[host.address])
                await relay.start(self._files)
        except Exception:
            log.warning("Could not start a worker on %s.", host.address, exc_info=True)
            host.is_silent = True
            return None
        return RemoteLink(host.address, relay, self._tasks)


def _is_loopback(url: str) -> bool:
    """It is stricter than `is_loopback`, since Dask on 0.0.0.0 is open to other hosts."""
    host = urlsplit(url).hostname or ""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _check_scheduler(address: str) -> None:
    try:
        parts = urlsplit(address)
        is_complete = parts.scheme in ("tcp", "tls") and parts.hostname and parts.port
    except ValueError:
        is_complete = False
    if not is_complete:
        raise InputError("--cluster: give the scheduler's address, such as tls://10.0.0.1:8786")
    if parts.scheme == "tcp" and not _is_loopback(address):
        raise InputError(f"--cluster: {_TLS}")
    security = Security()  # type: ignore[no-untyped-call]
    given = security.get_tls_config_for_role("client")  # type: ignore[no-untyped-call]
    if parts.scheme == "tls" and not (given["ca_file"] and given["cert"]):
        raise InputError(
            "--cluster: Dask has no certificates. Set DASK_DISTRIBUTED__COMM__TLS__CA_FILE, "
            "DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT and DASK_DISTRIBUTED__COMM__TLS__CLIENT__KEY"
        )
