"""Which processes a watch means, and which must never be judged as the target.

A search reads processes that may exit at any moment, or that belong to another user. So psutil's
errors are expected throughout, and they only mean that the process is not the one sought.
"""

import os
import re
from collections.abc import Iterable
from contextlib import suppress

import psutil
from psutil import Process

from loadeval.core.addresses import plain_host, reached
from loadeval.core.errors import InputError
from loadeval.core.text import printable
from loadeval.messages.phrase import Text, phrase

# These hold a port on behalf of something else, so their steadiness proves nothing.
RELAYS = re.compile(
    r"docker-proxy|dockerd|com\.docke.*|vpnkit.*|rootless(kit|port).*|slirp4netns|pasta.*|gvproxy"
    r"|conmon|limactl|OrbStack.*|wslrelay.*|ssh|sshd.*|autossh|adb|iproxy|socat|nc|ncat|netcat"
    r"|kubectl|oc|kube-proxy|k9s|stunnel\d?|rinetd|x?inetd|systemd|systemd-socket.*|cloudflared"
    r"|ngrok|frp[cs]|toxiproxy.*|tailscaled"
)
# These carry a server's name in their arguments without being it.
BYSTANDERS = re.compile(
    r"(ba|da|z|k|a|fi)?sh|sudo|su|timeout|time|xargs|make|uv|poetry|npm|docker|podman|tini"
    r"|tmux.*|screen|watch|tail|tee|less|[pe]?grep|n?vim?|nano|emacs|journalctl"
)
MAX_DESCRIBED = 5  # More processes than this would make a description too long to read.
_ADVICE = "watch the real process with `pid:` or `match:`, or from afar with `url:` or `command:`"


def is_alive(process: Process) -> bool:
    """False for a zombie too, and for a pid that has passed to another process."""
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def describe(processes: list[Process]) -> list[Text]:
    """Only names and pids are given, since arguments may be secret."""
    return [
        phrase("watched.process", name=printable(name_of(process)), pid=process.pid)
        for process in processes[:MAX_DESCRIBED]
    ]


def by_pid(pid: int) -> list[Process]:
    if pid == os.getpid():
        raise InputError(f"pid {pid} is the tester itself")
    with suppress(psutil.NoSuchProcess):
        if is_alive(process := Process(pid)):
            return [process]
    raise InputError(f"no process has pid {pid}")


def by_port(port: int) -> list[Process]:
    """The server that listens on `port`, unless it is a program that can only be a relay."""
    roots = listening_on(port)
    if relays := [root for root in roots if RELAYS.fullmatch(name_of(root))]:
        raise InputError(
            f"port {port} belongs to {_listed(relays)}, which only passes traffic on; {_ADVICE}"
        )
    return roots


def listening_on(port: int, host: str = "") -> list[Process]:
    """Whatever listens on `port`: its master, where it has workers."""
    pids = _listening_pids(port, host)
    if not pids:
        raise InputError(f"no process on this host listens on port {port}")
    owners = set()
    for pid in filter(None, pids):  # The pid is None where this user may not see it.
        with suppress(psutil.Error):
            owners.add(_master(Process(pid), port))
    if not owners:
        raise InputError(f"port {port} belongs to another user or container; {_ADVICE}")
    if any(owner.pid == os.getpid() for owner in owners):
        raise InputError(f"port {port} belongs to the tester itself")
    return _common_master(_topmost(owners))


def servers_among(holders: Iterable[int]) -> list[Process]:
    """The server, of all the processes that hold its listening sockets."""
    processes = list(_processes(holders))
    # systemd keeps a copy of a socket that it opened for a service.
    servers = [each for each in processes if not RELAYS.fullmatch(name_of(each))]
    return _common_master(_topmost(servers or processes))


def by_match(pattern: str) -> list[Process]:
    """The topmost processes whose command line holds `pattern`, as text or as an expression."""
    try:
        expression = re.compile(pattern)
    except re.error:  # It was meant as plain text.
        expression = re.compile(re.escape(pattern))
    tester = Process()
    # The pattern is in the tester's own command line, and in that of whatever started it.
    ours = {each.pid for each in (tester, *tester.parents(), *tester.children(recursive=True))}
    found = []
    for process in _processes(psutil.pids()):
        line = " ".join(_arguments(process))
        holds = line and (pattern in line or expression.search(line))
        if holds and process.pid not in ours and not _is_bystander(process):
            found.append(process)
    roots = _topmost(found)
    if not roots:
        raise InputError("no command line matches, bar the tester's own, shells and relays")
    if len({name_of(root) for root in roots}) > 1:
        raise InputError(f"different programs match: {_listed(roots)}; narrow the pattern")
    return roots


class Successor:
    """Finds the process that replaces one known only by its pid.

    That is whatever listens on one of its ports, or else a new process that was started alike.
    """

    def __init__(self, process: Process) -> None:
        self._ports = listening_ports(process)
        self._started_as = _parent_and_arguments(process)
        self._older_pids = set(psutil.pids())

    def __call__(self) -> list[Process]:
        for port in self._ports:
            with suppress(InputError):  # Nothing that may be watched listens there yet.
                return by_port(port)
        if self._started_as is None:
            return []
        for process in _processes(psutil.pids()):
            is_new = process.pid not in self._older_pids
            if is_new and _parent_and_arguments(process) == self._started_as:
                return [process]
        return []


def listening_ports(process: Process) -> list[int]:
    with suppress(psutil.Error):
        sockets = process.net_connections("tcp")
        return sorted({each.laddr[1] for each in sockets if each.status == psutil.CONN_LISTEN})
    return []


def _listening_pids(port: int, host: str) -> list[int | None]:
    """The owners of the sockets that a connection to `host` would reach, or to any if empty."""
    try:
        sockets = [(each.pid, each) for each in psutil.net_connections("tcp")]
    except psutil.AccessDenied:  # macOS shows a user's own sockets only process by process.
        listed = psutil.process_iter(["net_connections"])
        sockets = [(p.pid, each) for p in listed for each in p.info["net_connections"] or ()]
    listeners = [
        (pid, plain_host(each.laddr[0]))
        for pid, each in sockets
        if each.status == psutil.CONN_LISTEN and each.laddr and each.laddr[1] == port
    ]
    if not host:
        return [pid for pid, _ in listeners]
    addresses = reached(host, {address for _, address in listeners})
    return [pid for pid, address in listeners if address in addresses]


def _master(process: Process, port: int) -> Process:
    """The ancestor that forked this listener or shares its port, or else the listener itself.

    psutil names just one of the processes that share a socket, and it is often a worker.
    """
    while (parent := process.parent()) and parent.pid != os.getpid():
        forked = _arguments(parent) == _arguments(process) and parent not in Process().parents()
        if RELAYS.fullmatch(name_of(parent)) or not (forked or port in listening_ports(parent)):
            break
        process = parent
    return process


def _common_master(roots: list[Process]) -> list[Process]:
    """The one parent of several listeners, if it is the same program, or else the listeners.

    Workers that each open the port themselves are recycled by a master that does not, and that
    recycling must not be taken for crashes.
    """
    if len(roots) < 2:
        return roots
    with suppress(psutil.Error):
        parent, *other_parents = {root.parent() for root in roots}
        if parent is None or other_parents or parent.exe() != roots[0].exe():
            return roots
        tester = Process()
        if parent not in (tester, *tester.parents()):
            return [parent]
    return roots


def _topmost(processes: Iterable[Process]) -> list[Process]:
    """Those that do not descend from another of them."""
    group, roots = set(processes), []
    for process in sorted(group, key=lambda process: process.pid):
        with suppress(psutil.Error):
            if group.isdisjoint(process.parents()):
                roots.append(process)
    return roots


def _is_bystander(process: Process) -> bool:
    """Whether its command line may hold a server's name although it is not that server."""
    name, arguments = name_of(process), _arguments(process)
    is_loadeval_watch = "watch" in arguments and any(a.startswith("--match") for a in arguments)
    return bool(is_loadeval_watch or RELAYS.fullmatch(name) or BYSTANDERS.fullmatch(name))


def _processes(pids: Iterable[int]) -> Iterable[Process]:
    """Not `process_iter`, which keeps its objects and so gives a reused pid its old identity."""
    for pid in pids:
        with suppress(psutil.Error):
            yield Process(pid)


def _parent_and_arguments(process: Process) -> tuple[int, list[str]] | None:
    with suppress(psutil.Error):
        return process.ppid(), process.cmdline()
    return None


def _listed(processes: list[Process]) -> str:
    return ", ".join(map(str, describe(processes)))


def name_of(process: Process) -> str:
    with suppress(psutil.Error):
        return process.name()
    return "?"


def _arguments(process: Process) -> list[str]:
    with suppress(psutil.Error):
        return process.cmdline()
    return []
