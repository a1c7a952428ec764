"""`receive.stream`: the reply comes on another request's stream."""

import asyncio

from loadeval.core.conversation import Conversation, Reply
from loadeval.core.errors import TurnError
from loadeval.core.tasks import wait_at_most
from loadeval.messages.phrase import phrase
from loadeval.targets.framing.base import NamedDocument
from loadeval.targets.framing.sse import SseFraming
from loadeval.targets.framing.websocket_turns import named_frame
from loadeval.targets.kinds.http.target import StreamChannel
from loadeval.targets.kinds.receive.channel import ChannelSetup, ReceivingChannel, post
from loadeval.targets.mapping import decoded, parse_json
from loadeval.targets.transport.request import Request

# Some servers hold back a stream's head until its first event, so it is awaited only this long.
_OPENS_WITHIN_S = 0.5


class ReplyStreamChannel(StreamChannel):
    """Each turn has its own stream, which the keys under `target.stream` read as one reply."""

    def __init__(self, shared: ChannelSetup) -> None:
        super().__init__(shared.http)
        self._shared = shared
        self._posted = ""

    async def send(self, conversation: Conversation) -> Reply:
        route = self._shared.http.routes[conversation.workload]
        reading = self._shared.routes[conversation.workload]
        self.timer.start_turn()
        self._posted = ""
        await post(self, conversation, route, reading)
        if conversation.trial:
            self._posted = super().last_request()
        request = reading.endpoint.request(conversation)
        return await self.read_stream(conversation, route, request, b"")

    def last_request(self) -> str:
        return f"{self._posted}\n{super().last_request()}".lstrip()


class MessageStreamChannel(ReceivingChannel):
    """A stream of server-sent events, each a message. It may last for the whole session."""

    _open_path = ""

    async def begin(self, conversation: Conversation) -> None:
        await super().begin(conversation)
        if not self.route.stream_follows_request:
            await self._keep_open(conversation, waits=True)

    async def exchange(self, conversation: Conversation) -> None:
        if not self.route.stream_follows_request:
            await self._keep_open(conversation, waits=True)
        await self.post(conversation)
        if self.inbox.framing.is_waiting:
            await self._keep_open(conversation, waits=False)

    async def _keep_open(self, conversation: Conversation, waits: bool) -> None:
        request = self.route.endpoint.request(conversation)
        if self.is_reading and request.path == self._open_path:
            return
        self._open_path, has_opened = request.path, asyncio.Event()
        self.start_reading(self._read(conversation, request, has_opened))
        if waits:
            await wait_at_most(min(_OPENS_WITHIN_S, self.shared.timeout_s / 2), has_opened.wait())

    async def _read(
        self, conversation: Conversation, request: Request, opened: asyncio.Event
    ) -> None:
        framing = self.inbox.framing
        try:
            while True:
                first_turn = framing.turn
                await self._read_to_end(conversation, request, opened)
                if not framing.is_waiting or (framing.has_frames and not self.route.rules.end):
                    return
                # The stream of an earlier turn may close just as this one begins.
                if framing.has_frames or framing.turn == first_turn:
                    raise TurnError("closed", phrase("error.stream_before_reply"))
        except TurnError as error:
            framing.end(error)
        finally:
            opened.set()

    async def _read_to_end(
        self, conversation: Conversation, request: Request, opened: asyncio.Event
    ) -> None:
        events, inbox = SseFraming(), self.inbox

        def deliver(documents: list[bytes], now_ns: int) -> None:
            found = [message for raw in documents for message in inbox.messages_in(_parsed(raw))]
            inbox.deliver(found, now_ns)

        def feed(data: bytes, now_ns: int) -> None:
            opened.set()
            deliver(events.feed(data), now_ns)

        _, whole_body, ended_ns = await self.second.fetch(conversation, request, b"", feed)
        deliver([whole_body] if whole_body else events.finish(), ended_ns)


def _parsed(raw: bytes) -> object:
    """As for any stream, an event's name is under `event`, and plain text is under `data`."""
    try:
        document = parse_json(raw)
    except TurnError:
        document = {"data": decoded(raw)}
    return parse_json(named_frame(raw.name, document)) if type(raw) is NamedDocument else document
