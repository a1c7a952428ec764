"""Turns a task's pairs into messages, through the scenario's templates."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from loadeval.core.conversation import DIALOGUES, Conversation, Message
from loadeval.core.template import Placeholders, fill, names_in


class Statement(Struct, frozen=True, gc=False, cache_hash=True):
    """One pair, as one template worded it."""

    slot: str
    value: str
    template: str


class Saying(Struct, gc=False):
    """A user's message and the pairs that it states."""

    message: Message
    statements: tuple[Statement, ...] = ()
    # Set where the text depends on more than the task, so it is filled in at each use.
    template: "Template | None" = None

    def said_in(self, conversation: Conversation) -> Message:
        return message_of(fill(self.template.text, conversation)) if self.template else self.message


def message_of(text: str) -> Message:
    return Message(text, len(text.encode(errors="replace")))


def joined(sayings: Sequence[Saying], conversation: Conversation) -> Saying:
    texts = dict.fromkeys(saying.said_in(conversation).text for saying in sayings)
    comma = ", " if all(text[-1:] < "\u2e80" for text in texts) else "，"
    statements = {s.slot: s for saying in sayings for s in saying.statements}
    return Saying(message_of(comma.join(filter(None, texts))), tuple(statements.values()))


class Template:
    def __init__(self, source: str, placeholders: Placeholders, place: str) -> None:
        self.source = source
        self.text = placeholders.text(source, f"{DIALOGUES}.{place}")
        columns = [placeholders.column(name) for name in names_in(source)]
        self.columns = list(dict.fromkeys(column for column in columns if column))
        self._of_task_alone = None not in columns

    def fits(self, row: Mapping[str, str]) -> bool:
        return all(column in row for column in self.columns)

    def saying(self, row: Mapping[str, str], pairs: Mapping[str, str], slot: str = "") -> Saying:
        """It states each slot that it names, and `slot` however it words it."""
        stated = dict.fromkeys(name for name in (slot, *self.columns) if name in pairs)
        statements = tuple(Statement(name, pairs[name], self.source) for name in stated)
        text = fill(self.text, Conversation(DIALOGUES, 0, 0, "", task=row))
        return Saying(message_of(text), statements, None if self._of_task_alone else self)
