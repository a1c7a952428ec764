"""Workers on the hosts of a Dask cluster, each behind an actor that relays its frames."""

import asyncio
import logging
import time
from contextlib import suppress
from importlib.metadata import version
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

from loadeval.core.errors import InputError
from loadeval.run.cluster.files import pack_files
from loadeval.run.link import Link
from loadeval.run.plan import Plan
from loadeval.worker.file_limit import raise_file_limit
from loadeval.worker.protocol import BEAT_S, ORPHANED_S

try:
    from distributed import Client, Security

    from loadeval.run.cluster.relay import POLL_S, Relay
except ImportError:
    raise InputError("--cluster needs Dask: pip install 'loadeval[cluster]'") from None

_ANSWER_S = 10.0  # a host or a scheduler that takes longer is left out
_TLS = "scenarios carry secrets, so beyond loopback every Dask address must be tls://"


class RemoteLink:
    def __init__(self, host: str, relay: Any) -> None:
        self.name = f"the worker on {host}"
        self._relay = relay
        self._orders: asyncio.Queue[bytes] = asyncio.Queue()
        self._reports: asyncio.Queue[bytes | None] = asyncio.Queue()
        self._sent_at = time.monotonic()
        self._pumps = [asyncio.create_task(pump) for pump in (self._send(), self._receive())]
        self.ended = asyncio.create_task(self._see_out())

    def send(self, frame: bytes) -> None:
        self._orders.put_nowait(frame)

    async def receive(self) -> bytes | None:
        return await self._reports.get()

    async def close(self) -> None:
        """Does not wait for a host that hangs, since the others need their beats meanwhile."""
        self._pumps[1].cancel()

    async def _send(self) -> None:
        while True:
            frames = [await self._orders.get()]
            frames += [self._orders.get_nowait() for _ in range(self._orders.qsize())]
            self._sent_at = time.monotonic()
            await self._relay.send(b"".join(frames))

    async def _receive(self) -> None:
        while True:
            for report in await asyncio.wait_for(self._relay.receive(), POLL_S + _ANSWER_S):
                if report is None:
                    return
                self._reports.put_nowait(report)

    async def _see_out(self) -> None:
        """Returns once the worker can send no more load."""
        await asyncio.wait(self._pumps, return_when=asyncio.FIRST_COMPLETED)
        self._reports.put_nowait(None)
        for pump in self._pumps:
            pump.cancel()
        causes = await asyncio.gather(*self._pumps, return_exceptions=True)
        dropped = any(isinstance(c, OSError) and not isinstance(c, TimeoutError) for c in causes)
        try:
            await asyncio.wait_for(self._relay.end(), 1 if dropped else 3)
        except Exception:
            # A Dask worker that dies drops its connections, and ours ends with it. One that is
            # only cut off from us may still reach the target: new workers would add to its load.
            if not dropped:
                await asyncio.sleep(self._sent_at + ORPHANED_S + BEAT_S - time.monotonic())


class Cluster:
    def __init__(self, address: str, plan: Plan) -> None:
        target = plan.scenario.target
        if not target.address:
            raise InputError(
                f"--cluster: a target of kind {target.kind} runs on this host, out of the "
                "cluster's reach. Serve it, and give its url"
            )
        self._address = address if "://" in address else f"tcp://{address}"
        _check_scheduler(self._address)
        self._plan, self._target_is_local = plan, _is_loopback(target.address)
        self._files = pack_files(plan)
        raise_file_limit(plan.scenario, plan.most_workers)  # each worker takes two connections
        self._client: Any = None
        self._links: list[RemoteLink] = []
        self._opened = False
        for name in ("distributed", "distributed.client", "tornado.application"):
            logging.getLogger(name).setLevel(logging.CRITICAL)  # a loss is on record already

    async def open(self, workers: int, most: int) -> list[Link]:
        await asyncio.gather(*(link.ended for link in self._links))
        await self.close()  # a new client each time, since the scheduler may have restarted
        hosts = await self._connect()
        problems = await asyncio.gather(*map(self._problem_with, hosts))
        problem = next(filter(None, problems), "")
        if problem and not self._opened:  # a host that joins later must not end a soak
            raise InputError(f"--cluster: {problem}")
        usable = [host for host, found in zip(hosts, problems, strict=True) if found == ""]
        auto = self._plan.scenario.load.workers == "auto"
        places = sorted(
            (number, host)
            for host in usable
            for number in range(max(1, hosts[host]["nthreads"] - 1) if auto else workers)
        )[:most]
        started = await asyncio.gather(*(self._start(host) for _, host in places))
        self._links = [link for link in started if link]
        silent = {host for host, found in zip(hosts, problems, strict=True) if found is None}
        silent |= {host for (_, host), link in zip(places, started, strict=True) if not link}
        left_out = f"no worker could be started on {', '.join(sorted(silent))}" if silent else ""
        if not self._links:
            cause = left_out or problem or f"the scheduler at {self._address} has no workers"
            raise InputError(f"--cluster: {cause}")
        if left_out:
            self._plan.notes.append(f"--cluster: {left_out}; the other hosts send its share")
        self._opened = True
        return [*self._links]

    async def close(self) -> None:
        for link in self._links:
            await link.close()
        if self._links:
            await asyncio.wait([link.ended for link in self._links], timeout=4)
        client, self._client, self._links = self._client, None, []
        if client:
            with suppress(Exception):
                await asyncio.wait_for(client.close(), 3)

    async def _connect(self) -> dict[str, Any]:
        """What the scheduler knows of each Dask worker, by its address."""
        try:
            self._client = Client(  # type: ignore[no-untyped-call]
                self._address,
                asynchronous=True,
                timeout=_ANSWER_S / 2,
                direct_to_workers=True,  # through the scheduler, each call opens a connection
                connection_limit=100_000,
            )
            async with asyncio.timeout(_ANSWER_S):
                await self._client
                return dict((await self._client.scheduler.identity())["workers"])
        except Exception as error:
            cause = str(error.__cause__ or error).rpartition(">: ")[2] or "no answer"
            raise InputError(f"--cluster: cannot reach {self._address}: {cause}") from None

    async def _problem_with(self, host: str) -> str | None:
        """Why this Dask worker must not be used, if so. None where it does not answer."""
        remote = not (_is_loopback(host) and _is_loopback(self._address))
        if remote and not host.startswith("tls://"):
            return f"a Dask worker listens at {host}; {_TLS}"
        if remote and self._target_is_local:
            return (
                f"the target's url is on loopback, which is another machine for {host}. "
                "Give an address that every host can reach"
            )
        asking = self._client.run(version, "loadeval", workers=[host], on_error="return")
        try:
            theirs, ours = (await asyncio.wait_for(asking, _ANSWER_S))[host], version("loadeval")
        except Exception:
            return None
        if isinstance(theirs, ImportError):
            return f"{host} lacks loadeval; install version {ours} beside Dask there"
        if not isinstance(theirs, str):
            return None
        return "" if theirs == ours else f"{host} has loadeval {theirs}, and this host has {ours}"

    async def _start(self, host: str) -> RemoteLink | None:
        try:
            async with asyncio.timeout(_ANSWER_S):
                relay = await self._client.submit(Relay, actor=True, workers=[host])
                await relay.start(self._files)
        except Exception:
            return None
        return RemoteLink(host, relay)


def _is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


def _check_scheduler(address: str) -> None:
    try:
        parts = urlsplit(address)
        whole = parts.scheme in ("tcp", "tls") and parts.hostname and parts.port
    except ValueError:
        whole = False
    if not whole:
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
