"""Turns a task's pairs into messages, through the scenario's templates."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from loadeval.core.conversation import DIALOGUES, Conversation, Message
from loadeval.core.template import Placeholders, fill, names_in

# A text that ends in a character from here up is taken to be Chinese, and gets a Chinese comma.
_FIRST_CJK_CHARACTER = "\u2e80"


class Statement(Struct, frozen=True, gc=False, cache_hash=True):
    """One pair, as one template worded it."""

    slot: str
    value: str
    template: str


class Utterance(Struct, gc=False):
    """A user's message and the pairs that it states."""

    message: Message
    statements: tuple[Statement, ...] = ()
    # This is set where the text depends on more than the task, and must be filled in at each use.
    template: "Template | None" = None

    def message_in(self, conversation: Conversation) -> Message:
        return message_of(fill(self.template.text, conversation)) if self.template else self.message


def message_of(text: str) -> Message:
    return Message(text, len(text.encode(errors="replace")))


def joined(utterances: Sequence[Utterance], conversation: Conversation) -> Utterance:
    """One message that says them all, with commas between them and none of them twice."""
    texts = dict.fromkeys(utterance.message_in(conversation).text for utterance in utterances)
    comma = ", " if all(text[-1:] < _FIRST_CJK_CHARACTER for text in texts) else "，"
    statements = {
        statement.slot: statement for utterance in utterances for statement in utterance.statements
    }
    return Utterance(message_of(comma.join(filter(None, texts))), tuple(statements.values()))


class Template:
    """One of the scenario's ways to say something. `place` is its key, for errors."""

    def __init__(self, source: str, placeholders: Placeholders, place: str) -> None:
        self.source = source
        self.text = placeholders.text(source, f"{DIALOGUES}.{place}")
        columns = [placeholders.column(name) for name in names_in(source)]
        self.columns = list(dict.fromkeys(column for column in columns if column))
        self._needs_only_the_task = None not in columns

    def fits(self, row: Mapping[str, str]) -> bool:
        """Whether the task has every column that the template names."""
        return all(column in row for column in self.columns)

    def utterance(
        self, row: Mapping[str, str], pairs: Mapping[str, str], slot: str = ""
    ) -> Utterance:
        """It states each slot that it names, and also `slot`, however it words that."""
        stated = dict.fromkeys(name for name in (slot, *self.columns) if name in pairs)
        statements = tuple(Statement(name, pairs[name], self.source) for name in stated)
        text = fill(self.text, Conversation(DIALOGUES, 0, 0, "", task=row))
        return Utterance(message_of(text), statements, None if self._needs_only_the_task else self)
