"""{history}: a session's messages, each written once by the scenario's templates."""

from loadeval.core.conversation import Conversation
from loadeval.core.template import Body, Placeholders
from loadeval.scenario.stream import History

_USUAL = History(
    user={"role": "user", "content": "{text}"}, bot={"role": "assistant", "content": "{reply}"}
)


class HistoryWriter:
    """It catches up when a request asks for it, so no kind of target has to keep it."""

    def __init__(self, spec: History, placeholders: Placeholders) -> None:
        self._user = Body(spec.user or _USUAL.user, placeholders, "target: history.user")
        self._bot = Body(spec.bot or _USUAL.bot, placeholders, "target: history.bot")

    def messages(self, conversation: Conversation) -> list[bytes]:
        """Each is JSON. The last is this turn's message."""
        if conversation.history is None:
            conversation.history = []
        if conversation.history_turn != conversation.turn:
            conversation.history_turn = conversation.turn
            # Servers refuse an empty message, which a reply with only a tool call would give.
            if conversation.last_said.strip():
                conversation.history.append(self._bot.json(conversation))
            conversation.history.append(self._user.json(conversation))
        return conversation.history
