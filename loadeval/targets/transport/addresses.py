"""Chooses among the addresses of a name, which may each be a server with sessions of its own."""

import asyncio
from collections.abc import Callable
from socket import SOCK_STREAM
from ssl import SSLContext, SSLError
from typing import Any, TypeVar

from loadeval.targets.transport.errors import connect_error

_Protocol = TypeVar("_Protocol", bound=asyncio.BaseProtocol)


class Lookup:
    """One look-up of a name, for a session that may already have an address."""

    __slots__ = ("_answer", "_sessions_address")

    def __init__(self, sessions_address: str | None) -> None:
        self._sessions_address = sessions_address
        self._answer: list[str] = []

    async def addresses(self, host: str, port: int) -> list[str]:
        """In the order to try them. The session's own is first, even if the name has dropped it."""
        found = await asyncio.get_running_loop().getaddrinfo(host, port, type=SOCK_STREAM)
        self._answer = [_as_text(socket_address) for *_, socket_address in found]
        return list(dict.fromkeys(filter(None, [self._sessions_address, *self._answer])))

    def has_dropped(self, address: str) -> bool:
        """Whether the name no longer leads there, so that no new session should start there."""
        return bool(self._answer) and address not in self._answer

    async def connect(
        self, protocol: Callable[[], _Protocol], host: str, port: int, tls: SSLContext | None
    ) -> tuple[asyncio.Transport, _Protocol]:
        """Connects to the first address that accepts, or raises TurnError."""
        errors = []
        try:
            for address in await self.addresses(host, port):
                try:
                    if tls:
                        return await _connect_over_tls(protocol, address, port, tls, host)
                    return await asyncio.get_running_loop().create_connection(
                        protocol, address, port
                    )
                except SSLError:
                    raise
                except OSError as error:
                    errors.append(connect_error(error))
        except (OSError, UnicodeError) as error:
            raise connect_error(error) from None
        # A refusal comes from the host itself, and so says more than a missing route to it.
        raise next((error for error in errors if error.kind == "refused"), errors[-1])


async def _connect_over_tls(
    protocol: Callable[[], _Protocol], address: str, port: int, tls: SSLContext, host: str
) -> tuple[asyncio.Transport, _Protocol]:
    """A turn costs about a tenth less over aiofastnet's TLS than over the event loop's own.

    Without TLS it is no faster, so it is imported only here.
    """
    import aiofastnet

    return await aiofastnet.create_connection(
        asyncio.get_running_loop(), protocol, address, port, ssl=tls, server_hostname=host
    )


def address_of(transport: asyncio.BaseTransport) -> str:
    """The address at the other end, or nothing if the connection has already gone."""
    peer = transport.get_extra_info("peername")
    return _as_text(peer) if peer else ""


def _as_text(socket_address: tuple[Any, ...]) -> str:
    """A link-local IPv6 address means nothing without its interface, which comes last."""
    address, _port, *ipv6_fields = socket_address
    if ipv6_fields and ipv6_fields[-1]:
        return f"{address.partition('%')[0]}%{ipv6_fields[-1]}"
    return str(address)
