"""`receive.poll`: the tester asks for the reply until it is there."""

import asyncio
from contextlib import suppress
from typing import Any

from loadeval.core.conversation import Conversation, Reply
from loadeval.core.errors import TurnError
from loadeval.targets.kinds.receive.channel import ReceivingChannel
from loadeval.targets.mapping import parse_json
from loadeval.targets.transport.request import Request

# A server that repeats a message does so at once. One that takes longer is holding the poll open.
_REPEATS_WITHIN_SHARE_OF_TIMEOUT = 0.2


class PollingChannel(ReceivingChannel):
    # These are the last poll's path, and what each of its messages said.
    _last_path = ""
    _last_contents: list[dict[str, Any]]

    async def begin(self, conversation: Conversation) -> None:
        await super().begin(conversation)
        self._last_path = ""

    async def send(self, conversation: Conversation) -> Reply:
        try:
            return await super().send(conversation)
        finally:
            self.stop_reading()

    async def exchange(self, conversation: Conversation) -> None:
        await self.post(conversation)
        self.start_reading(self._poll_until_answered(conversation))

    async def listen_on(self, conversation: Conversation, seconds: float) -> None:
        await asyncio.sleep(seconds)
        with suppress(TurnError):  # A job that has been read may well be gone.
            await self._poll(conversation)

    async def _poll_until_answered(self, conversation: Conversation) -> None:
        try:
            await self._poll(conversation)
            while self.inbox.framing.is_waiting:
                await asyncio.sleep(self.shared.keys.every)
                await self._poll(conversation)
        except TurnError as error:
            self.inbox.framing.end(error)

    async def _poll(self, conversation: Conversation) -> None:
        request = self.route.endpoint.request(conversation)
        messages, now_ns = await self._fetch_messages(conversation, request)
        if messages and self.route.polls_repeat is None:
            messages = await self._learn_whether_polls_repeat(conversation, request, messages)
        if self.route.polls_repeat:
            messages = self._without_repeats(request, messages)
        self.inbox.deliver(messages, now_ns)

    async def _fetch_messages(
        self, conversation: Conversation, request: Request
    ) -> tuple[list[Any], int]:
        with self.second.untimed("poll"):
            _, body, now_ns = await self.second.fetch(conversation, request, b"")
            if not body.strip():
                return [], now_ns
            document = parse_json(body)
        if capture := self.shared.http.routes[conversation.workload].capture:
            capture.take(conversation, document)
        return self.inbox.messages_in(document), now_ns

    async def _learn_whether_polls_repeat(
        self, conversation: Conversation, request: Request, messages: list[Any]
    ) -> list[Any]:
        """Polls again, to tell a queue that empties from a page that keeps its last reply."""
        again: list[Any] = []
        try:
            async with asyncio.timeout(self.shared.timeout_s * _REPEATS_WITHIN_SHARE_OF_TIMEOUT):
                again, _ = await self._fetch_messages(conversation, request)
        except (TurnError, TimeoutError):
            self.second.reset()
        content_of = self.inbox.content_of
        self.route.polls_repeat = bool(again) and content_of(again[0]) == content_of(messages[0])
        return messages if self.route.polls_repeat else messages + again

    def _without_repeats(self, request: Request, messages: list[Any]) -> list[Any]:
        contents = [self.inbox.content_of(message) for message in messages]
        earlier = self._last_contents if request.path == self._last_path else []
        self._last_path, self._last_contents = request.path, contents
        return messages[len(earlier) :] if contents[: len(earlier)] == earlier else messages
