"""Which processes a watch means, and which must never be judged as the target."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import ip_address

import psutil
from psutil import Process

from loadeval.core.errors import InputError
from loadeval.core.text import printable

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
ELSEWHERE = "watch the real process with `pid:` or `match:`, or from afar with `url:` or `command:`"


def is_alive(process: Process) -> bool:
    """False for a zombie too, and for a pid that has passed to another process."""
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback or ip_address(host).is_unspecified
    return host.rstrip(".").rpartition(".")[2] == "localhost"


def describe(processes: Iterable[Process]) -> str:
    """Names and pids only: arguments may be secret."""
    return ", ".join(printable(f"{_name(process)} (pid {process.pid})") for process in processes)


def by_pid(pid: int) -> list[Process]:
    if pid == os.getpid():
        raise InputError(f"pid {pid} is the tester itself")
    with suppress(psutil.NoSuchProcess):
        if is_alive(process := Process(pid)):
            return [process]
    raise InputError(f"no process has pid {pid}")


def by_port(port: int, host: str = "") -> list[Process]:
    """The server that listens on `port`: its master, where it has workers."""
    try:
        sockets = [(each.pid, each) for each in psutil.net_connections("tcp")]
    except psutil.AccessDenied:  # macOS shows a user's own sockets only process by process
        listed = psutil.process_iter(["net_connections"])
        sockets = [(p.pid, each) for p in listed for each in p.info["net_connections"] or ()]
    listeners = [
        (pid, each.laddr[0])
        for pid, each in sockets
        if each.status == psutil.CONN_LISTEN and each.laddr and each.laddr[1] == port
    ]
    if host:
        exact = [pid for pid, ip in listeners if ip == host]
        reached = ("0.0.0.0", "::") + (("127.0.0.1", "::1") if "localhost" in host else ())
        pids = exact or [pid for pid, ip in listeners if ip in reached]
    else:
        pids = [pid for pid, _ in listeners]
    if not pids:
        raise InputError(f"no process on this host listens on port {port}")
    owners = set()
    for pid in filter(None, pids):
        with suppress(psutil.Error):
            owners.add(_master(Process(pid), port))
    if not owners:
        raise InputError(f"port {port} belongs to another user or container; {ELSEWHERE}")
    if any(owner.pid == os.getpid() for owner in owners):
        raise InputError(f"port {port} belongs to the tester itself")
    if relays := [owner for owner in owners if RELAYS.fullmatch(_name(owner))]:
        raise InputError(
            f"port {port} belongs to {describe(relays)}, which only passes traffic on; {ELSEWHERE}"
        )
    return _common_master(_topmost(owners))


def by_match(pattern: str) -> list[Process]:
    """The topmost processes whose command line holds `pattern`, as text or as an expression."""
    try:
        expression = re.compile(pattern)
    except re.error:
        expression = re.compile(re.escape(pattern))
    tester = Process()
    ours = {process.pid for process in (tester, *tester.parents(), *tester.children(True))}
    found = []
    for process in _processes():
        line = " ".join(_arguments(process))
        holds = line and (pattern in line or expression.search(line))
        if holds and process.pid not in ours and not _is_stand_in(process):
            found.append(process)
    roots = _topmost(found)
    if not roots:
        raise InputError("no command line matches, bar the tester's own, shells and relays")
    if len({_name(root) for root in roots}) > 1:
        raise InputError(f"different programs match: {describe(roots[:5])}; narrow the pattern")
    return roots


class Successor:
    """Finds the process that replaces one known only by its pid."""

    def __init__(self, process: Process) -> None:
        self._ports = listening_ports(process)
        self._likeness = _likeness(process)
        self._others = set(psutil.pids())

    def __call__(self) -> list[Process]:
        for port in self._ports:
            with suppress(InputError):
                return by_port(port)
        fresh = (process for process in _processes() if process.pid not in self._others)
        return [p for p in fresh if self._likeness and _likeness(p) == self._likeness][:1]


def listening_ports(process: Process) -> list[int]:
    with suppress(psutil.Error):
        sockets = process.net_connections("tcp")
        return sorted({each.laddr[1] for each in sockets if each.status == psutil.CONN_LISTEN})
    return []


def _master(process: Process, port: int) -> Process:
    """psutil names just one of the processes that share a socket, and it is often a worker."""
    while (parent := process.parent()) and parent.pid != os.getpid():
        forked = _arguments(parent) == _arguments(process) and parent not in Process().parents()
        if RELAYS.fullmatch(_name(parent)) or not (forked or port in listening_ports(parent)):
            break
        process = parent
    return process


def _common_master(roots: list[Process]) -> list[Process]:
    """Workers that each open the port themselves are recycled by a parent that does not."""
    with suppress(psutil.Error):
        parent, *others = {root.parent() for root in roots}
        is_master = len(roots) > 1 and parent and not others and parent.exe() == roots[0].exe()
        if is_master and parent and parent not in (Process(), *Process().parents()):
            return [parent]
    return roots


def _topmost(processes: Iterable[Process]) -> list[Process]:
    group, roots = set(processes), []
    for process in sorted(group, key=lambda process: process.pid):
        with suppress(psutil.Error):
            if group.isdisjoint(process.parents()):
                roots.append(process)
    return roots


def _is_stand_in(process: Process) -> bool:
    name, arguments = _name(process), _arguments(process)
    watcher = "watch" in arguments and any(each.startswith("--match") for each in arguments)
    return bool(watcher or RELAYS.fullmatch(name) or BYSTANDERS.fullmatch(name))


def _processes() -> Iterable[Process]:
    """New objects each time: `process_iter` keeps its own, with a reused pid's old identity."""
    for pid in psutil.pids():
        with suppress(psutil.Error):
            yield Process(pid)


def _likeness(process: Process) -> tuple[int, list[str]] | None:
    with suppress(psutil.Error):
        return process.ppid(), process.cmdline()
    return None


def _name(process: Process) -> str:
    with suppress(psutil.Error):
        return process.name()
    return "?"


def _arguments(process: Process) -> list[str]:
    with suppress(psutil.Error):
        return process.cmdline()
    return []
