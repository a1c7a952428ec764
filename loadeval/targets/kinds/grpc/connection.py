"""A user's connection to a gRPC server, and a stream that is held open on it."""

import asyncio
import ssl
from base64 import b64decode
from contextlib import suppress
from pathlib import Path
from time import perf_counter_ns
from typing import Any

import grpc
from grpc import aio

from loadeval.core.addresses import Address
from loadeval.core.errors import InputError, TurnError
from loadeval.messages.phrase import phrase
from loadeval.scenario.grpc import GrpcTarget
from loadeval.scenario.root import Scenario
from loadeval.targets.kinds.grpc.codec import Codec
from loadeval.targets.kinds.grpc.schema import Metadata
from loadeval.targets.kinds.grpc.status import turn_error
from loadeval.targets.transport.request import Origin, Request
from loadeval.targets.transport.settings import ConnectionSettings
from loadeval.targets.transport.websocket import FrameSink

_NOT_YET_CONNECTED = (grpc.ChannelConnectivity.IDLE, grpc.ChannelConnectivity.CONNECTING)
_LARGEST_MESSAGE_BYTES = 2**31 - 1  # This is the protocol's own limit.
# A server has this long to end its half of a stream, once the tester has ended its own.
_END_WITHIN_S = 1.0


class Connector:
    def __init__(self, spec: GrpcTarget, scenario: Scenario, secure: bool) -> None:
        self._options: list[tuple[str, int | str]] = [
            # Users who shared a connection would queue behind the server's limit on its streams.
            ("grpc.use_local_subchannel_pool", 1),
            ("grpc.max_receive_message_length", min(spec.max_reply_bytes, _LARGEST_MESSAGE_BYTES)),
            # A policy published in DNS could have failed turns sent again.
            ("grpc.service_config_disable_resolution", 1),
            ("grpc.http_proxy", spec.proxy) if spec.proxy else ("grpc.enable_http_proxy", 0),
            ("grpc.primary_user_agent", "loadeval"),
        ]
        if secure:
            ConnectionSettings(scenario).ssl_context()  # It names a file that cannot be used.
            tls = spec.tls
            names = (tls.ca or ssl.get_default_verify_paths().cafile, tls.key or tls.cert, tls.cert)
            paths: list[Path | None] = [scenario.path(name) if name else None for name in names]
            contents = [path.read_bytes() if path else None for path in paths]
            self._credentials = grpc.ssl_channel_credentials(*contents)

    def channel_to(self, origin: Origin) -> aio.Channel:
        address = f"dns:///{Address(origin.host, origin.port)}"
        if origin.secure:
            return aio.secure_channel(address, self._credentials, self._options)
        return aio.insecure_channel(address, self._options)


async def try_to_connect(channel: aio.Channel) -> None:
    """A failure is left for the first call to report, since only a call is told its cause."""
    while (state := channel.get_state(try_to_connect=True)) in _NOT_YET_CONNECTED:
        await channel.wait_for_state_change(state)


def metadata_of(request: Request) -> Metadata:
    """grpcio sets the host and the user agent itself. A name ending in -bin holds base64."""
    metadata: list[tuple[str, str | bytes]] = []
    for written, value in request.headers.items():
        name = written.lower()
        if not (value.isascii() and value.isprintable()):
            raise InputError(f"target.headers: gRPC allows only printable ASCII in {written}")
        if name.endswith("-bin"):
            try:
                metadata.append((name, b64decode(value + "==", validate=False)))
            except ValueError:
                raise InputError(f"target.headers: {written} must be written in base64") from None
        elif name not in ("host", "user-agent"):
            metadata.append((name, value))
    return tuple(metadata)


class SessionStream:
    """A bidirectional call that lasts for a session, in the place of a WebSocket."""

    def __init__(
        self,
        call: "aio.StreamStreamCall[Any, bytes]",
        codec: Codec,
        sink: FrameSink,
        max_reply_bytes: int,
        tasks: asyncio.TaskGroup,
    ) -> None:
        self._call, self._codec, self._sink = call, codec, sink
        self._max_reply_bytes = max_reply_bytes
        self._reader = tasks.create_task(self._read())

    async def send(self, frame: bytes) -> None:
        # The reader tells the sink why a call has ended.
        with suppress(aio.AioRpcError, asyncio.InvalidStateError):
            await self._call.write(self._codec.encode(frame))

    async def finish(self) -> None:
        with suppress(aio.AioRpcError):
            await self._call.done_writing()
        await asyncio.wait([self._sink.ended], timeout=_END_WITHIN_S)

    def close(self) -> None:
        self._sink.end(None)
        self._reader.cancel()
        self._call.cancel()

    async def _read(self) -> None:
        try:
            async for response in self._call:
                now_ns = perf_counter_ns()
                self._sink.feed(self._codec.decode(response), now_ns)
            self._sink.end(TurnError("closed", phrase("error.stream_ended")))
        except aio.AioRpcError as error:
            self._sink.end(turn_error(error, self._max_reply_bytes))
        except TurnError as error:
            self._sink.end(error)
