"""Which processes on this host, if any, answer at an address that a relay has called."""

import re
from contextlib import suppress
from pathlib import Path
from socket import AF_INET6, inet_ntop

import psutil
from psutil import Process

from loadeval.core.addresses import Address, is_loopback, reached
from loadeval.monitor.discovery.sockets import inodes_of, listeners_beside, namespace_of
from loadeval.monitor.processes import find

# In /proc/net/fib_trie, each of a namespace's own IPv4 addresses is followed by this route.
_OWN_IPV4 = re.compile(r"([\d.]+)\n(?:\s+/.*\n)*?\s+/32 host LOCAL")


def server_at(address: Address, caller: int) -> list[Process]:
    """The server that the process `caller` reaches at `address`, in any network namespace.

    It is empty where that is on another host, or where this user may not see it.
    """
    with suppress(OSError):  # The caller has exited, or the namespace is closed to this user.
        if neighbour := _process_in_namespace(address, caller):
            listeners = listeners_beside(neighbour)
            if address.port:
                on_port = [each for each in listeners if each.local.port == address.port]
                hosts = reached(address.host, {each.local.host for each in on_port})
                inodes = {each.inode for each in on_port if each.local.host in hosts}
            else:
                inodes = {each.inode for each in listeners if each.local == address}
            return find.servers_among(pid for pid in psutil.pids() if inodes & inodes_of([pid]))
    return []


def _process_in_namespace(address: Address, caller: int) -> int | None:
    """Any process in the namespace that owns the address."""
    if not address.port or is_loopback(address.host) or address.host in _own_hosts(caller):
        return caller
    by_namespace = {}
    for pid in psutil.pids():
        with suppress(OSError):  # It has exited, or it is another user's.
            by_namespace[namespace_of(pid)] = pid
    owners = [pid for pid in by_namespace.values() if address.host in _own_hosts(pid)]
    # Separate networks may use the same address, and then nothing says which one was meant.
    return owners[0] if len(owners) == 1 else None


def _own_hosts(pid: int) -> set[str]:
    hosts = set()
    with suppress(OSError):  # It has exited, or the kernel has no IPv6.
        hosts.update(_OWN_IPV4.findall(Path(f"/proc/{pid}/net/fib_trie").read_text()))
        for line in Path(f"/proc/{pid}/net/if_inet6").read_text().splitlines():
            hosts.add(inet_ntop(AF_INET6, bytes.fromhex(line.split()[0])))
    return hosts
