"""The sockets of a network namespace, and how much each has carried, from Linux's sock_diag.

psutil lists sockets too, but it gives neither their byte counts nor a Unix socket's peer, and it
takes so long that a proxy's connection is closed before it is listed. No payload is ever read.
See sock_diag(7) for the messages.
"""

import ctypes
import os
import socket
import struct
import sys
from collections.abc import Callable, Container, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import starmap

from msgspec import Struct

from loadeval.core.addresses import Address, plain_host
from loadeval.monitor.processes.files import handles_of

_AF_NETLINK, _NETLINK_SOCK_DIAG = 16, 4
_SOCK_DIAG_BY_FAMILY, _DUMP_REQUEST = 20, 0x301
_LAST_MESSAGES = (2, 3)  # An error, as from a kernel without this family, or the end of the list.
_ESTABLISHED, _CLOSE_WAIT, _LISTEN = 1, 8, 10
_CONNECTED, _LISTENING = 1 << _ESTABLISHED | 1 << _CLOSE_WAIT, 1 << _LISTEN
_INET_DIAG_INFO = 2
_WITH_INFO = 1 << (_INET_DIAG_INFO - 1)
_UNIX_DIAG_NAME, _UNIX_DIAG_PEER = 0, 2
_UNIX_SHOW_NAME_AND_PEER = 0b101
_CLONE_NEWNET = 0x40000000
_BUFFER_BYTES = 1 << 16

_HEADER = struct.Struct("=IHHII")
_ATTRIBUTE = struct.Struct("=HH")
_INET_REQUEST = struct.Struct("=BBBxI48x")
_INET_MESSAGE = struct.Struct("=xB2x2s2s16s16s28xI")
_UNIX_REQUEST = struct.Struct("=B3xI4xI8x")
_UNIX_MESSAGE = struct.Struct("=xBBxI8x")
# These fields of tcp_info, from Linux 4.19: last_data_sent, last_data_recv, bytes_received,
# data_segs_in, data_segs_out and bytes_sent.
_TCP_INFO = struct.Struct("=44xI4xI72xQ16xII40xQ")


class Direction(Struct, frozen=True, gc=False):
    """What has passed one way through a connection."""

    bytes: int
    segments: int
    idle_ms: int


class Socket(Struct, frozen=True, gc=False):
    inode: int
    is_listening: bool
    local: Address
    remote: Address
    # The kernel does not count these for a Unix socket.
    sent: Direction | None = None
    received: Direction | None = None


def namespace_of(pid: int) -> int:
    """The number of a process's network namespace. Raises OSError where it cannot be read."""
    return os.stat(f"/proc/{pid}/ns/net").st_ino


def inodes_of(pids: Iterable[int]) -> set[int]:
    """The sockets that these processes hold, less those of any that this user may not read."""
    inodes = set()
    for pid in pids:
        with suppress(OSError):  # It has exited, or it is another user's.
            for _, link in handles_of(pid):
                if link.startswith("socket:["):
                    inodes.add(int(link[len("socket:[") : -1]))
    return inodes


def listeners_beside(pid: int) -> list[Socket]:
    """The listening stream sockets in the network namespace of `pid`.

    Raises OSError where they cannot be listed: off Linux, or in another namespace without root.
    """
    return _list_sockets(pid, _LISTENING, lambda _inode: True)


def sockets_beside(pid: int, inodes: Container[int]) -> list[Socket]:
    """Those of `inodes` that are listening or connected. It raises as `listeners_beside` does."""
    return _list_sockets(pid, _LISTENING | _CONNECTED, inodes.__contains__)


def _list_sockets(pid: int, states: int, is_wanted: Callable[[int], bool]) -> list[Socket]:
    # A connection may close within a millisecond. So the shortest list is fetched first, and
    # nothing is parsed until all three have been fetched.
    with _open_diag(pid) as diag:
        request = _UNIX_REQUEST.pack(socket.AF_UNIX, states, _UNIX_SHOW_NAME_AND_PEER)
        unix, tcp = list(_ask(diag, request)), []
        for family in (socket.AF_INET, socket.AF_INET6):
            request = _INET_REQUEST.pack(family, socket.IPPROTO_TCP, _WITH_INFO, states)
            for message in _ask(diag, request):
                if is_wanted(_INET_MESSAGE.unpack_from(message)[-1]):
                    tcp.append((family, message))
    return [*_unix_sockets(unix, is_wanted), *starmap(_tcp_socket, tcp)]


def _open_diag(pid: int) -> socket.socket:
    def open_here() -> socket.socket:
        return socket.socket(_AF_NETLINK, socket.SOCK_RAW, _NETLINK_SOCK_DIAG)

    def open_there() -> socket.socket:
        with open(f"/proc/{pid}/ns/net", "rb") as namespace:
            if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), _CLONE_NEWNET):
                raise OSError(ctypes.get_errno(), "cannot enter the network namespace")
        return open_here()

    if namespace_of(pid) == namespace_of(os.getpid()):
        return open_here()
    # A socket stays in the namespace where it was made. Only a thread that ends at once enters it.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(open_there).result()


def _ask(diag: socket.socket, request: bytes) -> Iterator[bytes]:
    header = _HEADER.pack(_HEADER.size + len(request), _SOCK_DIAG_BY_FAMILY, _DUMP_REQUEST, 0, 0)
    diag.send(header + request)
    while True:
        answer, start = diag.recv(_BUFFER_BYTES), 0
        while start < len(answer):
            length, kind, *_ = _HEADER.unpack_from(answer, start)
            if kind in _LAST_MESSAGES:
                return
            yield answer[start + _HEADER.size : start + length]
            start += _aligned(length)


def _attributes(message: bytes, start: int) -> dict[int, bytes]:
    found = {}
    while start < len(message):
        length, kind = _ATTRIBUTE.unpack_from(message, start)
        found[kind] = message[start + _ATTRIBUTE.size : start + length]
        start += _aligned(length)
    return found


def _aligned(length: int) -> int:
    return (length + 3) // 4 * 4


def _tcp_socket(family: int, message: bytes) -> Socket:
    state, local_port, remote_port, local, remote, inode = _INET_MESSAGE.unpack_from(message)

    def address(packed: bytes, port: bytes) -> Address:
        host = socket.inet_ntop(family, packed[:4] if family == socket.AF_INET else packed)
        return Address(plain_host(host) if "ffff:" in host else host, int.from_bytes(port))

    sent = received = None
    info = _attributes(message, _INET_MESSAGE.size).get(_INET_DIAG_INFO, b"")
    if len(info) >= _TCP_INFO.size:
        sent_ms, received_ms, bytes_in, segments_in, segments_out, bytes_out = (
            _TCP_INFO.unpack_from(info)
        )
        sent = Direction(bytes_out, segments_out, sent_ms)
        received = Direction(bytes_in, segments_in, received_ms)
    ends = address(local, local_port), address(remote, remote_port)
    return Socket(inode, state == _LISTEN, *ends, sent, received)


def _unix_sockets(messages: list[bytes], is_wanted: Callable[[int], bool]) -> Iterator[Socket]:
    """A client's socket has no name, so the path that it called is read from its peer."""
    by_inode = {_UNIX_MESSAGE.unpack_from(message)[-1]: message for message in messages}

    def attribute(inode: int, kind: int) -> bytes:
        return _attributes(by_inode.get(inode, b""), _UNIX_MESSAGE.size).get(kind, b"")

    def path(inode: int) -> Address:
        name = attribute(inode, _UNIX_DIAG_NAME).rstrip(b"\0")
        return Address(name.replace(b"\0", b"@").decode(errors="replace"))

    for inode in filter(is_wanted, by_inode):
        kind, state, _ = _UNIX_MESSAGE.unpack_from(by_inode[inode])
        if kind == socket.SOCK_STREAM:
            peer = int.from_bytes(attribute(inode, _UNIX_DIAG_PEER), sys.byteorder)
            yield Socket(inode, state == _LISTEN, path(inode), path(peer))
