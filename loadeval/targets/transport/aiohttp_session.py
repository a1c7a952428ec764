"""An aiohttp session with its defaults that would distort a test turned off."""

import socket
from collections.abc import Callable
from typing import Any

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult

from loadeval.core.errors import TurnError
from loadeval.messages.phrase import phrase
from loadeval.targets.transport.addresses import Lookup
from loadeval.targets.transport.errors import connect_error
from loadeval.targets.transport.response import MAX_HEAD_BYTES
from loadeval.targets.transport.settings import ConnectionSettings

FAILURES = (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError)
# aiohttp would close an idle connection after 15 s. A day leaves that decision to the idle guard.
_KEEP_IDLE_S = 86_400


class _Resolver(AbstractResolver):
    def __init__(self, current_lookup: Callable[[], Lookup]) -> None:
        self._current_lookup = current_lookup

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        return [
            ResolveResult(
                hostname=host,
                host=address,
                port=port,
                family=socket.AF_INET6 if ":" in address else socket.AF_INET,
                proto=0,
                flags=socket.AI_NUMERICHOST,
            )
            for address in await self._current_lookup().addresses(host, port)
        ]

    async def close(self) -> None:
        """It holds nothing open."""


def connector_options(
    settings: ConnectionSettings, secure: bool, current_lookup: Callable[[], Lookup]
) -> dict[str, Any]:
    """The keyword arguments for an `aiohttp.TCPConnector`."""
    return {
        "limit": 0,
        "use_dns_cache": False,
        "resolver": _Resolver(current_lookup),
        # A race between addresses would move a session whenever its own is slow to accept.
        "happy_eyeballs_delay": None,
        "keepalive_timeout": _KEEP_IDLE_S,
        "ssl": settings.ssl_context() if secure else True,
    }


def new_session(
    settings: ConnectionSettings, connector: aiohttp.TCPConnector
) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=connector,
        proxy=settings.proxy,
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(),
        auto_decompress=False,
        skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type"),
        max_line_size=MAX_HEAD_BYTES,
        max_field_size=MAX_HEAD_BYTES,
        middlewares=(_send_once,),
    )


async def _send_once(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """aiohttp silently repeats a GET or PUT after one of its own errors, but not after ours."""
    try:
        return await send(request)
    except FAILURES as error:
        raise as_turn_error(error) from None


def as_turn_error(error: Exception) -> TurnError:
    if isinstance(error, aiohttp.ClientSSLError):
        return TurnError("tls", str(error.__cause__))
    if isinstance(error, aiohttp.ClientConnectorError):
        return connect_error(error.os_error)
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return TurnError("connect", phrase("error.proxy", status=error.status))
    if isinstance(error, aiohttp.ClientResponseError):
        return TurnError("protocol", phrase("error.not_http", detail=str(error.message)))
    return TurnError("closed", type(error).__name__)
