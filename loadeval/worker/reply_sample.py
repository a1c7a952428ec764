"""Counts a sample of the replies to a workload with `judge: none`, to show if they change."""

import re
from collections import deque
from random import Random

from loadeval.core import measures
from loadeval.core.conversation import Conversation, Reply
from loadeval.core.meter import Meter
from loadeval.core.template import as_text

# This many replies are read on a tick, whatever the load. That is a hundred a second.
_MOST_A_TICK = 5
_START_CHARACTERS = 80
# An error message is one repeated reply, though each holds another request id.
_WORD_WITH_DIGIT = re.compile(r"[A-Za-z-]*[0-9][0-9A-Za-z-]*")
# A text is named only if it is among the latest ones this often already. One that makes up a marked
# share of the replies nearly always is, and the many rare ones cannot use up the record's labels.
_LATEST, _LEAST_REPEATS = 64, 2
# An ending is looked for in this many last characters, behind any of these closing marks.
_END_CHARACTERS = 20
_CLOSING_MARKS = " \t\r\n\"'”’»」』)）]*_`"
_QUESTION_ENDS = ("?", "？", "؟")
_SENTENCE_ENDS = (".", "!", "。", "！", "…", "।")


class ReplySample:
    def __init__(self, workload: str) -> None:
        self._workload = workload
        self._replies: list[Reply] = []
        self._latest_starts: deque[str] = deque(maxlen=_LATEST)
        self._random = Random(0)

    def offer(self, conversation: Conversation) -> None:
        self._replies += conversation.replies

    def drain(self, meter: Meter) -> None:
        replies, self._replies = self._replies, []
        if len(replies) > _MOST_A_TICK:
            replies = self._random.sample(replies, _MOST_A_TICK)
        for text in map(_text_of, replies):
            # It is masked as it is cut, or the start of a secret could be left at its end.
            start = _WORD_WITH_DIGIT.sub(
                "#", meter.redactor.without_secrets(text, _START_CHARACTERS)
            )
            is_repeated = self._latest_starts.count(start) >= _LEAST_REPEATS
            self._latest_starts.append(start)
            traits = {
                measures.REPLY_TEXTS: start if is_repeated else "",
                measures.REPLY_LENGTHS: str(measures.length_step(len(text))),
                measures.REPLY_ENDINGS: _ending(text),
            }
            for detail, trait in traits.items():
                meter.window.detail(detail, (self._workload, trait))


def _text_of(reply: Reply) -> str:
    """A classifier says nothing, so its label stands in, or failing that all that was read."""
    if text := reply.said():
        return text
    try:
        return as_text(reply.fields() if reply.intent is None else reply.intent)
    except RecursionError:
        return ""  # The reply is nested nearly as deep as the JSON decoder allows.


def _ending(text: str) -> str:
    end = text[-_END_CHARACTERS:].rstrip(_CLOSING_MARKS)
    if end.endswith(_QUESTION_ENDS):
        return "question"
    return "sentence" if end.endswith(_SENTENCE_ENDS) else "open"
