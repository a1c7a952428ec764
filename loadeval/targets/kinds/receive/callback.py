"""`receive.listen`: the bot posts its replies to the tester."""

from loadeval.core.conversation import Conversation
from loadeval.messages.phrase import Phrase, phrase
from loadeval.targets.kinds.receive.channel import ChannelSetup, ReceivingChannel
from loadeval.targets.kinds.receive.listener import Listener


class CallbackChannel(ReceivingChannel):
    def __init__(self, shared: ChannelSetup, listener: Listener) -> None:
        super().__init__(shared)
        self._listener = listener
        self._key = self._url = ""

    async def begin(self, conversation: Conversation) -> None:
        await super().begin(conversation)
        self._key, self._url = self._listener.admit(conversation.session, self.inbox)

    async def exchange(self, conversation: Conversation) -> None:
        conversation.callback = self._url
        await self.post(conversation)

    def stop_reading(self) -> None:
        self._listener.dismiss(self._key)

    def why_no_reply(self) -> Phrase:
        if self.inbox.last_unread:
            return super().why_no_reply()
        if refusal := self._listener.last_refusal:
            return phrase("error.callback_refused", cause=refusal)
        return phrase("error.nothing_posted", url=self._listener.url)
