"""Where one session's messages arrive, whichever way they came."""

from typing import Any

import msgspec

from loadeval.core.conversation import excerpt, is_set
from loadeval.core.errors import TurnError
from loadeval.core.meter import Meter
from loadeval.core.template import as_text
from loadeval.targets.framing.websocket_turns import Frame, TurnFraming
from loadeval.targets.kinds.chunk_timer import ChunkTimer
from loadeval.targets.kinds.receive.route import ReceiveRoute

_encode = msgspec.json.encode


class Inbox:
    def __init__(self, route: ReceiveRoute, meter: Meter, timer: ChunkTimer | None) -> None:
        self.framing = TurnFraming(route.rules, meter, self._time_piece if timer else None)
        self.last_unread = ""  # The trial shows this, if no reply comes.
        self._route, self._timer = route, timer
        self._seen_ids: set[str] = set()

    def messages_in(self, document: Any) -> list[Any]:
        """Those that say something. A document with no list may still hold an error, or the end."""
        listed = self._route.messages_in(document) if self._route.messages_in else None
        messages = listed if isinstance(listed, list) else [listed or document]
        return [message for message in messages if self._says_something(message)]

    def deliver(self, messages: list[Any], now_ns: int) -> None:
        """Messages that came together belong to one turn."""
        if messages := [message for message in messages if self._is_new(message)]:
            self.framing.hold()
            for message in messages:
                self.framing.feed(_encode(message), now_ns)
            self.framing.release()

    def content_of(self, message: Any) -> dict[str, Any]:
        """What the scenario reads in it, which a time stamp beside that does not change."""
        return self._route.read(_encode(message), 0).fields()

    def _is_new(self, message: Any) -> bool:
        message_id = as_text(self._route.id_in(message)) if self._route.id_in else ""
        is_new = not message_id or message_id not in self._seen_ids
        self._seen_ids.add(message_id)
        return is_new

    def _says_something(self, message: Any) -> bool:
        """A receipt, a typing sign or a job's "pending" has nothing that the scenario reads."""
        rules, raw = self._route.rules, _encode(message)
        if rules.ignore and is_set(rules.ignore(message)):
            return False
        if rules.end and is_set(rules.end(message)):
            return True
        try:
            reply = self._route.read(raw, 0)
        except TurnError:
            return True  # The turn then fails with this same error.
        if reply.error or reply.unread or reply.text or not reply.is_empty():
            return True
        self.last_unread = excerpt(raw)
        return False

    def _time_piece(self, frame: Frame) -> None:
        if self._timer and self._route.merging.text(frame.document):
            self._timer.note_pieces(1, frame.at_ns)
