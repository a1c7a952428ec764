"""What the three routes share: send the request, and wait for the messages that answer it."""

import asyncio
from abc import abstractmethod
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from loadeval.core.conversation import Conversation, Reply, excerpt
from loadeval.core.errors import TurnError
from loadeval.core.template import as_text
from loadeval.messages.phrase import Phrase, phrase
from loadeval.scenario.receive import Receive
from loadeval.targets.kinds.chunk_timer import ChunkTimer
from loadeval.targets.kinds.http.route import HttpRoute
from loadeval.targets.kinds.http.target import Http
from loadeval.targets.kinds.over_http import ChannelOverHttp
from loadeval.targets.kinds.receive.inbox import Inbox
from loadeval.targets.kinds.receive.route import ReceiveRoute
from loadeval.targets.kinds.websocket.target import LISTEN_AFTER_LAST_TURN_S, explaining_timeout
from loadeval.targets.mapping import parse_json
from loadeval.targets.transport.http import UserConnections


@dataclass(frozen=True)
class ChannelSetup:
    """What all of a worker's channels have in common."""

    http: Http
    keys: Receive
    routes: dict[str, ReceiveRoute]
    timeout_s: float
    tasks: asyncio.TaskGroup


async def post(
    over: UserConnections, conversation: Conversation, route: HttpRoute, reading: ReceiveRoute
) -> None:
    """Sends the message. Its own answer may hold ids or an error, but never the reply."""
    request = route.request(conversation)
    _, body, _ = await over.fetch(conversation, request, route.encode_body(conversation))
    document = None
    with suppress(TurnError):  # Many servers answer with nothing, or with a word such as "ok".
        document = parse_json(body)
    if document is None:
        return
    if reading.rules.error(document):
        raise TurnError("target_error", excerpt(body))
    if route.capture:
        route.capture.take(conversation, document)
    if route.server_issues_session:
        found: dict[str, Any] = {}
        reading.merging.update(found, document)
        conversation.session = as_text(found.get("session")) or conversation.session


class ReceivingChannel(ChannelOverHttp):
    # These belong to the current session, and are set by `begin`.
    route: ReceiveRoute
    inbox: Inbox

    def __init__(self, shared: ChannelSetup) -> None:
        super().__init__(shared.http)
        self.shared = shared
        # Polls and streams have their own connection, since a request may be under way.
        self.second = UserConnections(shared.http.transport)
        self._timer = ChunkTimer(shared.http.meter) if shared.keys.pieces else None
        self._reader: asyncio.Task[None] | None = None

    @abstractmethod
    async def exchange(self, conversation: Conversation) -> None:
        """Calls `post`, and sees to it that the reply will reach the inbox."""

    async def post(self, conversation: Conversation) -> None:
        await post(self, conversation, self.shared.http.routes[conversation.workload], self.route)

    async def begin(self, conversation: Conversation) -> None:
        self.route = self.shared.routes[conversation.workload]
        self.inbox = Inbox(self.route, self.shared.http.meter, self._timer)

    async def send(self, conversation: Conversation) -> Reply:
        if not conversation.trial:
            return await self._hold_turn(conversation)
        async with explaining_timeout(self.shared.timeout_s, self.why_no_reply):
            return await self._hold_turn(conversation)

    async def review(self, conversation: Conversation) -> None:
        """A message left over shows that the turns were not told apart, and so were mistimed."""
        if conversation.error:
            return
        if conversation.trial and not (self.route.rules.end or self.route.rules.quiet_s):
            await self.listen_on(
                conversation, min(LISTEN_AFTER_LAST_TURN_S, self.shared.timeout_s / 2)
            )
        self.inbox.framing.check_for_strays()

    async def listen_on(self, conversation: Conversation, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def end(self, conversation: Conversation) -> None:
        self.stop_reading()

    def reset(self) -> None:
        super().reset()
        self.stop_reading()
        self.second.reset()

    def why_no_reply(self) -> Phrase:
        if unread := self.inbox.last_unread:
            return phrase("error.nothing_read_in_messages", reply=unread)
        return phrase("error.nothing_received")

    @property
    def is_reading(self) -> bool:
        return bool(self._reader and not self._reader.done())

    def start_reading(self, reading: Coroutine[Any, Any, None]) -> None:
        """`reading` gives its failure to the inbox, since a raised one would end the run."""
        self.stop_reading()
        self._reader = self.shared.tasks.create_task(reading)

    def stop_reading(self) -> None:
        if self._reader and self._reader.cancel():
            self.second.reset()  # The answer that it waited for must not reach a later request.
        self._reader = None

    async def _hold_turn(self, conversation: Conversation) -> Reply:
        framing = self.inbox.framing
        answer = framing.expect(conversation.turn)
        if self._timer:
            self._timer.start_turn()
        try:
            # A bot may send all its messages before it answers the request.
            framing.hold()
            await self.exchange(conversation)
            framing.release()
            frames = await answer
        except asyncio.CancelledError:
            if self._timer:
                self._timer.note_timeout()
            raise
        finally:
            # Where the request itself failed, asyncio would log a second failure as never read.
            if not answer.cancel() and not answer.cancelled():
                answer.exception()
        reply = self.route.reply_from(frames)
        if reply.session:
            conversation.session = reply.session
        return reply
