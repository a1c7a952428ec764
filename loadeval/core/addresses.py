"""Network addresses: how they are written, and which of them lead to this host."""

from collections.abc import Collection
from contextlib import suppress
from ipaddress import ip_address

from msgspec import Struct

_ANY_ADDRESS = ("0.0.0.0", "::")
_LOCALHOST_ADDRESSES = ("127.0.0.1", "::1")


class Address(Struct, frozen=True, gc=False):
    """A TCP address, or with no port the path of a Unix socket."""

    host: str
    port: int = 0

    def __str__(self) -> str:
        if not self.port:
            return self.host
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def plain_host(host: str) -> str:
    """A JVM shows 127.0.0.1 as ::ffff:127.0.0.1, which is the same address."""
    with suppress(ValueError):  # Then it is a name or a path.
        address = ip_address(host)
        return str(getattr(address, "ipv4_mapped", None) or address)
    return host


def is_loopback(host: str) -> bool:
    with suppress(ValueError):  # Then it is a name and not an address.
        address = ip_address(plain_host(host))
        return address.is_loopback or address.is_unspecified
    return host.rstrip(".").rpartition(".")[2] == "localhost"


def reached(host: str, listening: Collection[str]) -> set[str]:
    """Of the addresses on which a port is open, those that a connection to `host` would reach."""
    host = plain_host(host)
    if "localhost" in host:
        return {*_LOCALHOST_ADDRESSES, *_ANY_ADDRESS}.intersection(listening)
    # The kernel prefers the exact address. A listener on :: takes IPv4 too, as Go's does.
    for address in (host, "::") if ":" in host else (host, "0.0.0.0", "::"):
        if address in listening:
            return {address}
    return set()
