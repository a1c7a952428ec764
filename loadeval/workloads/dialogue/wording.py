"""Turns a task's pairs into messages, through the scenario's templates."""

from collections.abc import Callable, Collection, Mapping, Sequence
from operator import itemgetter
from typing import Any

from msgspec import Struct

from loadeval.core.conversation import DIALOGUES, Conversation, Message
from loadeval.core.template import Placeholders, fill, names_in

# A text that ends in a character from here up is taken to be Chinese, and gets a Chinese comma.
_FIRST_CJK_CHARACTER = "\u2e80"
# Most slots have few values, however many tasks there are. A template keeps this many worded.
_KEPT_UTTERANCES = 1000


class Statement(Struct, frozen=True, gc=False, cache_hash=True):
    """One pair, as one template worded it."""

    slot: str
    value: str
    template: str


class Utterance(Struct, gc=False):
    """A user's message and the pairs that it states."""

    message: Message
    statements: tuple[Statement, ...] = ()

    def utterance(self, _conversation: Conversation, _pairs: Mapping[str, str]) -> "Utterance":
        """With this, one that is worded already can stand in for a `Template`."""
        return self


def message_of(text: str) -> Message:
    return Message(text, len(text.encode(errors="replace")))


def joined(utterances: Sequence[Utterance]) -> Utterance:
    """One message that says them all, with commas between them and none of them twice."""
    texts = dict.fromkeys(utterance.message.text for utterance in utterances)
    comma = ", " if all(text[-1:] < _FIRST_CJK_CHARACTER for text in texts) else "，"
    statements = {
        statement.slot: statement for utterance in utterances for statement in utterance.statements
    }
    return Utterance(message_of(comma.join(filter(None, texts))), tuple(statements.values()))


class Template:
    """One of the scenario's ways to say something. `place` is its key, for errors.

    It states each slot that it names, and also `slot`, however it words that.
    """

    def __init__(self, source: str, placeholders: Placeholders, place: str, slot: str = "") -> None:
        self._source = source
        self._text = placeholders.text(source, f"{DIALOGUES}.{place}")
        columns = [placeholders.column(name) for name in names_in(source)]
        self._columns = list(dict.fromkeys(filter(None, columns)))
        self._stated = list(dict.fromkeys(filter(None, (slot, *columns))))
        self._cells_in: Callable[[Any], object] = (
            itemgetter(*self._stated) if self._stated else lambda _: ()
        )
        self._by_cells: dict[object, Utterance] = {}
        # A text that depends on more than the task must be filled in at each use.
        self._most_kept = 0 if None in columns else _KEPT_UTTERANCES

    @classmethod
    def bare(cls, slot: str, placeholders: Placeholders) -> "Template":
        """It says only the value, even of a slot whose name no placeholder could hold."""
        template = cls("", placeholders, "templates", slot)
        template._source, template._text = (
            f"{{{slot}}}",
            lambda conversation: conversation.task[slot],
        )
        return template

    def fits(self, columns: Collection[str]) -> bool:
        """Whether a task with these columns has every one that the template names."""
        return all(column in columns for column in self._columns)

    def utterance(self, conversation: Conversation, pairs: Mapping[str, str]) -> Utterance:
        """What it says in this conversation, whose task has these pairs."""
        try:
            cells = self._cells_in(conversation.task)
        except KeyError:  # The task does not fit.
            return self._word(conversation, pairs)
        if (utterance := self._by_cells.get(cells)) is None:
            utterance = self._word(conversation, pairs)
            if len(self._by_cells) < self._most_kept:
                self._by_cells[cells] = utterance
        return utterance

    def _word(self, conversation: Conversation, pairs: Mapping[str, str]) -> Utterance:
        statements: tuple[Statement, ...] = ()
        for name in self._stated:
            if name in pairs:
                statements += (Statement(name, pairs[name], self._source),)
        return Utterance(message_of(fill(self._text, conversation)), statements)
